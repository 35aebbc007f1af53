"""How far each chat has been read, for platforms that don't keep what we missed but do show a chat's history."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec import Struct

from lodger.service.channels.channel import ChannelError, Host, Place

MAX_FOLLOWED = 50  # of private places, and as many of group ones: each costs a request at every connection
MAX_MISSED = 1_000  # messages of one place
_MAX_WAIT_SECONDS = 120


class Cursor(Struct):
    place: Place
    is_group: bool
    position: int  # of the last message that was heard. A later message has a greater one


History = Callable[[Cursor], Awaitable[list[Any]]]  # the messages after a cursor, oldest first


class Cursors:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._followed: dict[Place, Cursor] = {}  # the one that addressed us last is last

    async def follow(self, place: Place, is_group: bool, position: int) -> None:
        """Call it before a message is stored, with a position before it, so that a failure brings it again."""
        is_new = place not in self._followed
        self._followed[place] = self._followed.pop(place, Cursor(place, is_group, position))
        alike = [each for each in self._followed.values() if each.is_group == is_group]
        for stale in alike[:-MAX_FOLLOWED]:
            del self._followed[stale.place]
        if is_new:
            await self._save()

    async def advance(self, place: Place, position: int) -> None:
        if (cursor := self._followed.get(place)) and cursor.position < position:
            cursor.position = position
            await self._save()

    def is_at(self, place: Place, position: int) -> bool:
        return place in self._followed and self._followed[place].position == position

    async def catch_up(self, history: History, hear: Callable[[Any], Awaitable[None]]) -> None:
        """Call it once connected, and before any live message: one of those would move a cursor past the gap."""
        if not self._followed:
            kept = msgspec.convert(await self._host.recall("cursors") or [], list[Cursor])
            self._followed = {each.place: each for each in kept}
        done: set[Place] = set()
        # What is heard may make us follow more.
        while cursor := next((each for each in self._followed.values() if each.place not in done), None):
            done.add(cursor.place)
            for message in await _missed(history, cursor):
                await hear(message)

    async def _save(self) -> None:
        await self._host.remember("cursors", msgspec.to_builtins(list(self._followed.values())))


async def _missed(history: History, cursor: Cursor) -> list[Any]:
    try:
        return await _within_rate_limit(history, cursor)
    except ChannelError as error:
        if error.kind != "fatal":
            raise
        logging.getLogger("lodger").warning("What was missed in %s can't be read. %s", cursor.place.chat, error)
        return []


async def _within_rate_limit(history: History, cursor: Cursor) -> list[Any]:
    """It waits here, because a new connection would start with the first chat and meet the same limit."""
    try:
        return await history(cursor)
    except ChannelError as error:
        if not 0 < error.retry_after <= _MAX_WAIT_SECONDS:
            raise
        await asyncio.sleep(error.retry_after)
    return await history(cursor)
