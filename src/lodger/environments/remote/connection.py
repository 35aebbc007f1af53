"""One life of a container, an instance or a login, which can't outlast ours."""

import asyncio
import errno
import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, Protocol

from msgspec import Struct

from lodger.environments.remote.channel import Channel, ProgramChannel
from lodger.environments.remote.shell import Shell

# It waits on this machine for its input to end, so nothing on the far side can hold it up.
_UNDERTAKER = 'folder=$1; shift; read never; "$@" >/dev/null 2>&1; chmod -R u+rwx "$folder"; rm -r "$folder"'
_END_SECONDS = 20

Purpose = Literal["keeper", "files", "command"]


class Route(Protocol):
    """How to get an `sh` on a far side."""

    @property
    def name(self) -> str: ...

    def shell(self, purpose: Purpose) -> Channel: ...

    def undertaker(self) -> Channel:
        """When its input ends, it ends the far side."""

    def remedy(self, failure: str) -> str:
        """For a far side that can't start."""


class ProgramRoute(Struct, frozen=True, kw_only=True):
    """The command lines that lead to a far side."""

    name: str  # for messages, such as "the podman container"
    first: list[str]  # starts it, and gives an `sh` there
    further: list[str]  # gives one more
    end: list[str] = []  # removes it by force
    temporary: str  # a folder of this machine, made for it alone and removed after it
    variables: dict[str, str] | None = None  # for the client, if not all of ours
    remedies: Mapping[str, str] = {}  # by a pattern of what the client says when it can't start

    def shell(self, purpose: Purpose) -> Channel:
        return ProgramChannel(self.first if purpose == "keeper" else self.further, self.variables)

    def undertaker(self) -> Channel:
        arguments = ["/bin/sh", "-c", _UNDERTAKER, "lodger-undertaker", self.temporary, *self.end]
        return ProgramChannel(arguments, self.variables)

    def remedy(self, failure: str) -> str:
        return next((text for sign, text in self.remedies.items() if re.search(sign, failure)), "")


class Connection:
    def __init__(self, route: Route) -> None:
        self.route = route
        self.why_closed = ""
        self._undertaker = route.undertaker()
        try:
            self.keeper = Shell(route.shell("keeper"), route.name)
        except BaseException:
            self._undertaker.close_input()
            raise
        self._channels: list[Channel] = []
        self._files: Shell | None = None
        self._opening = asyncio.Lock()

    async def start(self) -> None:
        try:
            await self.keeper.run(_script("keeper.sh"))  # which also passes over whatever a login prints
        except OSError as error:
            remedy = self.route.remedy(str(error))
            raise type(error)(f"{str(error).rstrip('.')}. {remedy}".strip()) from None
        status, missing = await self.keeper.run("check_tools")
        if status:
            lack = missing.decode(errors="replace").strip()
            raise OSError(f"Lodger needs Linux with busybox or the usual tools, and {self.route.name} lacks {lack}.")

    def is_open(self) -> bool:
        return not self.why_closed and self.keeper.channel.is_open()

    def channel(self, purpose: Purpose) -> Channel:
        """To a new shell."""
        if not self.is_open():
            raise ConnectionError(f"No answer from {self.route.name}: it has ended. Try again to start it anew.")
        channel = self.route.shell(purpose)
        self._channels = [*filter(Channel.is_open, self._channels), channel]
        return channel

    async def files(self) -> Shell:
        async with self._opening:
            if self._files is None or not self._files.channel.is_open():
                shell = Shell(self.channel("files"), self.route.name)
                await shell.run(_script("files.sh"))
                self._files = shell
            return self._files

    async def attempt(self, script: str, path: str, *, data: bytes | None = None, expected: int = 0) -> bytes:
        """Runs a script in the shell for files. Its failure is raised as the system's own, about `path`."""
        status, output = await (await self.files()).run(script, data=data, expected=expected)
        if status:
            cause = output[-500:].decode(errors="replace").strip().rpartition(": ")[2]
            number = next((number for number in errno.errorcode if os.strerror(number) == cause), errno.EIO)
            raise OSError(number, cause or "The far side failed, and did not say why", path)
        return output

    async def close(self, why: str) -> None:
        self.why_closed = self.why_closed or why
        for channel in (*self._channels, self.keeper.channel, self._undertaker):
            channel.close_input()
        await self._undertaker.finish(_END_SECONDS)
        for channel in self._channels:
            channel.close()
        await self.keeper.channel.finish(_END_SECONDS)


def find_program(*names: str, remedy: str) -> str:
    """The first that is installed."""
    if found := next(filter(None, map(shutil.which, names)), None):
        return found
    raise FileNotFoundError(errno.ENOENT, f"There is no {' or '.join(names)} on the PATH. {remedy}")


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
