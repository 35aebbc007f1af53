"""Taking turns with other processes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from lodger.stores.store import Lock, Log


@asynccontextmanager
async def held(log: Log, name: str) -> AsyncIterator[Lock]:
    """Waits for the lock. A line break in its `name` keeps it apart from any session's."""
    while not (lock := await log.lock(name)):
        await log.wait(name)
    try:
        yield lock
    finally:
        await lock.release()
