"""A server at a URL."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from lodger.extensions.mcp.logins import Login
from lodger.extensions.mcp.over_pipes import MAX_MESSAGE_BYTES
from lodger.extensions.mcp.server import McpServer
from lodger.models.transport.system import trust
from lodger.runtime.tools import ToolError

_TIMEOUT = httpx2.Timeout(30, read=None)  # a stream may be silent for as long as the call's own deadline lets it


class OverHttp:
    may_have_choked = False

    def __init__(self, server: McpServer, login: Login) -> None:
        self._server = server
        self._login = login
        self._status = 200  # of the server's latest answer to a message

    def trouble(self) -> str:
        """The SDK does not pass a status on."""
        if self._status in (401, 403):
            return f"It refuses the credentials (HTTP {self._status})."
        return f"It answered with HTTP status {self._status}." if self._status > 403 else ""

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        url = str(self._server.url)
        if self._server.sse:
            async with sse_client(url, httpx_client_factory=lambda **_: self._client()) as streams:  # type: ignore[arg-type]
                yield streams
            return
        async with (
            self._client() as client,
            streamable_http_client(
                url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams

    def _client(self) -> httpx2.AsyncClient:
        for name, value in self._server.headers.items():
            if not all(each.isascii() and each.isprintable() for each in (name, value)):
                raise ToolError(f"Its header {name!r} holds a line break or another stray character.")
        headers = httpx2.Headers({"accept-encoding": "identity"})  # so that the limit is on what is held in memory
        headers.update({name: value.strip() for name, value in self._server.headers.items()})
        auth = None if "authorization" in headers else self._login.auth()
        hooks = {"response": [self._watch]}
        return httpx2.AsyncClient(headers=headers, auth=auth, timeout=_TIMEOUT, verify=trust(), event_hooks=hooks)

    async def _watch(self, response: httpx2.Response) -> None:
        if response.request.method == "POST" and response.request.url == self._server.url:
            self._status = response.status_code
        if not response.headers.get("content-type", "").startswith("text/event-stream"):  # the SDK bounds an event
            response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MAX_MESSAGE_BYTES:
                raise httpx2.ReadError(f"It sent a message of over {MAX_MESSAGE_BYTES // 10**6} MB.")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
