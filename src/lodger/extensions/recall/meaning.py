"""Search by meaning, over the newest of what people and the model said."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache, partial

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from lodger.core.events import Event, Input, Message, Reply, ToolResult
from lodger.core.text import mend
from lodger.extensions.recall.embedding import DIMENSIONS, UNIT, embed
from lodger.runtime.threads import in_thread
from lodger.stores.passages import hit_on
from lodger.stores.store import ConflictError, Hit, SessionInfo, Store, records_of

_MESSAGES = 10_000
_LEAST_LIKENESS = 0.3  # a cosine. Unrelated sentences stay below it
_LEAST_LIKENESS_OF_TOOLS = 0.2  # a few words are less like a description than one sentence is like another
_FUSION_OFFSET = 60  # the usual one in reciprocal rank fusion
_Identity = tuple[int, float, str]


class _Vectors(Struct, frozen=True):
    """Of one session's messages, up to the event `head`."""

    head: int = 0
    seqs: tuple[int, ...] = ()
    data: bytes = b""


class Meaning:
    def __init__(self, store: Store, key: str) -> None:
        self._store = store
        self._key = key

    async def widen(
        self, hits: list[Hit], scope: str, query: str, limit: int, skip: Collection[tuple[str, int]]
    ) -> list[Hit]:
        """Fuses the word search's hits with the closest messages. A query with quotes asks for its very words."""
        if re.search('["“].*["”]', query[:1_000]) or not any(map(str.isalnum, query)):
            return hits
        close: dict[_Identity, Hit] = {}
        for session, seq in await self._closest(scope, query):
            if len(close) == limit:
                break
            if (session.id, seq) not in skip and (hit := await self._hit(session, seq, query)):
                close.setdefault(_identity(hit), hit)
        return _fused(hits, list(close.values()))[:limit]

    async def closest(self, query: str, texts: Sequence[str]) -> list[int]:
        wanted, *others = await in_thread(lambda: [_vector(mend(each)) for each in (query, *texts)])
        likeness = [float(wanted @ each) for each in others]
        close = (index for index, each in enumerate(likeness) if each >= _LEAST_LIKENESS_OF_TOOLS)
        return sorted(close, key=likeness.__getitem__, reverse=True)

    async def _closest(self, scope: str, query: str) -> list[tuple[SessionInfo, int]]:
        wanted = (await in_thread(partial(embed, [mend(query)])))[0] / UNIT**2
        scored: list[tuple[float, SessionInfo, int]] = []
        for session in await self._store.log.sessions():
            if session.scope == scope and (room := _MESSAGES - len(scored)):
                vectors = await self._vectors(session)
                likeness = np.frombuffer(vectors.data, np.int8).reshape(-1, DIMENSIONS) @ wanted
                scored += [(score, session, seq) for score, seq in zip(likeness, vectors.seqs, strict=True)][-room:]
        scored.sort(key=lambda each: (-round(each[0], 6), each[1].created))
        return [(session, seq) for score, session, seq in scored if score >= _LEAST_LIKENESS]

    async def _vectors(self, session: SessionInfo) -> _Vectors:
        records, namespace = self._store.records, records_of(session.id)
        record = await records.get(namespace, self._key)
        known = msgspec.convert(record.value, _Vectors) if record else _Vectors()
        if known.head >= session.head or not (events := await self._store.log.read(session.id, after=known.head)):
            return known
        said = [event for event in events if isinstance(event, Message) and _is_said(event)][-_MESSAGES:]
        added = await in_thread(partial(embed, [message.text for message in said]))
        vectors = _Vectors(events[-1].seq, (*known.seqs, *(each.seq for each in said)), known.data + added.tobytes())
        with suppress(ConflictError):  # another search was first
            await records.put(namespace, self._key, vectors, version=record.version if record else 0)
        if not await self._store.log.info(session.id):  # it was deleted meanwhile
            await records.delete(namespace, self._key)
        return vectors

    async def _hit(self, session: SessionInfo, seq: int, query: str) -> Hit | None:
        events = [event for event in await self._store.log.read(session.id) if event.seq <= seq]
        if not events or not isinstance(message := events[-1], Message):
            return None
        outside = any(isinstance(each, Input | ToolResult) and each.outside for each in events)
        return hit_on(message, session, query, outside=outside)


def _is_said(event: Event) -> bool:
    return (isinstance(event, Reply) or (isinstance(event, Input) and not event.automatic)) and bool(event.text.strip())


def _fused(*rankings: list[Hit]) -> list[Hit]:
    hits: dict[_Identity, Hit] = {}
    scores: dict[_Identity, float] = defaultdict(float)
    for ranking in rankings:
        for rank, hit in enumerate(ranking):
            hits.setdefault(_identity(hit), hit)
            scores[_identity(hit)] += 1 / (_FUSION_OFFSET + rank)
    return [hits[key] for key in sorted(hits, key=lambda key: -scores[key])]


@lru_cache(maxsize=4_096)
def _vector(text: str) -> NDArray[np.float32]:
    return embed([text])[0].astype(np.float32) / UNIT  # type: ignore[no-any-return]


def _identity(hit: Hit) -> _Identity:
    """A fork's copy of a message has the same."""
    return hit.seq, hit.time, hit.excerpt
