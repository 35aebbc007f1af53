"""What the logged requests used, added up in the commit that logs them."""

from collections.abc import Sequence

from msgspec.structs import astuple

from lodger.core.content import Usage
from lodger.core.events import Consulted, Event, Reply
from lodger.stores.sql.database import Connection
from lodger.stores.store import Spent, day_of

_ADD = """INSERT INTO ledger AS old VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT (day, session, model, scope) DO UPDATE SET
    requests = old.requests + excluded.requests, unpriced = old.unpriced + excluded.unpriced,
    input = old.input + excluded.input, output = old.output + excluded.output,
    cache_read = old.cache_read + excluded.cache_read, cache_write = old.cache_write + excluded.cache_write,
    cost = coalesce(old.cost + excluded.cost, old.cost, excluded.cost)"""


def enter(db: Connection, session: str, events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(event, Reply | Consulted) and event.model:  # without one, an extension made the reply
            counts = 1, int(event.usage.cost is None), *astuple(event.usage)
            eldest, scope = _eldest(db, session)
            db.execute(_ADD, (day_of(event.time), eldest, event.model, *counts, scope))


def select(db: Connection, session: str | None, scope: str | None, since: str) -> list[Spent]:
    wanted = {"day >= ?": since, "session = ?": session and _eldest(db, session)[0], "scope = ?": scope}
    wanted = {condition: value for condition, value in wanted.items() if value is not None}
    query = f"SELECT * FROM ledger WHERE {' AND '.join(wanted)} ORDER BY day, session, model"
    rows = db.execute(query, tuple(wanted.values()))
    return [Spent(day, whose, model, n, unpriced, Usage(*used)) for day, whose, model, n, unpriced, *used, _ in rows]


def disown(db: Connection, session: str) -> None:
    """The money stays spent, but names only the scope."""
    for day, _, *rest in db.execute("SELECT * FROM ledger WHERE session = ?", (session,)).fetchall():
        db.execute(_ADD, (day, "", *rest))
    db.execute("DELETE FROM ledger WHERE session = ?", (session,))


def _eldest(db: Connection, session: str) -> tuple[str, str]:
    """Its id and its scope."""
    parent, scope = db.execute("SELECT parent, scope FROM sessions WHERE id = ?", (session,)).fetchone() or (None, "")
    return _eldest(db, parent) if parent else (session, scope)
