"""Following a session: each event once and in order, whichever process logs it, and between them the live deltas."""

import asyncio
import time
from collections import deque
from contextlib import suppress
from typing import Self

from lodger.core.deltas import Delta, Notice, TextDelta
from lodger.core.events import Event, Logged, ModelFailed, Reply
from lodger.service.audience import News, Rested, Stored
from lodger.web.callers import Caller
from lodger.web.refusals import HttpError, stopping

HEARTBEAT_SECONDS = 15
_POLL_SECONDS = 1  # not every process tells our audience
_NUDGE = Notice("")  # ends a wait for news


class Following:
    """Iterating gives news, or None after a silence. Only an `HttpError` ends it, and says why."""

    def __init__(self, caller: Caller, session: str, after: int) -> None:
        held = caller.inbound.held
        held.enter_context(caller.inbound.guard.stream(caller.person))
        self.cursor = after  # the last event that was taken in
        self._caller = caller
        self._session = session
        self._live = held.enter_context(caller.service.workers.audience.watch(session))
        self._ready: deque[Event | Delta | Rested] = deque()
        self._held_back = ""  # of the reply, what may turn out to be a secret
        self._next_poll = time.monotonic() + _POLL_SECONDS
        self._hung_up = asyncio.ensure_future(caller.inbound.request.receive())  # nothing else can follow the body
        for ending in self._hung_up, asyncio.create_task(caller.inbound.closing.wait()):
            ending.add_done_callback(lambda _: self._live.put_nowait(_NUDGE))
            held.callback(ending.cancel)

    async def start(self) -> Self:
        """Takes in the past, and the reply under way. Deltas that came meanwhile may belong to either, so they go."""
        await self._catch_up()
        while not self._live.empty():
            if isinstance(news := self._live.get_nowait(), Logged | Rested):
                await self._take_in(news)
        if draft := self._caller.service.workers.audience.draft(self._session, self.cursor):
            await self._take_in(TextDelta(draft))
        return self

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event | Delta | Rested | None:
        silent_until = time.monotonic() + HEARTBEAT_SECONDS
        while time.monotonic() < silent_until:
            if self._caller.inbound.closing.is_set():
                raise stopping()
            if self._hung_up.done():
                raise HttpError(499, "disconnected", "The client has gone.")
            if self._ready:
                return self._ready.popleft()
            await (self._poll() if time.monotonic() >= self._next_poll else self._listen())
        return None

    async def _listen(self) -> None:
        news: News = _NUDGE
        with suppress(TimeoutError):
            async with asyncio.timeout(self._next_poll - time.monotonic()):
                news = await self._live.get()
        if news is not _NUDGE:
            await self._take_in(news)

    async def _poll(self) -> None:
        caller = self._caller
        if await caller.inbound.guard.person(caller.inbound.request) != caller.person:
            raise HttpError(401, "invalid_api_key", "The token has been revoked.")
        if (await caller.session(self._session)).head > self.cursor:
            events = await caller.store.log.read(self._session, after=self.cursor)
            if self._live.empty():  # or they would overtake their own deltas
                self._add(events)
        self._next_poll = time.monotonic() + _POLL_SECONDS

    async def _take_in(self, news: News) -> None:
        match news:
            case Logged() if news.seq <= self.cursor:
                pass
            case Logged() if isinstance(news, Stored) or news.seq > self.cursor + 1:
                self._add(
                    await self._caller.store.log.read(self._session, after=self.cursor, limit=news.seq - self.cursor)
                )
            case Logged():
                self._add([news])
            case TextDelta():
                text, self._held_back = self._caller.config.mask.split(self._held_back + news.text)
                self._ready += [TextDelta(text)] if text else []
            case _:
                self._ready.append(news)

    async def _catch_up(self) -> None:
        self._add(await self._caller.store.log.read(self._session, after=self.cursor))

    def _add(self, events: list[Event]) -> None:
        for event in events:
            self.cursor = event.seq
            self._ready.append(event)
            if isinstance(event, Reply | ModelFailed):
                self._held_back = ""
