"""One connection, used by one thread at a time, and what its failures mean to a person."""

import asyncio
import os
import re
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from errno import EDQUOT, ENOSPC
from pathlib import Path
from sqlite3 import Connection
from typing import TypeVar

import msgspec

from lodger.stores.sqlite.batches import Job, run_batch
from lodger.stores.sqlite.schema import APPLICATION_ID, MIGRATIONS
from lodger.stores.store import StoreError

T = TypeVar("T")
_BUSY_SECONDS = 30
_QUICK_SECONDS = 0.002  # for which a write may hold up the event loop
_SHARED_MOUNTS = re.compile(r"nfs|cifs|smb|9p|v9fs|virtiofs|vboxsf|drvfs|ceph|lustre|gpfs|afs|prl_fs|fuse\.")
_DAMAGED = "is damaged ({}). Restore it from a backup, or move it aside to start afresh"
_UNWRITABLE = "can't be written ({}). Check its permissions and its folder's, or keep it elsewhere"
_FULL = "can't grow ({}). Free some space and go on"
_EXPLANATIONS = {
    sqlite3.SQLITE_FULL: _FULL,
    sqlite3.SQLITE_IOERR: "met a disk error ({}). Check that the disk has space, and go on",
    sqlite3.SQLITE_READONLY: _UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: _UNWRITABLE,
    sqlite3.SQLITE_BUSY: "is held by another program ({}). Close that and go on",
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
}


