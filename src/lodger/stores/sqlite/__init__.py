"""The store in one SQLite file, or in memory."""

import os
from pathlib import Path

from lodger.core.errors import UsageError
from lodger.core.paths import located
from lodger.stores.sql.records import SQLRecords
from lodger.stores.sqlite.database import Database
from lodger.stores.sqlite.index import SQLiteIndex
from lodger.stores.sqlite.locks import FileLocks, MemoryLocks
from lodger.stores.sqlite.log import SQLiteLog
from lodger.stores.sqlite.queue import SQLiteQueue
from lodger.stores.store import Store


class SQLiteStore(Store):
    """Many processes on one machine may share a file. It is made, with its folder, on first use."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if "://" in str(path):
            raise UsageError("A store is the path of a SQLite file, or a URL that begins with postgresql://.")
        file = None if path in (None, ":memory:") else located(path or "").resolve()
        if file:
            self.files = tuple(Path(f"{file}{suffix}") for suffix in ("", "-wal", "-shm", "-journal", "-locks"))
        self._database = database = Database(file)
        self.log = SQLiteLog(database, FileLocks(self.files[-1]) if file else MemoryLocks())
        self.records = SQLRecords(database)
        self.queue = SQLiteQueue(database)
        self.index = SQLiteIndex(database)

    async def close(self) -> None:
        await self._database.close()
