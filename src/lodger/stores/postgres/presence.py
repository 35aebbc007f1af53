"""This process's life, as the database sees it.

It is one of procrastinate's workers, kept alive by a heartbeat, and that worker's id is the epoch of all its locks and
claims. Once it has been silent for too long, any other deletes it, which frees them all at once. If it then wakes, it
finds its epoch over, and begins another.
"""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import TypeVar

from lodger.stores.postgres.connection import Connection
from lodger.stores.postgres.database import Database, after_fork
from lodger.stores.postgres.manager import at_once, manager_in
from lodger.stores.store import StoreError

T = TypeVar("T")
LONG_AGO = datetime.fromtimestamp(0, UTC)  # a time that has come by every clock
_BEAT_SECONDS, LAPSE_SECONDS, _IDLE_SECONDS = 1, 6, 10
# Nobody could beat while the database was down. And one reaper at a time is enough.
_MAY_REAP = """SELECT pg_postmaster_start_time() < now() - make_interval(secs => ?)
    AND pg_try_advisory_xact_lock(hashtext('lodger.reaper'))"""


@dataclass(eq=False)
class Epoch:
    id: int
    over: threading.Event = field(default_factory=threading.Event)
    held: set[object] = field(default_factory=set)


class _Lapsed(Exception):
    pass


class Presence:
    _epoch: Epoch | None
    _changing: threading.Lock

    def __init__(self, database: Database) -> None:
        self._database = database
        self._start()
        after_fork(self._start)

    async def take(self, work: Callable[[Epoch], T | None], undo: Callable[[T], object]) -> T | None:
        """Runs `work`, which blocks, in the present epoch. If the caller has gone by then, `undo` gives up its gain."""

        def take() -> T | None:
            while True:
                epoch = self._enter(token := object())
                try:
                    with suppress(_Lapsed):
                        return work(epoch)
                finally:
                    epoch.held.discard(token)

        def give_up(outcome: Future[T | None]) -> None:
            if not (outcome.cancelled() or outcome.exception()) and (taken := outcome.result()):
                self._database.submit(partial(undo, taken))

        outcome = self._database.submit(take)
        try:
            return await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            outcome.add_done_callback(give_up)
            raise

    def claim(self, epoch: Epoch, work: Callable[[Connection], T]) -> T:
        """For `take`'s work: a transaction that makes the epoch hold more."""

        def if_alive(db: Connection) -> T:
            _check_alive(db, epoch)
            return work(db)

        return self.change(epoch, if_alive)

    def change(self, epoch: Epoch, work: Callable[[Connection], T]) -> T:
        """It blocks. After a failure there is no telling what the epoch holds, so that ends it."""
        try:
            return self._database.run(work)
        except StoreError:
            epoch.over.set()
            raise

    async def close(self) -> None:
        def leave() -> None:
            with self._changing:
                if self._epoch and not self._epoch.held:
                    self._epoch.over.set()
                    self._heart.join()

        if self._epoch:
            await asyncio.wrap_future(self._database.submit(leave))

    def _enter(self, token: object) -> Epoch:
        def register(db: Connection) -> int:
            _reap(db)
            return at_once(manager_in(db).register_worker())

        with self._changing:
            if not self._epoch or self._epoch.over.is_set():
                self._epoch = Epoch(self._database.run(register))
                self._heart = threading.Thread(target=self._beat, args=(self._epoch,), daemon=True)
                self._heart.start()
            self._epoch.held.add(token)
            self._last_used = time.monotonic()
            return self._epoch

    def _beat(self, epoch: Epoch) -> None:
        """On a thread of its own, so that a busy event loop is not taken for a dead one."""

        def beat(db: Connection) -> None:
            at_once(manager_in(db).update_heartbeat(epoch.id))
            _check_alive(db, epoch)

        while not epoch.over.wait(_BEAT_SECONDS):
            with suppress(StoreError, _Lapsed):
                self._database.run(beat, is_patient=False)
                self._database.run(_reap, is_patient=False)
            if self._changing.acquire(blocking=False):
                if not epoch.held and time.monotonic() - self._last_used > _IDLE_SECONDS:
                    epoch.over.set()
                self._changing.release()
        with suppress(StoreError):  # then it lapses
            self._database.run(lambda db: at_once(manager_in(db).unregister_worker(epoch.id)), is_patient=False)

    def _start(self) -> None:
        self._epoch = None
        self._changing = threading.Lock()


def _check_alive(db: Connection, epoch: Epoch) -> None:
    if not db.execute("SELECT 1 FROM procrastinate_workers WHERE id = ?", (epoch.id,)).fetchone():
        epoch.over.set()
        raise _Lapsed


def _reap(db: Connection) -> None:
    """Frees the locks of those who have fallen silent, and has their jobs done again."""
    manager = manager_in(db)
    if db.execute(_MAY_REAP, (LAPSE_SECONDS,)).fetchone()[0]:
        at_once(manager.prune_stalled_workers(LAPSE_SECONDS))
        for job in at_once(manager.get_stalled_jobs(seconds_since_heartbeat=LAPSE_SECONDS)):
            at_once(manager.retry_job(job, LONG_AGO))
