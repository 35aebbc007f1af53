import pytest
from support.cluster import Cluster
from support.postgres import Postgres, programs


@pytest.fixture(scope="session")
def shared_postgres():
    if not programs():
        pytest.skip("PostgreSQL's server is not installed")
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def url(shared_postgres):
    """Of an empty database."""
    return shared_postgres.new_database()


@pytest.fixture
def postgres(shared_postgres):
    """A server that the test may stop."""
    with Postgres() as server:
        yield server


@pytest.fixture
def cluster(url, lodger):
    with Cluster(url, lodger) as cluster:
        yield cluster
