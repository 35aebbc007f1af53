"""The store in a PostgreSQL database, for any number of machines."""

import socket
from importlib.util import find_spec

from lodger.core.errors import UsageError
from lodger.stores.sql.records import SQLRecords
from lodger.stores.store import Store


class PostgresStore(Store):
    """Its tables are made on first use, in the schema `lodger`. It needs the extra `postgres`.

    machine: this one's name, by default its host name. Those with the same name must see the same folders.
    password: for a URL that has none. By default libpq looks in PGPASSWORD and ~/.pgpass.
    """

    def __init__(self, url: str, *, machine: str | None = None, password: str | None = None) -> None:
        if not all(map(find_spec, ("psycopg", "procrastinate"))):
            raise UsageError("A store in PostgreSQL needs Lodger's extra: install lodger[postgres].")
        from lodger.stores.postgres.database import Database
        from lodger.stores.postgres.index import PostgresIndex
        from lodger.stores.postgres.log import PostgresLog
        from lodger.stores.postgres.news import PostgresNews
        from lodger.stores.postgres.presence import Presence
        from lodger.stores.postgres.queue import PostgresQueue

        self.machine = machine or socket.gethostname()
        self._database = database = Database(url, password)
        self._presence = Presence(database)
        self._bells, self._news = PostgresNews(database, "lodger_bells"), PostgresNews(database, "lodger_news")
        self.log = PostgresLog(database, self._presence, self._bells)
        self.records = SQLRecords(database)
        self.queue = PostgresQueue(database, self._presence, self._bells, self.machine)
        self.index = PostgresIndex(database)
        self.news = self._news

    @property
    def is_within_reach(self) -> bool:
        return self._database.down_since is None

    async def close(self) -> None:
        """Locks and claims that are still held stay so."""
        for part in self._bells, self._news, self._presence, self._database:
            await part.close()
