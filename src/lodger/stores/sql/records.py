"""Records with compare-and-set. A deleted one keeps its version, so that no version is ever used twice."""

from typing import Any

import msgspec

from lodger.core.codec import to_json
from lodger.stores.sql.database import Connection, Database
from lodger.stores.store import ConflictError, Record, Records

UNFINISHED = "store", "incoming"  # a record, for as long as the rows are those of a copy that is not verified
_SELECT = "SELECT key, value, version FROM records WHERE namespace = ? AND value IS NOT NULL"
_SET = """INSERT INTO records AS old VALUES (:namespace, :key, :value, 1)
    ON CONFLICT (namespace, key) DO UPDATE SET value = excluded.value, version = old.version + 1"""
_CREATE = f"{_SET} WHERE old.value IS NULL"
_REPLACE = """UPDATE records SET value = :value, version = version + 1
    WHERE namespace = :namespace AND key = :key AND version = :expected AND value IS NOT NULL"""


class SQLRecords(Records):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, namespace: str, key: str) -> Record | None:
        return await self._database.read(lambda db: _get(db, namespace, key))

    async def put(self, namespace: str, key: str, value: Any, *, version: int | None = None) -> int:
        encoded = to_json(value)
        return await self._database.write(lambda db: _set(db, namespace, key, encoded, version))

    async def delete(self, namespace: str, key: str, *, version: int | None = None) -> None:
        await self._database.write(lambda db: _set(db, namespace, key, None, version))

    async def scan(self, namespace: str, prefix: str = "") -> list[Record]:
        query = f"{_SELECT} AND key >= ? AND substr(key, 1, length(?)) = ? ORDER BY key"
        values = namespace, prefix, prefix, prefix
        return await self._database.read(lambda db: [_record(*row) for row in db.execute(query, values)])


def _get(db: Connection, namespace: str, key: str) -> Record | None:
    row = db.execute(f"{_SELECT} AND key = ?", (namespace, key)).fetchone()
    return _record(*row) if row else None


def _set(db: Connection, namespace: str, key: str, value: bytes | None, expected: int | None) -> int:
    statement = _SET if expected is None else _REPLACE if expected else _CREATE
    values = {"namespace": namespace, "key": key, "value": value, "expected": expected}
    if not (versions := db.execute(f"{statement} RETURNING version", values).fetchall()):
        raise ConflictError(f"The record {namespace}/{key} was changed by someone else.")
    return int(versions[0][0])


def _record(key: str, value: bytes, version: int) -> Record:
    return Record(key, msgspec.json.decode(value), version)
