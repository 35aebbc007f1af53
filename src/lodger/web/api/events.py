"""A session's log, at once or as it grows."""

from collections.abc import AsyncGenerator

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.deltas import Notice
from lodger.core.events import Briefed, Event, Logged, ModelFailed, TurnEnded
from lodger.service.audience import Rested
from lodger.web.api.shapes import Limit, Position, Strict
from lodger.web.callers import Caller
from lodger.web.following import Following
from lodger.web.routes import converted
from lodger.web.sse import HEARTBEAT, EventStream, frame


class Since(Strict, frozen=True):
    after: Position = 0


class Stretch(Since, frozen=True):
    limit: Limit = 1_000


class Events(Struct, frozen=True):
    items: list[Event]


async def list_events(caller: Caller, id: str, query: Stretch) -> Events:
    """The events after the one with this `seq`, oldest first. They form a tree, in which each names its `parent`."""
    await caller.session(id)
    events = await caller.store.log.read(id, after=query.after, limit=query.limit)
    return Events([shown_event(caller, event) for event in events])


async def stream_events(caller: Caller, id: str, query: Since) -> EventStream:
    """The same events, and then each new one, with its `seq` as its id. Deltas, which have no id, come between them."""
    await caller.session(id)
    last = caller.inbound.request.headers.get("last-event-id")
    after = converted(last, Position, "Last-Event-ID") if last else query.after
    return EventStream(_frames(caller, await Following(caller, id, after).start()))


async def _frames(caller: Caller, following: Following) -> AsyncGenerator[bytes, None]:
    async for news in following:
        if news is None:
            yield HEARTBEAT
        elif isinstance(news, Logged):
            yield frame(shown_event(caller, news), id=news.seq)
        elif isinstance(news, Rested):
            if news.error:  # which no event may tell of
                yield frame(Notice(f"That failed. {caller.cause(news.error)}"))
        elif caller.is_owner or not isinstance(news, Notice):  # a notice may name a failure's cause
            yield frame(caller.config.mask(news))


def shown_event(caller: Caller, event: Event) -> Event:
    match event:
        case ModelFailed():
            return replace(event, message=caller.cause(event.message))
        case TurnEnded() if event.error:
            return replace(event, error=caller.cause(event.error))
        case Briefed() if not caller.is_owner:
            return replace(event, system="")  # the owner wrote it, and it names their folders
    return event
