"""The extension itself: it offers the tools and writes the prompt."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import Any

from lodger.core.content import Call
from lodger.core.errors import UsageError
from lodger.core.events import ToolResult
from lodger.core.paths import expanded
from lodger.core.state import is_nested
from lodger.core.text import mend
from lodger.environments.environment import Environment
from lodger.environments.sandbox import Sandbox
from lodger.extensions.coding.access import Access
from lodger.extensions.coding.barriers import Barriers
from lodger.extensions.coding.limits import Limits
from lodger.extensions.coding.output import offloaded
from lodger.extensions.coding.patching import Patcher
from lodger.extensions.coding.path_tool import PathTool
from lodger.extensions.coding.prompt import describe
from lodger.extensions.coding.reading import Reader
from lodger.extensions.coding.search.tools import Searcher
from lodger.extensions.coding.shell import Shell
from lodger.extensions.coding.spellings import respell
from lodger.extensions.coding.workspace import Workspace
from lodger.extensions.coding.writing import Writer
from lodger.runtime.calls import MAX_RESULT_CHARACTERS
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, NextTool
from lodger.runtime.inputs import text_of
from lodger.runtime.tools import ToolError, Wait


class Coding(Extension):
    """The tools `read`, `write`, `edit` and `bash`, at work in `folder` of `environment`.

    Where there is no shell, or it does not see all files, there are `ls`, `glob`, `grep` and `delete` too.

    environment: by default a sandbox on this machine, or where none works the machine itself, with a notice.
    instructions: files on this machine that go into the prompt before the project's AGENTS.md.
    protected: files and folders that are hidden from the tools. The agent's store is always among them.
    walls: folders of this machine of which nothing is seen or changed, but the project and what is lent.
    guarded: those that only a person may let them change. The project's `.lodger/` is always among them.
    max_lines, max_bytes: the most that one result holds.
    timeout: the seconds that a command may take, unless the model asks for another time.
    """

    def __init__(
        self,
        folder: str | Path = ".",
        environment: Environment | None = None,
        *,
        instructions: Iterable[str | Path] = (),
        protected: Iterable[str | Path] = (),
        walls: Iterable[str | Path] = (),
        guarded: Iterable[str | Path] = (),
        max_lines: int = 2_000,
        max_bytes: int = 50_000,
        timeout: float = 120,
    ) -> None:
        self.environment = environment or Sandbox(required=False)
        self.secrets = self.environment.secrets
        absolute = _virtual if self.environment.is_virtual else _absolute
        self.folder = absolute(folder)
        if self.environment.shares_project and not self.environment.has_mounts_at(str(self.folder)):
            if not self.folder.is_dir():
                raise UsageError(f"Coding needs a folder to work in, and {self.folder} is not one.")
            self.folder = self.folder.resolve()
        limits = Limits(max_lines, max_bytes, timeout)
        self._instructions = _each_absolute(instructions, _absolute)
        for file in map(Path, self._instructions):
            if not file.is_file():
                text_of(file)  # which says why, and suggests another
        # With other settings, a session gets a fresh prompt.
        self.settings = str(self.folder), self._instructions, self.environment.description
        guarded = [str(PurePosixPath(self.folder, ".lodger")), *_each_absolute(guarded, absolute)]
        walls = [os.path.realpath(wall) for wall in _each_absolute(walls, _absolute)]
        barriers = Barriers(_each_absolute(protected, absolute), guarded, walls)
        self._workspace = Workspace(self.environment, str(self.folder), barriers, self._workspaces_of)
        self._access = Access(self._workspace)
        self._shell = Shell(self._workspace, self._access, limits)
        self._limits, writer = limits, Writer(self._workspace, self._access)
        self._shown = [*Reader(self._workspace, self._access, limits).tools, *writer.tools, Patcher(writer).tool]
        is_beyond_shell = not self.environment.has_shell or self.environment.has_mounts_at("/")
        self._shown += Searcher(self._workspace, limits, is_always_shown=is_beyond_shell).tools
        if is_beyond_shell:
            self._shown.append(PathTool(writer.delete, "write", self._workspace))
        if self.environment.has_shell:
            self._shown.append(self._shell.bash)
        self.tools = [*self._shown, self._shell.job_tools] if self.environment.has_shell else self._shown

    def environment_of(self, context: Context) -> Environment:
        """Where this session's commands run."""
        return self._workspace.stay(context).prepare()

    async def write(self, context: Context, path: str, content: str | bytes) -> None:
        """For another extension: writes a file of the project, unasked but within the environment's bounds."""
        data = mend(content).encode() if isinstance(content, str) else content
        await (await self._workspace.locate(context, path)).write(data)

    async def read(self, context: Context, path: str, limit: int) -> bytes:
        """Likewise, it reads a file of at most `limit` bytes."""
        place = await self._workspace.locate(context, path)
        await place.must_exist()
        if len(data := await place.read(limit + 1)) > limit:
            raise UsageError(f"{path} is over the limit of {limit:,} bytes.")
        return data

    async def is_busy(self, session_id: str) -> bool:
        """Whether closing the session would end a background command."""
        return await self._shell.is_busy(session_id)

    async def isolate(self, parent: Context, child: Context) -> None:
        """Gives a child a draft of what its parent sees, to work in until `merge`. A second call does nothing."""
        from lodger.extensions.coding.drafts.merging import isolate

        await isolate(self._workspace, parent, child)

    async def merge(self, parent: Context, child: Context) -> str:
        """Brings in all of a child's changes or none, and says which. A second call only says so again."""
        from lodger.extensions.coding.drafts.merging import merge

        return await merge(self._workspace, parent, child)

    async def prompt(self, context: Context) -> str:
        return await describe(self._workspace, self._instructions, context)

    async def open(self, context: Context) -> None:
        self._access.warn(context)
        await self._shell.report_lost_jobs(context)

    async def close(self, context: Context) -> None:
        try:
            await self._shell.close(context)
        finally:
            await self._workspace.leave(context)

    async def on_delete(self, context: Context) -> None:
        await self.environment.erase(context)

    async def before_call(self, context: Context, call: Call) -> dict[str, Any] | None:
        if self._is_replaced(context, call.name):
            return None
        arguments = respell(call)
        script = arguments.get("command") if call.name == "bash" else None
        # Under a blanket approval nobody is there to be asked, so the command is left to try its luck inside.
        if isinstance(script, str) and not context.auto_approve and await self._access.must_leave(context, script):
            arguments = arguments | {"outside_sandbox": True}
        return arguments if arguments != call.arguments else None

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        """Whatever tool gave it, a huge result goes to a file."""
        result = await proceed()
        if isinstance(result, Wait) or is_nested(call.id) or len(result.text) <= MAX_RESULT_CHARACTERS:
            return result
        keep = self._workspace.stay(context).keep_result
        return await offloaded(context.mask(result), self._limits.within(context), keep)

    @staticmethod
    def _workspaces_of(context: Context) -> list[Workspace]:
        return [each._workspace for each in context.find_all(Coding)]

    def _is_replaced(self, context: Context, name: str) -> bool:
        """Another extension's tool of the same name has spellings of its own."""
        briefed = context.state.briefing.tools if context.state.briefing else ()
        ours = [tool.spec for tool in self._shown if tool.name == name]
        return any(spec.name == name and spec not in ours for spec in briefed)


def files_of(context: Context) -> Coding:
    """For a tool of another extension that reads or writes a file."""
    if coding := context.find(Coding):
        return coding
    raise ToolError("This agent has no files. Give it the extension Coding.")


def _absolute(path: str | Path) -> Path:
    return expanded(path).absolute()


def _virtual(path: str | Path) -> Path:
    from lodger.environments.virtual.tree import normal

    return Path(normal(str(path)))


def _each_absolute(paths: Iterable[str | Path], absolute: Callable[[str | Path], Path]) -> list[str]:
    if isinstance(paths, str | Path):
        raise UsageError(f"Coding takes a list of paths here: write [{str(paths)!r}].")
    return [str(absolute(path)) for path in paths]
