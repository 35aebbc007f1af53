"""A command on the far side. It runs only once the keeper knows of it, so it is never unguarded."""

import asyncio
import errno
import os
import re
from contextlib import suppress

from lodger.environments.environment import Command, OnOutput, Process
from lodger.environments.remote.channel import Channel
from lodger.environments.remote.connection import Connection
from lodger.environments.remote.shell import ANSWER_SECONDS, Mark, words

_GRACE_SECONDS = 2
_KILLED = 128 + 9


async def start_process(connection: Connection, command: Command, on_output: OnOutput, news: list[str]) -> Process:
    birth, mark, name = Mark(), Mark(), connection.route.name
    script = _becoming(command, mark)
    channel, leader = connection.channel("command"), None
    try:
        async with asyncio.timeout(ANSWER_SECONDS):
            await channel.send(_leading(birth, mark))
            leader = (await birth.reply(channel)).status
            await connection.keeper.run(words("adopt", leader))
            await channel.send(script)
            if (await mark.reply(channel)).status:
                raise FileNotFoundError(errno.ENOENT, f"There is no such folder to enter in {name}", command.folder)
    except BaseException as error:
        channel.close_input()
        try:
            if isinstance(error, EOFError | BrokenPipeError | TimeoutError):
                cause = await channel.complaint() or "no answer"
                raise ConnectionError(f"A command can't start in {name}: {cause}. Are too many running?") from None
            raise
        finally:
            channel.close()
            if leader:
                await _tell_keeper(connection, f"kill_family {leader}; forget {leader}")
    if not command.takes_input:
        channel.close_input()
    return _RemoteProcess(connection, channel, mark, leader, on_output, news)


def _leading(birth: Mark, mark: Mark) -> bytes:
    """Starts a shell that leads a session and says its id. `cat` keeps the channel open for what it leaves running.

    The id has a mark of its own, or the status of a failed start would be taken for it, and a stranger be killed.
    """
    leader = words("setsid", "sh", "-c", f"{birth.printing('$$')}; exec sh 2>&1")
    return f"{{ {leader}; {mark.printing('$?')}; }} | cat; exit\n".encode()


def _becoming(command: Command, mark: Mark) -> bytes:
    """Turns that shell into the command. It is parsed as a whole, so what follows its mark is the command's input."""
    for name in command.variables:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise OSError(errno.EINVAL, f"{name!r} can't be the name of a variable")
    steps = [
        'set -- "$(command -v bash || command -v sh)"',
        "export SHLVL=2",  # or a bash below sshd takes itself for the login's, and reads .bashrc again
        f"{words('cd', '--', command.folder)} || {{ {mark.printing('1')}; exit; }}",
        *(words("export", f"{name}={value}") for name, value in command.variables.items()),
        mark.printing("0"),
        f'exec "$1" -c {words(command.script)}{"" if command.takes_input else " </dev/null"}',
    ]
    return os.fsencode(f"{{ {'; '.join(steps)}; }}\n")


async def _tell_keeper(connection: Connection, script: str) -> bool:
    """Whether it succeeded. A keeper that is gone has taken every command with it."""
    with suppress(OSError):
        return connection.is_open() and not (await connection.keeper.run(script)).status
    return False


class _RemoteProcess(Process):
    def __init__(
        self, connection: Connection, channel: Channel, mark: Mark, leader: int, on_output: OnOutput, news: list[str]
    ) -> None:
        self._connection, self._channel, self._leader = connection, channel, leader
        self._remarks = news
        self._status = _KILLED
        self._exited = asyncio.Event()
        self._watching = asyncio.create_task(self._watch(mark, on_output))
        self._watching.add_done_callback(lambda _: self._let_go())

    async def write(self, data: bytes) -> None:
        await self._channel.send(data)

    async def close_input(self) -> None:
        self._channel.close_input()

    async def wait(self) -> int:
        await self._exited.wait()
        return self._status

    async def is_running(self) -> bool:
        return await self._signal("0")

    async def kill(self) -> None:
        if await self._signal("TERM"):
            try:
                with suppress(TimeoutError):
                    async with asyncio.timeout(_GRACE_SECONDS):
                        await self._until_gone(slowest=0.1)
            finally:
                await self._force()
        await asyncio.wait([self._watching], timeout=_GRACE_SECONDS)  # for its last output
        self._watching.cancel()
        await self._exited.wait()

    def remarks(self) -> list[str]:
        remarks, self._remarks = self._remarks, []
        return remarks

    async def _watch(self, mark: Mark, on_output: OnOutput) -> None:
        try:
            await self._channel.relay_until(mark.start, on_output)
            self._status = await mark.number(self._channel)
        except (EOFError, OSError):
            why = self._connection.why_closed or f"contact with {self._connection.route.name} was lost"
            self._remarks.append(f"The command was cut off, because {why}.")
            await self._force()
        self._channel.close_input()
        self._exited.set()
        while chunk := await self._channel.receive():
            on_output(chunk)
        await self._channel.finish(_GRACE_SECONDS)
        await self._until_gone(slowest=2)

    async def _signal(self, name: str) -> bool:
        """The keeper forgets a family as soon as it is gone, since its number may be given to a stranger."""
        if not self._leader:
            return False
        if await _tell_keeper(self._connection, f"signal_family {self._leader} {name} || ! forget {self._leader}"):
            return True
        self._leader = 0
        return False

    async def _force(self) -> None:
        if self._leader:
            await _tell_keeper(self._connection, words("kill_family", self._leader))
            await self._signal("0")

    async def _until_gone(self, *, slowest: float) -> None:
        pause = 0.01
        while await self.is_running():
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, slowest)

    def _let_go(self) -> None:
        self._channel.close()
        self._exited.set()
