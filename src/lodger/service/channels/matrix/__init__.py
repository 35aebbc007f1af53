"""Matrix, without end-to-end encryption."""

import hashlib
import logging
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from lodger.service.channels.channel import Attachment, Channel, ChannelError, ChannelSettings, Host, Outgoing, Place
from lodger.service.channels.matrix.api import Homeserver, path
from lodger.service.channels.matrix.events import FILE_TYPES, Event, Reference, Sync
from lodger.service.channels.matrix.reading import RoomReader
from lodger.service.channels.matrix.timeline import Timeline
from lodger.service.channels.shared.hourly import HourlyLimit
from lodger.service.channels.shared.html_markup import without_links
from lodger.service.channels.shared.readable import readable
from lodger.service.channels.shared.rest import Url

_POLL_SECONDS = 30
_TYPING_MILLISECONDS = 8_000
_MAX_CONTENT_BYTES = 30_000  # an event holds 65,536, and an edit has the text twice
_STRANGERS_ROOMS_AN_HOUR = 10
_NO_ENCRYPTION = "I can't read encrypted messages. Please invite me to a room that has encryption turned off."
_NO_PREVIEWS: dict[str, Any] = {"com.beeper.linkpreviews": []}  # "show none", to the clients that read it
_log = logging.getLogger("lodger.service")


class MatrixSettings(ChannelSettings, frozen=True, kw_only=True):
    homeserver: Url  # its client API, of version 1.11 or later
    token_env: str = "MATRIX_ACCESS_TOKEN"  # the token's variable


class _Account(Struct):
    user_id: str


class Matrix(Channel):
    Settings = MatrixSettings
    guide = (
        "Register an account for Lodger on a homeserver, and sign in to get an access token (docs/channels/matrix.md"
        " has the command). Then invite the account to a room that has encryption turned off."
    )
    asks = {"homeserver": "The homeserver's address, such as https://matrix.example.org", "token_env": "Access token"}
    id_form = r"@\S+:\S+"
    limit = 16_000
    sign = "!"
    can_edit = True

    def __init__(self, name: str, settings: MatrixSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._server = Homeserver(settings.homeserver, self.token(settings.token_env))
        self._user = ""

    async def check(self) -> str:
        self._user = (await self._server.ask("GET", path("account", "whoami"), _Account)).user_id
        return self._user

    async def listen(self) -> None:
        timeline = Timeline(self._server, await self.check())
        cursor = f"since:{self._user}"
        since = await self.host.recall(cursor) or await self._skip_history(timeline)
        while True:
            await self.host.remember(cursor, since)
            sync = await timeline.sync(since, _POLL_SECONDS)
            for room, joined in sync.rooms.join.items():
                for event in await timeline.news(room, joined.timeline, since):
                    await self._hear(room, event)
            await self._answer_invitations(sync)
            since = sync.next_batch

    async def send(self, message: Outgoing) -> str:
        file = message.attachment
        content = _file_content(file, await self._server.upload(file)) if file else _text_content(message.text)
        if root := message.place.thread:
            fallback = {"is_falling_back": True, "m.in_reply_to": {"event_id": root}}
            content["m.relates_to"] = {"rel_type": "m.thread", "event_id": root, **fallback}
        return await self._put(message.place.chat, message.key, content)

    async def edit(self, id: str, message: Outgoing) -> None:
        content = {
            "msgtype": "m.text",
            "body": f"* {message.text}",
            **_NO_PREVIEWS,
            "m.new_content": _text_content(message.text),
            "m.relates_to": {"rel_type": "m.replace", "event_id": id},
        }
        await self._put(message.place.chat, secrets.token_hex(), content)  # a repeated edit does no harm

    async def show_typing(self, place: Place) -> None:
        where = path("rooms", place.chat, "typing", self._user or await self.check())
        await self._server.ask("PUT", where, Raw, json={"typing": True, "timeout": _TYPING_MILLISECONDS})

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and len(msgspec.json.encode(_text_content(markdown))) <= _MAX_CONTENT_BYTES

    async def close(self) -> None:
        await self._server.close()

    async def _put(self, room: str, key: str, content: dict[str, Any]) -> str:
        """The server drops a repeat of the transaction. With `m.mentions` empty, no word in the text pings anyone."""
        where = path("rooms", room, "send", "m.room.message", hashlib.sha256(key.encode()).hexdigest())
        return (await self._server.ask("PUT", where, Reference, json=content | {"m.mentions": {}})).event_id

    async def _skip_history(self, timeline: Timeline) -> str:
        since = ""
        for _ in range(2):  # the second skips the history of the rooms that the first one joined
            await self._answer_invitations(sync := await timeline.sync(since))
            since = sync.next_batch
        return since

    async def _answer_invitations(self, sync: Sync) -> None:
        for room, invited in sync.rooms.invite.items():
            state = readable(invited.invite_state.events, Event)
            inviter = next((each.sender for each in reversed(state) if each.new_membership(self._user) == "invite"), "")
            answer = "join" if await self._is_welcome(inviter) else "leave"
            try:
                await self._server.ask("POST", path("rooms", room, answer), Raw, json={})
            except ChannelError as error:
                if error.kind == "retry" and answer == "join":
                    raise
                _log.warning("Can't %s %s: %s", answer, room, error)  # a dead room must not hold up the others

    async def _is_welcome(self, inviter: str) -> bool:
        if await self.host.knows(inviter):
            return True
        rooms = HourlyLimit(self.host, "strangers' rooms", _STRANGERS_ROOMS_AN_HOUR)
        if not self.settings.pairing or await rooms.is_reached():
            return False
        await rooms.count()
        return True

    async def _hear(self, room: str, event: Event) -> None:
        if event.sender == self._user:
            return
        if event.type == "m.room.message" and event.content.is_spoken:
            await self.host.receive(await RoomReader(self._server, self.host, self._user, room).incoming(event))
        elif event.type == "m.room.encrypted" and not await self.host.recall(key := f"encrypted:{room}"):
            with suppress(ChannelError):  # the next encrypted message is another chance
                await self._put(room, key, {"msgtype": "m.notice", "body": _NO_ENCRYPTION})
                await self.host.remember(key, True)


def _text_content(markdown: str) -> dict[str, Any]:
    """It is m.text, since an m.notice notifies nobody, and a reminder should."""
    return {
        "msgtype": "m.text",
        "body": markdown,
        "format": "org.matrix.custom.html",
        "formatted_body": without_links(markdown),
        **_NO_PREVIEWS,
    }


def _file_content(file: Attachment, uri: str) -> dict[str, Any]:
    kind = f"m.{file.media_type.partition('/')[0]}"
    return {
        "msgtype": kind if kind in FILE_TYPES else "m.file",
        "body": file.name,
        "url": uri,
        "info": {"mimetype": file.media_type, "size": len(file.data)},
        **({"org.matrix.msc3245.voice": {}, "org.matrix.msc1767.audio": {}} if file.is_voice else {}),
    }
