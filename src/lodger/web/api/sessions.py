"""The caller's sessions."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from lodger.conversation.lookup import handle
from lodger.core.content import Usage
from lodger.core.errors import UsageError
from lodger.core.events import Asked, Input
from lodger.core.state import Status
from lodger.runtime.ids import new_id
from lodger.service.machines import absence
from lodger.service.seats import take_seat
from lodger.stores.store import SessionInfo
from lodger.web.api.shapes import Limit, Listing, Name, PathText, Position, Strict, existing_folder
from lodger.web.callers import Caller
from lodger.web.refusals import HttpError
from lodger.web.turns import create_session

_LET_GO_SECONDS = 10


class NewSession(Strict, frozen=True):
    """With no `title`, the first message gives one. Only the owner may choose a `model` or a `folder`."""

    title: Annotated[str, Meta(max_length=200)] = ""
    model: Name | None = None
    folder: PathText | None = None


class Session(Struct, frozen=True):
    """`head` is the `seq` of its last event. A subagent's session has a `parent`. Only the owner's name a `folder`.

    Times are seconds since 1970.
    """

    id: str
    title: str
    status: Status
    model: str | None
    head: int
    created: float
    updated: float
    parent: str | None
    folder: str | None


class SessionInFull(Session, frozen=True):
    """`queued` has the messages that are stored but not yet read. `absence` says if its machine is not running."""

    usage: Usage
    pending: list[Asked]
    queued: list[Input]
    absence: str | None


class Found(Struct, frozen=True):
    """A message, by its session's `id` and its own `seq`."""

    id: str
    seq: int
    time: float
    title: str
    speaker: str
    excerpt: str


class Page(Strict, frozen=True):
    limit: Limit = 100
    offset: Position = 0


class Search(Strict, frozen=True):
    q: Annotated[str, Meta(min_length=1, max_length=1_000)]
    limit: Annotated[int, Meta(ge=1, le=100)] = 10


async def add_session(caller: Caller, body: NewSession) -> Session:
    """Makes an empty session."""
    caller.check_model(body.model)
    if body.folder:
        caller.must_be_owner("choose a folder")
        if await absence(caller.store, caller.store.machine):
            raise UsageError(f"A folder is one of this server's machine, {caller.store.machine}, which has no worker.")
    id = new_id()
    await create_session(caller, id, body.title, 200, body.folder and existing_folder(body.folder))
    await take_seat(caller.store, id, replace(caller.seat, model=body.model))
    return shown_session(await caller.session(id))


async def list_sessions(caller: Caller, query: Page) -> Listing[Session]:
    """Your sessions, wherever they began, most recently updated first."""
    infos = await caller.store.log.sessions(scope=caller.scope, limit=query.offset + query.limit)
    return Listing([shown_session(info) for info in infos[query.offset :]])


async def get_session(caller: Caller, id: str) -> SessionInFull:
    """A session, with what it has used and what waits in it."""
    shown, session = shown_session(await caller.session(id)), handle(caller.config.profile, id)
    usage = (await session.state()).usage
    pending, queued, absence = await session.pending(), await session.queued(), await waiting_for(caller, id)
    return SessionInFull(**asdict(shown), usage=usage, pending=pending, queued=queued, absence=absence)


async def list_children(caller: Caller, id: str) -> Listing[Session]:
    """Its subagents' sessions, oldest first."""
    children = await caller.store.log.sessions(parent=(await caller.session(id)).id)
    return Listing([shown_session(info) for info in sorted(children, key=lambda info: info.created)])


async def search_sessions(caller: Caller, query: Search) -> Listing[Found]:
    """Messages in your sessions that hold every word, best first."""
    hits = await caller.store.index.search(caller.scope, query.q, query.limit)
    return Listing([Found(hit.session, hit.seq, hit.time, hit.title, hit.speaker, hit.excerpt) for hit in hits])


async def delete_session(caller: Caller, id: str) -> None:
    """Stops a session's work, and erases it."""
    await caller.session(id)
    await handle(caller.config.profile, id).cancel()
    if not await waiting_for(caller, id):
        await _until_let_go(caller, id)
    try:
        await caller.service.errands.run(id, caller.seat, "erase")  # so that its extensions erase their own part
    except UsageError:  # no agent can be made for it, as when its folder or its machine is gone
        await handle(caller.config.profile, id).delete()
        await caller.config.profile.checkpoints().erase(caller.store, id)


async def waiting_for(caller: Caller, id: str) -> str | None:
    return await absence(caller.store, await caller.service.residents.machine_for(id, caller.seat))


async def _until_let_go(caller: Caller, id: str) -> None:
    try:
        async with asyncio.timeout(_LET_GO_SECONDS):
            while await caller.service.workers.lanes.items(id):
                await asyncio.sleep(0.02)
    except TimeoutError:
        raise HttpError(409, "conflict", "The session is still at work. Try again.") from None


def shown_session(info: SessionInfo) -> Session:
    return msgspec.convert(asdict(info) | {"folder": None if info.scope else info.folder}, Session)
