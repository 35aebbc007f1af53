"""Whoever watches a session live. A slow watcher misses only deltas, since events can be read from the store."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

from lodger.core.deltas import Delta, TextDelta
from lodger.core.events import Event, Logged, ModelFailed, Reply
from lodger.runtime.result import Result

_MAX_BACKLOG = 5_000


class Rested(Struct, frozen=True):
    """A worker has let go of the session: with a result, or with what kept it from one."""

    result: Result[str] | None = None
    error: str = ""


News = Event | Delta | Rested


class _Draft(Struct):
    head: int = 0
    pieces: list[str] = []


class Audience:
    def __init__(self) -> None:
        self._drafts: dict[str, _Draft] = {}
        self._watchers: dict[str, set[asyncio.Queue[News]]] = {}

    @contextmanager
    def watch(self, session: str) -> Iterator[asyncio.Queue[News]]:
        """Past a backlog only `Rested` is kept, so mind gaps in the events' numbers."""
        watchers = self._watchers.setdefault(session, set())
        watchers.add(queue := asyncio.Queue[News]())
        try:
            yield queue
        finally:
            watchers.remove(queue)
            if not watchers:
                del self._watchers[session]

    def draft(self, session: str, head: int) -> str:
        """The reply so far, for a watcher who comes late and has the events up to `head`."""
        draft = self._drafts.get(session)
        return "".join(draft.pieces) if draft and draft.head == head else ""

    def tell(self, session: str, news: News) -> None:
        self._keep_draft(session, news)
        for queue in self._watchers.get(session, ()):
            if queue.qsize() < _MAX_BACKLOG or isinstance(news, Rested):
                queue.put_nowait(news)

    def _keep_draft(self, session: str, news: News) -> None:
        match news:
            case Rested():
                self._drafts.pop(session, None)
            case Reply() | ModelFailed():
                self._drafts[session] = _Draft(news.seq)
            case Logged():
                self._drafts.setdefault(session, _Draft()).head = news.seq
            case TextDelta():
                self._drafts.setdefault(session, _Draft()).pieces.append(news.text)
