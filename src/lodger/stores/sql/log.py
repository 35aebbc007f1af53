"""Sessions, their events and their inboxes."""

import time
from abc import abstractmethod
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import astuple, replace

from lodger.core.codec import to_json
from lodger.core.events import Compacted, Event, Letter, ResultsClipped
from lodger.core.state import State, Status
from lodger.stores.sql import ledger, rows
from lodger.stores.sql.database import NO_LIMIT, Connection, Database
from lodger.stores.store import ConflictError, Log, SessionInfo, Spent


class SQLLog(Log):
    """Each database adds its own locks and its way of waiting."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def create(self, session: SessionInfo, events: Sequence[Event] = ()) -> bool:
        now = time.time()
        times = {"created": session.created or now, "updated": session.updated or now}
        row = astuple(replace(session, head=events[-1].seq if events else 0, **times))

        def insert(db: Connection) -> bool:
            if not db.execute(_CREATE, row).rowcount:
                return False
            rows.insert_events(db, session.id, events)
            return True

        return await self._database.write(insert)

    async def info(self, session: str) -> SessionInfo | None:
        return await self._database.read(lambda db: _info(db, session))

    async def sessions(
        self,
        *,
        folder: str | None = None,
        status: Status | None = None,
        parent: str | None = None,
        scope: str | None = None,
        limit: int | None = None,
    ) -> list[SessionInfo]:
        filters = {"folder": folder, "status": status, "scope": scope, "parent": parent}
        wanted = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join([*(f"{column} = ?" for column in wanted), *["parent IS NULL"] * (parent is None)])
        query = f"SELECT * FROM sessions WHERE {where} ORDER BY updated DESC LIMIT ?"
        values = (*wanted.values(), NO_LIMIT if limit is None else limit)
        return await self._database.read(lambda db: [SessionInfo(*row) for row in db.execute(query, values)])

    async def rename(self, session: str, title: str) -> None:
        await self._database.write(lambda db: db.execute(_RENAME, (title, session)).rowcount)

    async def delete(self, session: str) -> None:
        def erase(db: Connection) -> None:
            db.execute(_HOLD, (session,))
            self._unindex(db, session)
            rows.delete_events(db, session)
            ledger.disown(db, session)
            db.execute("DELETE FROM letters WHERE session = ?", (session,))
            db.execute("DELETE FROM sessions WHERE id = ?", (session,))

        await self._database.erase(erase)

    async def append(
        self, session: str, events: Sequence[Event], state: State, *, head: int, admit: Sequence[str] = ()
    ) -> list[Letter]:
        def append(db: Connection) -> list[Letter]:
            self._fence(db, session)
            new_head = events[-1].seq if events else head
            model = (state.briefing.model, state.briefing.thinking) if state.briefing else (None, None)
            if not db.execute(_ADVANCE, (new_head, *model, state.status, time.time(), session, head)).rowcount:
                raise ConflictError(f"Session {session} was changed or deleted by someone else.")
            if not all(_take_letter(db, session, key) for key in admit):
                raise ConflictError(f"A message to session {session} was taken back.")
            rows.insert_events(db, session, events)
            ledger.enter(db, session, events)
            if any(isinstance(event, Compacted | ResultsClipped) for event in events):
                rows.insert_snapshot(db, session, state)
            return _inbox(db, session)

        return await self._write_step(session, append)

    async def load(self, session: str, at: int | None = None) -> State:
        def load(db: Connection) -> State:
            info = _info(db, session)
            return rows.select_state(db, session, info.head if at is None else at) if info else State()

        return await self._database.read(load)

    async def read(self, session: str, *, after: int = 0, limit: int | None = None) -> list[Event]:
        return await self._database.read(
            lambda db: rows.select_events(db, session, after, NO_LIMIT if limit is None else limit)
        )

    async def spending(self, *, session: str | None = None, scope: str | None = None, since: str = "") -> list[Spent]:
        return await self._database.read(lambda db: ledger.select(db, session, scope, since))

    async def post(self, session: str, letter: Letter) -> bool:
        def post(db: Connection) -> bool:
            if not db.execute(_HOLD, (session,)).rowcount:
                raise ConflictError(f"There is no session {session}: it may have been deleted.")
            return bool(db.execute(_POST, (session, letter.key, to_json(letter))).rowcount)

        posted = await self._database.write(post)
        self._ring(session)
        return posted

    async def inbox(self, session: str) -> list[Letter]:
        return await self._database.read(lambda db: _inbox(db, session))

    async def withdraw(self, session: str, key: str) -> bool:
        return await self._database.write(lambda db: bool(db.execute(_WITHDRAW, (session, key)).rowcount))

    @abstractmethod
    def _ring(self, session: str) -> None:
        """Ends any `wait` for it."""

    async def _write_step(self, session: str, work: Callable[[Connection], list[Letter]]) -> list[Letter]:
        return await self._database.write(work)

    def _fence(self, db: Connection, session: str) -> None:
        """Raises if this process has lost the session's lock, and otherwise keeps it until the commit."""

    def _unindex(self, db: Connection, session: str) -> None:
        """Before its events are deleted."""


_CREATE = "INSERT INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
_HOLD = "UPDATE sessions SET head = head WHERE id = ?"  # so that writes to one session take turns
_WITHDRAW = "DELETE FROM letters WHERE session = ? AND key = ? AND content IS NOT NULL"
_RENAME = "UPDATE sessions SET title = ? WHERE id = ?"
_ADVANCE = "UPDATE sessions SET head = ?, model = ?, thinking = ?, status = ?, updated = ? WHERE id = ? AND head = ?"
_POST = "INSERT INTO letters (session, key, content) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"


def _info(db: Connection, session: str) -> SessionInfo | None:
    row = db.execute("SELECT * FROM sessions WHERE id = ?", (session,)).fetchone()
    return SessionInfo(*row) if row else None


def _inbox(db: Connection, session: str) -> list[Letter]:
    query = "SELECT content FROM letters WHERE session = ? AND content IS NOT NULL ORDER BY id"
    return [msgspec.json.decode(content, type=Letter) for (content,) in db.execute(query, (session,))]


def _take_letter(db: Connection, session: str, key: str) -> bool:
    query = "UPDATE letters SET content = NULL WHERE session = ? AND key = ? AND content IS NOT NULL"
    return bool(db.execute(query, (session, key)).rowcount)
