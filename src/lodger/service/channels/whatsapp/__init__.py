"""WhatsApp, through Meta's Cloud API."""

import logging
import mimetypes
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import parse_qsl, quote

import httpx2
import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from lodger.core.text import one_line
from lodger.service.channels.channel import (
    FORWARDED,
    Attachment,
    Callback,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
    Receipt,
)
from lodger.service.channels.shared.called import CalledChannel, Forged, has_hub_signature, is_same
from lodger.service.channels.shared.downloads import RemoteFile, download_from, with_files
from lodger.service.channels.shared.plain import LIGHT_MARKS, plain
from lodger.service.channels.shared.readable import readable
from lodger.service.channels.shared.rest import Rest, Url, unseen
from lodger.service.channels.whatsapp.events import Error, Media, Message, News, news_for

_RATE_LIMITS = (4, 80007, 130429, 131056)  # which come with the status 400
_MAX_BUTTONS, _MAX_LABEL, _MAX_TEXT_WITH_BUTTONS = 3, 20, 1_024
_MAX_IMAGE_BYTES = 5_000_000
_UPLOAD_TYPES = ("image/jpeg", "image/png", "audio/ogg", "audio/mpeg", "video/mp4", "application/pdf")
_log = logging.getLogger("lodger.service")


class WhatsAppSettings(ChannelSettings, frozen=True, kw_only=True):
    # In quotes. Messages to the app's other numbers are ignored.
    phone_number_id: Annotated[str, Meta(pattern=r"^[0-9]+$")]
    token_env: str = "WHATSAPP_ACCESS_TOKEN"  # the access token's variable
    app_secret_env: str = "WHATSAPP_APP_SECRET"  # that of the secret that signs callbacks. Set-up can't try it
    verify_token_env: str = "WHATSAPP_VERIFY_TOKEN"  # that of the verify token
    base_url: Url = "https://graph.facebook.com/v23.0"  # the API
    media_url: Url = "https://lookaside.fbsbx.com"  # the only host that files are fetched from


class _Thing(Struct):
    id: str


class _Sent(Struct):
    messages: Annotated[list[_Thing], Meta(min_length=1)]


class _Number(Struct):
    display_phone_number: str


class _Stored(Struct):
    url: str


class _Failed(Struct):
    error: Error


class _Graph(Rest):
    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        error = super().failure(response, body)
        with suppress(msgspec.DecodeError):
            if msgspec.json.decode(body, type=_Failed).error.code in _RATE_LIMITS:
                return ChannelError(str(error), "retry", error.retry_after)
        return error


