"""Signal, through the HTTP daemon of signal-cli, which holds the account and does the cryptography."""

import logging
import re
from base64 import b64encode
from collections.abc import AsyncIterator, Mapping
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Meta, Raw, Struct

from lodger.core.text import one_line
from lodger.service.channels.channel import (
    Attachment,
    Channel,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
)
from lodger.service.channels.shared.downloads import RemoteFile, with_files
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.rest import Rest, Url, lines

T = TypeVar("T")

_SILENCE_SECONDS = 60  # the daemon writes every 15
_MAX_EVENT_BYTES = 5_000_000
_GROUP = "group."  # before a group's id, in a place
_MENTION = "\N{OBJECT REPLACEMENT CHARACTER}"
_IO_ERROR, _RATE_LIMIT, _INTERNAL_ERROR = -3, -5, -32603
_log = logging.getLogger("lodger.service")


class SignalSettings(ChannelSettings, frozen=True, kw_only=True):
    url: Url  # the daemon's, such as `http://127.0.0.1:8080`
    account: Annotated[str, Meta(pattern=r"^\+[0-9]{5,15}$")]  # the number, with its `+`
    token_env: str | None = None  # the variable of a token for a proxy that guards the daemon


class _File(Struct, rename="camel"):
    id: str | None = None
    filename: str | None = None
    content_type: str | None = None
    size: int | None = None
    is_voice_note: bool = False

    def remote(self) -> RemoteFile:
        name = self.filename or self.id or "file"
        return RemoteFile(name, self.id or "", self.content_type or "", self.size or 0, self.is_voice_note)


class _Mention(Struct):
    start: int
    number: str | None = None


class _Quote(Struct, frozen=True, rename="camel"):
    author_number: str | None = None
    text: str | None = None


class _Group(Struct, rename="camel"):
    group_id: str


class _Message(Struct, rename="camel"):
    message: str | None = None
    mentions: list[_Mention] = []
    attachments: list[_File] = []
    quote: _Quote = _Quote()
    group_info: _Group | None = None

    def text_for(self, account: str) -> str:
        """Without the mention of this account. Others have only numbers, which the model need not see."""
        names = ("" if each.number == account else "@someone" for each in sorted(self.mentions, key=lambda m: m.start))
        return re.sub(_MENTION, lambda _: next(names, ""), self.message or "").strip()


class _Envelope(Struct, rename="camel"):
    timestamp: int = 0
    source_uuid: str | None = None
    source_number: str | None = None
    source_name: str | None = None
    data_message: _Message | None = None


class _Event(Struct):
    envelope: _Envelope | None = None
    exception: dict[str, Any] | None = None


class _Failure(Struct):
    code: int
    message: str | None = None
    data: Any = None


class _Answer(Struct):
    result: Raw = Raw()
    error: _Failure | None = None


class _Sent(Struct):
    timestamp: int


class _Download(Struct):
    data: bytes


