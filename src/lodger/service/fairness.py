"""Sharing out the room for sessions to work in."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager


class FairShare:
    """Nobody holds more than `most` of it, and what comes free goes to whoever holds least."""

    def __init__(self, size: Callable[[], int], most: float) -> None:
        self._most = most
        self.in_use = 0
        self._size = size
        self._held: Counter[str] = Counter()
        self._waiting: list[tuple[str, asyncio.Future[None]]] = []

    @asynccontextmanager
    async def taken(self, person: str) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append((person, turn))
        self._share_out()
        try:
            await asyncio.shield(turn)
            yield
        finally:
            if turn.done():
                self.in_use -= 1
                self._held -= {person: 1}  # unlike assignment, this drops a zero
            else:
                self._waiting.remove((person, turn))
            self._share_out()

    def _share_out(self) -> None:
        while self._waiting and self.in_use < (size := self._size()):
            person, turn = min(self._waiting, key=lambda each: self._held[each[0]])
            if self._held[person] >= max(int(size * self._most), 1):
                return
            self._waiting.remove((person, turn))
            self._held[person] += 1
            self.in_use += 1
            turn.set_result(None)