class WhatsApp(CalledChannel):
    Settings = WhatsAppSettings
    guide = (
        "Make an app with the WhatsApp product at https://developers.facebook.com, and a system user's token that may "
        "send its messages. Once `lodger serve` runs, give the app the webhook https://YOUR-HOST/hooks/NAME with the "
        "verify token, and subscribe to `messages`."
    )
    asks = {
        "phone_number_id": "Phone number ID, which is not the number",
        "token_env": "Access token",
        "app_secret_env": "App secret",
        "verify_token_env": "Verify token (any long random word)",
    }
    id_form = r"[0-9]{5,15}|[A-Z]{2}\.\w+"
    limit = 3_000  # of 4,096, which leaves room to list buttons that can't be shown
    has_buttons = True

    def __init__(self, name: str, settings: WhatsAppSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._headers = {"Authorization": f"Bearer {self.token(settings.token_env)}"}
        self._app_secret = self.token(settings.app_secret_env)
        self._verify_token = self.secret(settings.verify_token_env)
        self._number = settings.phone_number_id
        self._api = _Graph("WhatsApp", settings.base_url, self.secrets, self._headers)

    async def check(self) -> str:
        return (await self._api.ask("GET", self._number, _Number)).display_phone_number

    async def send(self, message: Outgoing) -> str:
        kind, content = await self._upload(message.attachment) if message.attachment else _written(message)
        to = {"to" if message.place.chat.lstrip("+").isdecimal() else "recipient": message.place.chat}
        body = {"messaging_product": "whatsapp", "recipient_type": "individual", **to, "type": kind, kind: content}
        return (await self._api.ask("POST", f"{self._number}/messages", _Sent, json=body)).messages[0].id

    def greet(self, callback: Callback) -> Receipt:
        query = dict(parse_qsl(callback.query))
        if query.get("hub.mode") != "subscribe" or not is_same(query.get("hub.verify_token", ""), self._verify_token):
            raise Forged("The verify token is missing or wrong.")
        return Receipt(200, query.get("hub.challenge", ""))

    async def take(self, callback: Callback) -> Receipt:
        if not has_hub_signature(callback, self._app_secret):
            raise Forged("The signature is missing or wrong.")
        for news in news_for(self._number, callback.body):
            await self._take_news(news)
        return Receipt(200)

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and super().fits(plain(markdown, LIGHT_MARKS))

    async def close(self) -> None:
        await self._api.close()

    async def _take_news(self, news: News) -> None:
        for error in (error for status in news.statuses for error in status.errors):
            _log.error("WhatsApp did not deliver a message of %s: %s (%d).", self.name, error.title, error.code)
        names = {id: each.profile.name for each in news.contacts for id in (each.wa_id, each.user_id)}
        for message in readable(news.messages, Message):
            sender, text = message.number or message.from_user_id, message.words
            if sender and (text or message.media) and not message.group_id:
                heard = Incoming(message.id, Place(sender), sender, text, names.get(sender, ""))
                if message.context.forwarded or message.context.frequently_forwarded:
                    heard = replace(heard, text=f"{FORWARDED}\n{text}", is_forwarded=True)
                await self.host.receive(await with_files(self.host, heard, _files(message.media), self._download))

    async def _download(self, id: str, room: int) -> bytes:
        stored = await self._api.ask("GET", quote(id, safe=""), _Stored)
        return await download_from([self.settings.media_url], stored.url, room, self._headers)

    async def _upload(self, file: Attachment) -> tuple[str, dict[str, Any]]:
        """Meta refuses most media types, but a document keeps its name."""
        label = file.media_type if file.media_type in _UPLOAD_TYPES else "text/plain"
        form, files = {"messaging_product": "whatsapp", "type": label}, {"file": (file.name, file.data, label)}
        with unseen():
            id = (await self._api.ask("POST", f"{self._number}/media", _Thing, data=form, files=files)).id
        if label.startswith("image/") and len(file.data) <= _MAX_IMAGE_BYTES:
            return "image", {"id": id}
        return ("audio", {"id": id}) if label.startswith("audio/") else ("document", {"id": id, "filename": file.name})


def _files(media: Media | None) -> list[RemoteFile]:
    if not media:
        return []
    kind = media.mime_type.partition(";")[0]
    name = media.filename or f"file{mimetypes.guess_extension(kind) or ''}"
    return [RemoteFile(name, media.id, kind, is_voice=media.voice)]


def _written(message: Outgoing) -> tuple[str, dict[str, Any]]:
    text = plain(message.text, LIGHT_MARKS)
    commands = {one_line(each.label, _MAX_LABEL): each.command for each in message.buttons}  # labels must differ
    if 0 < len(commands) == len(message.buttons) <= _MAX_BUTTONS and len(text) <= _MAX_TEXT_WITH_BUTTONS:
        buttons = [{"type": "reply", "reply": {"id": id, "title": title}} for title, id in commands.items()]
        return "interactive", {"type": "button", "body": {"text": text}, "action": {"buttons": buttons}}
    listed = "".join(f"\n{one_line(each.label, 40)}: `{each.command}`" for each in message.buttons)
    return "text", {"body": f"{text}\n{listed}".rstrip(), "preview_url": False}
