"""The table of jobs: what each says, how often it was claimed, and the keys of finished ones that are remembered."""

import time
from typing import Any

import msgspec

from lodger.stores.sql.database import Connection, Database
from lodger.stores.store import Lease, Queue

OPEN = "queue = :queue AND payload IS NOT NULL"
HELD = "id = :id AND attempt = :attempt AND payload IS NOT NULL"
AS_LEASE = "RETURNING id, key, payload, attempt, lane"
POSTPONE = f"UPDATE jobs SET due = :due WHERE {HELD}"
FINISH = f"UPDATE jobs SET payload = NULL, due = :due WHERE {HELD}"
_INSERT = "INSERT INTO jobs (queue, key, payload, due, lane) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING id"
_IN_LANE = f"SELECT payload FROM jobs WHERE {OPEN} AND lane = :lane AND (attempt > 0 OR due <= :now) ORDER BY id"


class SQLQueue(Queue):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def length(self, queue: str) -> int:
        query = f"SELECT count(*) FROM jobs WHERE {OPEN}"
        return await self._database.read(lambda db: int(db.execute(query, {"queue": queue}).fetchone()[0]))

    async def in_lane(self, queue: str, lane: str) -> list[Any]:
        values = {"queue": queue, "lane": lane, "now": time.time()}
        return await self._database.read(lambda db: [msgspec.json.decode(p) for (p,) in db.execute(_IN_LANE, values)])


def insert_job(db: Connection, queue: str, key: str, payload: bytes, delay: float, lane: str) -> int | None:
    """Its id, unless the key is taken."""
    db.execute("DELETE FROM jobs WHERE payload IS NULL AND due <= ?", (time.time(),))
    ids = db.execute(_INSERT, (queue, key, payload, time.time() + delay, lane)).fetchall()
    return int(ids[0][0]) if ids else None


def lease_in(rows: list[Any]) -> Lease | None:
    return next((Lease(id, key, msgspec.json.decode(payload), *rest) for id, key, payload, *rest in rows), None)


def naming(lease: Lease, seconds: float = 0) -> dict[str, Any]:
    """The values for `HELD`, and a due time."""
    return {"id": lease.id, "attempt": lease.attempt, "due": time.time() + seconds}
