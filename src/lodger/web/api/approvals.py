"""Calls and questions that wait for a person. The owner has everyone's, and others have only their own."""

from typing import Any, Literal

from msgspec import Struct

from lodger.conversation.lookup import handle
from lodger.conversation.wording import options_of
from lodger.core.content import Call
from lodger.core.events import Asked, Remember
from lodger.runtime.session import Session
from lodger.runtime.waking import is_served
from lodger.service.asking import answerable, may_approve
from lodger.stores.store import SessionInfo
from lodger.web.api.shapes import Listing, Strict
from lodger.web.callers import Caller
from lodger.web.refusals import forbidden, invalid, missing


class Approval(Struct, frozen=True):
    """`scope` says whose it is, and is empty for the owner's. `rules` is what an approval that lasts would allow.

    Unless it `is_served`, the answer is for the program that asked. If that has ended, resume the session.
    """

    id: str
    kind: Literal["approval", "question"]
    session_id: str
    session_title: str
    time: float
    scope: str
    reason: str
    call: Call
    options: list[str]
    rules: tuple[str, ...]
    expires: float | None
    may_approve: bool
    is_served: bool


class Approving(Strict, frozen=True):
    """With `arguments`, the call runs with these instead."""

    arguments: dict[str, Any] | None = None
    remember: Remember | None = None


class Denying(Strict, frozen=True):
    reason: str = ""


class Answering(Strict, frozen=True):
    text: str


async def list_approvals(caller: Caller) -> Listing[Approval]:
    """What is waiting."""
    waiting = await answerable(caller.config, caller.scope, caller.person.role)
    return Listing([await _shown(caller, info, asked) for info, asked in waiting])


async def approve(caller: Caller, id: str, body: Approving) -> None:
    """Lets a call run."""
    session, asked = await _find(caller, id)
    if asked.kind == "approval" and not _may_approve(caller, asked):
        raise forbidden("Only the owner may approve this.")
    if body.arguments is not None:
        caller.must_be_owner("change a call's arguments")  # since no rule has been asked about the new ones
    await session.approve(id, arguments=body.arguments, remember=body.remember)
    caller.service.workers.lanes.ring()


async def deny(caller: Caller, id: str, body: Denying) -> None:
    """Refuses a call or a question. The model is told the reason."""
    session, _ = await _find(caller, id)
    await session.deny(id, caller.config.mask(body.reason))
    caller.service.workers.lanes.ring()


async def answer(caller: Caller, id: str, body: Answering) -> None:
    """Answers a question."""
    session, asked = await _find(caller, id)
    if asked.kind != "question" or not body.text.strip():
        raise invalid("An answer is for a question, and needs a text. A call is approved or denied.")
    await session.answer(id, caller.config.mask(body.text))
    caller.service.workers.lanes.ring()


async def _find(caller: Caller, id: str) -> tuple[Session, Asked]:
    for info, asked in await answerable(caller.config, caller.scope, caller.person.role):
        if asked.id == id:
            return handle(caller.config.profile, info.id), asked
    raise missing("approval or question waiting")


def _may_approve(caller: Caller, asked: Asked) -> bool:
    return asked.kind == "approval" and (caller.is_owner or may_approve(caller.role, asked))


async def _shown(caller: Caller, info: SessionInfo, asked: Asked) -> Approval:
    return Approval(
        id=asked.id,
        kind=asked.kind,
        session_id=info.id,
        session_title=info.title,
        time=asked.time,
        scope=info.scope,
        reason=asked.reason,
        call=asked.call,
        options=options_of(asked),
        rules=asked.rules,
        expires=asked.expires,
        may_approve=_may_approve(caller, asked),
        is_served=await is_served(caller.store, info.id) or bool(await caller.config.profile.board().task_of(info.id)),
    )
