"""The port to durable storage: a log with its inbox, records, a queue and a text index.

Everything that Lodger keeps is built on these four, so another database is one small implementation.
When a method that writes has returned, the write has reached the disk.
"""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from msgspec import Struct

from lodger.core.content import Thinking, Usage
from lodger.core.errors import LodgerError
from lodger.core.events import Event, Letter
from lodger.core.state import State, Status


class StoreError(LodgerError):
    """The store could not be read or written. What it held before is untouched."""


class ConflictError(StoreError):
    """Someone else wrote first, so this write was not made."""


class Unavailable(StoreError):
    """The database is out of reach, or has taken this process for dead. Work stops as at a crash, and can go on later.

    A write that was under way may have been made.
    """


class SessionInfo(Struct, frozen=True):
    """A session as listed. "running" with no lock held means that its driver died."""

    id: str
    title: str = ""
    folder: str | None = None
    forked_from: str | None = None
    model: str | None = None
    thinking: Thinking | None = None
    status: Status = "done"
    head: int = 0
    created: float = 0.0
    updated: float = 0.0
    parent: str | None = None  # of a subagent's session
    scope: str = ""  # whose it is: a person's or a group's. The owner's is empty


class Spent(Struct, frozen=True):
    """What one session used of one model on one day. For a session that has been deleted, `session` is empty."""

    day: str
    session: str
    model: str
    requests: int
    unpriced: int  # of the requests, those whose cost is unknown and so not in `usage`
    usage: Usage


def day_of(moment: float) -> str:
    """In this machine's time zone."""
    return time.strftime("%Y-%m-%d", time.localtime(moment))


class Lock(ABC):
    """The right to append to one session. It dies with its process.

    Among several machines, a process that falls silent counts as dead. Should it wake, its appends are refused.
    """

    @property
    def is_lost(self) -> bool:
        """As far as is known without asking."""
        return False

    async def confirm(self) -> None:
        """Raises `Unavailable` unless it is still held."""

    @abstractmethod
    async def release(self) -> None:
        """Does nothing the second time."""


class Log(ABC):
    @abstractmethod
    async def create(self, session: SessionInfo, events: Sequence[Event] = ()) -> bool:
        """Makes a session that starts with these events. A time of 0 stands for now. False if the id is taken."""

    @abstractmethod
    async def info(self, session: str) -> SessionInfo | None: ...

    @abstractmethod
    async def sessions(
        self,
        *,
        folder: str | None = None,
        status: Status | None = None,
        parent: str | None = None,
        scope: str | None = None,
        limit: int | None = None,
    ) -> list[SessionInfo]:
        """Most recently updated first. Children are listed only as those of their `parent`."""

    @abstractmethod
    async def rename(self, session: str, title: str) -> None: ...

    @abstractmethod
    async def delete(self, session: str) -> None:
        """Erases the session, its events, its inbox and its part of the index from the disk."""

    @abstractmethod
    async def lock(self, session: str) -> Lock | None:
        """None if someone holds it. The name need not be that of a stored session."""

    async def is_locked(self, session: str) -> bool:
        if lock := await self.lock(session):
            await lock.release()
        return lock is None

    @abstractmethod
    async def append(
        self, session: str, events: Sequence[Event], state: State, *, head: int, admit: Sequence[str] = ()
    ) -> list[Letter]:
        """Adds events and takes the letters keyed `admit` out of the inbox, all or nothing. Returns the rest.

        `state` is the state after the events; a store may keep it so that `load` need not start at the
        root. Raises `ConflictError` if the last event is not `head`, or if one of the letters has gone.
        """

    @abstractmethod
    async def load(self, session: str, at: int | None = None) -> State:
        """The state after the event `at`, by default the last."""

    @abstractmethod
    async def read(self, session: str, *, after: int = 0, limit: int | None = None) -> list[Event]:
        """The events of every branch, in the order that they were appended."""

    @abstractmethod
    async def spending(self, *, session: str | None = None, scope: str | None = None, since: str = "") -> list[Spent]:
        """The ledger, from a day on. `append` enters each `Reply` and `Consulted`, and nothing takes one out.

        A session shares its entries with all its descendants, under the id of the eldest.
        """

    @abstractmethod
    async def post(self, session: str, letter: Letter) -> bool:
        """Adds to the inbox. False if the key was used before, even by a letter admitted long ago."""

    @abstractmethod
    async def inbox(self, session: str) -> list[Letter]:
        """Oldest first."""

    @abstractmethod
    async def withdraw(self, session: str, key: str) -> bool:
        """Takes a letter back, which frees its key. False if it is too late."""

    @abstractmethod
    async def wait(self, session: str) -> None:
        """Returns when the session's inbox or lock may have changed, and in any case within a second."""


