"""Google Chat, as a Workspace add-on with an HTTP endpoint."""

import re
import time
import uuid
from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

import jwt
import msgspec
from msgspec import Meta, Struct, field

from lodger.core.errors import UsageError
from lodger.service.channels.channel import (
    FORWARDED,
    Callback,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
    Receipt,
)
from lodger.service.channels.shared.called import CalledChannel, Forged
from lodger.service.channels.shared.downloads import RemoteFile, with_files
from lodger.service.channels.shared.oauth import OAuthRest
from lodger.service.channels.shared.plain import LIGHT_MARKS, plain
from lodger.service.channels.shared.published_keys import PublishedKeys
from lodger.service.channels.shared.rest import RejectedError, Rest, Url

_ISSUERS = ("https://accounts.google.com", "accounts.google.com")
_TOKEN_URL = "https://oauth2.googleapis.com/token"
_SCOPE = "https://www.googleapis.com/auth/chat.bot"
_MENTION_OR_LINK = re.compile(r"<(?=users/|[^\s<>|]+\|)")


class GoogleChatSettings(ChannelSettings, frozen=True, kw_only=True):
    public_url: Url  # the endpoint, exactly as Google was given it. A callback's token must be for it
    # The add-on's service account, whose token a callback must bear. Anyone can have Google sign one for our address.
    add_on_account: Annotated[str, Meta(pattern=r"^service-[0-9]+@gcp-sa-gsuiteaddons\.iam\.gserviceaccount\.com$")]
    key_env: str = "GOOGLE_CHAT_KEY"  # the variable of the JSON key
    base_url: Url = "https://chat.googleapis.com"  # the API
    keys_url: Url = "https://www.googleapis.com/oauth2/v3/certs"  # the keys that sign callbacks


class _ServiceAccount(Struct):
    client_email: str
    private_key: str
    private_key_id: str
    token_uri: Url = _TOKEN_URL


class _Named(Struct):
    name: str = ""


class _User(Struct, rename="camel"):
    name: str = ""
    display_name: str = ""
    type: str = ""


class _Space(Struct, rename="camel"):
    name: str
    space_type: str = ""
    single_user_bot_dm: bool = False


class _Data(Struct, rename="camel"):
    resource_name: str = ""


class _Attachment(Struct, rename="camel"):
    content_name: str = "file"
    content_type: str = ""
    attachment_data_ref: _Data | None = None  # a file in Drive has none


class _Snapshot(Struct):
    text: str = ""


class _Quotation(Struct, rename="camel"):
    quote_type: str = ""
    quoted_message_snapshot: _Snapshot = field(default_factory=_Snapshot)


class _Message(Struct, rename="camel"):
    name: str
    argument_text: str = ""  # without the mention of us
    thread: _Named = field(default_factory=_Named)
    attachment: list[_Attachment] = []
    quoted_message_metadata: _Quotation = field(default_factory=_Quotation)


class _Payload(Struct):
    space: _Space
    message: _Message


class _Chat(Struct, rename="camel"):
    user: _User
    event_time: str = ""
    message_payload: _Payload | None = None
    button_clicked_payload: _Payload | None = None


class _Common(Struct):
    parameters: dict[str, str] = {}


class _Event(Struct, rename="camel"):
    chat: _Chat
    common_event_object: _Common = field(default_factory=_Common)


