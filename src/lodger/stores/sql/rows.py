"""Events as rows. Large content is kept once, by its hash, however many events and forks hold it."""

from collections.abc import Iterable
from contextlib import suppress
from hashlib import sha256

import msgspec
from msgspec.structs import replace

from lodger.core.codec import decoder_of, to_json
from lodger.core.content import Call, Content, Reasoning
from lodger.core.events import Event, Message
from lodger.core.fold import fold
from lodger.core.state import State
from lodger.stores.sql.database import NO_LIMIT, Connection

_EVENT_VERSION = 1
_SNAPSHOT_VERSION = 3  # raise it when `State` or `fold` changes: older snapshots are then ignored
_LARGE_BYTES = 16_384
_Parts = tuple[Content | Reasoning | Call, ...]

# Each step looks up one row by its key. As a join, PostgreSQL may go over the whole session at every step.
_PATH_TO_SNAPSHOT = """
    WITH RECURSIVE path (at) AS (
        VALUES (CAST(:at AS BIGINT))
        UNION ALL
        SELECT (SELECT parent FROM events WHERE session = :session AND seq = at AND parent < seq) FROM path
        WHERE at > 0 AND (SELECT 1 FROM snapshots WHERE session = :session AND seq = at AND version = :version) IS NULL)
    SELECT at, body, (SELECT parts FROM blobs WHERE hash = blob), blob
    FROM path LEFT JOIN events ON session = :session AND seq = at WHERE at IS NOT NULL ORDER BY at"""


def insert_events(db: Connection, session: str, events: Iterable[Event]) -> None:
    for event in events:
        body, blob = to_json(event), None
        if len(body) > _LARGE_BYTES and isinstance(event, Message):
            body, parts = to_json(replace(event, parts=())), to_json(event.parts)
            blob = sha256(parts).digest()
            db.execute("INSERT INTO blobs VALUES (?, ?) ON CONFLICT DO NOTHING", (blob, parts))
        row = (session, event.seq, event.parent, _EVENT_VERSION, body, blob)
        db.execute("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)", row)


def insert_snapshot(db: Connection, session: str, state: State) -> None:
    """The one before stays too, for a session that is taken back a little."""
    older = "seq < (SELECT max(seq) FROM snapshots WHERE session = :session)"
    db.execute(f"DELETE FROM snapshots WHERE session = :session AND {older}", {"session": session})
    db.execute("INSERT INTO snapshots VALUES (?, ?, ?, ?)", (session, state.head, _SNAPSHOT_VERSION, to_json(state)))


def select_events(db: Connection, session: str, after: int, limit: int = NO_LIMIT) -> list[Event]:
    query = "SELECT body, parts, blob FROM events LEFT JOIN blobs ON hash = blob WHERE session = ? AND seq > ?"
    return [_event(*row) for row in db.execute(f"{query} ORDER BY seq LIMIT ?", (session, after, limit))]


def select_state(db: Connection, session: str, at: int) -> State:
    """Folds from the nearest snapshot. That is only a cache, so if it can't be read the log is."""
    with suppress(msgspec.DecodeError):
        return _fold_path(db, session, at, _SNAPSHOT_VERSION)
    return _fold_path(db, session, at, None)


def delete_events(db: Connection, session: str) -> None:
    blobs = db.execute("SELECT blob FROM events WHERE session = ? AND blob IS NOT NULL", (session,)).fetchall()
    db.execute("DELETE FROM events WHERE session = ?", (session,))
    db.execute("DELETE FROM snapshots WHERE session = ?", (session,))
    for blob in blobs:
        db.execute("DELETE FROM blobs WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM events WHERE blob = hash)", blob)


def _fold_path(db: Connection, session: str, at: int, snapshot_version: int | None) -> State:
    rows = db.execute(_PATH_TO_SNAPSHOT, {"session": session, "at": at, "version": snapshot_version})
    state = State()
    if start := rows.fetchone()[0]:  # the path starts at the root, which is 0, or at a snapshot
        query = "SELECT state FROM snapshots WHERE session = ? AND seq = ? AND version = ?"
        if not (snapshot := db.execute(query, (session, start, snapshot_version)).fetchone()):
            raise msgspec.DecodeError(f"event {start} of session {session} is missing")
        state = msgspec.json.decode(snapshot[0], type=State)
    for _, *row in rows:
        state = fold(state, _event(*row))
    return state


def _event(body: bytes, parts: bytes | None, blob: bytes | None) -> Event:
    event: Event = decoder_of(Event).decode(body)
    return replace(event, parts=decoder_of(_Parts).decode(parts or b"")) if blob else event
