"""The one way out of a sandbox: an HTTP proxy that asks before it looks up or reaches any host."""

import asyncio
import re
import socket
from base64 import b64encode
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from lodger.core.proxies import proxy_for
from lodger.environments.sandbox.proxy_request import ProxyError, Request, as_address, malformed, parse

_MAX_HEAD = 64 * 1024
_PIECE = 256 * 1024
_HEAD_SECONDS = 30.0
_CONNECT_SECONDS = 30.0
_ADDRESS_SECONDS = 8.0  # for each of a name's addresses but the last
_COURTESY_SECONDS = 2.0  # for what is worth a try, but not a wait


async def serve(client: socket.socket, may_reach: Callable[[str, int], bool]) -> None:
    """`may_reach` gets a lower-case name with no final dot, or an address with no brackets."""

    async def admit(request: Request) -> None:
        if not may_reach(request.host, request.port):
            raise ProxyError(HTTPStatus.FORBIDDEN, f"Lodger's sandbox does not allow this domain: {request.host}")

    await carry(client, admit)


async def carry(client: socket.socket, admit: Callable[[Request], Awaitable[list[str] | None]]) -> None:
    """Handles one connection, which has one destination, and closes it.

    `admit` may raise a `ProxyError`, or give the very addresses to connect to.
    """
    with client, suppress(OSError, EOFError):
        near = _Peer(client)
        try:
            request = await _read_request(near)
            far = await _reach(request, await admit(request))
        except ProxyError as refusal:
            await near.send(refusal.response())
            near.end()
            # Closing with input unread would reset the connection, and the answer might be lost.
            async with asyncio.timeout(_COURTESY_SECONDS):
                await near.discard()
            return
        with far.socket:
            await (_tunnel(near, far) if request.is_tunnel else _exchange(request, near, far))


async def relay(a: socket.socket, b: socket.socket) -> None:
    """Copies both ways until both have ended, and closes both."""
    with a, b, suppress(OSError):
        await _join(_Peer(a), _Peer(b))


class _Peer:
    """One end of a connection. Nothing more is read until the last piece is sent, so a slow reader slows the writer."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        with suppress(OSError):  # it may not be TCP
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self._unread = b""

    async def receive(self, limit: int = _PIECE) -> bytes:
        data = self._unread or await self._next_piece()
        self._unread = data[limit:]
        return data[:limit]

    async def receive_through(self, mark: bytes) -> bytes:
        while (position := self._unread.find(mark, 0, _MAX_HEAD)) < 0:
            if len(self._unread) >= _MAX_HEAD:
                raise malformed(f"its head is over {_MAX_HEAD} bytes")
            if not (data := await self._next_piece()):
                raise EOFError
            self._unread += data
        return await self.receive(position + len(mark))

    async def discard(self) -> None:
        while await self.receive():
            pass

    async def send(self, data: bytes) -> None:
        await asyncio.get_running_loop().sock_sendall(self.socket, data)

    def end(self, how: int = socket.SHUT_WR) -> None:
        with suppress(OSError):
            self.socket.shutdown(how)

    async def _next_piece(self) -> bytes:
        await asyncio.sleep(0)  # a socket that is always ready would otherwise keep the event loop to itself
        return await asyncio.get_running_loop().sock_recv(self.socket, _PIECE)


async def _read_request(near: _Peer) -> Request:
    try:
        async with asyncio.timeout(_HEAD_SECONDS):
            return parse(await near.receive_through(b"\r\n\r\n"))
    except TimeoutError:
        raise ProxyError(HTTPStatus.REQUEST_TIMEOUT, "The proxy of Lodger's sandbox got no request in time.") from None


async def _reach(request: Request, addresses: list[str] | None) -> _Peer:
    """A connection that is ready for the request's body, or for what goes through its tunnel."""
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            if proxy := proxy_for(urlsplit(f"{'https' if request.is_tunnel else 'http'}://{request.authority}")):
                return await _reach_through(urlsplit(proxy), request)
            far = await _connect(addresses or await _checked_addresses(request.host), request.port)
            return far if request.is_tunnel else await _begin(far, request.head_for_server())
    except TimeoutError:
        raise ProxyError(HTTPStatus.GATEWAY_TIMEOUT, f"{request.authority} did not answer in time.") from None
    except (OSError, EOFError) as error:
        why = str(error) or "the connection was closed"
        raise ProxyError(HTTPStatus.BAD_GATEWAY, f"Can't reach {request.authority}: {why}") from None
    except ValueError:  # its text could quote a password
        raise ProxyError(
            HTTPStatus.BAD_GATEWAY, "Lodger's sandbox needs the user's proxy as http://HOST:PORT."
        ) from None


