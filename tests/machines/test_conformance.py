import asyncio

import pytest

from lodger.stores import PostgresStore
from lodger.testing import StoreConformance


class TestPostgres(StoreConformance):
    @pytest.fixture
    def store(self, url):
        yield (store := PostgresStore(url))
        asyncio.run(store.close())
