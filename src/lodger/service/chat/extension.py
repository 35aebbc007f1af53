"""What the model is told of the chat that it is in, and how it sends a file there."""

import mimetypes
import posixpath
from datetime import datetime
from typing import Annotated
from zoneinfo import ZoneInfo

from lodger.core.text import decode
from lodger.extensions.coding import Coding
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.tools import FileTool, ToolError, ToolSet
from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment
from lodger.service.outbox import Outbox
from lodger.service.seats import Seat
from lodger.stores.store import day_of

_DAY = "chat.day"
_PRIVATE = "You are in a chat on {channel}, so write briefly and use no tables. The user can't see your files or calls."
_GROUP = " It is a group. Each message begins with who wrote it. Answer whoever last addressed you."


class InChat(Extension):
    for_subagents = False

    def __init__(self, outbox: Outbox, seat: Seat, zone: ZoneInfo) -> None:
        self._zone = zone
        self._outbox = outbox
        self._seat = seat
        self.settings = seat.address and seat.address.channel, seat.is_group
        self.tools = [ToolSet("chat", [FileTool(self.send_file, "read", repeatable=True)], "send the user a file")]

    async def prompt(self, context: Context) -> str | None:
        if not (address := self._seat.address):
            return None
        return _PRIVATE.format(channel=address.channel) + (_GROUP if self._seat.is_group else "")

    async def before_step(self, context: Context) -> None:
        """A chat outlasts the date in its prompt, which is moreover the machine's."""
        now = datetime.now(self._zone)
        if (today := f"{now:%Y-%m-%d}") != context.state.saved.get(_DAY, day_of(context.state.began)):
            await context.tell(f"[It is now {now:%A} {today} in {self._zone.key}.]")
            await context.save(_DAY, today)

    async def send_file(
        self, context: Context, path: str, as_voice: Annotated[bool, "For speech in Ogg Opus"] = False
    ) -> str:
        """Send a file, a picture or a voice note to the chat. To name a path in a reply sends nothing."""
        coding, address = context.find(Coding), self._seat.address
        if not (coding and address):
            raise ToolError("This session has no chat to send to.")
        data = await coding.read(context, path, MAX_ATTACHMENT_BYTES)
        if context.mask(text := decode(data)) != text:
            raise ToolError(f"{path} holds a secret, so it was not sent.")
        media_type = "audio/ogg" if as_voice else mimetypes.guess_type(path)[0] or "application/octet-stream"
        file = Attachment(posixpath.basename(path), media_type, data, as_voice)
        await self._outbox.post_file(address, f"{context.session_id}/{context.call_id}", file)
        return "It is on its way."
