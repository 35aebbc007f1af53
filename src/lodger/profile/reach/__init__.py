"""The extensions that reach beyond the project, each with its table of settings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from lodger.profile.reach import browser, mcp, media, web

if TYPE_CHECKING:
    from lodger.profile.assemble import Profile


def reach(profile: Profile) -> list[object]:
    return [each for part in (mcp, web, browser, media) for each in part.extensions(profile)]
