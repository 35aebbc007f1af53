"""Two pipes that lead to the far side, most often as a client program's stdin and stdout."""

import asyncio
import os
import signal
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO

_CHUNK_BYTES = 1024 * 1024
_COMPLAINT_BYTES = 2000
_COLLECT_SECONDS = 2


class Channel:
    """It belongs to no event loop, so one loop may open it and another close it."""

    def __init__(self, input: IO[bytes], output: IO[bytes]) -> None:
        """Both are unbuffered. It writes to `input`."""
        self._input, self._output = input, output
        for pipe in (self._input, self._output):
            os.set_blocking(pipe.fileno(), False)
        self._sending = asyncio.Lock()
        self._wakers: dict[IO[bytes], Callable[[], None]] = {}
        self._unread = bytearray()

    def is_open(self) -> bool:
        return not self._output.closed and not self._has_ended()

    async def send(self, data: bytes) -> None:
        rest = memoryview(data)
        async with self._sending:
            while rest:
                if self._input.closed:
                    raise BrokenPipeError("The command's input is closed")
                if written := self._input.write(rest):
                    rest = rest[written:]
                else:
                    await self._ready(self._input)

    async def receive(self) -> bytes:
        """The next bytes, or none at the end."""
        if self._unread:
            chunk, self._unread = bytes(self._unread), bytearray()
            return chunk
        while not self._output.closed:
            await self._ready(self._output)  # even if there is more, or a flood would starve the loop
            if not self._output.closed and (fresh := self._output.read(_CHUNK_BYTES)) is not None:
                return fresh
        return b""

    async def relay_until(self, mark: bytes, deliver: Callable[[bytes], None]) -> None:
        """Delivers all that comes before `mark`, as it comes. Raises `EOFError` if that never does."""
        held = b""
        while chunk := await self.receive():
            before, found, after = (held + chunk).partition(mark)
            start = -1 if found else before.rfind(mark[:1], -len(mark))
            held = before[start:] if start >= 0 and mark.startswith(before[start:]) else b""
            if certain := before.removesuffix(held):
                deliver(certain)
            if found:
                self._unread += after
                return
        raise EOFError

    async def read_until(self, mark: bytes, limit: int) -> bytes:
        collected = bytearray()

        def collect(chunk: bytes) -> None:
            collected.extend(chunk)
            if len(collected) > limit:
                raise OSError(f"The far side answered with more than the {limit:,} bytes expected")

        await self.relay_until(mark, collect)
        return bytes(collected)

    async def complaint(self) -> str:
        """What a failing client said last."""
        await self._exit_within(_COLLECT_SECONDS)
        return self._last_words()

    def close_input(self) -> None:
        self._shut(self._input)

    async def finish(self, seconds: float) -> None:
        """Gives the client time to end by itself, and then closes. If cancelled, it leaves the client to finish."""
        self.close_input()
        await self._exit_within(seconds)
        self.close()

    def close(self) -> None:
        self._shut(self._input)
        self._shut(self._output)

    def _has_ended(self) -> bool:
        return False

    def _last_words(self) -> str:
        return ""

    async def _exit_within(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not self._has_ended():
                    await asyncio.sleep(0.01)

    async def _ready(self, pipe: IO[bytes]) -> None:
        loop, ready = asyncio.get_running_loop(), asyncio.Event()
        watch, unwatch = (
            (loop.add_writer, loop.remove_writer) if pipe is self._input else (loop.add_reader, loop.remove_reader)
        )

        def wake() -> None:
            if self._wakers.pop(pipe, None):
                unwatch(pipe)
                ready.set()

        self._wakers[pipe] = wake
        watch(pipe, wake)
        try:
            await ready.wait()
        finally:
            wake()

    def _shut(self, pipe: IO[bytes]) -> None:
        if wake := self._wakers.get(pipe):
            wake()
        pipe.close()


class ProgramChannel(Channel):
    def __init__(self, arguments: Sequence[str], variables: Mapping[str, str] | None = None) -> None:
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 (`close` closes it)
        try:
            # A session of its own leaves it no terminal to prompt on, and spares it the user's Ctrl-C.
            self._client = Popen(
                arguments,
                stdin=PIPE,
                stdout=PIPE,
                stderr=self._errors,
                bufsize=0,
                env=variables,
                start_new_session=True,
            )
        except BaseException:
            self._errors.close()
            raise
        assert self._client.stdin and self._client.stdout
        super().__init__(self._client.stdin, self._client.stdout)

    def close(self) -> None:
        super().close()
        self._errors.close()
        if self._client.poll() is None:
            with suppress(OSError, TimeoutExpired):
                os.killpg(self._client.pid, signal.SIGKILL)
                self._client.wait(_COLLECT_SECONDS)

    def _has_ended(self) -> bool:
        return self._client.poll() is not None

    def _last_words(self) -> str:
        if self._errors.closed:
            return ""
        descriptor = self._errors.fileno()
        start = max(0, os.fstat(descriptor).st_size - _COMPLAINT_BYTES)
        return " ".join(os.pread(descriptor, _COMPLAINT_BYTES, start).decode(errors="replace").split())


async def output_of(arguments: Sequence[str], seconds: float) -> str:
    """What a program on this machine prints, up to a megabyte, whether or not it succeeds."""
    channel, output = ProgramChannel(arguments), b""
    try:
        async with asyncio.timeout(seconds):
            while len(output) < _CHUNK_BYTES and (chunk := await channel.receive()):
                output += chunk
    except TimeoutError:
        raise TimeoutError(f"`{arguments[0]} {arguments[1]}` gave no answer in {seconds} s. Try it by hand.") from None
    finally:
        channel.close()
    return output.decode(errors="replace")
