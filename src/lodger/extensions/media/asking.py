"""Asking a model that takes or makes media, in a session or outside one."""

import logging

from lodger.core.content import Content, Text, Usage
from lodger.core.deltas import Delta, Notice
from lodger.core.errors import LodgerError
from lodger.core.events import Input, Reply
from lodger.core.render import Prompt
from lodger.models.model import Model, Price
from lodger.runtime.context import Context

FREE = Price(0, 0)
_log = logging.getLogger("lodger")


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
