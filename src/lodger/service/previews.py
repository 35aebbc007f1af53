"""A reply shown while it is being written. Nothing here is stored or tried again: the outbox sends the whole."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from lodger.core.masking import Mask
from lodger.core.text import mend
from lodger.runtime.ids import new_id
from lodger.service.channels.channel import Channel, ChannelError, Outgoing, Place
from lodger.stores.store import StoreError

_LEAST_SECONDS = 1.0  # a reply that is quicker comes in one piece


class Preview:
    """`is_behind` says whether earlier messages have yet to go out, which this must not overtake."""

    def __init__(self, channel: Channel, place: Place, mask: Mask, is_behind: Callable[[], Awaitable[object]]) -> None:
        self.text = ""
        self._channel = channel
        self._place = place
        self._mask = mask
        self._is_behind = is_behind
        self._id: str | None = None
        self._ended = asyncio.Event()
        self._task = asyncio.create_task(self._show())

    def end(self) -> None:
        self._ended.set()

    async def finish(self) -> str | None:
        """The id of the message that shows it, if there is one."""
        self.end()
        await self._task
        return self._id

    async def _show(self) -> None:
        shown = ""
        with suppress(ChannelError, StoreError):
            while not await self._has_ended_within(max(self._channel.pace, _LEAST_SECONDS)):
                text = self._mask.split(mend(self.text))[0].strip()
                if text in ("", shown) or (not self._id and await self._is_behind()):
                    continue
                message = Outgoing(new_id(), self._place, f"{text} …")
                if not self._channel.fits(message.text):
                    return
                if self._id:
                    await self._channel.edit(self._id, message)
                else:
                    self._id = await self._channel.send(message)
                shown = text

    async def _has_ended_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._ended.wait()
        return self._ended.is_set()
