"""Replies on their way out. This is the one place that tries again, and it says so if that may make a repeat."""

import asyncio
import random
import time
from itertools import count

from msgspec import Struct, field
from msgspec.structs import replace

from lodger.core.text import mend
from lodger.runtime.ids import new_id
from lodger.service.channels.channel import Attachment, Button, Channel, ChannelError, Outgoing
from lodger.service.channels.shared.splitting import split
from lodger.service.config import Config
from lodger.service.lanes import Lanes
from lodger.service.logs import log
from lodger.service.markdown import with_sign
from lodger.service.metrics import Metrics
from lodger.service.previews import Preview
from lodger.service.rates import Rates
from lodger.service.seats import Address
from lodger.stores.store import Store

RESENT = "(Sent again: you may have this already.)\n\n"
_QUEUE = "service.outbox"
_BURST = 3
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.5, 300
_GIVE_UP_SECONDS = 86_400
_SAFE_LENGTH = 900  # for a channel that is not there to be asked


class Parcel(Struct, frozen=True):
    channel: str
    message: Outgoing
    posted: float
    preview: str | None = field(default=None, name="draft")  # the id of the message that it is to replace


async def post_line(store: Store, address: Address, text: str) -> None:
    """From any process: a text so short that every platform takes it whole."""
    key = new_id()
    parcel = Parcel(address.channel, Outgoing(key, address.place, text), time.time())
    await store.queue.put(_QUEUE, key, parcel, lane=str(address))


class Outbox:
    def __init__(self, config: Config, metrics: Metrics) -> None:
        self.lanes = Lanes(config.store, _QUEUE, Parcel, self._send)
        self._config = config
        self._metrics = metrics
        self._rates = Rates()
        self._mentions: set[asyncio.Task[None]] = set()

    async def post(
        self, address: Address, key: str, text: str, buttons: tuple[Button, ...] = (), preview: Preview | None = None
    ) -> None:
        """Markdown of any length. A key that was posted before is dropped."""
        channel = self._config.channels.get(address.channel)
        parts = split(
            self._config.mask(mend(text)),
            lambda part: channel.fits(RESENT + part) if channel else len(part) <= _SAFE_LENGTH,
        )
        buttons = buttons if channel and channel.has_buttons else ()
        shown = await preview.finish() if preview else None
        for number, part in enumerate(parts):
            message = Outgoing(f"{key}/{number}", address.place, part, buttons if number == len(parts) - 1 else ())
            await self._add(address, message, None if number else shown)

    async def say(self, address: Address, key: str, text: str, buttons: tuple[Button, ...] = ()) -> None:
        """Words of our own, in which commands are spelt as they are typed there."""
        channel = self._config.channels.get(address.channel)
        await self.post(address, key, with_sign(text, channel.sign if channel else "/"), buttons)

    async def post_file(self, address: Address, key: str, file: Attachment) -> None:
        await self._add(address, Outgoing(key, address.place, attachment=file))

    def mention(self, address: Address, text: str) -> None:
        """For news that is in no log, and so can't come twice."""
        self._mentions.add(task := asyncio.create_task(self.post(address, new_id(), text)))
        task.add_done_callback(self._mentions.discard)

    async def _add(self, address: Address, message: Outgoing, preview: str | None = None) -> None:
        await self.lanes.add(str(address), message.key, Parcel(address.channel, message, time.time(), preview))

    async def _send(self, parcel: Parcel, may_have_arrived: bool) -> None:
        for attempt in count():
            try:
                await self._try(parcel, may_have_arrived)
            except ChannelError as error:
                self._metrics.count("sends", channel=parcel.channel, outcome=error.kind)
                about = {"channel": parcel.channel, "key": parcel.message.key, "error": str(error)}
                if error.kind == "fatal" or time.time() > parcel.posted + _GIVE_UP_SECONDS:
                    log.error("reply not delivered", **about)
                    await self._report_lost_file(parcel, error)
                    return
                log.warning("reply delayed", **about)
                may_have_arrived |= error.kind == "unknown"
                wait = min(_FIRST_WAIT_SECONDS * 2 ** min(attempt, 20), _LONGEST_WAIT_SECONDS)
                await asyncio.sleep(error.retry_after or wait * random.uniform(0.75, 1))
            else:
                self._metrics.count("sends", channel=parcel.channel, outcome="sent")
                return

    async def _try(self, parcel: Parcel, may_have_arrived: bool) -> None:
        if not (channel := self._config.channels.get(parcel.channel)):
            raise ChannelError(f"The settings have no channel {parcel.channel}.", "retry")
        if parcel.message.attachment and not channel.sends_files:
            raise ChannelError(f"The channel {parcel.channel} takes no files.", "fatal")
        await self._keep_pace(channel, parcel.message)
        if parcel.preview:
            try:
                await channel.edit(parcel.preview, parcel.message)
                return
            except ChannelError as error:
                if error.kind != "fatal":  # as it is once the person has deleted the preview
                    raise
        await channel.send(_labelled(parcel.message) if may_have_arrived else parcel.message)

    async def _keep_pace(self, channel: Channel, message: Outgoing) -> None:
        while wait := self._rates.take(f"{channel.name}:{message.place.chat}", every=channel.pace, burst=_BURST):
            await asyncio.sleep(wait)

    async def _report_lost_file(self, parcel: Parcel, error: ChannelError) -> None:
        if file := parcel.message.attachment:
            address = Address(parcel.channel, parcel.message.place)
            await self.post(address, f"{parcel.message.key}/lost", f"{file.name} could not be sent. {error}")


def _labelled(message: Outgoing) -> Outgoing:
    if file := message.attachment:
        return replace(message, attachment=replace(file, name=f"sent-again-{file.name}"))
    return replace(message, text=RESENT + message.text)
