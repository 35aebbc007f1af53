"""A Matrix message as an `Incoming`, with what must be asked of the server to make it one."""

from typing import TypeVar

import msgspec
from msgspec import Raw

from lodger.core.text import one_line
from lodger.service.channels.channel import FORWARDED, ChannelError, Host, Incoming, Place
from lodger.service.channels.matrix.api import Homeserver, path
from lodger.service.channels.matrix.events import FILE_TYPES, Content, Event, Page
from lodger.service.channels.shared.downloads import RemoteFile, with_files
from lodger.service.channels.shared.rest import RejectedError

T = TypeVar("T", Event, Content)


class RoomReader:
    def __init__(self, server: Homeserver, host: Host, user: str, room: str) -> None:
        self._server = server
        self._host = host
        self._user = user
        self._room = room

    async def incoming(self, event: Event) -> Incoming:
        content = event.content
        parent = await self._look_up(Event, "event", content.replies_to) if content.replies_to else Event()
        member = await self._look_up(Content, "state", "m.room.member", event.sender)
        is_group = await self._is_group()
        message = Incoming(
            event.event_id,
            Place(self._room, content.thread),
            event.sender,
            f"{FORWARDED * bool(content.forwarded)}\n{content.text_for(self._user)}".strip(),
            sender_name=one_line(member.displayname or event.sender),
            is_group=is_group,
            is_addressed=not is_group or content.mentions_user(self._user) or parent.sender == self._user,
            quoted=parent.edited_text,
            is_forwarded=bool(content.forwarded or parent.content.forwarded),
        )
        return await with_files(self._host, message, _files(content), self._server.download)

    async def _is_group(self) -> bool:
        """The list of members keeps all who ever were in the room or invited to it, also before we came."""
        if await self._host.recall(key := f"group:{self._room}"):
            return True
        try:
            is_group = len((await self._server.ask("GET", path("rooms", self._room, "members"), Page)).chunk) > 2
        except RejectedError:  # too many to list, or not for us to know
            is_group = True
        if is_group:
            await self._host.remember(key, True)
        return is_group

    async def _look_up(self, shape: type[T], *parts: str) -> T:
        """An empty one, if it is gone, hidden or malformed, or if the sender named one that the server fails on."""
        try:
            found = await self._server.ask("GET", path("rooms", self._room, *parts), Raw)
            return msgspec.json.decode(found, type=shape)
        except (ChannelError, msgspec.DecodeError, RecursionError) as error:
            if isinstance(error, ChannelError) and error.kind == "retry":
                raise
            return shape()


def _files(content: Content) -> list[RemoteFile]:
    if content.msgtype not in FILE_TYPES:
        return []
    name, media_type = content.filename or content.body or "file", content.info and content.info.mimetype
    return [RemoteFile(name, content.url, media_type or "", is_voice=bool(content.voice))]
