import pytest
from support.website import Resolver

from lodger.environments.sandbox import kinds


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Every name leads to loopback, where only the test's own site is allowed."""
    if not any(kinds.available("bubblewrap")):
        pytest.skip("needs bubblewrap")
    resolver = Resolver(monkeypatch)
    resolver.names |= {name: ["127.0.0.2"] for name in ("news.test", "evil.test", "friend.test")}
    return resolver
