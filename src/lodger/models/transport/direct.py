"""HTTP/1.1 straight to a host, with connections kept for the next request."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import cast
from urllib.parse import SplitResult, quote

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from lodger.models.transport import pool
from lodger.models.transport.pool import BrokenError, Response, UnreachableError

_MAX_HEAD_BYTES = 2**20
_NEXT_ADDRESS_SECONDS = 0.25  # so that a dead IPv6 route doesn't hold up IPv4


class DirectPool:
    def __init__(self, url: SplitResult, tls: ssl.SSLContext | None) -> None:
        self._url = url
        self._tls = tls
        self._idle: list[_Connection] = []
        target = quote(f"{url.path}?{url.query}".removesuffix("?"), safe="%/?=&:@+,;$!*'()")
        host = url.netloc if url.netloc.isascii() else url.netloc.encode("idna").decode()
        self._opening = f"{target} HTTP/1.1\r\nHost: {host}\r\n"

    @asynccontextmanager
    async def send(self, body: bytes | None, headers: Mapping[str, str]) -> AsyncIterator[Response]:
        fields = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        method, length = ("GET", "") if body is None else ("POST", f"Content-Length: {len(body)}\r\n")
        connection = self._reusable() or await self._connect()
        exchange = connection.send(f"{method} {self._opening}{fields}{length}\r\n".encode(), body or b"")
        try:
            await anext(exchange)
            yield Response(exchange.status, exchange.headers, exchange)
        finally:
            if exchange.leaves_connection_usable and len(self._idle) < pool.MAX_IDLE_CONNECTIONS:
                connection.rest()
                self._idle.append(connection)
            else:
                connection.close()

    async def aclose(self) -> None:
        while self._idle:
            self._idle.pop().close()
        await asyncio.sleep(0)  # the sockets are closed on the loop's next round

    def _reusable(self) -> "_Connection | None":
        while self._idle:
            if (connection := self._idle.pop()).is_fresh:
                return connection
            connection.close()
        return None

    async def _connect(self) -> "_Connection":
        host, port = self._url.hostname or "", self._url.port or (443 if self._tls else 80)
        try:
            async with asyncio.timeout(pool.CONNECT_SECONDS):
                _, connection = await asyncio.get_running_loop().create_connection(
                    _Connection, host, port, ssl=self._tls, happy_eyeballs_delay=_NEXT_ADDRESS_SECONDS
                )
        except (OSError, UnicodeError) as error:
            raise UnreachableError("connection refused" if "Connect call failed" in str(error) else error) from error
        return connection


class _Exchange:
    """One response: an empty piece once its head is in, then the pieces of its body. httptools calls `on_…`."""

    def __init__(self) -> None:
        self.status = 0
        self.headers: dict[str, str] = {}
        self.leaves_connection_usable = False
        self._parser: HttpResponseParser | None = HttpResponseParser(self)
        self._head_bytes = 0
        self._body: list[bytes] = []  # what came together is passed on as one piece
        self._pieces: asyncio.Queue[bytes | Exception] = asyncio.Queue()

    def __aiter__(self) -> "_Exchange":
        return self

    async def __anext__(self) -> bytes:
        piece = await self._pieces.get()
        if isinstance(piece, Exception):
            raise piece
        return piece

    def feed(self, data: bytes) -> None:
        self._head_bytes += 0 if self.status else len(data)
        if self._parser is None or self._head_bytes > _MAX_HEAD_BYTES:
            self._end(BrokenError())
            return
        try:
            self._parser.feed_data(data)
        except (HttpParserError, HttpParserUpgrade):
            self._end(BrokenError())
        self._pass_on()

    def hang_up(self, is_orderly: bool) -> None:
        ends_by_closing = self.status and not self.headers.keys() & {"content-length", "transfer-encoding"}
        self._end(StopAsyncIteration() if is_orderly and ends_by_closing else BrokenError())

    def on_header(self, name: bytes, value: bytes) -> None:
        if self._parser:
            self.headers[name.decode("latin-1").lower()] = value.decode("latin-1")

    def on_headers_complete(self) -> None:
        if self._parser and (status := self._parser.get_status_code()) >= 200:  # anything less is only a prelude
            self.status = status
            self._pieces.put_nowait(b"")

    def on_body(self, piece: bytes) -> None:
        self._body.append(piece)

    def on_message_complete(self) -> None:
        if self._parser and self.status:
            self._end(StopAsyncIteration(), is_usable=self._parser.should_keep_alive())

    def _pass_on(self) -> None:
        if self._body:
            self._pieces.put_nowait(b"".join(self._body))
            self._body.clear()

    def _end(self, how: Exception, is_usable: bool = False) -> None:
        self._pass_on()
        self._parser, self.leaves_connection_usable = None, is_usable
        self._pieces.put_nowait(how)


class _Connection(asyncio.Protocol):
    def __init__(self) -> None:
        self._exchange: _Exchange | None = None
        self._rested = 0.0

    @property
    def is_fresh(self) -> bool:
        is_quiet = not (self._transport.is_closing() or self._transport.get_write_buffer_size())
        return is_quiet and time.monotonic() - self._rested < pool.KEEP_ALIVE_SECONDS

    def send(self, head: bytes, body: bytes) -> _Exchange:
        self._exchange = _Exchange()
        self._transport.write(head)
        self._transport.write(body)
        return self._exchange

    def rest(self) -> None:
        self._exchange, self._rested = None, time.monotonic()

    def close(self) -> None:
        self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        if self._exchange:
            self._exchange.feed(data)
        else:
            self.close()  # nothing was asked, so this is a server's notice that it is hanging up

    def connection_lost(self, error: Exception | None) -> None:
        if self._exchange:
            self._exchange.hang_up(is_orderly=error is None)
