"""A few connections, used from threads so that they belong to no event loop, and what their failures mean."""

import asyncio
import logging
import os
import random
import time
import weakref
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from lodger.core.errors import UsageError
from lodger.core.text import one_line
from lodger.stores.postgres import schema
from lodger.stores.postgres.connection import Connection
from lodger.stores.sql.records import UNFINISHED
from lodger.stores.store import StoreError, Unavailable

T = TypeVar("T")
_THREADS = 4
_PATIENCE_SECONDS = 30  # with a database that has gone, as for a restart
_MAX_COLLISIONS = 20
_COLLISIONS = errors.DeadlockDetected, errors.UniqueViolation, errors.ForeignKeyViolation
_DEFAULTS = {
    "application_name": "lodger",
    "client_encoding": "UTF8",
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 5,
    "tcp_user_timeout": 15_000,
}
# A process that is frozen in a transaction must let go of its rows before its work is taken over.
_SETTINGS = """SET search_path = lodger; SET idle_in_transaction_session_timeout = '3s'; SET jit = off;
    SET default_transaction_isolation = 'read committed'"""


class _NothingDone(Exception):
    """The connection failed before any commit."""


class Database:
    def __init__(self, url: str, password: str | None) -> None:
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # its message may hold the password
            given = {"port": "?"}
        if "@" in f"{given.get('host')}{given.get('dbname')}" or str(given.get("port", "")).strip("0123456789,"):
            raise UsageError(
                "The store's URL can't be read. Write postgresql://USER@HOST:PORT/DATABASE, "
                "and give the password as PGPASSWORD."
            )
        self._parameters: dict[str, Any] = _DEFAULTS | ({"password": password} if password else {}) | given
        port = f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self.may_be_unfinished = False  # only for the move that is to finish it
        self._is_migrated = False
        self.down_since: float | None = None
        self._start()
        after_fork(self._start)

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.wrap_future(self.submit(lambda: self.run(work, writes=False)))

    async def write(self, work: Callable[[Connection], T]) -> T:
        return await asyncio.wrap_future(self.submit(lambda: self.run(work)))

    async def erase(self, work: Callable[[Connection], object]) -> None:
        await self.write(work)

    async def close(self) -> None:
        self._disconnect()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        return self._threads.submit(work)

    def run(self, work: Callable[[Connection], T], *, writes: bool = True, is_patient: bool = True) -> T:
        """It blocks. A database that was there before is waited for, a while."""
        collisions = 0
        while True:
            had_idle = bool(self._idle)
            try:
                value = self._attempt(work, writes)
            except _NothingDone as failure:
                self._disconnect()
                if not had_idle:
                    self._wait_or_give_up(str(failure), is_patient)
            except psycopg.Error as error:
                collisions += 1
                if not isinstance(error, _COLLISIONS) or collisions > _MAX_COLLISIONS:
                    raise StoreError(f"The store {self.name} failed: {one_line(str(error), 300)}") from error
                time.sleep(random.uniform(0, 0.005 * collisions))
            except msgspec.DecodeError as error:
                raise StoreError(f"The store {self.name} is damaged ({error}). Restore it from a backup.") from error
            else:
                self.down_since = None
                return value

    def connect(self) -> psycopg.Connection[Any]:
        return psycopg.connect(autocommit=True, **self._parameters)

    def _attempt(self, work: Callable[[Connection], T], writes: bool) -> T:
        db, is_committing = self._take(), False
        try:
            if writes:
                db.raw.execute("BEGIN")
            value = work(db)
            if writes:
                is_committing = True
                db.raw.execute("COMMIT")
            return value
        except BaseException as error:
            if not (db.raw.closed and isinstance(error, psycopg.Error)):
                with suppress(psycopg.Error):
                    db.raw.rollback()
                raise
            if is_committing and not isinstance(error, errors.IdleInTransactionSessionTimeout):
                raise Unavailable(f"The connection to the store {self.name} broke during a write.") from error
            raise _NothingDone(error) from error
        finally:
            if not db.raw.closed:
                self._idle.append(db)

    def _take(self) -> Connection:
        with suppress(IndexError):
            return self._idle.pop()
        try:
            db = Connection(self.connect())
            try:
                db.raw.execute(_SETTINGS)
                if not self._is_migrated:
                    schema.migrate(db, self.name)
                    self._check_whole(db)
            except BaseException:
                db.raw.close()
                raise
        except psycopg.OperationalError as error:
            raise _NothingDone(error) from error
        self._is_migrated = True
        return db

    def _check_whole(self, db: Connection) -> None:
        query = "SELECT 1 FROM records WHERE namespace = ? AND key = ? AND value IS NOT NULL"
        if not self.may_be_unfinished and db.execute(query, UNFINISHED).fetchone():
            raise StoreError(f"The store {self.name} holds a move that has not finished. Run lodger store move again.")

    def _wait_or_give_up(self, cause: str, is_patient: bool) -> None:
        if self._is_migrated and not self.down_since:
            logging.getLogger("lodger").warning(f"The store {self.name} is out of reach. Work waits for it.")
        self.down_since = since = self.down_since or time.monotonic()
        if not (is_patient and self._is_migrated) or time.monotonic() - since > _PATIENCE_SECONDS:
            cause = one_line(cause.partition("\n")[0].removeprefix("connection failed: "), 300)
            raise Unavailable(f"The store {self.name} can't be reached: {cause}. Check the server and the URL.")
        time.sleep(0.2)

    def _disconnect(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().raw.close()

    def _start(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, "lodger-store")
        self._idle: deque[Connection] = deque()


def after_fork(start_afresh: Callable[[], None]) -> None:
    """A forked child has none of its parent's threads, and may not use its connections or its claims."""
    method = weakref.WeakMethod(start_afresh)
    os.register_at_fork(after_in_child=lambda: (alive := method()) and alive())
