"""Code mode: the model writes Python that calls its tools, and reads only what that prints."""

from importlib.util import find_spec
from typing import Annotated, NamedTuple

from msgspec import Meta

from lodger.core.errors import UsageError
from lodger.core.events import ToolResult
from lodger.core.state import is_nested
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.tools import ToolError, ToolSet, Wait, tool

_MAX_CALLS = 1_000


class Limits(NamedTuple):
    seconds: float
    memory_mb: int
    calls: int


def is_installed() -> bool:
    return find_spec("pydantic_monty") is not None


class Scripts(Extension):
    """The hidden tool `run_script`. A script has no files and no network, but through the tools and their gates.

    seconds: how long it may compute, and how long it may sleep. The time that its calls take does not count.
    memory_mb: how much memory it may hold.
    calls: how many calls of tools it may make, up to 1,000.
    """

    def __init__(self, *, seconds: float = 30, memory_mb: int = 256, calls: int = 100) -> None:
        if not (0 < seconds <= 3_600 and 0 < memory_mb <= 65_536 and 0 < calls <= _MAX_CALLS):
            raise UsageError(f"A script's limits must be above 0, and at most an hour, 64 GB and {_MAX_CALLS:,} calls.")
        if not is_installed():
            raise UsageError("Scripts need an extra. Install lodger[scripts].")
        self._limits = Limits(seconds, memory_mb, calls)
        self.tools = [ToolSet("scripts", [self.run_script], "Python that calls many tools in one step")]

    @tool(repeatable=True, when_read_only="also")
    async def run_script(self, context: Context, code: Annotated[str, Meta(max_length=100_000)]) -> ToolResult | Wait:
        """Run Python code that calls your other tools: to loop, chain, count, or filter long results.

        Each tool is a function that returns text, as in read(path="a.txt"), or use_tool(name, arguments)
        for a name with a hyphen. Calls run one at a time.
        One that fails raises RuntimeError. You see only what the script prints.
        It is a subset of Python, with json, re, math, datetime, collections and itertools.
        It has no files or network of its own.
        """
        from lodger.extensions.scripts.running import Run

        if is_nested(context.call_id or ""):
            raise ToolError("A script can't run another, which would have limits of its own.")
        return await Run(context, self._limits).of(code)
