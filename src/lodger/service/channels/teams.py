"""Microsoft Teams, through the Bot Framework."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta, Struct, field

from lodger.service.channels.channel import (
    FORWARDED,
    Button,
    Callback,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
    Receipt,
)
from lodger.service.channels.shared.called import CalledChannel, Forged
from lodger.service.channels.shared.downloads import Downloads, RemoteFile, with_files
from lodger.service.channels.shared.html_markup import with_links
from lodger.service.channels.shared.oauth import OAuthRest
from lodger.service.channels.shared.published_keys import PublishedKeys
from lodger.service.channels.shared.rest import Rest, Url

_FRAMEWORK = "https://api.botframework.com"
_TEAMS = "msteams"  # on the framework's other services, such as Web Chat, people choose their own ids
_GUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_THREAD = ";messageid="
_UPLOAD = "application/vnd.microsoft.teams.file.download.info"
_SHAREPOINT = re.compile(r"https://[a-z0-9-]+\.sharepoint\.com(?=/)")
_QUOTE_MARK = re.compile(r'<quoted messageId="[^"]*"/>')
_BUTTONS_A_CARD = 6


class TeamsSettings(ChannelSettings, frozen=True, kw_only=True):
    app_id: Annotated[str, Meta(pattern=f"^{_GUID}$")]  # the bot's Microsoft App ID
    tenant_id: Annotated[str, Meta(pattern=f"^{_GUID}$")]  # its tenant's ID
    secret_env: str = "TEAMS_CLIENT_SECRET"  # the variable of the secret's value
    base_url: Url = "https://smba.trafficmanager.net/teams"  # the API, until a callback names the organisation's region
    login_url: Url = "https://login.microsoftonline.com"  # where access tokens come from
    keys_url: Url = "https://login.botframework.com/v1/.well-known/keys"  # the keys that sign callbacks
    # Hosts beside `*.sharepoint.com` that uploads may be fetched from. They get no token.
    media_urls: tuple[Url, ...] = ()


class _Account(Struct, rename="camel"):
    id: str = ""
    name: str | None = None
    aad_object_id: str | None = None


class _Conversation(Struct, rename="camel"):
    id: str
    conversation_type: str = ""
    tenant_id: str = ""


class _Quotation(Struct, rename="camel"):
    sender_id: str | None = None
    preview: str | None = None


class _Entity(Struct, rename="camel"):
    text: str = ""
    mentioned: _Account | None = None
    quoted_reply: _Quotation | None = None


class _Attachment(Struct, rename="camel"):
    content_type: str
    name: str | None = None
    content_url: str | None = None
    content: Any = None


class _Activity(Struct, rename="camel"):
    type: str
    channel_id: str
    service_url: str
    conversation: _Conversation
    id: str = ""
    sender: _Account = field(name="from", default_factory=_Account)
    recipient: _Account = field(default_factory=_Account)
    text: str | None = None
    value: Any = None  # of a button
    entities: list[_Entity] = []
    attachments: list[_Attachment] = []


class _Sent(Struct):
    id: str = ""


class Teams(CalledChannel):
    Settings = TeamsSettings
    guide = (
        "In the Azure portal, make a single-tenant Azure Bot with a client secret, turn on its Teams channel, and set "
        "its messaging endpoint to https://YOUR-HOST/hooks/NAME. Then add it to Teams as an app "
        "(docs/channels/teams.md says how)."
    )
    asks = {"app_id": "Microsoft App ID", "tenant_id": "App tenant ID", "secret_env": "The client secret's value"}
    id_form = _GUID
    limit = 12_000  # of HTML
    pace = 2.0  # a conversation takes 1,800 an hour
    can_edit = True
    has_buttons = True
    sends_files = False  # each needs the person's consent, and a place in their OneDrive

    def __init__(self, name: str, settings: TeamsSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        grant = {
            "grant_type": "client_credentials",
            "client_id": settings.app_id,
            "client_secret": self.secret(settings.secret_env),
            "scope": f"{_FRAMEWORK}/.default",
        }
        login = f"{settings.login_url.rstrip('/')}/{settings.tenant_id}/oauth2/v2.0/token"
        self._api = OAuthRest("Teams", settings.base_url, Rest("Microsoft", login, self.secrets), lambda: grant)
        self._keys = PublishedKeys("Microsoft", settings.keys_url, [_FRAMEWORK], settings.app_id, _TEAMS)

    async def check(self) -> str:
        await self._api.authorization()
        await self._keys.fetch()
        return f"the bot {self.settings.app_id}"

    async def send(self, message: Outgoing) -> str:
        return await self._post(message.place, _written(message))

    async def edit(self, id: str, message: Outgoing) -> None:
        url = f"{await self._activities(message.place)}/{quote(id, safe='')}"
        await self._api.fetch("PUT", url, json=_written(message) | {"id": id})

    async def show_typing(self, place: Place) -> None:
        await self._post(place, {"type": "typing"})

    async def take(self, callback: Callback) -> Receipt:
        claims = await self._keys.claims(callback)
        activity = msgspec.json.decode(callback.body, type=_Activity)
        service = activity.service_url.rstrip("/")
        if not service or service != str(claims.get("serviceurl", "")).rstrip("/"):
            raise Forged("The bearer token is for another serviceUrl.")
        if activity.channel_id != _TEAMS or activity.conversation.tenant_id != self.settings.tenant_id:
            return Receipt(403, "This bot talks only in Teams, and only in its own organisation.")
        if await self.host.recall("service_url") != service:
            await self.host.remember("service_url", service)
        if activity.type == "message" and activity.id and activity.sender.aad_object_id:
            message = _incoming(activity, activity.sender.aad_object_id)
            await self.host.receive(await self._with_files(message, activity.attachments, service))
        return Receipt(200)

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and super().fits(with_links(markdown))

    async def close(self) -> None:
        await self._keys.close()
        await self._api.close()

    async def _post(self, place: Place, activity: dict[str, Any]) -> str:
        """What Teams splits in two, as it may a text with buttons, has no id."""
        answer = await self._api.fetch("POST", await self._activities(place), json=activity)
        try:
            return msgspec.json.decode(answer or b"{}", type=_Sent).id
        except msgspec.DecodeError as error:
            raise ChannelError(f"Teams gave an answer that can't be read: {error}.", "unknown") from None

    async def _activities(self, place: Place) -> str:
        """The server is no part of a place, since whoever names a place would then be sent our token."""
        service = await self.host.recall("service_url") or self.settings.base_url.rstrip("/")
        conversation = _THREAD.join(filter(None, (place.chat, place.thread)))
        return f"{service}/v3/conversations/{quote(conversation, safe='')}/activities"

    async def _with_files(self, message: Incoming, attachments: Sequence[_Attachment], service: str) -> Incoming:
        """An upload's address is its own key. A pasted picture needs our token."""
        uploads = [_upload(each) for each in attachments if each.content_type == _UPLOAD]
        homes = [found[0] for each in uploads if (found := _SHAREPOINT.match(each.source))]
        message = await Downloads(self.host, [*homes, *self.settings.media_urls], {}).attach(message, uploads)
        urls = [each.content_url for each in attachments if each.content_type.startswith("image/")]
        pictures = [RemoteFile("picture", url) for url in urls if url]
        return await with_files(self.host, message, pictures, partial(self._api.download, [service]))