async def _reach_through(proxy: SplitResult, request: Request) -> _Peer:
    if proxy.scheme != "http" or not proxy.hostname:
        raise ValueError("not an HTTP proxy")
    with suppress(OSError):  # behind a proxy, outside names often don't resolve at all
        async with asyncio.timeout(_COURTESY_SECONDS):
            await _checked_addresses(request.host)
    login = b64encode(unquote_to_bytes(f"{proxy.username}:{proxy.password or ''}")).decode()
    head = request.head_for_proxy(f"Basic {login}" if proxy.username else None)
    far = await _connect(await _addresses(proxy.hostname), proxy.port or 80)
    return await _begin(far, head, awaits_consent=request.is_tunnel)


async def _begin(far: _Peer, head: bytes, awaits_consent: bool = False) -> _Peer:
    try:
        await far.send(head)
        if awaits_consent and not re.match(rb"HTTP/1\.[01] 2", answer := await far.receive_through(b"\r\n\r\n")):
            raise ConnectionError(f"the user's own proxy answered {answer.splitlines()[0][:100].decode('latin-1')}")
    except BaseException:
        far.socket.close()
        raise
    return far


async def _addresses(host: str) -> list[str]:
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]


async def _checked_addresses(host: str) -> list[str]:
    """Whoever owns an allowed name could point it at this machine, or at a cloud's metadata service."""
    if as_address(host):
        return [host]
    found = await _addresses(host)
    for address in filter(None, map(as_address, found)):
        if host != "localhost" and (address.is_loopback or address.is_link_local or address.is_unspecified):
            text = f"Lodger's sandbox does not allow this domain: {host} leads to the local address {address}"
            raise ProxyError(HTTPStatus.FORBIDDEN, text)
    return found


async def _connect(addresses: list[str], port: int) -> _Peer:
    for address in addresses[:-1]:
        with suppress(OSError):
            async with asyncio.timeout(_ADDRESS_SECONDS):
                return await _connect_to(address, port)
    return await _connect_to(addresses[-1], port)


async def _connect_to(address: str, port: int) -> _Peer:
    far = _Peer(socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET))
    try:
        await asyncio.get_running_loop().sock_connect(far.socket, (address, port))
    except BaseException:
        far.socket.close()
        raise
    return far


async def _tunnel(near: _Peer, far: _Peer) -> None:
    await near.send(b"HTTP/1.1 200 Connection established\r\n\r\n")
    await _join(near, far)


async def _join(a: _Peer, b: _Peer) -> None:
    await _together(_copy(a, b), _copy(b, a))


async def _exchange(request: Request, near: _Peer, far: _Peer) -> None:
    await _together(_send_body(request, near, far), _copy(far, near))


async def _together(*directions: Coroutine[None, None, None]) -> None:
    async with asyncio.TaskGroup() as group:
        for direction in directions:
            group.create_task(direction)


async def _copy(source: _Peer, target: _Peer) -> None:
    try:
        while data := await source.receive():
            try:
                await target.send(data)
            except OSError:
                return  # the target reads no more, but its last words may still be on their way
        target.end()
    except OSError:
        target.end(socket.SHUT_RDWR)  # the source is gone, so the other direction must not wait either


async def _send_body(request: Request, near: _Peer, far: _Peer) -> None:
    """This body and no more: a second request might name another host, and the user's own proxy would obey."""
    with suppress(OSError, EOFError, ProxyError):
        if request.body_size is None:
            await _send_chunks(near, far)
        else:
            await _send_exactly(request.body_size, near, far)
        await near.receive()  # some servers take an early half-close for a client that has left
    far.end()
    with suppress(OSError):
        await near.discard()


async def _send_chunks(near: _Peer, far: _Peer) -> None:
    while True:
        if not (line := re.fullmatch(rb"([0-9a-fA-F]{1,15})(?:;.*)?\r\n", await near.receive_through(b"\r\n"))):
            raise malformed("a chunk has no size")
        if not (size := int(line[1], 16)):
            break
        await far.send(b"%x\r\n" % size)
        await _send_exactly(size, near, far)
        await near.receive_through(b"\r\n")
        await far.send(b"\r\n")
    while await near.receive_through(b"\r\n") != b"\r\n":  # trailers are dropped
        pass
    await far.send(b"0\r\n\r\n")


async def _send_exactly(size: int, near: _Peer, far: _Peer) -> None:
    while size:
        if not (data := await near.receive(size)):
            raise EOFError
        await far.send(data)
        size -= len(data)
