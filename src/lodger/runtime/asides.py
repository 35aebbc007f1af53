"""A passing copy of a session, for asking the model something without its entering the conversation."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from types import SimpleNamespace

from msgspec.structs import replace

from lodger.core.events import TurnEnded
from lodger.runtime.session import Session
from lodger.runtime.setup import Setup
from lodger.runtime.toolbox import Offer, Toolbox

_HOOKS = ("gate", "around_model")  # the user's rules, and retries, fallback and the budget


@asynccontextmanager
async def aside(setup: Setup, of: str, tools: Iterable[Offer], extensions: Iterable[object]) -> AsyncIterator[Session]:
    """Nobody is there to be asked, so what a blanket approval covers is approved, and the rest is refused."""
    original = Session(setup, of)
    info, path = await original.info(), await original.events()
    ended = max((number for number, event in enumerate(path, 1) if isinstance(event, TurnEnded)), default=0)
    inherited = (
        SimpleNamespace(**{hook: getattr(each, hook, None) for hook in _HOOKS})
        for each in setup.extensions
        if getattr(each, "for_subagents", True)
    )
    own = replace(
        setup,
        toolbox=Toolbox([tools]),
        extensions=(*extensions, *inherited),
        auto_approve=True,
        answer_within=0,
        keeps_briefing=True,
        opened=set(),
    )
    copy = Session(own, f"{of}.aside")
    await copy.delete()  # what a kill may have left
    info = replace(info, id=copy.id, parent=of, forked_from=None, status="done", created=0, updated=0)
    await setup.store.log.create(info, path[:ended])
    try:
        yield copy
    finally:
        await copy.delete()
