"""The port to files and commands. File tools and shell both go through it, so changing it moves them both.

Paths are absolute POSIX paths as the environment itself sees them. Failures are Python's own `OSError`s.
"""

from __future__ import annotations

import errno
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from stat import S_ISDIR, S_ISREG
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from lodger.environments.virtual.session import SessionContext

OnOutput = Callable[[bytes], None]


class Stat(Struct, frozen=True):
    """What a path leads to. `identity` is the device and inode of a file that lies on this machine."""

    kind: Literal["file", "folder", "other"]
    size: int = 0
    identity: tuple[int, int] | None = None


class Command(Struct, frozen=True):
    """A script for bash. It has no terminal, and its stdin is empty unless it `takes_input`."""

    script: str
    folder: str
    variables: dict[str, str] = {}
    secrets: frozenset[str] = frozenset()  # values that it must not inherit
    takes_input: bool = False
    domains: tuple[str, ...] = ()  # that it may reach, where the network is closed to others


class Boundary(Struct, frozen=True):
    """What one session may touch. Paths are absolute, and those that are barred may hold `*` and `**`."""

    folder: str  # the project
    scratch: str  # the session's own, on this machine. It has `tmp/` to write in, and `output/` to read
    hidden: tuple[str, ...] = ()
    read_only: tuple[str, ...] = ()
    denied_domains: tuple[str, ...] = ()
    may_send: Callable[[str], bool] | None = None  # whether a host that is allowed may be reached at this moment
    on_reach: Callable[[], None] | None = None  # a command connects to a host that is not a package registry
    is_read_only: bool = False  # commands may write to `tmp/` alone
    context: Callable[[], SessionContext] | None = None  # gives the session as it is at that moment
    lent: Callable[[], tuple[str, ...]] = tuple  # gives folders of this machine to read, even in one that is hidden
    walls: tuple[str, ...] = ()  # resolved folders of this machine, hidden but for the project and what is lent

    @property
    def drafts(self) -> str:
        """Where subagents' copies of the project lie. Commands see it at this path, and may write as to the project."""
        return f"{self.scratch}/drafts"


class Containment(Struct, frozen=True):
    """What a kind of environment enforces on commands, and what it doesn't, in short phrases for a person."""

    kind: str
    enforced: tuple[str, ...]
    gaps: tuple[str, ...]
    is_read_only: bool = False  # its boundary asks for that, and it holds commands to it
    holds_network: bool = False  # commands reach no host but what the boundary lets them


class Process(ABC):
    """A command and whatever it starts. None of them outlives the process that spawned the command."""

    @abstractmethod
    async def write(self, data: bytes) -> None:
        """Adds to its stdin, waiting for room. Raises `BrokenPipeError` if that is closed."""

    @abstractmethod
    async def close_input(self) -> None: ...

    @abstractmethod
    async def wait(self) -> int:
        """The exit status, or 128 plus a signal's number, once the output so far has been delivered.

        It waits for the command alone, not for what the command left running.
        """

    @abstractmethod
    async def is_running(self) -> bool:
        """Whether the command, or anything that it started, is still there."""

    @abstractmethod
    async def kill(self) -> None:
        """Ends the command and all that it started: by asking, and soon after by force."""

    def remarks(self) -> list[str]:
        """Sentences for the model on what the environment has refused this command since the last look."""
        return []


class Environment(ABC):
    """One instance serves many sessions at once, unless `for_session` gives each its own."""

    description: str = ""  # for the model, such as "Linux"
    has_shell: bool = False
    shares_project: bool = False  # the project is a folder of this machine, under the same path
    is_virtual: bool = False  # its paths name nothing on any machine
    is_per_session: bool = False  # each session has files of its own, on a machine that is paid for by time
    secrets: frozenset[str] = frozenset()  # its own keys, to be masked
    warning: str | None = None  # for the person, if it does not contain commands as it was meant to

    def for_session(self, boundary: Boundary) -> Environment:
        """What one session works in. It must be cheap: start a container or the like on first use."""
        return self

    def outside(self) -> Environment | None:
        """Where a command may run instead, if a person lets it. None if there is no way out."""
        return None

    async def containment(self) -> Containment | None:
        """None if a command has all the rights of a user. Finding out may start it, and fail with `OSError`."""
        return None

    def may_write(self, path: str) -> bool | None:
        """Whether a resolved path is within a boundary on writing. None if it keeps no such boundary."""
        return None

    def may_reach(self, host: str) -> bool:
        """False for a host, with or without a port, that a command could reach only if it is among its `domains`."""
        return True

    def has_mounts_at(self, folder: str) -> bool:
        """Whether anything in a folder is laid over what commands see."""
        return False

    async def close(self) -> None:
        """Ends what was started. It is called on whatever `for_session` gave, if that is another object."""

    async def erase(self, session: SessionContext) -> None:
        """Deletes what it keeps outside the store for a session that is being deleted."""

    @abstractmethod
    async def resolve(self, path: str) -> str:
        """The one true name of a path that need not exist: no links, no `..`, no leading `~`."""

    @abstractmethod
    async def stat(self, path: str) -> Stat | None:
        """None if nothing is there."""

    @abstractmethod
    async def read(self, path: str, size: int, offset: int = 0) -> bytes:
        """`size` bytes of a regular file, or fewer if it ends there."""

    @abstractmethod
    async def write(self, path: str, data: bytes) -> None:
        """Creates or replaces a file, wholly or not at all. It makes the folders, and keeps links and mode."""

    @abstractmethod
    async def remove(self, path: str) -> None:
        """Deletes a regular file."""

    @abstractmethod
    async def list(self, path: str, limit: int) -> list[str]:
        """Up to `limit` of the names in a folder, sorted. A folder's name ends in a slash."""

    async def spawn(self, command: Command, on_output: OnOutput) -> Process:
        """Starts a command. Its stdout and stderr go to `on_output` as one stream, on the event loop."""
        raise OSError(errno.ENOSYS, "This environment has no shell")


def kind_of(mode: int) -> Literal["file", "folder", "other"]:
    return "file" if S_ISREG(mode) else "folder" if S_ISDIR(mode) else "other"


def moved(path: str, source: str, target: str) -> str:
    """Where a path that lies in the folder `source` would be in `target`."""
    return posixpath.normpath(posixpath.join(target, posixpath.relpath(path, source)))


def is_within(path: str, folder: str) -> bool:
    """Whether one resolved path is the other or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_within_any(path: str, folders: tuple[str, ...]) -> bool:
    return f"{path}/".startswith(_with_slashes(folders))


@lru_cache(64)
def _with_slashes(folders: tuple[str, ...]) -> tuple[str, ...]:
    """Every path that a tool touches is held against the same few."""
    return tuple(f"{folder.rstrip('/')}/" for folder in folders)


def is_temporary(path: str) -> bool:
    """Whether it lies below one of the usual folders for temporary files."""
    return path.startswith(("/tmp/", "/var/tmp/", "/private/tmp/", "/var/folders/"))
