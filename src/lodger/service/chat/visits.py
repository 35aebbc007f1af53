"""Which session a message belongs to.

In private that is the person's own for this place. A group shares one, with a member's rights at most and a memory of
its own, and its guests share another.
"""

import time
from hashlib import sha256

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lodger.core.content import Thinking
from lodger.core.events import Asked
from lodger.runtime.commands import is_command
from lodger.runtime.ids import new_id
from lodger.service.chat.intake import Arrival
from lodger.service.config import Config
from lodger.service.people import Person
from lodger.service.purses import GROUP
from lodger.service.roles import lesser
from lodger.service.seats import Seat, parse_address
from lodger.stores.store import SessionInfo

_PLACES = "service.places"


def command_in(text: str) -> str:
    return text.split()[0] if is_command(text) else ""


class _Bookmark(Struct, frozen=True):
    session: str
    since: float
    model: str | None = None
    thinking: Thinking | None = None


class Visit:
    """One message, with who sent it and the session that is current for them there."""

    info: SessionInfo | None  # None until something has been said in it
    is_stale: bool  # there is no session, or it has been idle for too long
    _bookmark: _Bookmark

    def __init__(self, config: Config, arrival: Arrival, person: Person) -> None:
        self.message, self.address, self.person = arrival.message, arrival.address, person
        self.key = sha256(arrival.key.encode()).hexdigest()[:24]
        self._config = config
        self._arrived = arrival.time
        self._seat = Seat(person.identity, person.scope, person.role, arrival.channel, arrival.address)
        if arrival.message.is_group:
            scope = f"{GROUP}{arrival.channel}:{arrival.message.place.chat}"
            self._seat = replace(self._seat, scope=scope, role=lesser(person.role, "member"), is_group=True)
        if (channel := config.channels.get(arrival.channel)) and (channel.settings.deliver or channel.only_receives):
            target = channel.settings.deliver
            address = parse_address(target, config.settings.channels) if target else None
            self._seat = replace(self._seat, address=address)
        self._place = f"{arrival.address}\n{self._seat.scope}\n{self._seat.role}"

    @property
    def session(self) -> str:
        return self._bookmark.session

    @property
    def seat(self) -> Seat:
        return replace(self._seat, model=self._bookmark.model, thinking=self._bookmark.thinking)

    @property
    def command(self) -> str:
        return command_in(self.message.text)

    @property
    def is_outside(self) -> bool:
        """Whether it may hold words of someone who was not let in. In a group, a quotation may."""
        message, channel = self.message, self._config.channels.get(self.address.channel)
        is_passed_on = message.is_forwarded or bool(channel and channel.hides_forwards)
        return self.person.role == "webhook" or is_passed_on or bool(message.is_group and message.quoted)

    def could_answer(self, asked: Asked) -> bool:
        """Not what was asked only after it came. It may have waited, or be handled again after a kill."""
        return asked.time <= self._arrived

    async def look_up(self) -> None:
        store, limit = self._config.store, self._config.settings.service.renew_after
        record = await store.records.get(_PLACES, self._place)
        self._bookmark = msgspec.convert(record.value, _Bookmark) if record else _Bookmark("", 0)
        self.info = info = await store.log.info(self.session) if record else None
        is_old = limit > 0 and max(self._bookmark.since, info.updated if info else 0) < time.time() - limit
        self.is_stale = not record or (is_old and not (info and info.status in ("running", "paused")))

    async def go_to(self, info: SessionInfo | None) -> None:
        """None is a new session."""
        self.info, self.is_stale = info, False
        await self._mark(session=info.id if info else new_id(), since=time.time())

    async def start_afresh(self) -> None:
        self._bookmark = _Bookmark("", 0)
        await self.go_to(None)

    async def choose(self, model: str | None, thinking: Thinking | None) -> None:
        await self._mark(model=model or self._bookmark.model, thinking=thinking or self._bookmark.thinking)

    async def _mark(self, **changes: object) -> None:
        self._bookmark = replace(self._bookmark, **changes)
        await self._config.store.records.put(_PLACES, self._place, self._bookmark)