class Signal(Channel):
    Settings = SignalSettings
    guide = (
        "Register a phone number for Lodger with signal-cli (docs/channels/signal.md has the commands), and keep this"
        " running: signal-cli daemon --http 127.0.0.1:8080 --receive-mode on-connection --no-receive-stdout"
    )
    asks = {"url": "The daemon's address, such as http://127.0.0.1:8080", "account": "The number, such as +15555550100"}
    id_form = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"  # a number may be hidden, or pass to someone else
    limit = 2_000  # in bytes. A longer text would travel as a file

    def __init__(self, name: str, settings: SignalSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        headers = {"Authorization": f"Bearer {self.token(settings.token_env)}"} if settings.token_env else {}
        self._daemon = Rest("signal-cli", settings.url, self.secrets, headers)
        self._account = settings.account

    async def check(self) -> str:
        await self._call("listDevices", list)  # which the daemon has to ask of Signal
        return self._account

    async def listen(self) -> None:
        await self.check()
        last = await self.host.recall(cursor := f"event:{self._account}")
        resume = {"Last-Event-ID": last or "none"}  # for an id that it doesn't know, it gives all that it has kept
        request = {"params": {"account": self._account}, "headers": resume, "timeout": _SILENCE_SECONDS}
        async with self._daemon.stream("GET", "/api/v1/events", **request) as response:
            async for id, data in _events(lines(response, _MAX_EVENT_BYTES)):
                if (envelope := _opened(data)) and await self._hear(envelope) and id:
                    await self.host.remember(cursor, id)

    async def send(self, message: Outgoing) -> str:
        content: dict[str, Any] = {"message": plain(message.text)}
        if file := message.attachment:
            content |= {"attachments": [_data_uri(file)], "voiceNote": file.is_voice}
        return str((await self._call("send", _Sent, **_addressed(message.place), **content)).timestamp)

    async def show_typing(self, place: Place) -> None:
        await self._call("sendTyping", dict, **_addressed(place))

    def fits(self, markdown: str) -> bool:
        return len(plain(markdown).encode(errors="replace")) <= self.limit

    async def close(self) -> None:
        await self._daemon.close()

    async def _call(self, method: str, shape: type[T], **params: Any) -> T:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {"account": self._account, **params}}
        answer = await self._daemon.ask("POST", "/api/v1/rpc", _Answer, json=request)
        if answer.error:
            raise self._classified(answer.error)
        try:
            return msgspec.json.decode(answer.result, type=shape)
        except msgspec.DecodeError as error:
            raise ChannelError(self._daemon.said(f"{method} oddly: {error}"), "unknown") from None

    def _classified(self, failure: _Failure) -> ChannelError:
        said = self._daemon.said(f"{failure.code} {failure.message}")
        match failure.data:
            case {"response": {"results": [{"retryAfterSeconds": int(seconds)}, *_]}}:
                return ChannelError(said, "retry", seconds)
            case {"response": {"results": [{"type": "NETWORK_FAILURE"}, *_]}}:
                return ChannelError(said, "unknown")
        if failure.code == _RATE_LIMIT:
            return ChannelError(said, "retry")
        return ChannelError(said, "unknown" if failure.code in (_IO_ERROR, _INTERNAL_ERROR) else "fatal")

    async def _hear(self, envelope: _Envelope) -> bool:
        """Whether it was a message for us, and not such a thing as a receipt or a reaction."""
        said, sender = envelope.data_message, envelope.source_uuid
        if not (sender and said and (said.message or said.attachments)) or envelope.source_number == self._account:
            return False
        group, addressees = said.group_info, [said.quote.author_number, *(each.number for each in said.mentions)]
        message = Incoming(
            f"{sender}:{envelope.timestamp}",
            Place(_GROUP + group.group_id if group else sender),
            sender,
            said.text_for(self._account),
            one_line(envelope.source_name or sender),
            is_group=bool(group),
            is_addressed=not group or self._account in addressees,
            quoted=said.quote.text or "",
        )
        files = [each.remote() for each in said.attachments]
        await self.host.receive(await with_files(self.host, message, files, partial(self._download, message.place)))
        return True

    async def _download(self, place: Place, id: str, room: int) -> bytes:
        return (await self._call("getAttachment", _Download, id=id, **_addressed(place))).data


async def _events(stream: AsyncIterator[bytes]) -> AsyncIterator[tuple[str, bytes]]:
    """The daemon writes an event's id, if it gives any, and then its data on one line."""
    id = ""
    async for line in stream:
        field, _, value = line.partition(b":")
        if field == b"id":
            id = value.decode("ascii", "ignore").strip()
        elif field == b"data":
            yield id, value


def _opened(data: bytes) -> _Envelope | None:
    try:
        event = msgspec.json.decode(data, type=_Event)
    except ValueError as error:
        _log.warning("Skipped a malformed event of signal-cli: %s", error)
        return None
    if event.exception:
        _log.warning("signal-cli could not read a message: %s", event.exception.get("message"))
        return None
    return event.envelope


def _addressed(place: Place) -> dict[str, str]:
    return {"groupId" if place.chat.startswith(_GROUP) else "recipient": place.chat.removeprefix(_GROUP)}


def _data_uri(file: Attachment) -> str:
    media_type = quote(file.media_type.partition(";")[0], safe="/+")
    return f"data:{media_type};filename={quote(file.name, safe='')};base64,{b64encode(file.data).decode()}"
