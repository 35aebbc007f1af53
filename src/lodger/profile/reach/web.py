"""Searching and reading the web."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from lodger.core.errors import UsageError
from lodger.extensions.web.extension import KEY_VARIABLES, Service, Web, usual_service

if TYPE_CHECKING:
    from lodger.profile.profile import Profile


class WebSettings(Struct, frozen=True, forbid_unknown_fields=True):
    search: Service | bool = True  # true is the first service whose key is set, or else DuckDuckGo
    api_key_env: str | None = None  # the key's variable, if not `BRAVE_API_KEY`, `TAVILY_API_KEY` or `EXA_API_KEY`
    base_url: str | None = None  # the search service's address. SearXNG needs it
    searches_per_turn: Annotated[int, Meta(ge=1)] = 20  # further ones are refused
    fetch: bool = True  # whether the model may read pages
    allow_private: tuple[str, ...] = ()  # private hosts or networks that may be read, also by the browser
    timeout: Annotated[float, Meta(gt=0, le=300)] = 30  # seconds for a search or a page


def extensions(profile: Profile) -> list[object]:
    settings = profile.settings.web
    search, variable = _service(profile)
    key = profile.variables.get(variable) if variable else None
    web = Web(
        search=False if variable and not key else search,
        api_key=key,
        base_url=settings.base_url,
        searches_per_turn=settings.searches_per_turn,
        fetch=settings.fetch and _has_extra(),
        allow_private=() if profile.is_visitors else settings.allow_private,
        timeout=settings.timeout,
    )
    return [web]


def missing(profile: Profile) -> list[str]:
    """Why a tool that the settings want is hidden, and the remedy."""
    (_, variable), lines = _service(profile), []
    if variable and not profile.variables.get(variable):
        lines.append(f"web_search has no key. Set {variable}.")
    if profile.settings.web.fetch and not _has_extra():
        lines.append("web_fetch needs an extra: pip install 'lodger[web]'")
    return lines


def _service(profile: Profile) -> tuple[Service | bool, str | None]:
    """With the variable of its key, if it takes one."""
    settings, search = profile.settings.web, profile.settings.web.search
    if search is True and (settings.base_url or settings.api_key_env):
        raise UsageError('Name the service that web.api_key_env or web.base_url is for, as in search = "searxng".')
    if search is False:
        return False, None
    service = usual_service(profile.variables) if search is True else search
    return service, (settings.api_key_env or KEY_VARIABLES[service]) if service in KEY_VARIABLES else None


def _has_extra() -> bool:
    return all(map(find_spec, ("trafilatura", "pypdf")))
