"""The log in a file. Processes lock sessions through the kernel, and find each other's letters by looking."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress

from lodger.core.events import Letter
from lodger.stores.sql.database import Connection
from lodger.stores.sql.log import SQLLog
from lodger.stores.sqlite.database import Database
from lodger.stores.sqlite.locks import FileLocks, MemoryLocks
from lodger.stores.store import Lock

_POLL_SECONDS, _SLOWEST_POLL_SECONDS = 0.2, 0.9  # other processes can't ring our bell
_POLLS_A_SECOND = 100  # of all who wait, so that a crowd of sessions looks less often


class SQLiteLog(SQLLog):
    def __init__(self, database: Database, locks: FileLocks | MemoryLocks) -> None:
        super().__init__(database)
        self._file = database
        self._locks = locks
        self._bells: dict[Future[None], str] = {}

    async def lock(self, session: str) -> Lock | None:
        try:
            unlock = self._locks.take(session)
        except OSError as error:
            raise self._file.unwritable(error) from error
        return _Lock(unlock, lambda: self._ring(session)) if unlock else None

    async def wait(self, session: str) -> None:
        bell: Future[None] = Future()  # of the kind that a poster on another thread's loop can ring
        self._bells[bell] = session
        seconds = min(max(_POLL_SECONDS, len(self._bells) / _POLLS_A_SECOND), _SLOWEST_POLL_SECONDS)
        try:
            await asyncio.wait([asyncio.wrap_future(bell)], timeout=seconds)
        finally:
            del self._bells[bell]

    async def _write_step(self, session: str, work: Callable[[Connection], list[Letter]]) -> list[Letter]:
        return await self._file.write_step(session, work)

    def _ring(self, session: str) -> None:
        for bell, awaited in self._bells.copy().items():
            if awaited == session:
                with suppress(InvalidStateError):
                    bell.set_result(None)

    def _unindex(self, db: Connection, session: str) -> None:
        from lodger.stores.sqlite import words

        words.erase(db, session)


class _Lock(Lock):
    def __init__(self, *on_release: Callable[[], None]) -> None:
        self._on_release = on_release

    async def release(self) -> None:
        actions, self._on_release = self._on_release, ()
        for action in actions:
            action()
