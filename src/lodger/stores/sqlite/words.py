"""The FTS5 index. It keeps no text of its own: `passages` leads from each of its rows to an event."""

from collections import deque
from collections.abc import Collection

from lodger.stores.passages import passage, phrases, spaced
from lodger.stores.sql import rows
from lodger.stores.sql.database import Connection
from lodger.stores.sql.index import BATCH_EVENTS, RANKED_MATCHES, advance, hits, unindexed
from lodger.stores.store import Hit

_SCOPE_ROWS = 2**40  # each scope has a range of row ids, so a search never walks through another's matches

_MATCHES = """SELECT session, seq FROM (
        SELECT rowid AS id, bm25(words) AS score FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ?
        ORDER BY rowid DESC LIMIT ?)
    JOIN passages USING (id) ORDER BY score, id DESC"""


def search(db: Connection, scope: str, query: str, limit: int, skip: Collection[tuple[str, int]]) -> list[Hit]:
    expression = " ".join('"{}"'.format(spaced(each).replace('"', " ")) for each in phrases(query))
    if not expression or not (ids := _ids_of(db, scope)):
        return []
    return hits(db, db.execute(_MATCHES, (expression, *ids, RANKED_MATCHES)).fetchall(), query, limit, skip)


def add_batch(db: Connection, sessions: deque[str]) -> None:
    """Indexes some events of the first sessions, and takes off those that it has finished."""
    room = BATCH_EVENTS
    while sessions and room:
        room -= _add(db, sessions[0], room)
        if room:
            sessions.popleft()


def erase(db: Connection, session: str) -> None:
    """Needs the session's events, since FTS5 must be told the words that it is to forget."""
    if not db.execute("DELETE FROM cursors WHERE session = ?", (session,)).rowcount:
        return
    indexed = db.execute("SELECT id, seq FROM passages WHERE session = ? ORDER BY id", (session,)).fetchall()
    for id, seq in indexed:
        text = spaced(passage(rows.select_events(db, session, seq - 1, 1)[0]))
        db.execute("INSERT INTO words (words, rowid, text) VALUES ('delete', ?, ?)", (id, text))
    db.execute("DELETE FROM passages WHERE session = ?", (session,))
    db.execute("INSERT INTO words (words) VALUES ('optimize')")  # until then the words stay on the disk
    db.execute("DELETE FROM scopes WHERE name NOT IN (SELECT scope FROM sessions WHERE id != ?)", (session,))


def clear(db: Connection) -> None:
    db.execute("INSERT INTO words (words) VALUES ('delete-all')")
    for table in "passages", "cursors", "scopes":
        db.execute(f"DELETE FROM {table}")


def _add(db: Connection, session: str, limit: int) -> int:
    """Returns how many events it read. Another process may have indexed or deleted the session meanwhile."""
    scope, events = unindexed(db, session, limit)
    if not events:
        return 0
    db.execute("INSERT OR IGNORE INTO scopes (name) VALUES (?)", (scope,))
    ids = _ids_of(db, scope)
    last = db.execute("SELECT max(id) FROM passages WHERE id BETWEEN ? AND ?", ids).fetchone()[0] or ids[0]
    texts = [(event.seq, spaced(text)) for event in events if (text := passage(event))]
    for id, (seq, text) in enumerate(texts, last + 1):
        db.execute("INSERT INTO passages VALUES (?, ?, ?)", (id, session, seq))
        db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (id, text))
    advance(db, session, events)
    return len(events)


def _ids_of(db: Connection, scope: str) -> tuple[int, ...]:
    """The scope's first and last row id. Nothing if none of it is indexed."""
    row = db.execute("SELECT id FROM scopes WHERE name = ?", (scope,)).fetchone()
    return ((row[0] - 1) * _SCOPE_ROWS, row[0] * _SCOPE_ROWS - 1) if row else ()
