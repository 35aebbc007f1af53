"""Where sessions are kept. `Store` is the port, `SQLiteStore` serves one machine and `PostgresStore` many."""

from typing import TYPE_CHECKING

from lodger._lazy import lazy_exports
from lodger.core.events import Cancel, Letter
from lodger.core.fold import fold
from lodger.stores.sqlite import SQLiteStore
from lodger.stores.store import (
    ConflictError,
    Hit,
    Index,
    Lease,
    Lock,
    Log,
    News,
    Queue,
    Record,
    Records,
    SessionInfo,
    Spent,
    Store,
    StoreError,
    Unavailable,
)

if TYPE_CHECKING:
    from lodger.stores.postgres import PostgresStore
else:
    __getattr__ = lazy_exports(__name__, {".postgres": "PostgresStore"})

__all__ = [
    "Cancel",
    "ConflictError",
    "Hit",
    "Index",
    "Lease",
    "Letter",
    "Lock",
    "Log",
    "News",
    "PostgresStore",
    "Queue",
    "Record",
    "Records",
    "SQLiteStore",
    "SessionInfo",
    "Spent",
    "Store",
    "StoreError",
    "Unavailable",
    "fold",
]
