"""The extensions that reach beyond the project, each with its table of settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lodger.profile.reach import browser, mcp, media, web

if TYPE_CHECKING:
    from lodger.profile.profile import Profile
    from lodger.profile.reach.accounts import Accounts


def reach(profile: Profile) -> list[object]:
    return [each for part in (mcp, web, browser, media) for each in part.extensions(profile)]


def accounts_of(profile: Profile) -> Accounts | None:
    """Nothing is imported for them unless the settings name one."""
    if not (profile.settings.memory_service.kind or profile.settings.homeassistant.url):
        return None
    from lodger.profile.reach.accounts import Accounts

    return Accounts(profile)
