"""One request and its answer, of bounded size. It follows no redirect, and keeps no cookie or connection."""

import ssl
from collections.abc import Iterator
from contextlib import aclosing, contextmanager, suppress
from urllib.parse import urlsplit

import httpx2
from msgspec import Struct

from lodger.core.proxies import proxy_for
from lodger.extensions.web.private import PrivateAddresses
from lodger.extensions.web.urls import host_of, port_of
from lodger.models.transport.system import trust
from lodger.runtime.tools import ToolError

HEADERS = {"user-agent": "Mozilla/5.0 (compatible; Lodger)", "accept-encoding": "gzip, deflate"}
_ADDRESS_SECONDS = 5  # for each of a name's addresses but the last


class Answer(Struct, frozen=True):
    status: int
    headers: httpx2.Headers
    body: bytes


async def exchange(request: httpx2.Request, limit: int, private: PrivateAddresses | None = None) -> Answer:
    """`limit` is in bytes, once unpacked. `private` is left out only for an address that the owner chose."""
    host, port = host_of(request.url), port_of(request.url)
    proxy = proxy_for(urlsplit(str(request.url)))
    with _explained(host):
        if private and not proxy:
            *others, last = await private.resolve(host, port)
            for address in others:
                with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                    return await _send(_pinned(request, address, _ADDRESS_SECONDS), limit)
            return await _send(_pinned(request, last), limit)
        if private:
            await private.check_for_proxy(host, port)
        return await _send(request, limit, proxy)


def _pinned(request: httpx2.Request, address: str, seconds: float | None = None) -> httpx2.Request:
    """It goes to the address that was checked. The Host header and the certificate's name stay the site's."""
    extensions = {"sni_hostname": host_of(request.url), "timeout": {"connect": seconds}}
    url = request.url.copy_with(host=address)
    return httpx2.Request(request.method, url, headers=request.headers, stream=request.stream, extensions=extensions)


async def _send(request: httpx2.Request, limit: int, proxy: str | None = None) -> Answer:
    body = bytearray()
    async with _transport(proxy) as transport, aclosing(await transport.handle_async_request(request)) as response:
        if not response.has_redirect_location:
            async for piece in response.aiter_bytes():  # which unpacks a megabyte at a time
                body += piece
                if len(body) > limit:
                    raise ToolError(f"The answer is over the limit of {limit // 10**6} MB.")
    return Answer(response.status_code, response.headers, bytes(body))


def _transport(proxy: str | None) -> httpx2.AsyncHTTPTransport:
    certificates = trust()
    try:
        return httpx2.AsyncHTTPTransport(verify=certificates, proxy=proxy)
    except (ValueError, ImportError, httpx2.InvalidURL):  # their messages may hold the proxy's password
        raise ToolError(
            "Can't use the proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY. "
            "It must be an http:// or https:// address, or socks5:// with the package socksio installed."
        ) from None


@contextmanager
def _explained(host: str) -> Iterator[None]:
    try:
        yield
    except httpx2.DecodingError as error:
        raise ToolError(f"The answer of {host} can't be unpacked: {error}") from error
    except (httpx2.HTTPError, ssl.SSLError, OSError) as error:
        raise ToolError(f"Can't reach {host}: {str(error)[:300] or 'the connection was closed'}") from error
