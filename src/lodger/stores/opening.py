"""From what a person writes to a store."""

import os
from functools import cache

from lodger.stores.sqlite import SQLiteStore
from lodger.stores.store import Store


def open_store(place: str | os.PathLike[str] | None, machine: str | None = None, password: str | None = None) -> Store:
    """Nothing is opened until it is used."""
    if not (isinstance(place, str) and is_url(place)):
        return SQLiteStore(place)
    return _postgres(place, machine, password)


@cache
def _postgres(url: str, machine: str | None, password: str | None) -> Store:
    """Agents that are given the same URL share its connections."""
    from lodger.stores.postgres import PostgresStore

    return PostgresStore(url, machine=machine, password=password)


def is_url(place: str) -> bool:
    return place.startswith(("postgresql://", "postgres://"))
