"""Advancing the sessions that have been woken: one worker a session, and many sessions at once."""

import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from datetime import datetime, timedelta

from lodger.conversation.lookup import handle
from lodger.core.deltas import Delta, Notice
from lodger.core.errors import LodgerError, describe
from lodger.core.events import Consulted, Event, Reply, TurnEnded
from lodger.runtime.feed import feed
from lodger.runtime.ids import new_id
from lodger.runtime.inputs import Said
from lodger.runtime.journal import Listener
from lodger.runtime.result import Result
from lodger.runtime.waking import WORK, Wake, wake
from lodger.service.asking import Asking
from lodger.service.audience import Audience, Rested
from lodger.service.chat.files import unpack_uploads
from lodger.service.config import Config
from lodger.service.courier import Courier
from lodger.service.fairness import FairShare
from lodger.service.lanes import Lanes
from lodger.service.logs import log
from lodger.service.machines import Elsewhere, absence
from lodger.service.markdown import escaped
from lodger.service.metrics import Metrics
from lodger.service.outbox import Outbox
from lodger.service.resident import Resident
from lodger.service.residents import Residents
from lodger.service.seats import Seat, seat_of, take_seat
from lodger.stores.store import StoreError


class Workers:
    def __init__(self, config: Config, residents: Residents, outbox: Outbox, metrics: Metrics) -> None:
        def size() -> int:
            return config.settings.service.max_sessions

        self.lanes = Lanes(config.store, WORK, Wake, self._advance, remembers=False, room=size)
        # Among several machines, to hold work back would keep it from the others.
        self.room = FairShare(size, most=1 if config.store.machine else 0.5)
        self.audience = Audience(config.store)
        self.on_rest: list[Callable[[str, Seat, Rested], Awaitable[None]]] = []
        self._config = config
        self._store = config.store
        self._residents = residents
        self._outbox = outbox
        self._metrics = metrics

    async def send(self, id: str, seat: Seat, prompt: Said | None, key: str, *, follow_up: bool = False) -> None:
        """Stores a message, unless its key was used before, and has it answered. None resumes a pause or a failure."""
        async with AsyncExitStack() as stack:
            try:
                session = (await stack.enter_async_context(self._residents.open(id, seat, settles=False))).session
            except Elsewhere:
                session, prompt = handle(self._config.profile, id), self._config.mask(prompt)
            info = await self._store.log.info(id)
            await take_seat(self._store, id, seat)
            if prompt is not None:
                await (session.follow_up if follow_up else session.steer)(prompt, key=key)
        await wake(self._store, id, info.head if info else 0, resume=prompt is None)
        self.lanes.ring()

    async def _advance(self, woken: Wake, _: bool) -> None:
        id = woken.session
        if not ((seat := await seat_of(self._store, id)) and await self._store.log.info(id)):
            return
        courier = Courier(self._config, self._outbox, id, seat)
        try:
            async with self.room.taken(seat.scope), self._residents.open(id, seat, for_turn=True) as resident:
                await unpack_uploads(self._store, id, resident.terms.folder)
                rested = Rested(await self._drive(resident, woken, courier))
                await self._await_answers(resident, seat, rested.result)
                if seat.role == "webhook":
                    await self._await_tomorrow(resident)
        except Elsewhere as elsewhere:
            if news := await absence(self._store, elsewhere.machine):
                log.warning("session waits", session=id, machine=elsewhere.machine)
                self.audience.tell(id, Notice(news))
                await courier.say(f"waits/{woken.after}", escaped(news))
            raise
        except StoreError:
            raise
        except Exception as error:
            report = log.error if isinstance(error, LodgerError) else log.exception
            report("session failed", session=id, error=str(error))
            rested = Rested(error=self._config.mask(describe(error)))
            if not courier.has_told_failure:
                await courier.tell_failure(new_id(), rested.error)
        finally:
            courier.close()
        for listener in self.on_rest:
            await listener(id, seat, rested)
        self.audience.tell(id, rested)

    async def _drive(self, resident: Resident, woken: Wake, courier: Courier) -> Result[str]:
        session, results = resident.session, []

        async def work(pass_on: Listener) -> None:
            def listen(item: Event | Delta) -> None:
                self._observe(session.id, item)
                if isinstance(item, Notice):  # one may come after the turn, as that of a review does
                    courier.mention(item.text)
                else:
                    pass_on(item)

            results.append(await (session.resume if woken.resume else session.proceed)(on_event=listen))

        for event in await self._store.log.read(session.id, after=woken.after):  # what a kill left undelivered
            await courier.carry(event)
        async for item in feed(work):
            courier.show_typing()
            await courier.carry(item)
        return results[0]

    async def _await_answers(self, resident: Resident, seat: Seat, result: Result[str] | None) -> None:
        for asked in result.pending if result else ():
            await Asking(self._config, self._outbox).announce(asked, seat, resident.role)
            if asked.expires:
                await wake(self._store, resident.session.id, asked.seq, delay=asked.expires - time.time())

    async def _await_tomorrow(self, resident: Resident) -> None:
        """If a cap has paused it. Nobody could write to it, to have it go on."""
        state, now = await resident.session.state(), datetime.now()
        if state.turn.status == "paused" and state.turn.is_pause_shared:
            log.warning("delivery waits", session=resident.session.id, reason=state.turn.reason)
            tomorrow = (now + timedelta(days=1)).replace(hour=0, minute=0, second=1)
            delay = tomorrow.timestamp() - now.timestamp()
            await wake(self._store, resident.session.id, state.head, delay=delay, resume=True)

    def _observe(self, session: str, item: Event | Delta) -> None:
        self.audience.tell(session, item)
        if isinstance(item, Reply | Consulted):
            self._metrics.count("tokens", item.usage.input, direction="in")
            self._metrics.count("tokens", item.usage.output, direction="out")
            self._metrics.count("cost_dollars", item.usage.cost or 0)
        elif isinstance(item, TurnEnded):
            self._metrics.count("turns", status=item.status)
            log.info("turn ended", session=session, status=item.status, error=item.error)
