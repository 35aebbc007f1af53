"""For whom a served session works, and where its replies go."""

from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Struct

from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.profile.service_settings import RoleName
from lodger.runtime.waking import SEAT
from lodger.service.channels import kind_of
from lodger.service.channels.channel import Place
from lodger.stores.store import Store, records_of


class Address(Struct, frozen=True):
    channel: str
    place: Place

    def __str__(self) -> str:
        return f"{self.channel}:{self.place.chat}" + (f" {self.place.thread}" if self.place.thread else "")


class Seat(Struct, frozen=True):
    """`role` is the most that it may have. At each turn it gets no more than `identity` then has."""

    identity: str = ""  # CHANNEL:SENDER. The owner's own, at the command line or with the API's token, is empty
    scope: str = ""
    role: RoleName = "owner"
    channel: str = ""  # where it was asked for
    address: Address | None = None
    is_group: bool = False
    model: str | None = None
    thinking: Thinking | None = None
    job: str = ""
    max_cost: float | None = None


async def seat_of(store: Store, session: str) -> Seat | None:
    record = await store.records.get(records_of(session), SEAT)
    return msgspec.convert(record.value, Seat) if record else None


async def take_seat(store: Store, session: str, seat: Seat) -> None:
    if await seat_of(store, session) != seat:
        await store.records.put(records_of(session), SEAT, seat)


def parse_address(text: str, channels: Mapping[str, Mapping[str, Any]]) -> Address:
    """`channels` are the tables of the settings."""
    channel, _, chat = text.partition(":")
    if not (channel in channels and chat):
        raise UsageError(f"{text!r} is not CHANNEL:CHAT for a channel in the settings. In a chat, /whoami shows it.")
    if kind_of(channel, channels[channel]).only_receives:
        raise UsageError(f"Nothing can be delivered to {channel}, which only receives.")
    return Address(channel, Place(chat))
