"""The private chat that the owner last wrote from, and what waits until there is one."""

import time

import msgspec

from lodger.service.channels.channel import Button, Place
from lodger.service.config import Config
from lodger.service.outbox import Outbox
from lodger.service.seats import Address
from lodger.stores.store import Store

_HOME = "service", "home"
_HELD = "service.held"
_MAX_HELD = 20


async def has_owner_written(store: Store) -> bool:
    return await store.records.get(*_HOME) is not None


class OwnersChat:
    def __init__(self, config: Config, outbox: Outbox) -> None:
        self._config = config
        self._outbox = outbox
        self._records = config.store.records

    async def address(self) -> Address | None:
        if not (record := await self._records.get(*_HOME)):
            return None
        identity, channel, chat = record.value
        person = await self._config.person(identity)
        is_valid = person and person.role == "owner" and channel in self._config.channels
        return Address(channel, Place(chat)) if is_valid else None

    async def note(self, identity: str, address: Address) -> None:
        """The owner has written from there."""
        record, value = await self._records.get(*_HOME), [identity, address.channel, address.place.chat]
        if not record or record.value != value:
            await self._records.put(*_HOME, value)
        for held in await self._records.scan(_HELD):
            await self.tell(*msgspec.convert(held.value, tuple[str, str, tuple[Button, ...]]))
            await self._records.delete(_HELD, held.key)

    async def tell(self, key: str, text: str, buttons: tuple[Button, ...] = ()) -> None:
        if address := await self.address():
            await self._outbox.say(address, key, text, buttons)
            return
        await self._records.put(_HELD, f"{time.time():020.3f} {key}", (key, text, buttons))
        for old in (await self._records.scan(_HELD))[:-_MAX_HELD]:
            await self._records.delete(_HELD, old.key)
