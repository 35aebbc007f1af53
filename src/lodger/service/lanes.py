"""Durable work, done in order within a lane and side by side across lanes.

Each item is claimed for good. On one machine, the only service takes back at its start whatever its predecessor had
claimed. Among several, the store gives out a lane's items one by one, and takes back those of a process that has died.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

import msgspec

from lodger.service.logs import log
from lodger.service.machines import Elsewhere
from lodger.stores.store import Lease, Store, StoreError

T = TypeVar("T")
_FOR_GOOD = 10**9
_POLL_SECONDS = 0.5  # for what comes due, and for processes that can't ring our bell
_STORE_RETRY_SECONDS = 2
_MAX_CLAIMED = 10_000
_REMEMBER_SECONDS = 7 * 86_400


class Lanes(Generic[T]):
    """`handle` is also told whether it may have begun on the item before. With `remembers`, keys outlast items.

    `room` is how many this process may have at once, where others could take the rest.
    """

    def __init__(
        self,
        store: Store,
        queue: str,
        kind: type[T],
        handle: Callable[[T, bool], Awaitable[None]],
        remembers: bool = True,
        room: Callable[[], int] = lambda: _MAX_CLAIMED,
    ) -> None:
        self.queue = queue
        self._store = store
        self._kind = kind
        self._room = room if store.machine else lambda: _MAX_CLAIMED
        self._handle = handle
        self._remember = _REMEMBER_SECONDS if remembers else 0
        self._lanes: dict[str, deque[Lease]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._resumed: set[str] = set()  # the lanes whose first item from before the restart has been taken up
        self._claimed = 0
        self._bell = asyncio.Event()
        self._is_open = True
        self._has_all = False

    async def add(self, lane: str, key: str, item: T, delay: float = 0) -> bool:
        is_new = await self._store.queue.put(self.queue, key, item, delay=delay, lane=lane)
        self.ring()
        return is_new

    def ring(self) -> None:
        self._has_all = False
        self._bell.set()

    async def items(self, lane: str) -> list[T]:
        """The one that is being handled, in whichever process, and those that wait for it."""
        return [msgspec.convert(each, self._kind) for each in await self._store.queue.in_lane(self.queue, lane)]

    @property
    def is_idle(self) -> bool:
        return not self._tasks and (self._has_all or not self._is_open)

    def close(self) -> None:
        """What has begun goes on, and the rest waits for the next process."""
        self._is_open = False

    async def run(self) -> None:
        await self._store.queue.reclaim(self.queue)
        try:
            with self._store.queue.watching(self.queue, self.ring):
                while True:
                    await self._look()
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _look(self) -> None:
        self._bell.clear()
        try:
            await self._claim_all()
        except StoreError as error:
            log.error("store failed", error=str(error))
            await asyncio.sleep(_STORE_RETRY_SECONDS)
        self._has_all = not self._bell.is_set()
        with suppress(TimeoutError):
            async with asyncio.timeout(_POLL_SECONDS):
                await self._bell.wait()

    async def _claim_all(self) -> None:
        while self._is_open and self._claimed < self._room():
            if not (lease := await self._store.queue.claim(self.queue, _FOR_GOOD)):
                return
            self._claimed += 1
            if (lane := lease.lane) not in self._lanes:
                self._lanes[lane] = deque()
                self._tasks.add(task := asyncio.create_task(self._work_off(lane)))
                task.add_done_callback(self._tasks.discard)
            self._lanes[lane].append(lease)

    async def _work_off(self, lane: str) -> None:
        waiting = self._lanes[lane]
        while waiting and self._is_open:
            lease = waiting.popleft()
            may_have_begun = lease.attempt > 1 and lane not in self._resumed
            if may_have_begun and not self._store.machine:  # where all of a lane's items are claimed at once
                self._resumed.add(lane)
            is_done = await self._attempt(lease, may_have_begun)
            while not is_done:
                await asyncio.sleep(_STORE_RETRY_SECONDS)
                is_done = await self._attempt(lease, True, is_retry=True)
            self._claimed -= 1
            if self._store.machine:
                self.ring()  # for the lane's next item, and for those that had no room
        del self._lanes[lane]

    async def _attempt(self, lease: Lease, may_have_begun: bool, is_retry: bool = False) -> bool:
        """A store in trouble may recover. Any other fault would only happen again, and block the lane."""
        try:
            if is_retry and not await self._store.queue.is_held(lease):
                await self._store.queue.postpone(lease, 0)
                return True
            try:
                await self._handle(msgspec.convert(lease.payload, self._kind), may_have_begun)
            except Elsewhere as elsewhere:
                await self._store.queue.hand_over(lease, elsewhere.machine)
                return True
            except StoreError:
                raise
            except Exception:
                log.exception("item dropped", queue=self.queue, key=lease.key)
            await self._store.queue.finish(lease, remember=self._remember)
        except StoreError as error:
            log.error("store failed", error=str(error))
            return False
        return True
