"""How an index follows the log, and how its matches become hits. A cursor says how far a session is indexed."""

from collections.abc import Callable, Collection, Iterable, Sequence

from lodger.core.events import Event, Input, Message, ToolResult
from lodger.stores.passages import hit_on, passage
from lodger.stores.sql import rows
from lodger.stores.sql.database import Connection
from lodger.stores.store import Hit, SessionInfo

BATCH_EVENTS = 2_000
RANKED_MATCHES = 5_000  # the newest. To rank every use of a common word would take seconds

_BEHIND = """SELECT id FROM sessions LEFT JOIN cursors ON session = id
    WHERE parent IS NULL AND head > coalesce(seq, 0) AND scope = coalesce(?, scope) ORDER BY created"""
_CURSOR = "SELECT scope, coalesce(seq, 0) FROM sessions LEFT JOIN cursors ON session = id WHERE id = ?"
_ADVANCE = """INSERT INTO cursors AS old VALUES (?, ?, ?) ON CONFLICT (session) DO UPDATE
    SET seq = excluded.seq, outside_from = coalesce(old.outside_from, excluded.outside_from)"""
_SOURCE = "SELECT sessions.*, outside_from FROM sessions JOIN cursors ON session = id WHERE id = ?"


def sessions_behind(db: Connection, scope: str | None) -> list[str]:
    """A subagent's session is left out, since its task and its report are in its parent's."""
    return [session for (session,) in db.execute(_BEHIND, (scope,))]


def unindexed(db: Connection, session: str, limit: int) -> tuple[str, list[Event]]:
    """Its scope and its next events. Another process may have indexed or deleted it meanwhile."""
    cursor = db.execute(_CURSOR, (session,)).fetchone()
    return (cursor[0], rows.select_events(db, session, cursor[1], limit)) if cursor else ("", [])


def advance(db: Connection, session: str, events: Sequence[Event]) -> None:
    outside = (event.seq for event in events if isinstance(event, Input | ToolResult) and event.outside)
    db.execute(_ADVANCE, (session, events[-1].seq, next(outside, None)))


def hits(
    db: Connection,
    matches: Iterable[tuple[str, int]],
    query: str,
    limit: int,
    skip: Collection[tuple[str, int]],
    accepts: Callable[[str], bool] = bool,
) -> list[Hit]:
    found: dict[tuple[int, float, str], tuple[Message, SessionInfo, bool]] = {}
    skipped = set()
    for session, seq in matches:
        events, source = rows.select_events(db, session, seq - 1, 1), db.execute(_SOURCE, (session,)).fetchone()
        if not (source and events and isinstance(message := events[0], Message)):  # it has just been deleted
            continue
        if not accepts(passage(message)):
            continue
        *row, outside_from = source
        info, identity = SessionInfo(*row), (seq, message.time, passage(message))  # a fork's copy has the same
        if (session, seq) in skip or identity in skipped:
            skipped.add(identity)
            found.pop(identity, None)
        elif identity not in found and len(found) >= limit:
            break
        elif identity not in found or info.created < found[identity][1].created:
            found[identity] = message, info, outside_from is not None and seq >= outside_from
    return [hit_on(message, info, query, outside=outside) for message, info, outside in found.values()]
