"""The browser."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

if TYPE_CHECKING:
    from lodger.profile.profile import Profile


class BrowserSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = True  # whether the model has it
    program: str | None = None  # if not the first Chromium, Chrome, Edge or Brave that is found
    headless: bool = True  # false shows the window, to watch or to sign in yourself
    sandbox: bool = True  # Chromium's own. Some containers can't have it, and under root it is off
    timeout: Annotated[float, Meta(gt=0, le=300)] = 30  # seconds for an action


def extensions(profile: Profile) -> list[object]:
    settings = profile.settings.browser
    if not (settings.enabled and find_spec("playwright")):
        return []
    from lodger.extensions.browser.extension import Browser, find_program

    if not (program := find_program(settings.program)):
        return []
    browser = Browser(
        program=program,
        headless=settings.headless,
        sandbox=settings.sandbox,
        allow_private=() if profile.is_visitors else profile.settings.web.allow_private,
        timeout=settings.timeout,
    )
    return [browser]


def missing(profile: Profile) -> list[str]:
    """Why it is hidden, and the remedy."""
    from lodger.extensions.browser.extension import what_it_lacks

    settings = profile.settings.browser
    return [lack] if settings.enabled and (lack := what_it_lacks(settings.program)) else []
