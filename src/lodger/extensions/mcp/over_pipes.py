"""A server that is a command. Unlike the SDK's transport, this bounds a message and can say why the command ended."""

import asyncio
import json
import os
import signal
from asyncio.subprocess import Process
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from subprocess import PIPE

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage

from lodger.core.text import mend, one_line
from lodger.environments.local_process import guarded
from lodger.extensions.mcp.server import McpServer
from lodger.runtime.tools import ToolError

MAX_MESSAGE_BYTES = 20_000_000
_LAST_WORDS_BYTES = 600
_GRACE_SECONDS = 1
Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


class OverPipes:
    def __init__(self, server: McpServer, on_end: Callable[[], None]) -> None:
        self.may_have_choked = False  # some older servers die of the request that asks for their version
        self._server = server
        self._on_end = on_end
        self._ending = ""
        self._last_words = b""

    def trouble(self) -> str:
        words = one_line(self._last_words.decode(errors="replace"), _LAST_WORDS_BYTES)
        return f"{self._ending} It said: {words}" if self._ending and words else self._ending

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Streams]:
        process, self._ending, self._last_words = await self._start(), "", b""
        hear, heard = anyio.create_memory_object_stream[SessionMessage | Exception]()
        say, said = anyio.create_memory_object_stream[SessionMessage]()
        work = self._read(process, hear), _write(process, said), self._keep_last_words(process), _outlive(process)
        pumps = [asyncio.create_task(each) for each in work]
        with guarded(process.pid), heard, say:
            try:
                yield heard, say
            finally:
                pumps[0].cancel()
                try:
                    await _stop(process)
                finally:
                    for pump in pumps:
                        pump.cancel()

    async def _start(self) -> Process:
        server = self._server
        try:
            return await asyncio.create_subprocess_exec(
                *server.command,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=server.folder,
                env=get_default_environment() | server.env,
                limit=MAX_MESSAGE_BYTES,
                start_new_session=True,
            )
        except OSError as error:
            raise ToolError(f"Its command can't be started: {error.strerror}: {error.filename}") from error

    async def _read(self, process: Process, hear: MemoryObjectSendStream[SessionMessage | Exception]) -> None:
        assert process.stdout
        with hear, suppress(anyio.BrokenResourceError):
            try:
                async for line in process.stdout:
                    if message := _message_in(line):
                        await hear.send(message)
            except ValueError:
                self._ending = f"It sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB."
            else:
                await _ended(process)
                self._ending, self.may_have_choked = f"It ended with status {process.returncode}.", True
            self._on_end()

    async def _keep_last_words(self, process: Process) -> None:
        assert process.stderr
        while piece := await process.stderr.read(65_536):
            self._last_words = (self._last_words + piece)[-_LAST_WORDS_BYTES:]


def _message_in(line: bytes) -> SessionMessage | None:
    """Servers print banners and logs among their messages. Node writes half a pair for an emoji that was cut."""
    try:
        value = json.loads(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return None
    with suppress(ValueError):
        text = mend(json.dumps(value, ensure_ascii=False))
        return SessionMessage(types.jsonrpc_message_adapter.validate_json(text, by_name=False))
    if isinstance(value, dict) and value.keys() & {"result", "error"} and isinstance(value.get("id"), int | str):
        error = types.ErrorData(code=types.PARSE_ERROR, message="Its answer is not valid JSON-RPC.")
        return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=value["id"], error=error))
    return None


async def _outlive(process: Process) -> None:
    """What a dead server started could keep its output open, and so hide its death."""
    while process.returncode is None:
        await asyncio.sleep(_GRACE_SECONDS)
    _signal(process, signal.SIGKILL)


async def _write(process: Process, said: MemoryObjectReceiveStream[SessionMessage]) -> None:
    assert process.stdin
    with said, suppress(OSError):
        async for each in said:
            process.stdin.write(f"{each.message.model_dump_json(by_alias=True, exclude_unset=True)}\n".encode())
            await process.stdin.drain()


async def _stop(process: Process) -> None:
    """The end of its input asks a server to end. Whatever it started goes too."""
    assert process.stdin and process.stdout
    process.stdin.close()
    try:
        if not await _ended(process):
            _signal(process, signal.SIGTERM)
            await _ended(process)
    finally:
        _signal(process, signal.SIGKILL)
    await _ended(process)


async def _ended(process: Process) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(_GRACE_SECONDS):
            await process.wait()
    return process.returncode is not None


def _signal(process: Process, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, number)
