"""Asking a model that takes or makes media, in a session or outside one."""

import asyncio
import logging

from lodger.core.content import Content, Text, Usage
from lodger.core.deltas import Delta, Notice
from lodger.core.errors import LodgerError
from lodger.core.events import Cancel, Input, Reply
from lodger.core.render import Prompt
from lodger.models.model import Model, Price
from lodger.runtime.context import Context
from lodger.runtime.extension import Pause

FREE = Price(0, 0)
_log = logging.getLogger("lodger")


class UnfitError(LodgerError):
    """The fault lies in the picture or the recording, so anyone may be told of it."""


async def ask(model: Model, context: Context | None, purpose: str, *content: str | Content, system: str = "") -> Reply:
    model.check()
    prompt = Prompt(system, (Input.of(*content),))
    return await (context.consult(prompt, purpose, model) if context else model.complete(prompt, _log_notice))


def _log_notice(delta: Delta) -> None:
    if isinstance(delta, Notice):
        _log.warning("%s", delta.text)


def bearing(data: bytes, usage: Usage) -> Reply:
    """A reply with a file in it. Of a side call only the text is logged, so the file stays out of the log."""
    return Reply((Text("", native=data),), usage=usage)


def file_in(reply: Reply) -> bytes:
    for part in reply.parts:
        if isinstance(part.native, bytes):
            return part.native
    raise LodgerError(f"{reply.model} gave no file.")


async def is_cancelled(context: Context) -> bool:
    """Input that a cancellation finds waiting is still logged, but then `on_input` has no time to ask a model."""
    task = asyncio.current_task()
    if task and task.cancelling():
        return True
    return any(isinstance(letter.content, Cancel) for letter in await context.store.log.inbox(context.session_id))


async def report(context: Context, failure: str, error: LodgerError) -> str:
    """Tells the person, and gives those words. A cause may name the owner's accounts, so others get only the fact."""
    told = context.mask(f"{failure} {error}")
    if (await context.info()).scope and not isinstance(error, UnfitError | Pause):
        _log.warning("%s", told)
        told = f"{failure} The cause is in the owner's log."
    context.emit(Notice(told))
    return told
