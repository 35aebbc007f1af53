"""Finding a session from what a person typed."""

from lodger.agent import Agent
from lodger.core.deltas import Emit
from lodger.core.errors import UsageError
from lodger.core.events import Reply
from lodger.core.render import Prompt
from lodger.core.text import mend
from lodger.models.model import Model
from lodger.profile.cloud import CloudAccounts
from lodger.profile.profile import Profile
from lodger.runtime.session import Session
from lodger.stores import SessionInfo


async def find_session(profile: Profile, typed: str, *, loosely: bool = True, scope: str | None = None) -> SessionInfo:
    """By its id, the start of its id, its title or, `loosely`, a part of its title."""
    typed = mend(typed).strip()
    if (info := await profile.store.log.info(typed)) and scope in (None, info.scope):
        return info
    sessions, title = await profile.store.log.sessions(scope=scope) if typed else [], typed.casefold()
    found = (
        [each for each in sessions if each.id.startswith(typed)]
        or [each for each in sessions if each.title.casefold() == title]
        or [each for each in sessions if loosely and title in each.title.casefold()]
    )
    if not found:
        raise UsageError(f"No session matches {typed!r}. See: lodger sessions list")
    if len(found) > 1:
        raise UsageError(f"{len(found)} sessions match {typed!r}, among them {', '.join(s.id for s in found[:5])}.")
    return found[0]


def handle(profile: Profile, id: str) -> Session:
    """For managing a session, which must work with no model or key at hand."""
    return Agent(_NoModel(), extensions=[CloudAccounts(profile.variables)], store=profile.store).session(id)


class _NoModel(Model):
    name = "none"

    async def complete(self, prompt: Prompt, emit: Emit) -> Reply:
        raise UsageError("This command does not call a model.")
