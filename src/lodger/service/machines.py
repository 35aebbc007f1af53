"""Sharing out work among machines: what must be done on a certain one, and what only one process may do."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from lodger.service.logs import log
from lodger.stores.store import Lock, Store, StoreError

MACHINES = "machines"  # a record for each that has ever run a service
_CONFIRM_SECONDS = 3  # well within the silence after which another would take over


class Elsewhere(Exception):
    """The work needs a folder of another machine."""

    def __init__(self, machine: str) -> None:
        super().__init__(machine)
        self.machine = machine


def lock_of(machine: str) -> str:
    return f"\nmachine/{machine}"


async def absence(store: Store, machine: str | None) -> str | None:
    """What to tell a person, if their work waits for a machine."""
    if machine and not await store.log.is_locked(lock_of(machine)):
        return f"This waits for the machine {machine}, which has its folder but no running worker."
    return None


async def as_the_only_one(store: Store, name: str, work: Callable[[], Awaitable[object]]) -> None:
    """Does `work`, which has no end, whenever this process has the lock. The others stand by."""
    if not store.machine:  # then there is only one service
        await work()
        return
    while True:
        with suppress(StoreError, TimeoutError):
            if lock := await store.log.lock(name):
                await _while_held(lock, work)
        await store.log.wait(name)


async def _while_held(lock: Lock, work: Callable[[], Awaitable[object]]) -> None:
    task = asyncio.ensure_future(work())
    try:
        while not (await asyncio.wait([task], timeout=1))[0]:
            async with asyncio.timeout(_CONFIRM_SECONDS):
                await lock.confirm()
        log.error("duty failed", error=str(task.exception()))
    finally:
        task.cancel()
        await asyncio.wait([task])
        await lock.release()
