"""Hearing Discord: the gateway while we are connected, and history for the time when we were not."""

import json
import logging
import re
from contextlib import suppress
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct

from lodger.service.channels.channel import FORWARDED, ChannelError, Host, Incoming, Place
from lodger.service.channels.discord.client import Api, Gateway
from lodger.service.channels.shared.cursors import MAX_MISSED, Cursor, Cursors
from lodger.service.channels.shared.downloads import Downloads, RemoteFile

IS_VOICE_MESSAGE = 1 << 13
_SPEECH = 0, 19  # the types of a plain message and a reply. The rest are notices
_BUTTON_PRESS, _DEFERRED_UPDATE = 3, 6
_PAGE = 100
_Shape = TypeVar("_Shape")
_Snowflake = Annotated[str, Meta(pattern=r"^[0-9]{1,20}$")]


class _User(Struct):
    id: str
    username: str = ""
    global_name: str | None = None
    bot: bool = False

    @property
    def name(self) -> str:
        return self.global_name or self.username


class _File(Struct):
    filename: str
    size: int
    url: str
    content_type: str = "application/octet-stream"


class _Quote(Struct):
    content: str = ""
    author: _User | None = None


class _Forward(Struct):
    message: _Quote


class _Message(Struct):
    id: _Snowflake
    channel_id: _Snowflake
    author: _User
    type: int
    content: str = ""
    guild_id: str | None = None
    flags: int = 0
    attachments: list[_File] = []
    referenced_message: _Quote | None = None
    message_snapshots: list[_Forward] = []
    is_group: bool = False  # ours, as a history leaves `guild_id` out

    def incoming(self, me: str) -> Incoming:
        text, mentions = re.subn(rf"<@!?{me}>[:,]? ?", "", self.content)
        text = re.sub(r"^!(?=[a-z])", "/", text.strip())
        quoted = self.referenced_message or next((each.message for each in self.message_snapshots), _Quote())
        is_group = self.is_group or bool(self.guild_id)
        is_addressed = not is_group or bool(mentions) or bool(quoted.author and quoted.author.id == me)
        place = Place(self.channel_id)
        is_forwarded = bool(self.message_snapshots)
        return Incoming(
            self.id,
            place,
            self.author.id,
            text or FORWARDED * is_forwarded,
            self.author.name,
            is_group,
            is_addressed,
            quoted.content,
            is_forwarded=is_forwarded,
        )

    def files(self) -> list[RemoteFile]:
        is_voice = bool(self.flags & IS_VOICE_MESSAGE)
        return [
            RemoteFile(each.filename, each.url, each.content_type.partition(";")[0], each.size, is_voice)
            for each in self.attachments
        ]


class _Member(Struct):
    user: _User


class _Component(Struct):
    custom_id: str


class _Press(Struct):
    id: _Snowflake
    token: str
    channel_id: _Snowflake
    data: _Component
    member: _Member | None = None  # in a server
    user: _User | None = None  # in private


class Inbox:
    def __init__(self, host: Host, api: Api, downloads: Downloads) -> None:
        self._host = host
        self._api = api
        self._downloads = downloads
        self._cursors = Cursors(host)
        self._me = ""

    async def listen(self, gateway: Gateway) -> None:
        while True:
            match json.loads(await gateway.next_frame()):
                case {"t": "READY", "d": ready}:  # a new session. One that is resumed is told what it missed
                    self._me = ready["user"]["id"]
                    await self._cursors.catch_up(self._history, self._hear)
                case {"t": "MESSAGE_CREATE", "d": data} if message := _read(data, _Message):
                    await self._hear(message)
                case {"t": "INTERACTION_CREATE", "d": {"type": kind} as data} if kind == _BUTTON_PRESS:
                    if press := _read(data, _Press):
                        await self._hear_press(press)

    async def _hear(self, message: _Message) -> None:
        is_empty = not (message.content or message.attachments or message.message_snapshots)  # as a sticker is
        if message.author.bot or message.type not in _SPEECH or is_empty:
            return
        incoming, position = message.incoming(self._me), int(message.id)
        if incoming.is_addressed:
            await self._cursors.follow(incoming.place, incoming.is_group, position - 1)
        await self._host.receive(await self._downloads.attach(incoming, message.files()))
        await self._cursors.advance(incoming.place, position)

    async def _hear_press(self, press: _Press) -> None:
        if not (user := press.member.user if press.member else press.user):
            return
        command = press.data.custom_id.partition(" ")[2]
        place, is_group = Place(press.channel_id), press.member is not None
        await self._host.receive(Incoming(press.id, place, user.id, command, user.name, is_group))
        with suppress(ChannelError):  # after three seconds Discord refuses this, but the press counts
            path = f"/interactions/{press.id}/{quote(press.token, safe='')}/callback"
            await self._api.call("POST", path, json={"type": _DEFERRED_UPDATE})

    async def _history(self, cursor: Cursor) -> list[_Message]:
        """It reads backwards, so that it is the oldest that are lost if there are too many."""
        missed, query = list[_Message](), {"limit": _PAGE}
        for _ in range(MAX_MISSED // _PAGE):
            entries = await self._api.call("GET", f"/channels/{cursor.place.chat}/messages", params=query)
            page = [message for each in entries if (message := _read(each | {"is_group": cursor.is_group}, _Message))]
            missed += [each for each in page if int(each.id) > cursor.position]
            if len(entries) < _PAGE or not page or int(page[-1].id) <= cursor.position:
                break
            query["before"] = int(page[-1].id)
        return missed[::-1]


def _read(data: Any, shape: type[_Shape]) -> _Shape | None:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        logging.getLogger("lodger").warning("Discord sent something malformed, which is skipped: %s", error)
        return None
