"""The log among several machines. A lock is a row that names its holder's epoch, and each append checks that."""

import asyncio
from contextlib import suppress
from hashlib import sha256

from lodger.stores.postgres.database import Database, after_fork
from lodger.stores.postgres.news import PostgresNews
from lodger.stores.postgres.presence import LAPSE_SECONDS, Epoch, Presence
from lodger.stores.sql.database import Connection
from lodger.stores.sql.log import SQLLog
from lodger.stores.store import Lock, StoreError, Unavailable

_POLL_SECONDS = 0.9  # in case a bell was missed
_IS_LOCKED = """SELECT 1 FROM locks JOIN procrastinate_workers ON id = epoch
    WHERE name = ? AND last_heartbeat > now() - make_interval(secs => ?)"""
_HELD = "FROM locks WHERE name = ? AND epoch = ?"


class PostgresLog(SQLLog):
    _database: Database

    def __init__(self, database: Database, presence: Presence, bells: PostgresNews) -> None:
        super().__init__(database)
        self._presence, self._bells = presence, bells
        # One that is lost stays here until it is released, so that its holder can't pass for a successor.
        self._locks: dict[str, _Lock] = {}
        after_fork(self._disown)

    async def lock(self, session: str) -> Lock | None:
        def take(epoch: Epoch) -> _Lock | None:
            lock, is_taken = _Lock(self, session, epoch), False
            if self._locks.setdefault(session, lock) is not lock:
                return None
            try:
                statement = "INSERT INTO locks VALUES (?, ?) ON CONFLICT DO NOTHING"
                is_taken = self._presence.claim(epoch, lambda db: db.execute(statement, lock.row).rowcount > 0)
            finally:
                if is_taken:
                    epoch.held.add(lock)
                else:
                    del self._locks[session]
            return lock if is_taken else None

        return await self._presence.take(take, self._unlock)

    async def is_locked(self, session: str) -> bool:
        """Without taking it, which another who asks at that moment would mistake for a holder."""
        return await self._database.read(
            lambda db: bool(db.execute(_IS_LOCKED, (_key(session), LAPSE_SECONDS)).fetchone())
        )

    async def wait(self, session: str) -> None:
        bell = asyncio.Event()
        with self._bells.listening(session, lambda _: bell.set()), suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await bell.wait()

    def _ring(self, session: str) -> None:
        self._bells.send(session, None)
        self._bells.deliver(session, None)

    def _fence(self, db: Connection, session: str) -> None:
        if lock := self._locks.get(session):
            lock.check(db, "FOR KEY SHARE")

    def _unlock(self, lock: "_Lock") -> None:
        with suppress(StoreError):  # which ends the epoch, and so frees it too
            if not lock.is_lost:
                self._presence.change(lock.epoch, lambda db: db.execute(f"DELETE {_HELD}", lock.row))
        lock.epoch.held.discard(lock)
        self._locks.pop(lock.session, None)
        self._ring(lock.session)

    def _disown(self) -> None:
        self._locks = {}


class _Lock(Lock):
    def __init__(self, log: PostgresLog, session: str, epoch: Epoch) -> None:
        self.session, self.epoch = session, epoch
        self.row = _key(session), epoch.id
        self._log, self._is_released = log, False

    @property
    def is_lost(self) -> bool:
        return self.epoch.over.is_set()

    async def confirm(self) -> None:
        await self._log._database.read(self.check)

    async def release(self) -> None:
        if not self._is_released:
            self._is_released = True
            await asyncio.shield(asyncio.wrap_future(self._log._database.submit(lambda: self._log._unlock(self))))

    def check(self, db: Connection, clause: str = "") -> None:
        if self.is_lost or not db.execute(f"SELECT 1 {_HELD} {clause}", self.row).fetchone():
            raise Unavailable(f"This process was silent for too long, so {self.session.strip()} is no longer its own.")


def _key(session: str) -> bytes:
    return sha256(session.encode()).digest()