class GoogleChat(CalledChannel):
    Settings = GoogleChatSettings
    guide = (
        "In a Google Cloud project, turn on the Chat API and configure it as a Workspace add-on with the HTTP endpoint "
        "https://YOUR-HOST/hooks/NAME. Then make a service account in that project, and download a JSON key for it."
    )
    asks = {
        "public_url": "The HTTP endpoint, exactly as you gave it",
        "add_on_account": "The service account email that the Chat API's configuration shows",
        "key_env": "The JSON key on one line, as `jq -c . KEY.json` prints it",
    }
    id_form = r"users/[0-9]+"
    can_edit = True
    has_buttons = True
    sends_files = False  # an app can upload only in a person's name

    def __init__(self, name: str, settings: GoogleChatSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        try:
            self._account = msgspec.json.decode(self.secret(settings.key_env), type=_ServiceAccount)
            self._grant()
        except (msgspec.DecodeError, jwt.PyJWTError, ValueError, TypeError, AttributeError):
            raise UsageError(f"{settings.key_env} must hold the whole of a service account's JSON key.") from None
        self.secrets.add(self._account.private_key)
        issuer = Rest("Google", self._account.token_uri, self.secrets)
        self._api = OAuthRest("Google Chat", f"{settings.base_url.rstrip('/')}/v1", issuer, self._grant)
        self._keys = PublishedKeys("Google", settings.keys_url, _ISSUERS, settings.public_url)

    async def check(self) -> str:
        await self._api.fetch("GET", "spaces", params={"pageSize": 1})
        await self._keys.fetch()
        return self._account.client_email

    async def send(self, message: Outgoing) -> str:
        space, thread = message.place.chat, message.place.thread
        if not re.fullmatch(r"spaces/[\w-]+", space):
            raise RejectedError(f"{space!r} is no chat's address. /whoami shows one, such as spaces/AAAA.")
        body, query = self._written(message), {"requestId": str(uuid.uuid5(uuid.NAMESPACE_OID, message.key))}
        if thread:
            body["thread"] = {"name": thread}
            query["messageReplyOption"] = "REPLY_MESSAGE_FALLBACK_TO_NEW_THREAD"
        return (await self._api.ask("POST", f"{space}/messages", _Message, params=query, json=body)).name

    async def edit(self, id: str, message: Outgoing) -> None:
        query = {"updateMask": "text,accessoryWidgets"}
        await self._api.fetch("PATCH", quote(id), params=query, json=self._written(message))

    async def take(self, callback: Callback) -> Receipt:
        claims = await self._keys.claims(callback)
        if claims.get("email") != self.settings.add_on_account or claims.get("email_verified") is not True:
            raise Forged("The bearer token is not from the channel's `add_on_account`.")
        event = msgspec.json.decode(callback.body, type=_Event)
        chat, command = event.chat, event.common_event_object.parameters.get("command")
        if chat.user.type == "HUMAN" and (written := chat.message_payload):
            files = [self._linked(each) for each in written.message.attachment]
            fetch = partial(self._api.download, [self._api.url])
            await self.host.receive(await with_files(self.host, _said(chat.user, written), files, fetch))
        elif chat.user.type == "HUMAN" and (pressed := chat.button_clicked_payload) and command:
            id = f"{pressed.message.name} {chat.user.name} {chat.event_time}"
            await self.host.receive(_incoming(id, chat.user, pressed, command))
        return Receipt(200, "{}", "application/json")

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and super().fits(_text(markdown))

    async def close(self) -> None:
        await self._keys.close()
        await self._api.close()

    def _grant(self) -> dict[str, str]:
        account, now = self._account, int(time.time())
        claims = {"iss": account.client_email, "aud": _TOKEN_URL, "scope": _SCOPE, "iat": now, "exp": now + 3_600}
        assertion = jwt.encode(claims, account.private_key, "RS256", {"kid": account.private_key_id})
        return {"grant_type": "urn:ietf:params:oauth:grant-type:jwt-bearer", "assertion": assertion}

    def _written(self, message: Outgoing) -> dict[str, Any]:
        buttons = [{"text": each.label, "onClick": self._on_click(each.command)} for each in message.buttons]
        widgets = [{"buttonList": {"buttons": buttons}}] if buttons else []
        return {"text": _text(message.text), "markupSyntax": "MARKUP_SYNTAX_CHAT", "accessoryWidgets": widgets}

    def _on_click(self, command: str) -> dict[str, Any]:
        return {"action": {"function": self.settings.public_url, "parameters": [{"key": "command", "value": command}]}}

    def _linked(self, file: _Attachment) -> RemoteFile:
        data = file.attachment_data_ref
        url = f"{self._api.url}/media/{quote(data.resource_name)}?alt=media" if data else ""
        return RemoteFile(file.content_name, url, file.content_type, is_voice=file.content_type.startswith("audio/"))


def _said(user: _User, payload: _Payload) -> Incoming:
    message, quotation = payload.message, payload.message.quoted_message_metadata
    is_forwarded = quotation.quote_type == "FORWARD"
    text = message.argument_text.strip() or (FORWARDED if is_forwarded else "")
    heard = _incoming(message.name, user, payload, text)
    return msgspec.structs.replace(heard, quoted=quotation.quoted_message_snapshot.text, is_forwarded=is_forwarded)


def _incoming(id: str, user: _User, payload: _Payload, text: str) -> Incoming:
    """Google passes on only what is addressed to us, and lets us answer in a thread only in a named space."""
    space = payload.space
    place = Place(space.name, payload.message.thread.name if space.space_type == "SPACE" else "")
    return Incoming(id, place, user.name, text, user.display_name, is_group=not space.single_user_bot_dm)


def _text(markdown: str) -> str:
    """Chat's markup has no escapes, so a space of no width breaks what would ping, or hide an address."""
    return _MENTION_OR_LINK.sub("<\u200b", plain(markdown, LIGHT_MARKS))
