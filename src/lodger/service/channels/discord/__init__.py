"""Discord. It shows Markdown as it is, and a thread there is a channel like any other."""

import json
from base64 import b64encode
from collections.abc import Mapping
from hashlib import sha256
from typing import Any
from urllib.parse import quote

from lodger.service.channels.channel import Attachment, Channel, ChannelSettings, Host, Outgoing, Place
from lodger.service.channels.discord.client import Api, DiscordError, Gateway
from lodger.service.channels.discord.inbox import IS_VOICE_MESSAGE, Inbox
from lodger.service.channels.shared.downloads import Downloads

_SUPPRESS_EMBEDS = 1 << 2
_ROW, _BUTTON, _GREY = 1, 2, 2
_BUTTONS_A_ROW = 5
_MAX_LABEL = 80
_MAX_NONCE = 25
_FLAT_WAVEFORM = b64encode(bytes([96] * 64)).decode()  # the true one would take a decoder


class DiscordSettings(ChannelSettings, frozen=True, kw_only=True):
    token_env: str = "DISCORD_BOT_TOKEN"  # the variable of the bot's token
    # It names the gateway. A service's Discord channels must all have the same.
    api_url: str = "https://discord.com/api/v10"
    files_url: str = "https://cdn.discordapp.com"  # the only host that files are fetched from


class Discord(Channel):
    Settings = DiscordSettings
    guide = (
        "At https://discord.com/developers/applications create an application. Under Bot, turn on Message Content "
        "Intent, and reset the token to see it. Then add the bot to your server, as docs/channels/discord.md says."
    )
    asks = {"token_env": "The bot's token"}

    id_form = r"\d+"
    limit = 2_000
    can_edit = True
    has_buttons = True

    def __init__(self, name: str, settings: DiscordSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._api = Api(self.secret(settings.token_env), settings.api_url)
        self._inbox = Inbox(host, self._api, Downloads(host, [settings.files_url], {}))

    async def check(self) -> str:
        return f"@{(await self._api.call('GET', '/users/@me'))['username']}"

    async def listen(self) -> None:
        async with Gateway.opened(self._api) as gateway:
            await self._inbox.listen(gateway)

    async def send(self, message: Outgoing) -> str:
        # For a few minutes, Discord answers a nonce that it knows with the first message, in whichever chat.
        nonce = sha256(f"{message.place.chat} {message.key}".encode()).hexdigest()[:_MAX_NONCE]
        body = _body(message) | {"nonce": nonce, "enforce_nonce": True}
        path = f"{_path(message.place)}/messages"
        if message.attachment:
            return await self._send_file(path, body, message.attachment)
        return str((await self._api.call("POST", path, json=body))["id"])

    async def edit(self, id: str, message: Outgoing) -> None:
        await self._api.call("PATCH", f"{_path(message.place)}/messages/{quote(id, safe='')}", json=_body(message))

    async def show_typing(self, place: Place) -> None:
        await self._api.call("POST", f"{_path(place)}/typing")

    async def close(self) -> None:
        await self._api.close()

    async def _send_file(self, path: str, body: dict[str, Any], file: Attachment) -> str:
        entry = {"id": 0, "filename": file.name}
        if file.is_voice and file.media_type == "audio/ogg":
            voice = entry | {"duration_secs": _seconds_of_opus(file.data), "waveform": _FLAT_WAVEFORM}
            try:
                return await self._upload(path, body | {"flags": IS_VOICE_MESSAGE, "attachments": [voice]}, file)
            except DiscordError as refusal:
                if refusal.status not in (400, 403):  # a server may forbid voice messages, and allow files
                    raise
        return await self._upload(path, body | {"attachments": [entry]}, file)

    async def _upload(self, path: str, body: dict[str, Any], file: Attachment) -> str:
        files = {"files[0]": (file.name, file.data, file.media_type)}
        return str((await self._api.call("POST", path, data={"payload_json": json.dumps(body)}, files=files))["id"])


def _path(place: Place) -> str:
    return f"/channels/{quote(place.chat, safe='')}"


def _body(message: Outgoing) -> dict[str, Any]:
    # A button holds its command, so it outlives a restart. The number is there because no two may be alike.
    buttons = [
        {"type": _BUTTON, "style": _GREY, "label": each.label[:_MAX_LABEL], "custom_id": f"{index} {each.command}"}
        for index, each in enumerate(message.buttons)
    ]
    rows = [buttons[start : start + _BUTTONS_A_ROW] for start in range(0, len(buttons), _BUTTONS_A_ROW)]
    return {
        "content": message.text,
        "components": [{"type": _ROW, "components": row} for row in rows],
        "allowed_mentions": {"parse": []},
        "flags": _SUPPRESS_EMBEDS,
    }


def _seconds_of_opus(ogg: bytes) -> float:
    """The last page's header counts the samples so far, at 48 kHz."""
    page = ogg.rfind(b"OggS\0")
    return max(int.from_bytes(ogg[page + 6 : page + 14], "little") / 48_000, 1) if page >= 0 else 1
