"""A session's past as a screen needs it: the end of its present branch, and the tree of all."""

from typing import Literal

from msgspec import Struct

from lodger.conversation.commands.tree import described, labels_in, points_in
from lodger.conversation.lookup import handle
from lodger.core.events import Event, Input
from lodger.core.tree import path_to
from lodger.web.api.events import shown_event
from lodger.web.api.sessions import Session, shown_session, waiting_for
from lodger.web.api.shapes import Limit, Position, Strict
from lodger.web.callers import Caller


class Ending(Strict, frozen=True):
    until: Position | None = None
    limit: Limit = 100


class Branch(Struct, frozen=True):
    """For the events before these, ask again with the first one's `parent` as `until`. At the root that is 0."""

    session: Session
    items: list[Event]
    queued: list[Input]
    absence: str | None


class Point(Struct, frozen=True):
    """A prompt or a reply. `parent` is the point before it, or 0. `/tree SEQ go` goes there."""

    seq: int
    parent: int
    kind: Literal["prompt", "reply"]
    text: str
    label: str
    time: float
    is_on_branch: bool


class Tree(Struct, frozen=True):
    items: list[Point]


async def get_branch(caller: Caller, id: str, query: Ending) -> Branch:
    """The last events of the present branch, oldest first. It costs the same however long the session is."""
    info, log, items = await caller.session(id), caller.store.log, list[Event]()
    last = info.head if query.until is None else min(query.until, info.head)
    while last and (room := query.limit - len(items)):
        if not (stretch := path_to(last, await log.read(id, after=max(last - room, 0), limit=min(room, last)))):
            break  # it has just been erased
        items, last = stretch + items, stretch[0].parent
    queued = await handle(caller.config.profile, id).queued()
    return Branch(
        shown_session(info), [shown_event(caller, each) for each in items], queued, await waiting_for(caller, id)
    )


async def get_tree(caller: Caller, id: str) -> Tree:
    """The prompts and replies of every branch, oldest first."""
    info = await caller.session(id)
    events = await caller.store.log.read(id)
    here, labels = {each.seq for each in path_to(info.head, events)}, labels_in(events)

    def shown(before: int, event: Event) -> Point:
        text, label = described(event), labels.get(event.seq, "")
        if isinstance(event, Input):
            return Point(event.seq, before, "prompt", text.removeprefix("> "), label, event.time, event.seq in here)
        return Point(event.seq, before, "reply", text, label, event.time, event.seq in here)

    return Tree([shown(*each) for each in points_in(events)])
