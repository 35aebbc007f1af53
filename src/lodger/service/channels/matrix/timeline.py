"""What is new in an account's rooms, with no gaps and no old history."""

import json
import logging

from lodger.service.channels.matrix.api import Homeserver, path
from lodger.service.channels.matrix.events import Event, Events, Page, Sync
from lodger.service.channels.shared.readable import readable
from lodger.service.channels.shared.rest import RejectedError

_PAGE_EVENTS = 100
_MAX_PAGES = 10  # of one gap in one room
_TYPES = ["m.room.message", "m.room.encrypted", "m.room.member"]
_NOTHING = {"not_types": ["*"]}
_FILTER = {
    "presence": _NOTHING,
    "account_data": _NOTHING,
    "room": {
        "timeline": {"types": _TYPES, "limit": 20},
        "state": _NOTHING,
        "ephemeral": _NOTHING,
        "account_data": _NOTHING,
    },
}
_log = logging.getLogger("lodger.service")


class Timeline:
    def __init__(self, server: Homeserver, user: str) -> None:
        self._server = server
        self._user = user

    async def sync(self, since: str = "", wait_seconds: int = 0) -> Sync:
        query = {"filter": json.dumps(_FILTER), "timeout": wait_seconds * 1000} | ({"since": since} if since else {})
        return await self._server.ask("GET", path("sync"), Sync, params=query)

    async def news(self, room: str, latest: Events, since: str) -> list[Event]:
        """In a room that we have just joined, the news begins at our invitation: people write without waiting."""
        events = shown = readable(latest.events, Event)
        if latest.limited:
            events = await self._before(room, latest.prev_batch, since) + shown
        if self._last("join", events) is None:
            return events
        if self._last("invite", events) is None:
            events = await self._before(room, latest.prev_batch) + shown
        invited = self._last("invite", events)
        return events[self._last("join", events) if invited is None else invited :]

    async def _before(self, room: str, start: str, stop: str = "") -> list[Event]:
        """Back to `stop` or to our invitation, oldest first."""
        events: list[Event] = []
        query = {"dir": "b", "limit": _PAGE_EVENTS, "filter": json.dumps({"types": _TYPES})}
        query |= {"to": stop} if stop else {}
        for _ in range(_MAX_PAGES):
            try:
                page = await self._server.ask(
                    "GET", path("rooms", room, "messages"), Page, params=query | {"from": start}
                )
            except RejectedError:
                break
            events = readable(reversed(page.chunk), Event) + events
            if not (start := page.end) or self._last("invite", events) is not None:
                return events
        _log.warning("Can't read further back in %s, so some messages there may go unanswered.", room)
        return events

    def _last(self, membership: str, events: list[Event]) -> int | None:
        return max(
            (at for at, each in enumerate(events) if each.new_membership(self._user) == membership), default=None
        )
