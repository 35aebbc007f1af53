"""The two tools. What does their work is imported when one is first called."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property, partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta

from lodger.core.errors import UsageError
from lodger.core.events import ToolResult
from lodger.extensions.limits import admit_call
from lodger.extensions.permissions.outward import to_look_up, to_visit
from lodger.extensions.web.private import PrivateAddresses
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Need
from lodger.runtime.tools import Tool, ToolError, ToolSet

if TYPE_CHECKING:
    from lodger.extensions.web.fetching import Fetcher

Service = Literal["brave", "tavily", "exa", "searxng", "duckduckgo"]
KEY_VARIABLES: Mapping[Service, str] = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY", "exa": "EXA_API_KEY"}
_SERVICES = (*KEY_VARIABLES, "searxng", "duckduckgo")
_SEARCHES = "web.searches"


class Web(Extension):
    """The hidden tools `web_search` and `web_fetch`. To read HTML and PDF takes the extra `lodger[web]`.

    search: the service. True is the first whose usual key is set, or else DuckDuckGo. False leaves the tool out.
    api_key, base_url: of the service that `search` names. The key is by default that in its usual variable.
    searches_per_turn: how many one turn may make.
    fetch: False leaves the tool out.
    allow_private: hosts and networks that may be fetched though they are not public, such as "localhost:3000".
    timeout: the seconds that a search or a download may take, and then the reading of a document.
    """

    def __init__(
        self,
        *,
        search: Service | bool = True,
        api_key: str | None = None,
        base_url: str | None = None,
        searches_per_turn: int = 20,
        fetch: bool = True,
        allow_private: Iterable[str] = (),
        timeout: float = 30,
    ) -> None:
        if not (isinstance(searches_per_turn, int) and searches_per_turn > 0):
            raise UsageError(f"searches_per_turn is a whole number from 1 up, not {searches_per_turn!r}.")
        if not (isinstance(timeout, int | float) and 0 < timeout <= 300):
            raise UsageError(f"timeout is a number of seconds up to 300, not {timeout!r}.")
        if search is True and (api_key or base_url):
            raise UsageError('Name the service that the key or base_url is for, as in search = "searxng".')
        self._service = usual_service(os.environ) if isinstance(search, bool) else search
        self._key = _checked_key(self._service, api_key) if search else ""
        self._base_url = _checked_base_url(self._service, base_url) if search else None
        self._searches_per_turn, self._timeout = searches_per_turn, timeout
        self._private = PrivateAddresses(allow_private)
        self.secrets = [self._key] if self._key else []
        reader = partial(Tool, read_only=True, repeatable=True)
        tools = []
        if search:
            tools.append(reader(self._web_search, name="web_search", needs=self._to_search))
        if fetch:
            tools.append(reader(self._web_fetch, name="web_fetch", needs=self._to_fetch))
        self.tools = [ToolSet("web", tools)] if tools else []

    async def _web_search(
        self,
        context: Context,
        query: Annotated[str, Meta(min_length=1, max_length=400)],
        count: Annotated[int, Meta(ge=1, le=20), "Most results"] = 10,
    ) -> ToolResult:
        """Search the internet for current information, news or documentation. Gives titles, URLs and excerpts."""
        from lodger.extensions.web.searching import Search

        if not await admit_call(context, _SEARCHES, self._searches_per_turn):
            raise ToolError(f"A turn may make {self._searches_per_turn} searches. Go on with what you have found.")
        return await Search(self._service, self._key, self._base_url, query, count).run(self._timeout)

    async def _web_fetch(
        self,
        context: Context,
        url: str,
        page: Annotated[int, Meta(ge=1), "Of a long text"] = 1,
    ) -> ToolResult:
        """Download and read a URL: a web page or online PDF as Markdown, text, JSON or an image. Runs no JavaScript."""
        return await self._fetcher.fetch(context, url, page)

    async def close(self, context: Context) -> None:
        if "_fetcher" in vars(self):
            self._fetcher.forget(context.session_id)

    @cached_property
    def _fetcher(self) -> "Fetcher":
        from lodger.extensions.web.fetching import Fetcher

        return Fetcher(self._private, self._timeout)

    def _to_search(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        return to_look_up(context, self._service, arguments["query"])

    def _to_fetch(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        return to_open(context, arguments["url"])


def to_open(context: Context, text: str) -> list[Need]:
    """Rules judge the very address that would be requested. For a bad one the tool requests nothing, and says why."""
    from lodger.extensions.web.urls import checked_url

    try:
        return to_visit(context, str(checked_url(text)))
    except ToolError:
        return []


def usual_service(variables: Mapping[str, str]) -> Service:
    return next((name for name, variable in KEY_VARIABLES.items() if variables.get(variable)), "duckduckgo")


def _checked_key(service: Service, given: str | None) -> str:
    if service not in _SERVICES:
        raise UsageError(f"search is one of {', '.join(_SERVICES)}, not {service!r}.")
    if not (variable := KEY_VARIABLES.get(service)):
        return ""
    if not (key := (given or os.environ.get(variable, "")).strip()):
        raise UsageError(f"To search with {service} takes a key. Set {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise UsageError(f"The key for {service} holds a line break or another stray character. Check {variable}.")
    return key


def _checked_base_url(service: Service, given: str | None) -> str | None:
    if given is None and service == "searxng":
        raise UsageError('To search with searxng takes its address, as in base_url = "http://localhost:8888".')
    if given is not None and not str(given).lower().startswith(("http://", "https://")):
        raise UsageError("The base_url of the search service must begin with http:// or https://.")
    return given
