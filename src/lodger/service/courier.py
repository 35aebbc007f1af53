"""From a session's events to its chat. Each message is keyed by its event, so the log can be gone over twice."""

import asyncio
from contextlib import suppress
from functools import partial

from lodger.core.deltas import Delta, TextDelta
from lodger.core.events import Event, ModelFailed, Paused, Reply, TurnEnded
from lodger.service.channels.channel import Channel, ChannelError
from lodger.service.config import Config
from lodger.service.logs import SEE_LOG
from lodger.service.markdown import escaped
from lodger.service.outbox import Outbox
from lodger.service.previews import Preview
from lodger.service.seats import Address, Seat
from lodger.stores.store import day_of

_TYPING_SECONDS = 4


class Courier:
    def __init__(self, config: Config, outbox: Outbox, session: str, seat: Seat) -> None:
        self._config = config
        self._outbox = outbox
        self._session = session
        self._seat = seat
        self._address = None if seat.job else seat.address  # the scheduler delivers a job's result
        self._channel = config.channels.get(self._address.channel) if self._address else None
        source = config.channels.get(seat.channel)
        self._is_live = bool(self._channel and not self._channel.is_slow and source is self._channel)
        self._is_relayed = bool(source and source.settings.deliver)  # what is written there reaches another session
        self._preview: Preview | None = None
        self._typing: asyncio.Task[None] | None = None
        self.has_told_failure = False

    def mention(self, text: str) -> None:
        if self._address and self._is_live:
            self._outbox.mention(self._address, escaped(text))

    async def carry(self, item: Event | Delta) -> None:
        match item:
            case TextDelta() if preview := self._open_preview():
                preview.text += item.text
            case ModelFailed() if self._preview:
                self._preview.text = ""
            case Reply() if item.text.strip() and (self._is_live or not item.calls):
                await self.say(str(item.seq), item.text)
            case Paused() if self._is_relayed and self._address:
                source = self._seat.channel
                key = f"paused/{source}/{day_of(item.time)}" if item.is_shared else f"{self._session}/{item.seq}"
                await self._outbox.say(self._address, key, f"Work for {source} waits. {escaped(item.reason)}")
            case Paused():
                await self.say(str(item.seq), f"Paused. {escaped(item.reason)} Any message goes on from here.")
            case TurnEnded(status="failed"):
                await self.tell_failure(str(item.seq), item.error or "")

    async def tell_failure(self, key: str, cause: str) -> None:
        """A cause may name the owner's accounts and files, so others get only the fact."""
        self.has_told_failure = True
        cause = escaped(cause) if self._seat.role == "owner" else SEE_LOG
        if self._is_relayed:
            await self.say(key, f"I failed at something that came from {self._seat.channel}. {cause}")
        else:
            sign = self._channel.sign if self._channel else "/"
            await self.say(key, f"That failed. {cause} {sign}retry tries again.")

    async def say(self, key: str, text: str) -> None:
        if self._address:
            preview, self._preview = self._preview, None
            await self._outbox.post(self._address, f"{self._session}/{key}", text, preview=preview)

    def show_typing(self) -> None:
        if self._is_live and self._channel and self._address and not self._typing:
            self._typing = asyncio.create_task(_keep_typing(self._channel, self._address))

    def close(self) -> None:
        if self._typing:
            self._typing.cancel()
        if self._preview:
            self._preview.end()

    def _open_preview(self) -> Preview | None:
        if not self._preview and self._is_live and self._address and self._channel and self._channel.can_edit:
            is_behind = partial(self._outbox.lanes.items, str(self._address))
            self._preview = Preview(self._channel, self._address.place, self._config.mask, is_behind)
        return self._preview


async def _keep_typing(channel: Channel, address: Address) -> None:
    with suppress(ChannelError):
        while True:
            await channel.show_typing(address.place)
            await asyncio.sleep(_TYPING_SECONDS)
