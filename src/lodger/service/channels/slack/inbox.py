"""Hearing Slack: envelopes while we are connected, and history for the time when we were not."""

import logging
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

import msgspec
from slack_sdk.web.async_client import AsyncWebClient

from lodger.service.channels.channel import FORWARDED, ChannelError, Host, Incoming, Place
from lodger.service.channels.shared.cursors import MAX_MISSED, Cursor, Cursors
from lodger.service.channels.shared.downloads import Downloads
from lodger.service.channels.slack.client import Socket, answer_to
from lodger.service.channels.slack.events import (
    Envelope,
    Message,
    Press,
    SlashCommand,
    is_group,
    position_of,
    timestamp_at,
)
from lodger.service.channels.slack.markup import from_mrkdwn

_PAGE = 200
_MAX_NAMES = 1_000
_Shape = TypeVar("_Shape")


class Inbox:
    def __init__(self, host: Host, web: AsyncWebClient, downloads: Downloads) -> None:
        self._host = host
        self._web = web
        self._downloads = downloads
        self._cursors = Cursors(host)
        self._names: dict[str, str] = {}
        self._me = ""

    async def listen(self, socket: Socket) -> None:
        """Returns when Slack asks for a new connection, as it does every few hours."""
        self._me = (await answer_to(self._web.auth_test()))["user_id"]
        await socket.open()
        await self._cursors.catch_up(self._history, self._hear)
        while True:
            if envelope := _read(await socket.next_frame(), Envelope):
                if envelope.type == "disconnect":
                    return
                await self._open(envelope)
                if envelope.envelope_id:
                    await socket.acknowledge(envelope.envelope_id)

    async def _open(self, envelope: Envelope) -> None:
        match envelope.type, envelope.payload:
            case "events_api", {"event": {"type": "message" | "app_mention"} as event}:
                if message := _read(event, Message):
                    await self._hear(message)
            case "slash_commands", payload:
                if command := _read(payload, SlashCommand):
                    await self._host.receive(command.incoming())
            case "interactive", {"type": "block_actions"} as payload:
                if press := _read(payload, Press):
                    await self._host.receive(press.incoming())

    async def _hear(self, message: Message) -> None:
        position = position_of(message.ts)
        is_repeat = self._cursors.is_at(message.listed_in, position)  # a mention comes as two events
        if is_repeat or not message.is_a_persons or message.user == self._me:
            return
        if is_addressed := await self._is_addressed(message):
            await self._follow(message)
        forwarded = message.forwarded
        incoming = Incoming(
            message.ts,
            message.answered_in,
            message.user,
            message.words(self._me) or FORWARDED * bool(forwarded),
            await self._name_of(message.user),
            is_group(message.channel),
            is_addressed,
            "\n\n".join(forwarded) or (await self._quoted(message) if is_addressed else ""),
            is_forwarded=bool(forwarded),
        )
        await self._host.receive(await self._downloads.attach(incoming, [each.linked() for each in message.files]))
        await self._cursors.advance(message.listed_in, position)

    async def _is_addressed(self, message: Message) -> bool:
        if not is_group(message.channel) or message.mentions(self._me) or message.parent_user_id == self._me:
            return True
        return await self._began_by_asking_us(message.listed_in)

    async def _began_by_asking_us(self, place: Place) -> bool:
        return bool(place.thread and await self._host.recall(_thread_key(place)))

    async def _follow(self, message: Message) -> None:
        position = position_of(message.ts)
        await self._cursors.follow(message.listed_in, is_group(message.channel), position - 1)
        if message.answered_in != message.listed_in:
            await self._cursors.follow(message.answered_in, True, position)
            await self._host.remember(_thread_key(message.answered_in), True)

    async def _quoted(self, message: Message) -> str:
        """The first message of its thread, unless the conversation began with that."""
        place = message.listed_in
        if place.thread and not await self._began_by_asking_us(place):
            with suppress(ChannelError, LookupError):
                page = await answer_to(self._web.conversations_replies(channel=place.chat, ts=place.thread, limit=1))
                return from_mrkdwn(page["messages"][0]["text"])
        return ""

    async def _name_of(self, id: str) -> str:
        if len(self._names) > _MAX_NAMES:
            self._names.clear()
        if id not in self._names:
            with suppress(ChannelError, LookupError):
                user = (await answer_to(self._web.users_info(user=id)))["user"]
                self._names[id] = user.get("real_name") or user["name"]
        return self._names.get(id, id)

    async def _history(self, cursor: Cursor) -> list[Message]:
        place, oldest = cursor.place, timestamp_at(cursor.position)
        read = partial(self._web.conversations_history)
        if place.thread:
            read = partial(self._web.conversations_replies, ts=place.thread)
        entries, next_page = [], None
        for _ in range(MAX_MISSED // _PAGE):
            page = await answer_to(read(channel=place.chat, oldest=oldest, limit=_PAGE, cursor=next_page))
            entries += page["messages"]
            if not (next_page := page.get("response_metadata", {}).get("next_cursor")):
                break
        messages = [_read({**each, "channel": place.chat}, Message) for each in entries]
        # Replies come with their thread's first message, and a channel's history with replies that were sent to both.
        return sorted((each for each in messages if each and each.listed_in == place), key=lambda each: each.ts)


def _thread_key(place: Place) -> str:
    return f"thread {place.chat} {place.thread}"


def _read(data: Any, shape: type[_Shape]) -> _Shape | None:
    try:
        return msgspec.json.decode(data, type=shape) if isinstance(data, str) else msgspec.convert(data, shape)
    except msgspec.DecodeError as error:
        logging.getLogger("lodger").warning("Slack sent a malformed %s, which is skipped: %s", shape.__name__, error)
        return None
