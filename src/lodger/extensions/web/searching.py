"""`web_search`: what each service is asked, and how its answer is read."""

import asyncio
import html
import re
from collections.abc import Callable
from typing import Any

import httpx2
import msgspec
from msgspec import Struct

from lodger.core.events import ToolResult
from lodger.core.text import one_line
from lodger.extensions.permissions.outward import RESULTS
from lodger.extensions.web import duckduckgo
from lodger.extensions.web.exchange import HEADERS, Answer, exchange
from lodger.extensions.web.extension import KEY_VARIABLES, Service
from lodger.extensions.web.urls import as_links
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import ToolError

Hit = tuple[str, str, str]  # the title, the address and an excerpt
_MAX_BYTES = 2_000_000
_EXCERPT_CHARACTERS = 500


class Search(Struct, frozen=True):
    service: Service
    key: str
    base_url: str | None
    query: str
    count: int

    async def run(self, seconds: float) -> ToolResult:
        try:
            async with asyncio.timeout(seconds):
                answer = await exchange(_SERVICES[self.service].request(self), _MAX_BYTES)
                hits = await in_thread(lambda: self._hits(answer))
        except TimeoutError:
            raise ToolError(f"{self.service} did not finish answering in {seconds:g} s.") from None
        except httpx2.InvalidURL as error:
            raise ToolError(f"The base_url of {self.service} is not a usable address: {error}") from error
        if not hits:
            return ToolResult.of("Nothing was found. Try fewer or other words.")
        entries = (
            f"{number}. {one_line(title, 200)}\n{url}\n{one_line(excerpt, _EXCERPT_CHARACTERS)}".strip()
            for number, (title, url, excerpt) in enumerate(hits, 1)
        )
        return ToolResult.of("\n\n".join(entries), outside=True, details={RESULTS: [url for _, url, _ in hits]})

    def request(
        self, method: str, usual: str, path: str, headers: dict[str, str] | None = None, **content: Any
    ) -> httpx2.Request:
        url = (self.base_url or usual).rstrip("/") + path
        return httpx2.Request(method, url, headers=HEADERS | (headers or {}), **content)

    def _hits(self, answer: Answer) -> list[Hit]:
        if answer.status != 200:
            raise ToolError(f"{self.service} answered with status {answer.status}. {self._advice(answer.status)}")
        try:
            hits = _SERVICES[self.service].hits(answer.body)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise ToolError(f"The answer of {self.service} is not a list of results.") from None
        by_url: dict[str, Hit] = {}
        for title, address, excerpt in hits:
            for url in as_links([str(address or "")]):
                by_url.setdefault(url, (str(title or "Untitled"), url, str(excerpt or "")))
        return list(by_url.values())[: self.count]

    def _advice(self, status: int) -> str:
        if self.service == "duckduckgo":
            return f"It limits programs. The user can set one of {', '.join(KEY_VARIABLES.values())} instead."
        if self.service == "searxng" and status == 403:
            return "Its settings.yml must have json among search.formats."
        if status in (401, 403, 422) and self.key:
            return "The user should check the key."
        return "Its rate or credit is used up." if status in (402, 429, 432, 433) else "Try again later."


class _Api(Struct, frozen=True):
    request: Callable[[Search], httpx2.Request]
    hits: Callable[[bytes], list[Hit]]


def _ask_brave(search: Search) -> httpx2.Request:
    headers = {"x-subscription-token": search.key, "accept": "application/json"}
    params = {"q": search.query, "count": search.count}
    return search.request("GET", "https://api.search.brave.com", "/res/v1/web/search", headers, params=params)


def _brave_hits(body: bytes) -> list[Hit]:
    def plain(marked: str) -> str:
        return html.unescape(re.sub(r"</?strong>", "", marked))

    results = msgspec.json.decode(body).get("web", {}).get("results", [])  # it leaves out what is empty
    return [(plain(each["title"]), each["url"], plain(each.get("description") or "")) for each in results]


def _ask_tavily(search: Search) -> httpx2.Request:
    headers, body = {"authorization": f"Bearer {search.key}"}, {"query": search.query, "max_results": search.count}
    return search.request("POST", "https://api.tavily.com", "/search", headers, json=body)


def _ask_exa(search: Search) -> httpx2.Request:
    contents = {"highlights": {"maxCharacters": _EXCERPT_CHARACTERS}}
    body = {"query": search.query, "numResults": search.count, "contents": contents}
    return search.request("POST", "https://api.exa.ai", "/search", {"x-api-key": search.key}, json=body)


def _exa_hits(body: bytes) -> list[Hit]:
    results = msgspec.json.decode(body)["results"]
    return [(each.get("title"), each.get("url"), " ".join(each.get("highlights") or ())) for each in results]


def _ask_searxng(search: Search) -> httpx2.Request:
    return search.request("GET", "", "/search", params={"q": search.query, "format": "json"})


def _listed_hits(body: bytes) -> list[Hit]:
    return [(each.get("title"), each.get("url"), each.get("content")) for each in msgspec.json.decode(body)["results"]]


def _ask_duckduckgo(search: Search) -> httpx2.Request:
    return search.request("POST", "https://html.duckduckgo.com", "/html/", data={"q": search.query})


_SERVICES: dict[Service, _Api] = {
    "brave": _Api(_ask_brave, _brave_hits),
    "tavily": _Api(_ask_tavily, _listed_hits),
    "exa": _Api(_ask_exa, _exa_hits),
    "searxng": _Api(_ask_searxng, _listed_hits),
    "duckduckgo": _Api(_ask_duckduckgo, duckduckgo.hits),
}