def _incoming(activity: _Activity, sender: str) -> Incoming:
    us, text = activity.recipient.id, _QUOTE_MARK.sub("", activity.text or "")
    mentions = [each.text for each in activity.entities if each.mentioned and each.mentioned.id == us]
    for mention in mentions:
        text = text.replace(mention, "")
    quotations = [each.quoted_reply for each in activity.entities if each.quoted_reply]
    html = "".join(str(each.content) for each in activity.attachments if each.content_type == "text/html")
    # Without an entity of its own, a quotation may be in the text.
    is_forwarded = "schema.skype.com/Forward" in html or ("schema.skype.com/Reply" in html and not quotations)
    is_group = activity.conversation.conversation_type != "personal"
    chat, _, thread = activity.conversation.id.partition(_THREAD)
    return Incoming(
        activity.id,
        Place(chat, thread),
        sender,
        f"{FORWARDED}\n{text.strip()}" if is_forwarded else text.strip(),
        activity.sender.name or "",
        is_group=is_group,
        is_addressed=not is_group or bool(mentions or activity.value) or any(q.sender_id == us for q in quotations),
        quoted="\n".join(each.preview or "" for each in quotations),
        is_forwarded=is_forwarded,
    )


def _upload(file: _Attachment) -> RemoteFile:
    url = file.content.get("downloadUrl") if isinstance(file.content, dict) else None
    return RemoteFile(file.name or "file", str(url or ""))


def _written(message: Outgoing) -> dict[str, Any]:
    """Only an entity makes a mention, so no text pings anyone."""
    buttons = message.buttons
    cards = [_card(buttons[at : at + _BUTTONS_A_CARD]) for at in range(0, len(buttons), _BUTTONS_A_CARD)]
    return {"type": "message", "textFormat": "xml", "text": with_links(message.text), "attachments": cards}


def _card(buttons: Sequence[Button]) -> dict[str, Any]:
    actions = [
        {"type": "messageBack", "title": b.label, "displayText": b.label, "text": b.command, "value": {"pressed": True}}
        for b in buttons
    ]
    return {"contentType": "application/vnd.microsoft.card.hero", "content": {"buttons": actions}}
