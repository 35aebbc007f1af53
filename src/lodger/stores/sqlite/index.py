"""Search over the log. The index is brought up to date when it is asked, so a step never pays for it."""

import asyncio
from collections import deque
from collections.abc import Collection
from functools import partial

from lodger.stores.sqlite.database import Database
from lodger.stores.store import Hit, Index

_REST_SECONDS = 0.02


class SQLiteIndex(Index):
    def __init__(self, database: Database) -> None:
        self._database = database

    async def search(
        self, scope: str, query: str, limit: int = 10, *, skip: Collection[tuple[str, int]] = ()
    ) -> list[Hit]:
        from lodger.stores.sqlite import words

        await self._catch_up(scope)
        return await self._database.read(lambda db: words.search(db, scope, query, limit, skip))

    async def rebuild(self) -> None:
        from lodger.stores.sqlite import words

        await self._database.erase(words.clear)
        await self._catch_up(None)

    async def _catch_up(self, scope: str | None) -> None:
        from lodger.stores.sql.index import sessions_behind
        from lodger.stores.sqlite import words

        behind = deque(await self._database.read(partial(sessions_behind, scope=scope)))
        while behind:
            await self._database.write(partial(words.add_batch, sessions=behind))
            if behind:
                await asyncio.sleep(_REST_SECONDS)  # so that other processes get their turn to write
