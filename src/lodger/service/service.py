"""The parts put together, with their start, their upkeep and their end."""

import asyncio
import time
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from lodger.core.errors import LodgerError
from lodger.profile.home import SERVICE_LOCK
from lodger.profile.profile import Profile
from lodger.service.board.crew import Crew
from lodger.service.board.herald import Herald
from lodger.service.chat.extension import InChat
from lodger.service.chat.gateway import Gateway
from lodger.service.chat.intake import ChannelHost, Intake
from lodger.service.chat.voice import VoiceReplies
from lodger.service.config import Config
from lodger.service.connections import Connections
from lodger.service.errands import Errands
from lodger.service.lanes import Lanes
from lodger.service.limits import Brake
from lodger.service.logs import log
from lodger.service.machines import MACHINES, as_the_only_one, lock_of
from lodger.service.markdown import escaped
from lodger.service.metrics import Metrics, labels_of
from lodger.service.outbox import Outbox
from lodger.service.owners_chat import OwnersChat
from lodger.service.residents import Residents
from lodger.service.schedule.extension import Scheduling
from lodger.service.schedule.scheduler import Scheduler
from lodger.service.schedule.when import zone_of
from lodger.service.seats import Seat
from lodger.service.workers import Workers

_UPKEEP_SECONDS = 0.5
_SHARING_SECONDS = 3
_BRAKE_AT = 2 / 3  # of the time for draining


class Service:
    """On one machine, whoever runs one must hold the store's service lock."""

    def __init__(self, profile: Profile) -> None:
        self.store = profile.store
        self.metrics = Metrics()
        self.config = config = Config(profile, lambda name: ChannelHost(name, lambda: self._intake))
        self.outbox = Outbox(config, self.metrics)
        self.residents = Residents(config, self.outbox, self._extensions_for)
        self.workers = Workers(config, self.residents, self.outbox, self.metrics)
        self.errands = Errands(config, self.residents)
        self.is_draining = False
        self._works = False
        self._gateway = Gateway(config, self.residents, self.workers, self.outbox)
        self._intake: Intake = Intake(config, self._gateway.lanes, self.outbox, self.metrics)
        self._scheduler = Scheduler(config, self.residents, self.workers, self.outbox, self.metrics)
        self._connections = Connections(config, self._intake.last_heard)
        self._brake, self._crew = Brake(), Crew(config)
        herald = Herald(config, self.outbox)
        self._sources: list[Lanes[Any]] = [self._gateway.lanes, self._scheduler.lanes, self.workers.lanes, herald.lanes]
        if self.store.machine:
            self._sources.append(self.errands.lanes)

    @asynccontextmanager
    async def running(self, works: bool = True) -> AsyncIterator[None]:
        """Leaving this cancels the turns under way. So `drain` first, and if that says no, end the process instead.

        Unless it `works`, it only takes in what the API is sent, for other processes to do.
        """
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._close)
            self._works = works
            await self._scheduler.arm_all()
            group = await stack.enter_async_context(asyncio.TaskGroup())
            for work in (self._keep_up(), self._keep_sharing(), *(self._duties() if works else ())):
                stack.callback(group.create_task(work).cancel)
            await self._follow_settings()
            yield

    async def drain(self) -> bool:
        """Takes on nothing new, and lets turns finish and replies go out. Says whether every turn did finish."""
        self.is_draining, seconds, began = True, self.config.settings.service.drain, time.monotonic()
        log.info("draining", sessions=self.workers.room.in_use)
        for lanes in self._sources:
            lanes.close()
        await self._crew.close()
        await self._connections.stop_listening()
        while (spent := time.monotonic() - began) < seconds:
            self._brake.is_on = spent > _BRAKE_AT * seconds
            is_stopped = self._brake.is_on and len(self._brake.stopped) >= self.workers.room.in_use
            if not self._works or ((is_stopped or self._is_idle) and self.outbox.lanes.is_idle):
                break
            await asyncio.sleep(0.02)
        await self.residents.close()
        return self._is_idle

    async def reload(self) -> None:
        try:
            self.config.load()
        except (LodgerError, OSError) as error:
            log.error("settings refused", error=str(error))
            if home := await OwnersChat(self.config, self.outbox).address():
                self.outbox.mention(home, escaped(f"I keep the last good settings. {error}"))
        else:
            log.info("settings loaded")
            await self._follow_settings()

    async def metrics_text(self) -> str:
        queues = [lanes.queue for lanes in (*self._sources, self.outbox.lanes)]
        return self.metrics.text(
            {
                "sessions_at_work": {"": self.workers.room.in_use},
                "sessions_in_memory": {"": len(self.residents)},
                "queued": {
                    labels_of(queue=name.partition(".")[2]): await self.store.queue.length(name) for name in queues
                },
                "channel_up": {
                    labels_of(channel=name): int(self._connections.is_up(name)) for name in self.config.channels
                },
            }
        )

    @property
    def _is_idle(self) -> bool:
        return all(lanes.is_idle for lanes in self._sources)

    def _duties(self) -> Iterator[Coroutine[Any, Any, object]]:
        yield from (lanes.run() for lanes in (*self._sources, self.outbox.lanes))
        yield as_the_only_one(self.store, lock_of(self.store.machine or ""), self._stand_for_machine)
        if self.store.machine:  # so that a command can tell that some service is running
            yield as_the_only_one(self.store, SERVICE_LOCK, asyncio.Event().wait)

    async def _stand_for_machine(self) -> None:
        if self.store.machine:
            await self.store.records.put(MACHINES, self.store.machine, None)
        await self._crew.run()

    async def _follow_settings(self) -> None:
        if self._works:
            await self._connections.follow_settings()

    async def _keep_sharing(self) -> None:
        while self.store.machine:
            try:
                await self.config.profile.share()
            except LodgerError as error:
                log.error("sharing failed", error=str(error))
            await asyncio.sleep(_SHARING_SECONDS)

    def _extensions_for(self, seat: Seat) -> Iterator[object]:
        yield self._brake
        if seat.address:
            yield InChat(self.outbox, seat, zone_of(self.config.settings.service.timezone))
            yield VoiceReplies(self.config, self.outbox, seat, seat.address)
        if not seat.job:  # or one job could become any number
            yield Scheduling(self.config, seat)

    async def _keep_up(self) -> None:
        while not self.is_draining:
            await asyncio.sleep(_UPKEEP_SECONDS)
            try:
                if self.config.has_changed and not self.is_draining:
                    await self.reload()
                await self.residents.tidy()
            except Exception:
                log.exception("upkeep failed")

    async def _close(self) -> None:
        await self._connections.close()
        await self.residents.close()
        for model in self.config.models.values():
            await model.close()
