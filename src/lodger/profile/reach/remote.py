"""Other agents, as subagents."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from lodger.extensions.subagents import Subagent
    from lodger.profile.assemble import Profile


class RemoteAgentSettings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


def remote_agents(profile: Profile) -> list[Subagent]:
    return []
