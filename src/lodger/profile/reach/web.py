"""Searching and reading the web."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from lodger.profile.assemble import Profile


class WebSettings(Struct, frozen=True, forbid_unknown_fields=True):
    pass


def extensions(profile: Profile) -> list[object]:
    return []
