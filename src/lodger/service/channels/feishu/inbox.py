"""Turning Feishu's events into messages."""

from functools import partial
from urllib.parse import quote

import msgspec
from msgspec import Struct

from lodger.service.channels.channel import FORWARDED, Host, Incoming, Place
from lodger.service.channels.feishu.api import Api
from lodger.service.channels.feishu.content import read
from lodger.service.channels.shared.downloads import with_files
from lodger.service.channels.shared.rest import RejectedError

_BUNDLE = "merge_forward"


class _Header(Struct):
    event_id: str
    event_type: str


class _Envelope(Struct):
    header: _Header
    event: msgspec.Raw


class _Person(Struct):
    open_id: str = ""


class _Sender(Struct):
    sender_id: _Person
    sender_type: str


class _Mention(Struct):
    key: str
    id: _Person | str = ""  # a string in a message that we fetch
    name: str = ""


class _Message(Struct):
    message_id: str
    chat_id: str
    chat_type: str
    message_type: str
    content: str = ""
    root_id: str = ""
    parent_id: str = ""
    thread_id: str = ""
    mentions: list[_Mention] | None = None


class _Received(Struct):
    sender: _Sender
    message: _Message


class _Choice(Struct):
    command: str
    is_group: bool
    thread: str


class _Action(Struct):
    value: _Choice


class _Context(Struct):
    open_chat_id: str


class _Pressed(Struct):
    operator: _Person
    action: _Action
    context: _Context


class _Author(Struct):
    id: str = ""
    sender_name: str = ""


class _Fetched(Struct):
    msg_type: str
    sender: _Author = msgspec.field(default_factory=_Author)
    body: dict[str, str] = {}
    mentions: list[_Mention] | None = None


class _Page(Struct):
    items: list[_Fetched] = []


class Inbox:
    def __init__(self, host: Host, api: Api, bot: str) -> None:
        self._host = host
        self._api = api
        self._bot = _Person(bot)
        self._names: dict[str, str] = {}  # only of those who are let in

    async def hear(self, data: bytes) -> None:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.header.event_type == "im.message.receive_v1":
            event = msgspec.json.decode(envelope.event, type=_Received)
            if event.sender.sender_type == "user" and (sender := event.sender.sender_id.open_id):
                await self._host.receive(await self._incoming(event.message, sender))
        elif envelope.header.event_type == "card.action.trigger":
            press = msgspec.json.decode(envelope.event, type=_Pressed)
            sender, choice = press.operator.open_id, press.action.value
            place = Place(press.context.open_chat_id if choice.is_group else sender, choice.thread)
            name = self._names.get(sender, "")
            await self._host.receive(
                Incoming(envelope.header.event_id, place, sender, choice.command, name, choice.is_group)
            )

    async def _incoming(self, message: _Message, sender: str) -> Incoming:
        id, is_group, is_known = message.message_id, message.chat_type != "p2p", await self._host.knows(sender)
        text, files = read(message.message_type, message.content, self._spelt(message.mentions))
        if message.message_type == _BUNDLE:
            text = f"{FORWARDED}\n{self._words(await self._fetch(id) if is_known else [])}"
        # In a thread every message has the first as its parent, without quoting it.
        parent = (
            await self._fetch(message.parent_id) if is_known and message.parent_id and not message.thread_id else []
        )
        is_mentioned = any(each.id == self._bot for each in message.mentions or ())
        incoming = Incoming(
            id,
            Place(message.chat_id if is_group else sender, (message.root_id or id) if message.thread_id else ""),
            sender,
            text,
            sender_name=await self._name(sender, id) if is_group and is_known else "",
            is_group=is_group,
            is_addressed=not is_group or is_mentioned or any(each.sender.id == self._api.app_id for each in parent[:1]),
            quoted=self._words(parent),
            is_forwarded=_BUNDLE in (message.message_type, *(each.msg_type for each in parent)),
        )
        return await with_files(self._host, incoming, files, partial(self._download, id))

    async def _name(self, sender: str, message: str) -> str:
        """Events have no names, but a message that is fetched has."""
        if sender not in self._names:
            self._names[sender] = next((each.sender.sender_name for each in await self._fetch(message)), "")
        return self._names[sender] or sender

    async def _fetch(self, id: str) -> list[_Fetched]:
        """A message, and then those in it if it is a bundle. It may be withdrawn, or not ours to read."""
        try:
            path = f"im/v1/messages/{quote(id, safe='')}"
            return (await self._api.call("GET", path, _Page, params={"with_sender_name": "true"})).items
        except RejectedError:
            return []

    async def _download(self, message: str, key: str, room: int) -> bytes:
        kind, _, key = key.partition("/")
        path = f"im/v1/messages/{quote(message, safe='')}/resources/{quote(key, safe='')}"
        return await self._api.download(path, room, type=kind)

    def _words(self, messages: list[_Fetched]) -> str:
        return "\n".join(
            read(each.msg_type, each.body.get("content", ""), self._spelt(each.mentions))[0] or f"[{each.msg_type}]"
            for each in messages
            if each.msg_type != _BUNDLE
        )

    def _spelt(self, mentions: list[_Mention] | None) -> dict[str, str]:
        return {each.key: "" if each.id == self._bot else f"@{each.name}" for each in mentions or ()}
