"""The SDK's client for one remote agent: held to its origin, with a bound on every response."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import httpx2
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.types import AgentCard
from a2a.utils.constants import TransportProtocol

from lodger.core.errors import LodgerError, UsageError
from lodger.core.proxies import proxy_for
from lodger.extensions.remote_agent.address import Address
from lodger.models.transport.system import trust
from lodger.runtime.threads import in_thread

MAX_RESPONSE_BYTES = 32_000_000
MAX_CARD_BYTES = 1_000_000
REQUEST_SECONDS = 30
_BINDINGS: list[str] = [TransportProtocol.JSONRPC, TransportProtocol.HTTP_JSON]


class RemoteError(LodgerError):
    """Why a remote agent gave no answer. It may quote that agent."""


class Unavailable(RemoteError):
    """It may be back soon."""


@asynccontextmanager
async def connected(address: Address) -> AsyncIterator[Client]:
    """It neither streams nor blocks: a task's id is known at once, and a dropped connection loses nothing."""
    transport = _Bounded(address, await in_thread(lambda: _transport_to(address.url)))
    headers = {"accept-encoding": "identity"}  # or a small response could unpack to any size
    timeout = httpx2.Timeout(REQUEST_SECONDS)
    async with httpx2.AsyncClient(transport=transport, headers=headers, timeout=timeout, trust_env=False) as http:
        is_card = address.url.endswith(".json")
        resolver = A2ACardResolver(http, address.url, "") if is_card else A2ACardResolver(http, address.url)
        card = _narrowed(await resolver.get_agent_card(), address)
        transport.limit = MAX_RESPONSE_BYTES
        config = ClientConfig(streaming=False, polling=True, httpx_client=http, supported_protocol_bindings=_BINDINGS)
        yield ClientFactory(config).create(card)


def _transport_to(url: str) -> httpx2.AsyncBaseTransport:
    parts = urlsplit(url)
    try:
        return httpx2.AsyncHTTPTransport(verify=trust(), proxy=proxy_for(parts))
    except UsageError:
        raise
    except (ValueError, ImportError, httpx2.InvalidURL):  # their messages may hold the proxy's password
        raise UsageError(f"Can't use the proxy in {parts.scheme.upper()}_PROXY or ALL_PROXY.") from None


def _narrowed(card: AgentCard, address: Address) -> AgentCard:
    """Another origin gets neither the token nor the prompt: the owner named this one, and the gate judged it."""
    spoken = [each for each in card.supported_interfaces if each.protocol_binding in _BINDINGS]
    if not spoken:
        raise RemoteError("Its card offers neither JSON-RPC nor HTTP+JSON.")
    if not (usable := [each for each in spoken if address.covers(each.url)]):
        raise RemoteError(
            f"Its card sends callers to {spoken[0].url:.200}, which is another origin than {address.url}, "
            "so nothing was sent. If that place is to be trusted, make it the agent's url."
        )
    return AgentCard(supported_interfaces=usable, capabilities=card.capabilities)


class _Bounded(httpx2.AsyncBaseTransport):
    """Only this knows the token, so no request can take it anywhere else."""

    def __init__(self, address: Address, inner: httpx2.AsyncBaseTransport) -> None:
        self.limit = MAX_CARD_BYTES
        self._address = address
        self._inner = inner

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if not self._address.covers(str(request.url)):
            raise RemoteError(f"A request to {request.url.host} was not sent, as that is another origin.")
        if self._address.token:
            request.headers["authorization"] = f"Bearer {self._address.token}"
        try:
            response = await self._inner.handle_async_request(request)
            try:
                self._check(response)
                return httpx2.Response(
                    response.status_code, headers=response.headers, content=await self._body(response)
                )
            finally:
                await response.aclose()
        except httpx2.TransportError as error:
            raise Unavailable(f"{self._address.url} can't be reached: {str(error) or type(error).__name__}") from error

    def _check(self, response: httpx2.Response) -> None:
        status = response.status_code
        if status in (401, 403):
            cause = "It refused the token" if self._address.token else "It needs a token, and has been given none"
            raise RemoteError(f"{cause} (HTTP {status}).")
        if status in (408, 429, 502, 503, 504):
            raise Unavailable(f"It is busy or down (HTTP {status}).")
        if 300 <= status < 400:
            raise RemoteError(f"It redirects to {response.headers.get('location', ''):.200}, which is not followed.")
        if response.headers.get("content-encoding", "identity") != "identity":
            raise RemoteError("It compressed its response, though it was asked not to.")

    async def _body(self, response: httpx2.Response) -> bytes:
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > self.limit:
                raise RemoteError(f"Its response is over the limit of {self.limit:,} bytes.")
        return bytes(body)

    async def aclose(self) -> None:
        await self._inner.aclose()
