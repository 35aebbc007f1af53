"""The environment's operations, for any far side that a route leads to."""

import asyncio
import copy
import errno
import os
from abc import abstractmethod
from typing import Self

from msgspec.structs import replace

from lodger.environments.environment import Boundary, Command, Environment, OnOutput, Process, Stat, kind_of
from lodger.environments.remote.connection import Connection, Route
from lodger.environments.remote.process import start_process
from lodger.environments.remote.shell import words

_NAME_BYTES = 257  # with its slash and the NUL after it


class Remote(Environment):
    """It starts on first use, and again after it has ended."""

    description = "Linux"
    has_shell = True

    def __init__(self, boundary: Boundary | None = None) -> None:
        self._boundary = boundary
        self._connection: Connection | None = None
        self._changing = asyncio.Lock()
        self._news: list[str] = []  # for the next command's remarks

    def for_session(self, boundary: Boundary) -> Self:
        own = copy.copy(self)
        Remote.__init__(own, boundary)
        return own

    async def close(self) -> None:
        async with self._changing:
            await self._disconnect("the environment was closed")

    async def resolve(self, path: str) -> str:
        return os.fsdecode(await self._call("resolve", path))

    async def stat(self, path: str) -> Stat | None:
        try:
            mode, size = (await self._call("describe", path)).split()
            return Stat(kind_of(int(mode, 16)), int(size))
        except (FileNotFoundError, NotADirectoryError) as error:
            if error.filename != path:  # what is missing is the client or the image
                raise
            return None
        except ValueError:
            raise OSError(errno.EPROTO, "The far side's `stat` gave a garbled answer", path) from None

    async def read(self, path: str, size: int, offset: int = 0) -> bytes:
        return await self._call("read_file", path, size, offset, expected=size)

    async def write(self, path: str, data: bytes) -> None:
        path = await self.resolve(path)
        await self._call("prepare_write", path)
        await self._call("write_file", path, len(data), f".lodger-{os.urandom(6).hex()}.tmp", data=data)

    async def remove(self, path: str) -> None:
        await self._call("remove_file", await self.resolve(path))

    async def list(self, path: str, limit: int) -> list[str]:
        names = await self._call("list_folder", path, limit, expected=limit * _NAME_BYTES)
        return sorted(map(os.fsdecode, names.split(b"\0")[:-1]))

    async def spawn(self, command: Command, on_output: OnOutput) -> Process:
        if not command.folder.startswith("/"):
            command = replace(command, folder=await self.resolve(command.folder))
        process = await start_process(await self._connect(), command, on_output, self._news.copy())
        self._news.clear()
        return process

    @abstractmethod
    async def _route(self) -> Route:
        """Called for each start."""

    async def _furnish(self, connection: Connection) -> None:
        """Called after each start, before anything else may use it."""

    def _why_outdated(self) -> str:
        """A reason to start again, if there is one."""
        return ""

    async def _connect(self) -> Connection:
        async with self._changing:
            if old := self._connection:
                why = self._why_outdated() if old.is_open() else old.why_closed or "contact with it was lost"
                if not why:
                    return old
                await self._disconnect(why)
                self._news = [f"Whatever earlier commands left running in {old.route.name} has ended, because {why}."]
            self._connection = Connection(await self._route())
            try:
                await self._connection.start()
                await self._furnish(self._connection)
            except BaseException:
                await self._disconnect("it could not start")
                raise
            return self._connection

    async def _disconnect(self, why: str) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close(why)

    async def _call(
        self, name: str, path: str, *rest: str | int, data: bytes | None = None, expected: int = 0
    ) -> bytes:
        """Runs a function of `files.sh`."""
        script = words(name, path, *rest)
        return await (await self._connect()).attempt(script, path, data=data, expected=expected)
