import pytest
from support.website import Resolver, Website


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    return Resolver(monkeypatch)


@pytest.fixture
def site():
    with Website() as started:
        yield started