class Database:
    _is_drain_due: bool
    _in_use: threading.Lock

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._connection: Connection | None = None
        self._last_session = ""
        self._is_quick = self._has_wal = False
        self._is_patient = True
        self._start_worker()

    async def read(self, work: Callable[[Connection], T]) -> T:
        return await self._queue(work, writes=False)

    async def write(self, work: Callable[[Connection], T]) -> T:
        return await self._queue(work, writes=True)

    async def write_step(self, session: str, work: Callable[[Connection], T]) -> T:
        """A session that has a quick disk to itself writes at once: the way to the thread costs as much as a sync."""
        self._notice_fork()
        is_alone, self._last_session = session == self._last_session, session
        if is_alone and self._is_quick and not self._jobs and self._in_use.acquire(blocking=False):
            try:
                with self._explained(), self._timed():
                    if self._connection and self._begin_unless_busy(self._connection):
                        with self._connection:
                            return work(self._connection)
            finally:
                self._in_use.release()
        return await self.write(work)

    async def erase(self, work: Callable[[Connection], object]) -> None:
        """A write that also clears what it deletes out of the write-ahead log."""
        await self.write(work)
        await self._submit(lambda: self._open().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall())

    async def close(self) -> None:
        def disconnect() -> None:
            connection, self._connection = self._connection, None
            if connection:
                connection.close()

        if self._file:  # closing a database in memory would destroy it
            await self._submit(disconnect)

    def unwritable(self, cause: OSError) -> StoreError:
        return self._error((_FULL if cause.errno in (ENOSPC, EDQUOT) else _UNWRITABLE).format(cause.strerror))

    def _error(self, predicate: str) -> StoreError:
        return StoreError(f"The store {self._file or 'in memory'} {predicate}.")

    async def _queue(self, work: Callable[[Connection], T], *, writes: bool) -> T:
        self._notice_fork()
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.append(Job(work, writes, outcome))
        if not self._is_drain_due:
            self._is_drain_due = True
            self._worker.submit(self._drain)
        with self._explained():
            return await outcome

    def _drain(self) -> None:
        with self._in_use:
            self._is_drain_due = False  # first, so that a job which comes too late for this batch asks for another
            taken = [self._jobs.popleft() for _ in range(len(self._jobs))]
            if jobs := [job for job in taken if not job.outcome.cancelled()]:
                with self._timed():
                    run_batch(self._open, jobs)

    async def _submit(self, work: Callable[[], T]) -> T:
        """For what can't be done in a transaction."""

        def alone() -> T:
            with self._in_use:
                return work()

        self._notice_fork()
        with self._explained():
            return await asyncio.wrap_future(self._worker.submit(alone))

    def _begin_unless_busy(self, connection: Connection) -> bool:
        self._set_patience(connection, False)
        try:
            connection.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                raise
        return connection.in_transaction

    def _set_patience(self, connection: Connection, is_patient: bool) -> None:
        """Our thread waits for another process, and the event loop never does."""
        if is_patient != self._is_patient:
            connection.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1_000 if is_patient else 0}")
            self._is_patient = is_patient

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Only work that changes something shows how quick the disk is. Without WAL, a commit waits for readers."""
        connection, began = self._connection, time.monotonic()
        changes = connection.total_changes if connection else 0
        yield
        if connection and connection.total_changes != changes:
            self._is_quick = self._has_wal and time.monotonic() - began < _QUICK_SECONDS

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            raise self._error(_EXPLANATIONS.get(code, "failed ({})").format(error)) from error
        except OSError as error:
            raise self.unwritable(error) from error
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise self._error(_DAMAGED.format(error)) from error

    def _notice_fork(self) -> None:
        """A forked child has no worker thread, and may neither use nor close its parent's connection."""
        if self._process != os.getpid():
            self._inherited = self._connection
            self._connection = None if self._file else self._connection
            self._start_worker()

    def _start_worker(self) -> None:
        self._jobs: deque[Job] = deque()
        self._is_drain_due = False
        self._in_use = threading.Lock()
        self._worker: ThreadPoolExecutor = ThreadPoolExecutor(1, "lodger-store")
        self._process: int = os.getpid()

    def _open(self) -> Connection:
        if self._connection is None:
            if self._file:
                _create_private(self._file)
            name = self._file or ":memory:"
            connection = sqlite3.connect(name, _BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(connection)
            except BaseException:
                connection.close()
                raise
            self._connection, self._is_patient = connection, True
        self._set_patience(self._connection, True)
        return self._connection

    def _prepare(self, connection: Connection) -> None:
        version = _transact(connection, "BEGIN", self._version)  # first, so that a refused file is not touched
        if self._file:
            self._has_wal = not _is_on_shared_mount(self._file)
            _set_journal_mode(connection, "WAL" if self._has_wal else "DELETE")
        # A short log is soon written over from its start, which syncs faster than one that grows.
        for pragma in ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON", "wal_autocheckpoint = 200"):
            connection.execute(f"PRAGMA {pragma}")
        if version < len(MIGRATIONS):
            _transact(connection, "BEGIN IMMEDIATE", self._migrate)

    def _version(self, connection: Connection) -> int:
        application, version, tables = connection.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if application != APPLICATION_ID and (application or version or tables):
            raise self._error("is some other program's database. Give Lodger a file of its own")
        if version > len(MIGRATIONS):
            raise self._error(f"was written by a newer Lodger (format {version}). Upgrade Lodger to open it")
        return int(version)

    def _migrate(self, connection: Connection) -> None:
        for statements in MIGRATIONS[self._version(connection) :]:  # read again: another process may have won
            for statement in statements:
                connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _transact(connection: Connection, begin: str, work: Callable[[Connection], T]) -> T:
    connection.execute(begin)
    with connection:
        return work(connection)


def _create_private(file: Path) -> None:
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):  # never opens an existing file, since closing it would drop SQLite's locks
        os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))


def _set_journal_mode(connection: Connection, mode: str) -> None:
    """Unlike other statements, this one fails at once when two processes race to it."""
    deadline = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute(f"PRAGMA journal_mode = {mode}").fetchall()
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _is_on_shared_mount(file: Path) -> bool:
    """A write-ahead log needs shared memory, which network and virtual-machine mounts get wrong."""
    try:
        rows = [line.split() for line in os.fsdecode(Path("/proc/self/mounts").read_bytes()).splitlines()]
    except OSError:
        return False
    kinds = {row[1].replace(r"\040", " "): row[2] for row in rows}
    kind = next((kinds[str(folder)] for folder in file.parents if str(folder) in kinds), "")
    return bool(_SHARED_MOUNTS.match(kind))
