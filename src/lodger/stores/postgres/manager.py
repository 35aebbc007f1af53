"""procrastinate's job manager, inside one of our transactions.

Its own worker loop is not used. That stops when the database restarts, and lets a worker finish a job that it has lost.
"""

from collections.abc import Coroutine
from typing import Any, TypeVar

from procrastinate import SyncPsycopgConnector
from procrastinate.exceptions import ConnectorException
from procrastinate.manager import JobManager

from lodger.stores.postgres.connection import Connection

T = TypeVar("T")


class _Within(SyncPsycopgConnector):
    def __init__(self, db: Connection) -> None:
        super().__init__()
        self._raw = db.raw

    async def execute_query_all_async(self, query: Any, **arguments: Any) -> list[dict[str, Any]]:
        try:
            return self.execute_query_all_with_connection(self._raw, query, **arguments)
        except ConnectorException as error:
            raise (error.__cause__ or error) from None  # `Database` knows what psycopg's own errors mean

    async def execute_query_one_async(self, query: Any, **arguments: Any) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_async(self, query: Any, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)


def manager_in(db: Connection) -> JobManager:
    return JobManager(_Within(db))


def at_once(call: Coroutine[Any, Any, T]) -> T:
    """The manager's methods are coroutines, but on this connector they never wait."""
    try:
        call.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    raise AssertionError("The job manager has waited for something.")
