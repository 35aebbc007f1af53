"""Calls that a tool makes. Each is known by its position, so a tool that is entered again repeats none."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any
from zlib import crc32

from lodger.core.codec import as_stored, to_json
from lodger.core.content import Call
from lodger.core.events import ToolResult
from lodger.core.state import CallState
from lodger.runtime.journal import Journal
from lodger.runtime.tools import ToolError, Wait

_MAX_CALLS = 1_000
_MAX_DEPTH = 3


class Nesting:
    """One entry into a tool. `run` takes a call to its logged result, or gives what it waits for."""

    def __init__(self, journal: Journal, outer_id: str, run: Callable[[CallState], Awaitable[Wait | None]]) -> None:
        self._journal = journal
        self._outer_id = outer_id
        self._run = run
        self._position = 0
        self._wait: Wait | None = None  # no call overtakes one that waits
        self._one_at_a_time = asyncio.Lock()

    async def use(self, name: str, arguments: dict[str, Any]) -> ToolResult | Wait:
        async with self._one_at_a_time:
            if self._wait is None:
                now = self._next(name, arguments)
                self._wait = None if now.result else await self._run(now)
            outcome = self._wait or self._nested()[self._position - 1].result
            assert outcome
            return outcome

    def _next(self, name: str, arguments: dict[str, Any]) -> CallState:
        if self._position == _MAX_CALLS or self._outer_id.count(".") == _MAX_DEPTH:
            raise ToolError(f"A tool may make {_MAX_CALLS:,} calls, nested at most {_MAX_DEPTH} deep.")
        # Hooks and people may change the arguments, so the id is what keeps a trace of those that were given.
        id = f"{self._outer_id}.{self._position + 1}-{crc32(to_json((name, arguments))):08x}"
        earlier = self._nested()[self._position :]
        if earlier and earlier[0].call.id != id:
            raise ToolError(f"It was taken up again, but its call {self._position + 1} differed, so it was stopped.")
        self._position += 1
        return earlier[0] if earlier else CallState(as_stored(Call(name, arguments, id)))

    def _nested(self) -> tuple[CallState, ...]:
        outer = self._journal.state.call(self._outer_id)
        if outer is None or outer.result:
            raise ToolError("The call has ended, so it can make no more.")
        return outer.nested
