"""What a child session works with. Its rights only narrow: every gate of its parent judges its calls too."""

import math
from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from lodger.models.model import Model
from lodger.runtime.session import Session
from lodger.runtime.setup import Setup
from lodger.runtime.toolbox import Offer, Toolbox
from lodger.runtime.tools import Tool
from lodger.stores import SQLiteStore


def narrowed(
    parent: Setup, instructions: str, model: Model | None, tools: Sequence[Offer | str] | None, without: Collection[str]
) -> Setup:
    """The parent's own, less what is only for a session that talks to a person."""
    dropped = [each for each in parent.extensions if not getattr(each, "for_subagents", True)]
    barred = Toolbox(getattr(each, "tools", ()) for each in dropped).offered
    return replace(
        parent,
        model=model or parent.model,
        toolbox=parent.toolbox.narrowed(tools, [*barred, *without]),
        extensions=tuple(each for each in parent.extensions if not any(each is other for other in dropped)),
        instructions="\n\n".join(filter(None, (parent.instructions, instructions))),
        secrets=parent.secrets | (model.secrets if model else frozenset()),
    )


def adopted(parent: Setup, own: Setup) -> Setup:
    """Another agent's, but in the parent's store and under its rules."""
    inherited = [
        each if getattr(each, "binds_subagents", False) else _Gate(getattr(each, "gate", None))
        for each in parent.extensions
        if getattr(each, "for_subagents", True)
    ]
    return replace(
        own,
        store=parent.store,
        extensions=(*(each for each in own.extensions if getattr(each, "for_subagents", True)), *inherited),
        auto_approve=parent.auto_approve,
        answer_within=parent.answer_within,
        secrets=parent.secrets | own.secrets,
    )


def pattern(id: str, model: Model, tools: Iterable[Tool], extensions: Iterable[object]) -> Session:
    """A session for a child to be `like`, with no prompt and no watchdog. The store and the rules are the parent's."""
    setup = Setup(
        model=model,
        side_model=None,
        store=SQLiteStore(),
        toolbox=Toolbox([tools]),
        extensions=tuple(extensions),
        instructions="",
        system_prompt="",
        thinking=None,
        auto_approve=False,
        answer_within=None,
        watchdog=math.inf,
        secrets=model.secrets,
    )
    return Session(setup, id)


class _Gate:
    def __init__(self, gate: object) -> None:
        self.gate = gate
