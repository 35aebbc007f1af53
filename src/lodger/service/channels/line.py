"""LINE, through its Messaging API."""

import asyncio
import hmac
import time
import uuid
from base64 import b64encode
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import httpx2
import msgspec
from msgspec import Meta, Struct, field

from lodger.core.text import one_line
from lodger.service.channels.channel import (
    Callback,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
    Receipt,
)
from lodger.service.channels.shared.called import CalledChannel, Forged, is_same
from lodger.service.channels.shared.downloads import Downloads, RemoteFile
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.readable import readable
from lodger.service.channels.shared.rest import RejectedError, Rest, Url

_REPLY_SECONDS = 60  # for which a reply token is good
_NAME_SECONDS = 1  # LINE waits only two for our answer
_MAX_LABEL = 20
_FILE_NAMES = {"image": "image.jpg", "video": "video.mp4", "audio": "voice.m4a", "file": "file"}


class LineSettings(ChannelSettings, frozen=True, kw_only=True):
    token_env: str = "LINE_CHANNEL_ACCESS_TOKEN"  # the access token's variable
    secret_env: str = "LINE_CHANNEL_SECRET"  # that of the secret that signs callbacks. Set-up can't try it
    base_url: Url = "https://api.line.me"  # the API
    media_url: Url = "https://api-data.line.me"  # where files are fetched from


class _Profile(Struct, rename="camel"):
    display_name: str


class _Mentionee(Struct, rename="camel"):
    index: int
    length: int
    is_self: bool = False


class _Mention(Struct):
    mentionees: list[_Mentionee] = []


class _Message(Struct, rename="camel"):
    id: str = ""
    type: str = ""
    text: str = ""
    mention: _Mention = field(default_factory=_Mention)
    file_name: str = ""
    file_size: int = 0


class _Source(Struct, rename="camel"):
    type: str = ""
    user_id: str = ""
    group_id: str = ""
    room_id: str = ""


class _Postback(Struct):
    data: str


class _Event(Struct, rename="camel"):
    type: str
    webhook_event_id: str
    mode: str = "active"  # or "standby", while another program has the chat
    reply_token: str = ""
    source: _Source = field(default_factory=_Source)
    message: _Message = field(default_factory=_Message)
    postback: _Postback | None = None


class _Delivery(Struct):
    events: list[msgspec.Raw]


class _Sent(Struct, rename="camel"):
    sent_messages: Annotated[list[_Message], Meta(min_length=1)]


class _AlreadySent(RejectedError):
    pass


class _Api(Rest):
    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        error = super().failure(response, body)
        if response.status_code == 409 and "x-line-accepted-request-id" in response.headers:
            return _AlreadySent(str(error))
        return RejectedError(str(error)) if response.status_code == 429 and b"monthly limit" in body else error


