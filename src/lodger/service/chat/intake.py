"""The door. A known person's message is stored, and a stranger gets a pairing code or nothing."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.text import clip, one_line
from lodger.runtime.ids import new_id
from lodger.service.channels.channel import Incoming
from lodger.service.config import Config
from lodger.service.lanes import Lanes
from lodger.service.logs import log
from lodger.service.metrics import Metrics
from lodger.service.outbox import Outbox
from lodger.service.people import CODE_MINUTES, People
from lodger.service.rates import Rates
from lodger.service.seats import Address

_MAX_CHARACTERS, _MAX_QUOTED_CHARACTERS = 100_000, 8_000
_BURST, _SECONDS_APART = 300, 0.5  # so large that catching up after an outage is no flood


class Arrival(Struct, frozen=True):
    channel: str
    message: Incoming
    time: float

    @property
    def key(self) -> str:
        return f"{self.channel}:{self.message.place.chat}:{self.message.id}"

    @property
    def identity(self) -> str:
        return f"{self.channel}:{self.message.sender}"

    @property
    def address(self) -> Address:
        return Address(self.channel, self.message.place)


class Intake:
    def __init__(self, config: Config, lanes: Lanes[Arrival], outbox: Outbox, metrics: Metrics) -> None:
        self.config = config
        self._lanes = lanes
        self._outbox = outbox
        self._metrics = metrics
        self._rates = Rates()
        self._pairing = asyncio.Lock()
        self.last_heard: dict[str, float] = {}  # by channel

    async def receive(self, arrival: Arrival) -> None:
        if not (person := await self.config.person(arrival.identity)):
            outcome = await self._turn_away(arrival)
        elif person.role in ("member", "guest") and self._rates.take(person.scope, every=_SECONDS_APART, burst=_BURST):
            outcome = await self._refuse_flood(arrival)
        else:
            is_new = await self._lanes.add(str(arrival.address), arrival.key, _bounded(arrival))
            outcome = "stored" if is_new else "repeat"
        self.last_heard[arrival.channel] = time.monotonic()
        self._metrics.count("messages", channel=arrival.channel, outcome=outcome)

    async def _turn_away(self, arrival: Arrival) -> str:
        message, channel = arrival.message, self.config.channels.get(arrival.channel)
        if message.is_group or not (channel and channel.settings.pairing):
            return "stranger"
        name = one_line(message.sender_name, 60)
        async with self._pairing:  # or a crowd would all find room
            request = await People(self.config.store).request(arrival.identity, name, arrival.address)
        if request:
            log.info("pairing requested", identity=arrival.identity)
            text = (
                f"I don't know you yet, and have not read that. Your pairing code is `{request.code}`, good for "
                f"{CODE_MINUTES} minutes. My owner can let you in with:\n\n`lodger pairing approve {request.code}`"
            )
            await self._outbox.post(arrival.address, new_id(), text)
        return "stranger"

    async def _refuse_flood(self, arrival: Arrival) -> str:
        if arrival.message.is_addressed and not self._rates.take(f"warning {arrival.identity}", every=60, burst=1):
            await self._outbox.post(
                arrival.address, new_id(), "That is too fast, so I am skipping messages. Wait a minute."
            )
        return "flood"


class ChannelHost:
    """The service, as one channel sees it."""

    def __init__(self, name: str, intake: Callable[[], Intake]) -> None:
        self._name = name
        self._intake = intake

    async def receive(self, message: Incoming) -> None:
        await self._intake().receive(Arrival(self._name, message, time.time()))

    async def knows(self, sender: str) -> bool:
        return await self._intake().config.person(f"{self._name}:{sender}") is not None

    async def recall(self, key: str) -> Any:
        record = await self._intake().config.store.records.get(f"service.channel/{self._name}", key)
        return record and record.value

    async def remember(self, key: str, value: Any) -> None:
        await self._intake().config.store.records.put(f"service.channel/{self._name}", key, value)


def _bounded(arrival: Arrival) -> Arrival:
    message = arrival.message
    text, quoted = clip(message.text, _MAX_CHARACTERS), clip(message.quoted, _MAX_QUOTED_CHARACTERS)
    return replace(arrival, message=replace(message, text=text, quoted=quoted))
