"""`web_fetch`: from an address, through its redirects, to one page of text."""

import asyncio

import httpx2
from msgspec import Struct

from lodger.core.content import Image
from lodger.core.events import ToolResult
from lodger.core.text import one_line
from lodger.extensions.web.documents import Reader
from lodger.extensions.web.exchange import HEADERS, Answer, exchange
from lodger.extensions.web.paging import page_of
from lodger.extensions.web.private import PrivateAddresses
from lodger.extensions.web.urls import checked_url, domain_verdict, host_of, port_of
from lodger.runtime.context import Context
from lodger.runtime.extension import Deny
from lodger.runtime.tools import ToolError

_MAX_BYTES = 20_000_000
_MAX_REDIRECTS = 10
_MAX_KEPT = 8
_ACCEPT = "text/markdown, text/html;q=0.9, */*;q=0.8"


class _Fetched(Struct, frozen=True):
    url: str  # after the redirects
    content: str | Image


class Fetcher:
    def __init__(self, private: PrivateAddresses, seconds: float) -> None:
        self._private = private
        self._seconds = seconds
        self._reader = Reader(seconds)
        self._kept: dict[tuple[str, str], _Fetched] = {}  # by session and address, so that pages fit together

    async def fetch(self, context: Context, text: str, page: int) -> ToolResult:
        url = checked_url(text)
        key = context.session_id, str(url)
        try:
            fetched = (self._kept.get(key) if page > 1 else None) or await self._fetch(context, url)
        except ToolError as error:  # which may quote the server
            return ToolResult.of(f"Error: {error}", is_error=True, outside=True)
        if isinstance(fetched.content, Image):
            return ToolResult.of(fetched.url, fetched.content, outside=True)
        self._keep(key, fetched)
        shown = page_of(fetched.content, page, context.model, "web_fetch")
        return ToolResult.of(f"{fetched.url}\n\n{shown}", outside=True)

    def forget(self, session_id: str) -> None:
        self._kept = {key: each for key, each in self._kept.items() if key[0] != session_id}

    def _keep(self, key: tuple[str, str], fetched: _Fetched) -> None:
        self._kept.pop(key, None)
        self._kept = dict([*self._kept.items(), (key, fetched)][-_MAX_KEPT:])

    async def _fetch(self, context: Context, url: httpx2.URL) -> _Fetched:
        try:
            async with asyncio.timeout(self._seconds):
                url, answer = await self._follow(context, url)
        except TimeoutError:
            raise ToolError(f"{host_of(url)} did not finish answering in {self._seconds:g} s.") from None
        if not 200 <= answer.status < 300:
            raise ToolError(_refusal(url, answer))
        return _Fetched(
            str(url), await self._reader.read(answer.body, answer.headers.get("content-type", ""), str(url))
        )

    async def _follow(self, context: Context, url: httpx2.URL) -> tuple[httpx2.URL, Answer]:
        gated = host_of(url)
        for _ in range(_MAX_REDIRECTS + 1):
            verdict = domain_verdict(context, host_of(url), port_of(url))
            if isinstance(verdict, Deny):
                raise ToolError(f"It leads to {host_of(url)}. {verdict.reason}")
            if verdict and host_of(url) != gated:
                raise ToolError(f"It redirects to {url} and the user's rules ask about that domain. Fetch it to go on.")
            request = httpx2.Request("GET", url, headers=HEADERS | {"accept": _ACCEPT})
            answer = await exchange(request, _MAX_BYTES, self._private)
            if answer.status not in (301, 302, 303, 307, 308) or "location" not in answer.headers:
                return url, answer
            url = _redirected(url, answer.headers["location"])
        raise ToolError(f"It redirects more than {_MAX_REDIRECTS} times.")


def _redirected(url: httpx2.URL, location: str) -> httpx2.URL:
    try:
        return checked_url(str(url.join(location)))
    except (ToolError, httpx2.InvalidURL, ValueError) as error:
        raise ToolError(f"It redirects to {one_line(location)}. {error}") from error


def _refusal(url: httpx2.URL, answer: Answer) -> str:
    """An API says what was wrong. An HTML error page is mostly markup."""
    status = f"{answer.status} {httpx2.codes.get_reason_phrase(answer.status)}".strip()
    words = "" if answer.body.lstrip().startswith(b"<") else one_line(answer.body[:2000].decode(errors="replace"), 500)
    return f"{url} answered {status}. {words}".strip()
