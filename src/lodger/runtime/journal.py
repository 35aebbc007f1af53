"""The driver's hold on a log.

An event is folded when it is added, and reaches the disk at the next commit. Whoever is about to cause
an effect commits first, and nobody outside hears of an event before it is committed.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from lodger.core.codec import as_stored
from lodger.core.content import Call
from lodger.core.deltas import Delta, Retrying, TextDelta, ToolOutput
from lodger.core.errors import UsageError
from lodger.core.events import Branched, Cancel, Event, Input, Letter, ModelFailed, Reply, ToolResult
from lodger.core.fold import fold
from lodger.core.masking import Mask
from lodger.core.state import State
from lodger.core.tree import abandon_calls
from lodger.runtime.ids import new_id
from lodger.stores.store import ConflictError, Lock, Store, StoreError

Listener = Callable[[Event | Delta], None]
_PARTIAL_OUTPUT_CHARACTERS = 8_000


class Journal:
    def __init__(self, store: Store, session: str, listener: Listener, lock: Lock | None, mask: Mask) -> None:
        self.store = store
        self.session = session
        self.deps: object = None  # the caller's own, for this run
        self.state = State()
        self.inbox: list[Letter] = []
        self.uncommitted: list[Event] = []
        # What has streamed and is not logged yet, so that a cancellation can keep it.
        self.partial_reply: list[str] = []
        self.partial_output: dict[str, str] = {}
        self.quiet_since = time.monotonic()  # for the watchdog. It may lie ahead
        self._listener = listener
        self._lock = lock
        self._mask = mask
        self._held_back: dict[str, str] = {}  # of each call's output, what may turn out to be a secret
        self._committed = self._added = 0
        self._admitting: list[str] = []
        self._committing = asyncio.Lock()
        self._failure: BaseException | None = None

    async def __aenter__(self) -> Journal:
        try:
            await self._load()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        lock, self._lock = self._lock, None
        if lock:
            async with self._committing:
                await lock.release()

    @property
    def is_writable(self) -> bool:
        return self._lock is not None and self._failure is None

    @property
    def is_lock_lost(self) -> bool:
        return self._lock is not None and self._lock.is_lost

    @property
    def is_cancel_waiting(self) -> bool:
        return any(isinstance(letter.content, Cancel) for letter in self.inbox)

    def add(self, *events: Event) -> None:
        self.expect_silence(0)
        for event in [self._mask(as_stored(event)) for event in events]:
            self._added += 1
            event = replace(event, seq=self._added, parent=self.state.head, time=round(time.time(), 3))
            self.state = fold(self.state, event)
            self.uncommitted.append(event)
            if isinstance(event, Reply | ModelFailed):
                self.partial_reply.clear()
            elif isinstance(event, ToolResult):
                self.partial_output.pop(event.call_id, None)
                self._held_back.pop(event.call_id, None)

    def branch(self, state: State) -> None:
        """Goes on from an earlier state."""
        self.state = state
        self._added = max(self._added, state.head)
        self.add(Branched(), *abandon_calls(state, "The conversation was taken up again from here.", unsure=True))

    async def append(self, *events: Event) -> None:
        """For tools and hooks, which may outlive the lock. Without it they can, like anyone, write to the inbox."""
        if self._lock:
            await self.commit(*events)
            return
        for event in events:
            if not isinstance(event, Input):
                raise UsageError(f"{type(event).__name__} can be logged only while the session is being driven.")
            await self.store.log.post(self.session, Letter(event.key or new_id(), self._mask(event)))

    async def commit(self, *events: Event) -> None:
        if self._lock is None:
            raise UsageError("The session is no longer being driven from here.")
        self.add(*events)
        if not (self.uncommitted or self._admitting or self._committing.locked() or self._failure or self.is_lock_lost):
            return
        write = asyncio.ensure_future(self._write())
        write.add_done_callback(lambda _: write.cancelled() or write.exception())  # the next commit raises it again
        await asyncio.shield(write)  # or we would not know whether the write was made

    async def admit(self, letters: Sequence[Letter], *events: Event) -> None:
        """Logs these events in place of these letters, unless one of the letters has been taken back."""
        await self.commit()
        self.add(*events)
        self._admitting = [letter.key for letter in letters]
        await self.commit()

    async def confirm(self) -> None:
        """Just before an effect, since another machine may have taken over since the last commit."""
        try:
            if self._lock:
                await self._lock.confirm()
        except StoreError as failure:
            self._failure = failure
            raise

    async def check_inbox(self) -> None:
        async with self._committing:
            self.inbox = await self.store.log.inbox(self.session)

    def expect_silence(self, seconds: float) -> None:
        self.quiet_since = max(self.quiet_since, time.monotonic() + seconds)

    def emit(self, delta: Delta) -> None:
        self.expect_silence(delta.seconds if isinstance(delta, Retrying) else 0)
        if isinstance(delta, TextDelta):
            self.partial_reply.append(delta.text)
        elif isinstance(delta, ToolOutput):
            output = self.partial_output.get(delta.call_id, "") + delta.text
            self.partial_output[delta.call_id] = output[-_PARTIAL_OUTPUT_CHARACTERS:]
            text, self._held_back[delta.call_id] = self._mask.split(self._held_back.get(delta.call_id, "") + delta.text)
            delta = replace(delta, text=text)
        self._listener(delta)

    async def _load(self) -> None:
        self.state = await self.store.log.load(self.session)
        self.inbox = await self.store.log.inbox(self.session)
        self.uncommitted = []
        self._committed = self._added = self.state.head

    async def _write(self) -> None:
        async with self._committing:
            if self.is_lock_lost:
                await self.confirm()
            if self._failure:
                raise self._failure
            events, self.uncommitted = self.uncommitted, []
            admit, self._admitting = self._admitting, []
            if not events and not admit:
                return
            try:
                await self._append(events, admit)
            except BaseException as failure:
                self._failure = failure  # the state is ahead of the disk now, so nothing more may happen
                raise

    async def _append(self, events: list[Event], admit: Sequence[str]) -> None:
        log, head = self.store.log, self._committed
        try:
            self.inbox = await log.append(self.session, events, self.state, head=head, admit=admit)
        except ConflictError:
            await self._load()  # forgets the events, which is right if all that changed is the inbox
            if not admit or self._committed != head:
                raise
            return
        self._committed += len(events)
        for event in events:
            self._listener(event)


def with_call_ids(reply: Reply, seq: int) -> Reply:
    """Providers repeat and omit ids, so we make our own. The calls of an incomplete reply are dropped."""
    words = [part for part in reply.parts if not isinstance(part, Call)]
    if reply.stop != "end":
        return replace(reply, parts=tuple(words))
    ids = (f"c{seq}_{n}" for n in range(len(reply.parts)))
    return replace(reply, parts=tuple(replace(p, id=next(ids)) if isinstance(p, Call) else p for p in reply.parts))
