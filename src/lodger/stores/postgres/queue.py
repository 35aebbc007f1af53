"""The queue among several machines. Each job has a ticket with procrastinate, whose lock is the job's lane."""

import asyncio
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from hashlib import sha256
from typing import Any

from procrastinate.jobs import Job, Status

from lodger.core.codec import to_json
from lodger.stores.postgres.connection import Connection
from lodger.stores.postgres.database import Database
from lodger.stores.postgres.manager import at_once, manager_in
from lodger.stores.postgres.news import PostgresNews
from lodger.stores.postgres.presence import LONG_AGO, Epoch, Presence
from lodger.stores.sql.queue import AS_LEASE, FINISH, HELD, POSTPONE, SQLQueue, insert_job, lease_in, naming
from lodger.stores.store import Lease

_CLAIM = f"UPDATE jobs SET attempt = attempt + 1 WHERE id = ? {AS_LEASE}"
_UNCLAIM = f"UPDATE jobs SET attempt = attempt - 1, due = :due WHERE {HELD}"
_UNLOCK = "UPDATE procrastinate_jobs SET lock = NULL WHERE id = ?"  # the manager can only replace a lock
# Locking the ticket keeps the reaper off it.
_TICKET = """SELECT ticket, queue FROM jobs JOIN procrastinate_jobs AS tickets ON tickets.id = ticket
    WHERE jobs.id = ? AND status = 'doing' AND worker_id = ? FOR UPDATE OF tickets"""


class PostgresQueue(SQLQueue):
    _database: Database

    def __init__(self, database: Database, presence: Presence, bells: PostgresNews, machine: str) -> None:
        super().__init__(database)
        self._presence, self._bells, self._machine = presence, bells, machine
        self._claims: dict[int, tuple[Lease, Epoch, str]] = {}  # by the identity of the lease, with its queue

    async def put(self, queue: str, key: str, payload: Any, *, delay: float = 0, lane: str = "") -> bool:
        def put(db: Connection) -> bool:
            if id := insert_job(db, queue, key, encoded, delay, lane):
                _issue_ticket(db, id, queue, lane, time.time() + delay)
            return bool(id)

        encoded = to_json(payload)
        if (is_new := await self._database.write(put)) and delay <= 0:
            self._bells.send(f"\n{queue}", None)
        return is_new

    async def claim(self, queue: str, seconds: float) -> Lease | None:
        def fetch(db: Connection, epoch: Epoch) -> Lease | None:
            manager = manager_in(db)
            while ticket := at_once(manager.fetch_job([_name(queue), _name(queue, self._machine)], epoch.id)):
                if not (lock := ticket.task_kwargs["lock"]) or ticket.lock:
                    return lease_in(db.execute(_CLAIM, (ticket.task_kwargs["job"],)).fetchall())
                at_once(manager.retry_job(ticket, LONG_AGO, lock=str(lock)))  # it was delayed, and now joins its lane
            return None

        def take(epoch: Epoch) -> Lease | None:
            if lease := self._presence.claim(epoch, partial(fetch, epoch=epoch)):
                self._claims[id(lease)] = lease, epoch, queue
                epoch.held.add(id(lease))
            return lease

        return await self._presence.take(take, lambda lease: self._settle(lease, partial(_hand_over, machine="")))

    async def postpone(self, lease: Lease, seconds: float) -> bool:
        def postpone(db: Connection, lease: Lease, ticket: int, _: str) -> None:
            db.execute(POSTPONE, naming(lease, seconds))
            at_once(manager_in(db).retry_job_by_id_async(ticket, _moment(time.time() + seconds) or LONG_AGO))
            if seconds > 0:
                db.execute(_UNLOCK, (ticket,))

        return await self._end(lease, postpone)

    async def finish(self, lease: Lease, *, remember: float = 0) -> bool:
        def finish(db: Connection, lease: Lease, ticket: int, _: str) -> None:
            db.execute(FINISH, naming(lease, remember))
            at_once(manager_in(db).finish_job_by_id_async(ticket, Status.SUCCEEDED, delete_job=True))

        return await self._end(lease, finish)

    async def hand_over(self, lease: Lease, machine: str) -> None:
        queue = self._claims[id(lease)][2]
        await self._end(lease, partial(_hand_over, machine=machine))
        self._bells.send(f"\n{queue}", None)

    async def reclaim(self, queue: str) -> None:
        """Those of other processes come back once they have fallen silent."""
        for lease, _, its_queue in list(self._claims.values()):
            if its_queue == queue:
                await self.postpone(lease, 0)

    async def is_held(self, lease: Lease) -> bool:
        epoch = self._claims[id(lease)][1] if id(lease) in self._claims else None
        if not epoch or epoch.over.is_set():
            return False
        return await self._database.read(lambda db: bool(db.execute(_TICKET, (lease.id, epoch.id)).fetchone()))

    def watching(self, queue: str, ring: Callable[[], None]) -> AbstractContextManager[object]:
        return self._bells.listening(f"\n{queue}", lambda _: ring())

    async def _end(self, lease: Lease, change: Callable[[Connection, Lease, int, str], None]) -> bool:
        return await asyncio.shield(asyncio.wrap_future(self._database.submit(partial(self._settle, lease, change))))

    def _settle(self, lease: Lease, change: Callable[[Connection, Lease, int, str], None]) -> bool:
        """False if the job is no longer ours."""

        def if_held(db: Connection) -> bool:
            if found := db.execute(_TICKET, (lease.id, epoch.id)).fetchone():
                change(db, lease, *found)
            return bool(found)

        if not (claim := self._claims.pop(id(lease), None)):
            return False
        epoch = claim[1]
        try:
            return self._presence.change(epoch, if_held)
        finally:
            epoch.held.discard(id(lease))


def adopt_rows(db: Connection) -> None:
    """After they were copied from another store. Whoever had claimed an item of a lane there is gone."""
    for table in "letters", "jobs":
        db.execute(f"SELECT setval('{table}_id_seq', max(id)) FROM {table}")
    jobs = db.execute("SELECT id, queue, lane, due, attempt FROM jobs WHERE payload IS NOT NULL ORDER BY id")
    for id, queue, lane, due, attempt in jobs.fetchall():
        _issue_ticket(db, id, queue, lane, 0 if attempt and lane else due)


def _issue_ticket(db: Connection, id: int, queue: str, lane: str, due: float) -> None:
    """One that is not yet due gets its lock later, or it would hold up the jobs behind it."""
    lock, later = _name(queue, lane) if lane else None, _moment(due)
    ticket = Job(
        queue=_name(queue),
        task_name="lodger",
        task_kwargs={"job": id, "lock": lock},
        lock=None if later else lock,
        queueing_lock=None,
        scheduled_at=later,
    )
    db.execute("UPDATE jobs SET ticket = ? WHERE id = ?", (at_once(manager_in(db).defer_job_async(ticket)).id, id))


def _hand_over(db: Connection, lease: Lease, ticket: int, queue: str, machine: str) -> None:
    db.execute(_UNCLAIM, naming(lease))
    at_once(manager_in(db).retry_job_by_id_async(ticket, LONG_AGO, queue=_name(queue, machine) if machine else None))


def _name(*parts: str) -> str:
    """Short enough to be part of a channel's name, as procrastinate makes it."""
    return f"{ascii(parts[0])[1:-1][:15]}#{sha256(ascii(parts).encode()).hexdigest()[:24]}"


def _moment(due: float) -> datetime | None:
    """None if it has come."""
    return datetime.fromtimestamp(min(due, 2.5e11), UTC) if due > time.time() else None
