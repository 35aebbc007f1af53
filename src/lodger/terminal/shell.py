"""`!command`: the person's own, so it needs no approval and no sandbox."""

import asyncio
import codecs
import time
from collections.abc import Callable

from lodger.core.content import Call
from lodger.core.deltas import Delta, ToolOutput
from lodger.core.events import Event, ToolResult, ToolStarted
from lodger.core.text import mend
from lodger.environments.environment import Command
from lodger.environments.local import Local
from lodger.runtime.ids import new_id
from lodger.runtime.inputs import tagged_command
from lodger.terminal.paint import as_displayed

_KEPT_CHARACTERS = 50_000
_UNATTENDED = {"TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "PYTHONUNBUFFERED": "1"}


async def run_for_user(script: str, folder: str, secrets: frozenset[str], show: Callable[[Event | Delta], None]) -> str:
    """Shows it as a call, until it ends or we are cancelled. Gives what a model should be told of it."""
    call, decoder = Call("bash", {"command": script}, new_id()), codecs.getincrementaldecoder("utf-8")("replace")
    output, size, status = "", 0, None

    def on_output(data: bytes) -> None:
        nonlocal output, size
        text = decoder.decode(data)
        output, size = (output + text)[-_KEPT_CHARACTERS:], size + len(text)
        show(ToolOutput(call.id, text))

    process = await Local().spawn(Command(mend(script), folder, _UNATTENDED, secrets), on_output)
    show(ToolStarted(call, time=time.time()))
    try:
        status = await process.wait()
    finally:
        await asyncio.shield(process.kill())
        cut = [f"[The first {size - len(output):,} characters are left out.]"] if size > len(output) else []
        ending = ["[Stopped.]"] if status is None else [f"[Exit status {status}.]"] if status else []
        text = "\n".join([*cut, *as_displayed(output), *ending])
        show(ToolResult.of(text, is_error=status != 0, call_id=call.id, time=time.time()))
    return tagged_command(script, text)
