"""The leased queue. A claim just moves a job's due time, so the job of a dead worker comes due again."""

import time
from typing import Any

from lodger.core.codec import to_json
from lodger.stores.sql.queue import AS_LEASE, FINISH, OPEN, POSTPONE, SQLQueue, insert_job, lease_in, naming
from lodger.stores.store import Lease

_FIRST_DUE = f"SELECT id FROM jobs WHERE {OPEN} AND due <= :now ORDER BY due, id LIMIT 1"
_CLAIM = f"UPDATE jobs SET due = :now + :seconds, attempt = attempt + 1 WHERE id = ({_FIRST_DUE}) {AS_LEASE}"


class SQLiteQueue(SQLQueue):
    async def put(self, queue: str, key: str, payload: Any, *, delay: float = 0, lane: str = "") -> bool:
        encoded = to_json(payload)
        return await self._database.write(lambda db: insert_job(db, queue, key, encoded, delay, lane) is not None)

    async def claim(self, queue: str, seconds: float) -> Lease | None:
        return await self._database.write(
            lambda db: lease_in(db.execute(_CLAIM, {"queue": queue, "now": time.time(), "seconds": seconds}).fetchall())
        )

    async def postpone(self, lease: Lease, seconds: float) -> bool:
        return await self._changes(POSTPONE, naming(lease, seconds))

    async def finish(self, lease: Lease, *, remember: float = 0) -> bool:
        return await self._changes(FINISH, naming(lease, remember))

    async def reclaim(self, queue: str) -> None:
        await self._changes(f"UPDATE jobs SET due = 0 WHERE {OPEN} AND attempt > 0", {"queue": queue})

    async def _changes(self, statement: str, values: dict[str, Any]) -> bool:
        return await self._database.write(lambda db: bool(db.execute(statement, values).rowcount))
