"""Other agents, as subagents."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

if TYPE_CHECKING:
    from lodger.extensions.subagents import Subagent
    from lodger.profile.profile import Profile


class RemoteAgentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str  # its address
    description: str  # tells the model when to use it
    token_env: str | None = None  # the variable of a bearer token
    timeout: Annotated[float, Meta(gt=0, lt=1e9)] = 1_800  # seconds for it to answer or to ask


def remote_agents(profile: Profile) -> list[Subagent]:
    """They act with the owner's tokens, so nobody else's session has them."""
    if profile.is_visitors or not profile.settings.a2a:
        return []
    from lodger.extensions.remote_agent import RemoteAgent

    return [
        RemoteAgent(name, each.url, each.description, token=_token(profile, each), timeout=each.timeout).as_subagent()
        for name, each in profile.settings.a2a.items()
        if not _lack(profile, each)
    ]


def missing(profile: Profile) -> list[str]:
    """Why an agent that the settings name is hidden, and the remedy."""
    lacks = {name: _lack(profile, each) for name, each in profile.settings.a2a.items()}
    return [f"The remote agent {name} is hidden. {lack}" for name, lack in lacks.items() if lack]


def _lack(profile: Profile, settings: RemoteAgentSettings) -> str:
    from lodger.extensions.remote_agent.sdk import NEEDS_EXTRA, has_sdk

    if settings.token_env and not _token(profile, settings):
        return f"Its token is missing. Set {settings.token_env} in the home's .env."
    return "" if has_sdk() else NEEDS_EXTRA


def _token(profile: Profile, settings: RemoteAgentSettings) -> str | None:
    return profile.variables.get(settings.token_env or "")