def records_of(session: str) -> str:
    """The namespace of the records that are erased with a session."""
    return f"session/{session}"


class Record(Struct, frozen=True):
    key: str
    value: Any
    version: int


class Records(ABC):
    """JSON values under a namespace and a key."""

    @abstractmethod
    async def get(self, namespace: str, key: str) -> Record | None: ...

    @abstractmethod
    async def put(self, namespace: str, key: str, value: Any, *, version: int | None = None) -> int:
        """Returns the new version. Raises `ConflictError` unless `version`, if given, is current; 0 is "absent"."""

    @abstractmethod
    async def delete(self, namespace: str, key: str, *, version: int | None = None) -> None: ...

    @abstractmethod
    async def scan(self, namespace: str, prefix: str = "") -> list[Record]:
        """In the order of their keys."""


class Lease(Struct, frozen=True):
    """A claim on a job. `attempt` counts the claims, so a lease that was taken over is told from its successor."""

    id: int
    key: str
    payload: Any
    attempt: int
    lane: str = ""


class Queue(ABC):
    """Jobs that are claimed for a while, and come back if their worker dies.

    Among several machines, a claim lasts for just as long as its process, and a lane has one job claimed at a time.
    """

    @abstractmethod
    async def put(self, queue: str, key: str, payload: Any, *, delay: float = 0, lane: str = "") -> bool:
        """False if a job that is unfinished, or remembered, has this key."""

    @abstractmethod
    async def claim(self, queue: str, seconds: float) -> Lease | None:
        """The job that has been due the longest."""

    @abstractmethod
    async def postpone(self, lease: Lease, seconds: float) -> bool:
        """Gives the job back, to be tried again after this long. False if taken over."""

    @abstractmethod
    async def finish(self, lease: Lease, *, remember: float = 0) -> bool:
        """Erases the payload, but keeps the key taken for `remember` seconds. False if taken over."""

    @abstractmethod
    async def reclaim(self, queue: str) -> None:
        """For a queue's only worker, at its start: every job that was claimed is due first, in the order of putting."""

    @abstractmethod
    async def length(self, queue: str) -> int:
        """How many jobs are unfinished."""

    @abstractmethod
    async def in_lane(self, queue: str, lane: str) -> list[Any]:
        """The payloads of its jobs that are claimed or due, in the order of putting."""

    # The rest is for several machines.

    async def is_held(self, lease: Lease) -> bool:
        return True

    async def hand_over(self, lease: Lease, machine: str) -> None:
        """Leaves the job, in its place in its lane, to the workers of that machine. This claim does not count."""
        raise NotImplementedError

    def watching(self, queue: str, ring: Callable[[], None]) -> AbstractContextManager[object]:
        """Meanwhile `ring` is called in this event loop when another process has added a job."""
        return nullcontext()


class News:
    """Passing word for other processes, in order. It is not kept, and may be lost. On one machine there is none."""

    def send(self, topic: str, value: Any) -> None:
        pass

    def listening(self, topic: str, hear: Callable[[Any], None]) -> AbstractContextManager[object]:
        """Meanwhile `hear` is called in this event loop."""
        return nullcontext()


class Hit(Struct, frozen=True):
    """A message that a search found. `seq` is its number in its session."""

    session: str
    seq: int
    time: float
    title: str
    speaker: str
    excerpt: str
    outside: bool = False  # by then the session had read content that nobody here vouches for


class Index(ABC):
    """Full-text search over the log: every branch of every session that has no parent."""

    @abstractmethod
    async def search(
        self, scope: str, query: str, limit: int = 10, *, skip: Collection[tuple[str, int]] = ()
    ) -> list[Hit]:
        """The scope's messages that hold every word, best first. Any text is a valid query, and quotes make a phrase.

        A message that forks share is found once. `skip` has the session and `seq` of messages to leave out.
        """

    @abstractmethod
    async def rebuild(self) -> None:
        """Makes the index afresh from the log."""


class Store(ABC):
    log: Log
    records: Records
    queue: Queue
    index: Index
    news: News = News()
    machine: str | None = None  # this one's name, if the store serves several
    files: tuple[Path, ...] = ()  # what it keeps on this machine, with links resolved. Tools must not open them

    @property
    def is_within_reach(self) -> bool:
        """As it was at the latest try."""
        return True

    async def close(self) -> None:
        """Lets go of connections. The store opens again if it is used again."""