class Line(CalledChannel):
    Settings = LineSettings
    guide = (
        "Make a Messaging API channel at https://developers.line.biz/console, and issue a long-lived access token. "
        "Set its webhook to https://YOUR-HOST/hooks/NAME, turn on redelivery, and turn off auto-reply messages."
    )
    asks = {"token_env": "Channel access token", "secret_env": "Channel secret"}
    id_form = r"U[0-9a-f]{32}"
    limit = 5_000
    has_buttons = True
    sends_files = False  # LINE fetches them from a public address, and we publish none

    def __init__(self, name: str, settings: LineSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        headers = {"Authorization": f"Bearer {self.token(settings.token_env)}"}
        self._channel_secret = self.token(settings.secret_env)
        self._api = _Api("LINE", f"{settings.base_url.rstrip('/')}/v2/bot", self.secrets, headers)
        self._downloads = Downloads(host, [settings.media_url], headers)
        self._reply_tokens: dict[str, tuple[str, float]] = {}  # by chat, each with its end

    async def check(self) -> str:
        return (await self._api.ask("GET", "info", _Profile)).display_name

    async def send(self, message: Outgoing) -> str:
        """A reply is free, while a push counts against the month's allowance."""
        chat, messages = message.place.chat, [_written(message)]
        token, end = self._reply_tokens.pop(chat, ("", 0))
        if time.monotonic() < end:
            with suppress(RejectedError):
                return await self._post("reply", json={"replyToken": token, "messages": messages})
        key = str(uuid.uuid5(uuid.NAMESPACE_OID, message.key))
        with suppress(_AlreadySent):
            return await self._post("push", json={"to": chat, "messages": messages}, headers={"X-Line-Retry-Key": key})
        return key

    async def show_typing(self, place: Place) -> None:
        if place.chat.startswith("U"):  # groups have no such sign
            await self._api.fetch("POST", "chat/loading/start", json={"chatId": place.chat, "loadingSeconds": 10})

    async def take(self, callback: Callback) -> Receipt:
        signature = b64encode(hmac.digest(self._channel_secret.encode(), callback.body, "sha256")).decode()
        if not is_same(callback.headers.get("x-line-signature", ""), signature):
            raise Forged("The signature is missing or wrong.")
        for event in readable(msgspec.json.decode(callback.body, type=_Delivery).events, _Event):
            if event.type in ("message", "postback") and event.mode == "active" and event.source.user_id:
                await self._take_event(event)
        return Receipt(200)

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and super().fits(plain(markdown))

    async def close(self) -> None:
        await self._api.close()

    async def _post(self, how: str, **request: Any) -> str:
        return (await self._api.ask("POST", f"message/{how}", _Sent, **request)).sent_messages[0].id

    async def _take_event(self, event: _Event) -> None:
        source, files = event.source, self._files(event.message)
        if not (event.postback or event.message.text or files):
            return
        group = source.group_id or source.room_id
        message = Incoming(
            event.webhook_event_id,
            Place(group or source.user_id),
            source.user_id,
            event.postback.data if event.postback else _without_our_name(event.message),
            await self._name_of(source),
            is_group=bool(group),
            is_addressed=not group or bool(event.postback) or any(m.is_self for m in event.message.mention.mentionees),
        )
        if event.reply_token:
            now = time.monotonic()
            self._reply_tokens = {chat: kept for chat, kept in self._reply_tokens.items() if now < kept[1]}
            self._reply_tokens[message.place.chat] = event.reply_token, now + _REPLY_SECONDS
        await self.host.receive(await self._downloads.attach(message, files))

    async def _name_of(self, source: _Source) -> str:
        group = source.group_id or source.room_id
        path = f"{source.type}/{group}/member/{source.user_id}" if group else f"profile/{source.user_id}"
        with suppress(ChannelError, TimeoutError):
            async with asyncio.timeout(_NAME_SECONDS):
                return (await self._api.ask("GET", quote(path), _Profile)).display_name
        return ""

    def _files(self, message: _Message) -> list[RemoteFile]:
        if message.type not in _FILE_NAMES:
            return []
        url = f"{self.settings.media_url.rstrip('/')}/v2/bot/message/{quote(message.id, safe='')}/content"
        name = message.file_name or _FILE_NAMES[message.type]
        return [RemoteFile(name, url, size=message.file_size, is_voice=message.type == "audio")]


def _without_our_name(message: _Message) -> str:
    """A mention's place is counted in UTF-16 units."""
    units = bytearray(message.text.encode("utf-16-le"))
    for each in sorted(message.mention.mentionees, key=lambda each: -each.index):
        if each.is_self:
            del units[2 * each.index : 2 * (each.index + each.length)]
    return units.decode("utf-16-le", "replace").strip()


def _written(message: Outgoing) -> dict[str, Any]:
    actions = (
        {"type": "postback", "label": one_line(each.label, _MAX_LABEL), "data": each.command, "displayText": each.label}
        for each in message.buttons
    )
    items = [{"type": "action", "action": each} for each in actions]
    return {"type": "text", "text": plain(message.text), **({"quickReply": {"items": items}} if items else {})}
