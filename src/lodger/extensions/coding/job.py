"""One command, from its start until the model has heard how it ended."""

import asyncio
from collections.abc import Callable

from lodger._lazy import pattern
from lodger.core.events import ToolResult
from lodger.core.text import clip
from lodger.environments.environment import Command, Environment, Process
from lodger.extensions.coding.output import Output, Ticker

_STRAGGLER_SECONDS = 0.1
_TITLE_CHARACTERS = 200
_BLOCKED = pattern(
    "Read-only file system|Permission denied|Operation not permitted|resource busy|Network is unreachable"
    "|Could not resolve|name resolution|could not (write|lock) config file|could not read Username"
    r"|EROFS|EACCES|EAI_AGAIN|/tmp/\S+: No such file"
)
_SANDBOX = (
    "The sandbox may be the cause: it allows writes only to the project and its own $TMPDIR, may keep git's config and "
    "hooks read-only, hides credentials and maybe the user's /tmp, and has no network but HTTP to allowed domains. "
    "If there is no other way, run the command again with outside_sandbox, which asks the user."
)
_READ_ONLY = "Nothing may change now, so commands can write only to $TMPDIR."


class Job:
    process: Process
    environment: Environment
    _life: asyncio.Task[None]
    herald: asyncio.Task[None] | None = None  # it wakes the session once this has ended

    def __init__(
        self, command: Command, new_output: Callable[[], Output], show: Callable[[str], None] | None, is_read_only: bool
    ) -> None:
        self.is_read_only = is_read_only
        self.title = clip(command.script, _TITLE_CHARACTERS)
        self.reads_outside: Callable[[], bool] = lambda: False  # it names a host, whose words may be in its output
        self.status: int | None = None
        self._command = command
        self._new_output = new_output
        self._output = new_output()
        self._ticker = Ticker(show) if show else None
        self._missed_deadline: float | None = None

    async def start(self, environment: Environment, seconds: float | None) -> None:
        self.environment = environment
        self.process = await environment.spawn(self._command, self._hear)
        self._life = asyncio.create_task(self._live(seconds))

    async def watch(self) -> None:
        """Until the command exits, after which no output is shown. If this is cancelled, the command is ended."""
        try:
            await self.wait()
        except asyncio.CancelledError:
            await self.end()
            self.discard()
            raise
        finally:
            if self._ticker:
                self._ticker.flush()
            self._ticker = None

    async def wait(self, seconds: float | None = None) -> None:
        if not self._life.done():
            await asyncio.wait([self._life], timeout=seconds)

    async def end(self) -> None:
        await self.process.kill()
        await self.wait()

    def discard(self) -> None:
        """Lets go of output that nobody will ask for."""
        self._output.close()

    def report(self, *notes: str) -> ToolResult:
        """The output since the last report, how the command ended if that was not well, and the notes."""
        output, self._output = self._output, self._new_output()
        if self._missed_deadline:
            notes = (f"Timed out after {self._missed_deadline:g} s, and was ended.", *notes)
        elif self.status:
            notes = (f"Exit status {self.status}.", *notes)
        text, remarks = output.take().removesuffix("\n"), self.process.remarks()
        if not remarks and (self.is_read_only or self.environment.outside()) and _BLOCKED.search(text):
            remarks = [_READ_ONLY if self.is_read_only else _SANDBOX]
        lines = [text, f"[{' '.join((*notes, *remarks))}]" if notes or remarks else ""]
        return ToolResult.of(
            "\n".join(filter(None, lines)) or "[No output.]",
            is_error=bool(self.status or self._missed_deadline),
            details={"exit_status": self.status},
            outside=self.reads_outside(),
        )

    def _hear(self, chunk: bytes) -> None:
        self._output.add(chunk)
        if self._ticker:
            self._ticker.add(chunk)

    async def _live(self, seconds: float | None) -> None:
        try:
            async with asyncio.timeout(seconds):
                await self.process.wait()
        except TimeoutError:
            self._missed_deadline = seconds
            await self.process.kill()
        self.status = await self.process.wait()
        if await self.process.is_running():  # often just the `tee` of `> >(tee log)`, about to finish
            await asyncio.sleep(_STRAGGLER_SECONDS)
