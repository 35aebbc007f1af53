"""A platform's HTTP API: each request is tried once, and its failure is classified."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

import httpx2
import msgspec

from lodger.core.proxies import proxy_for
from lodger.core.text import one_line
from lodger.service.channels.channel import ChannelError

T = TypeVar("T")
Url = Annotated[str, msgspec.Meta(pattern=r"^https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?(/[!-~]*)?\Z")]

_CONNECT_SECONDS = 15
_REQUEST_SECONDS = 90
_MAX_ANSWER_BYTES = 50_000_000
_NOT_CONNECTED = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError)


class RejectedError(ChannelError):
    """This one request will never work, though the server and the token do."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "fatal")


class TooLarge(RejectedError):
    def __init__(self, most_bytes: int) -> None:
        super().__init__(f"It is over the limit of {most_bytes:,} bytes.")


class Rest:
    """`title` names the platform in errors, from which `secrets` are kept."""

    def __init__(self, title: str, url: str, secrets: Collection[str], headers: Mapping[str, str] = {}) -> None:
        self.title = title
        self.url = url
        self.secrets = set(secrets)
        self._headers = headers

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            base_url=self.url,
            headers=self._headers,
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS, pool=_CONNECT_SECONDS),
            transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(urlsplit(self.url))),
        )

    async def ask(self, method: str, path: str, shape: type[T], **request: Any) -> T:
        """For an answer in JSON. `request` is as httpx2 takes it."""
        answer = await self.fetch(method, path, **request)
        try:
            return msgspec.json.decode(answer, type=shape)
        except msgspec.DecodeError as error:
            raise ChannelError(f"{self.url} did not answer as {self.title} does: {error}.", "unknown") from None
        except RecursionError:  # someone's message in it is, so it will be each time
            raise RejectedError(f"An answer of {self.title} is nested too deeply to read.") from None

    async def fetch(self, method: str, path: str, most_bytes: int = _MAX_ANSWER_BYTES, **request: Any) -> bytes:
        with self._classified():
            async with asyncio.timeout(_REQUEST_SECONDS), self.stream(method, path, **request) as response:
                return await _read(response, most_bytes)

    @asynccontextmanager
    async def stream(self, method: str, path: str, **request: Any) -> AsyncIterator[httpx2.Response]:
        """For an answer that goes on. The caller sets its deadlines."""
        with self._classified():
            async with self._http.stream(method, path, **request) as response:
                if not response.is_success:
                    raise self.failure(response, await _read(response, _MAX_ANSWER_BYTES))
                yield response

    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        """Override it for a platform that means something else by a status."""
        status, said = response.status_code, self.said(f"{response.status_code} {body.decode(errors='replace')}")
        if status == 401:
            return ChannelError(f"{said} Check the channel's secret.", "fatal")
        if status in (408, 429):
            seconds = response.headers.get("Retry-After", "")
            return ChannelError(said, "retry", int(seconds) if seconds.isdecimal() else 0)
        return ChannelError(said, "unknown") if status >= 500 else RejectedError(said)

    def said(self, reason: str) -> str:
        """The platform's own words, fit for an error."""
        for secret in self.secrets:
            reason = reason.replace(secret, "***")
        return f"{self.title} answered {one_line(reason, 200).rstrip('.')}."

    async def close(self) -> None:
        if "_http" in vars(self):
            await self._http.aclose()

    @contextmanager
    def _classified(self) -> Iterator[None]:
        try:
            yield
        except _NOT_CONNECTED as error:
            raise ChannelError(f"Can't reach {self.title} at {self.url}: {error!r}.", "retry") from None
        except (httpx2.HTTPError, OSError) as error:
            raise ChannelError(f"The request to {self.url} broke off ({type(error).__name__}).", "unknown") from None


class ExpiringToken:
    """An access token that is got for a secret. `renew` gives one, and the seconds that it lasts.

    `api` keeps it from errors. It never joins `Channel.secrets`, where a change means that the settings have changed.
    """

    def __init__(self, renew: Callable[[], Awaitable[tuple[str, float]]], api: Rest) -> None:
        self._renew = renew
        self._secrets = api.secrets
        self._lock = asyncio.Lock()
        self._token, self._good_until = "", 0.0

    async def get(self) -> str:
        async with self._lock:
            if time.time() >= self._good_until:
                with unseen():
                    token, seconds = await self._renew()
                self._secrets.discard(self._token)
                self._secrets.add(token)
                self._token, self._good_until = token, time.time() + 0.9 * seconds
            return self._token

    def drop(self) -> None:
        """For one that the platform has stopped taking before its time."""
        self._good_until = 0


@contextmanager
def unseen() -> Iterator[None]:
    """Around a step that shows nobody anything, such as an upload, so that a second try needs no warning."""
    try:
        yield
    except ChannelError as error:
        if error.kind == "unknown":
            error.kind = "retry"
        raise


async def lines(response: httpx2.Response, most_bytes: int) -> AsyncIterator[bytes]:
    """Not `aiter_lines`, which has no limit, and also ends a line at characters that JSON may hold."""
    rest = b""
    async for chunk in response.aiter_bytes():
        *whole, rest = (rest + chunk).split(b"\n")
        for line in whole:
            yield line
        if len(rest) > most_bytes:
            raise ChannelError(f"The server sent an event of over {most_bytes:,} bytes.", "retry")


async def _read(response: httpx2.Response, most_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > most_bytes:
            raise TooLarge(most_bytes)
    return bytes(body)
