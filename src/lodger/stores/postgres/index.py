"""Search in PostgreSQL. We split and stem the words ourselves, as SQLite's index does.

A vector keeps too few positions for phrases, so the database finds the words, and we look for their order.
"""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from functools import lru_cache, partial
from itertools import chain, groupby, islice

import snowballstemmer

from lodger.core.events import Event
from lodger.stores.passages import passage, phrases, spaced
from lodger.stores.postgres.connection import Connection
from lodger.stores.postgres.database import Database
from lodger.stores.sql.index import BATCH_EVENTS, RANKED_MATCHES, advance, hits, sessions_behind, unindexed
from lodger.stores.store import Hit, Index

_LONGEST_WORD = 200
_MAX_WORDS, _MAX_COUNT = 40_000, 10  # different ones in a message, and the uses of each that count for its rank
_ADD = """INSERT INTO passages (session, seq, scope, words)
    SELECT id, seq, scope, CAST(words AS TSVECTOR)
    FROM sessions, unnest(CAST(:seqs AS BIGINT[]), CAST(:words AS TEXT[])) AS new (seq, words)
    WHERE id = :session ON CONFLICT DO NOTHING"""
_MATCHES = """SELECT session, seq FROM (
        SELECT * FROM passages WHERE scope = :scope AND words @@ CAST(:query AS TSQUERY) ORDER BY id DESC LIMIT :most
    ) AS newest ORDER BY ts_rank(words, CAST(:query AS TSQUERY), 1) DESC, id DESC"""


class PostgresIndex(Index):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def search(
        self, scope: str, query: str, limit: int = 10, *, skip: Collection[tuple[str, int]] = ()
    ) -> list[Hit]:
        if not (parts := [words for each in phrases(query) if (words := _words(each))]):
            return []
        await self._catch_up(scope)
        values = {"scope": scope, "query": " & ".join(chain(*parts)), "most": RANKED_MATCHES}
        runs = [" ".join(words) for words in parts if len(words) > 1]

        def has_phrases(text: str) -> bool:
            words = " ".join(_words(text)) if runs else ""
            return all(run in words for run in runs)

        return await self._database.read(
            lambda db: hits(db, db.execute(_MATCHES, values), query, limit, skip, has_phrases)
        )

    async def rebuild(self) -> None:
        await self._database.write(lambda db: db.execute("TRUNCATE passages, cursors"))
        await self._catch_up(None)

    async def _catch_up(self, scope: str | None) -> None:
        for session in await self._database.read(partial(sessions_behind, scope=scope)):
            while True:
                events, vectors = await self._database.read(partial(_next_batch, session=session))
                if events:
                    await self._database.write(partial(_add, session=session, events=events, vectors=vectors))
                if len(events) < BATCH_EVENTS:
                    break


def _next_batch(db: Connection, session: str) -> tuple[list[Event], dict[int, str]]:
    """Outside a transaction, since this takes a while."""
    _, events = unindexed(db, session, BATCH_EVENTS)
    return events, {event.seq: _vector(text) for event in events if (text := passage(event))}


def _add(db: Connection, session: str, events: Sequence[Event], vectors: dict[int, str]) -> None:
    if db.execute("SELECT 1 FROM sessions WHERE id = ? FOR KEY SHARE", (session,)).fetchone():
        db.execute(_ADD, {"session": session, "seqs": list(vectors), "words": list(vectors.values())})
        advance(db, session, events)


def _vector(text: str) -> str:
    counts = islice(Counter(_words(text)).items(), _MAX_WORDS)
    return " ".join(f"{word}:{','.join(map(str, range(1, min(count, _MAX_COUNT) + 1)))}" for word, count in counts)


def _words(text: str) -> list[str]:
    """Each in quotes. None holds a quote or a backslash."""
    runs = groupby(spaced(text).lower(), _is_in_word)
    return [f"'{stem}'" for is_word, run in runs if is_word and (stem := _stem("".join(run)[:_LONGEST_WORD]))]


@lru_cache(maxsize=10_000)
def _is_in_word(character: str) -> bool:
    return unicodedata.category(character).startswith(("L", "N", "M", "So"))


@lru_cache(maxsize=50_000)
def _stem(word: str) -> str:
    plain = "".join(each for each in unicodedata.normalize("NFD", word) if not "\u0300" <= each <= "\u036f")
    return str(snowballstemmer.stemmer("porter").stemWord(plain)) if len(plain) > 2 else plain
