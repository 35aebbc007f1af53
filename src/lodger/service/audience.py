"""Whoever watches a session live. A slow watcher misses only deltas, since events can be read from the store."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

import msgspec
from msgspec import Struct

from lodger.core.deltas import Delta, TextDelta
from lodger.core.events import Event, Logged, ModelFailed, Reply
from lodger.runtime.result import Result
from lodger.stores.store import Store

_MAX_BACKLOG = 5_000


class Rested(Struct, frozen=True):
    """A worker has let go of the session: with a result, or with what kept it from one."""

    result: Result[str] | None = None
    error: str = ""


class Stored(Logged, frozen=True):
    """Another process has logged the event with this `seq`."""

    ends_draft: bool = False


News = Event | Delta | Rested | Stored
_TOPIC = "live"


class _Draft(Struct):
    head: int = 0
    pieces: list[str] = []


class Audience:
    def __init__(self, store: Store) -> None:
        self._store = store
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

    def hearing_others(self) -> AbstractContextManager[object]:
        """For a process that has watchers."""
        return self._store.news.listening(_TOPIC, lambda word: self._tell_here(word[0], _heard(word[1])))

    def tell(self, session: str, news: News) -> None:
        self._tell_here(session, news)
        if self._store.machine:
            self._store.news.send(_TOPIC, (session, _spoken(news)))

    def _tell_here(self, session: str, news: News) -> None:
        self._keep_draft(session, news)
        for queue in self._watchers.get(session, ()):
            if queue.qsize() < _MAX_BACKLOG or isinstance(news, Rested):
                queue.put_nowait(news)

    def _keep_draft(self, session: str, news: News) -> None:
        match news:
            case Rested():
                self._drafts.pop(session, None)
            case Reply() | ModelFailed() | Stored(ends_draft=True):
                self._drafts[session] = _Draft(news.seq)
            case Logged():
                self._drafts.setdefault(session, _Draft()).head = news.seq
            case TextDelta():
                self._drafts.setdefault(session, _Draft()).pieces.append(news.text)


def _spoken(news: News) -> Any:
    match news:
        case Logged():
            return [news.seq, isinstance(news, Reply | ModelFailed)]
        case Rested():
            return news.error
    return msgspec.to_builtins(news)


def _heard(word: Any) -> News:
    match word:
        case [seq, ends_draft]:
            return Stored(ends_draft, seq=seq)
        case str():
            return Rested(error=word)
    return cast(Delta, msgspec.convert(word, Delta))
