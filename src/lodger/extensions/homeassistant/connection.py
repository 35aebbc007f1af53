"""Home Assistant's WebSocket API: sign in, then numbered commands and the events that were subscribed to."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from itertools import count
from typing import Any, Literal, TypeVar
from urllib.parse import urlsplit

import aiohttp
import msgspec
from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.errors import LodgerError
from lodger.core.proxies import proxy_for
from lodger.core.text import one_line
from lodger.extensions.addresses import checked_base_url, checked_key

T = TypeVar("T")
Kind = Literal["retry", "unknown", "fatal"]

_MAX_BYTES = 50_000_000
_PING_SECONDS = 30
_CLOSING = aiohttp.ClientWSTimeout(ws_close=1)
_SIGNED_LINKS = ("access_token", "entity_picture", "entity_picture_local")  # they open a camera with no password


class HomeError(LodgerError):
    """retry: it surely did not happen. unknown: it may have. fatal: it was refused."""

    def __init__(self, message: str, kind: Kind) -> None:
        super().__init__(message)
        self.kind = kind


class EntityState(Struct, frozen=True):
    entity_id: str
    state: str
    attributes: dict[str, Any] = {}
    last_changed: str = ""

    def __post_init__(self) -> None:
        for name in _SIGNED_LINKS:
            self.attributes.pop(name, None)


class HomeEvent(Struct, frozen=True):
    event_type: str
    data: dict[str, Any]
    time_fired: str


class _Fault(Struct, frozen=True):
    message: str


class _Frame(Struct, frozen=True):
    type: str
    id: int | None = None
    ha_version: str = ""
    result: Any = None
    error: _Fault | None = None
    event: HomeEvent | None = None


async def _unredirected(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """The token would follow a redirect."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise ConnectionError(f"it answered with a redirect (HTTP {response.status})")
    return response


class Home:
    """Making one does no I/O. `seconds` is for signing in, and for each command."""

    def __init__(self, url: str, token: str, seconds: float) -> None:
        self.url = checked_base_url(url, "Home Assistant")
        self.token = checked_key(token, "Home Assistant")
        self.seconds = seconds

    @asynccontextmanager
    async def connection(self) -> AsyncIterator["Connection"]:
        async with AsyncExitStack() as stack:
            with self.explained("retry"):
                session = aiohttp.ClientSession(proxy=proxy_for(urlsplit(self.url)), middlewares=[_unredirected])
                await stack.enter_async_context(session)
                async with asyncio.timeout(self.seconds):
                    socket = await session.ws_connect(
                        f"{self.url}/api/websocket", timeout=_CLOSING, heartbeat=_PING_SECONDS, max_msg_size=_MAX_BYTES
                    )
            connection = Connection(self, await stack.enter_async_context(socket))
            await connection.sign_in()
            yield connection

    async def check(self) -> str:
        async with self.connection() as connection:
            return f"Home Assistant {connection.version} at {self.url}"

    @contextmanager
    def explained(self, kind: Kind) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise HomeError(f"Home Assistant did not answer in {self.seconds:g} s.", kind) from None
        except (aiohttp.InvalidURL, aiohttp.ClientHttpProxyError):  # their messages may hold the proxy's password
            raise HomeError("Can't use the proxy. List Home Assistant's host in NO_PROXY.", "fatal") from None
        except (OSError, aiohttp.ClientError) as error:
            raise HomeError(f"No connection to Home Assistant at {self.url}: {self.shown(error)}.", kind) from None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise HomeError(f"{self.url} did not answer as Home Assistant does: {error}.", kind) from None

    def shown(self, cause: object) -> str:
        return one_line(str(cause).replace(self.token, "***"), 500).rstrip(".")


class Connection:
    """For one task at a time."""

    def __init__(self, home: Home, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.version = ""
        self._home = home
        self._socket = socket
        self._ids = count(1)
        self._events: deque[HomeEvent] = deque()

    async def sign_in(self) -> None:
        with self._home.explained("retry"):
            async with asyncio.timeout(self._home.seconds):
                if (await self._read()).type != "auth_required":
                    raise HomeError(f"{self._home.url} did not greet as Home Assistant does. Check url.", "fatal")
                await self._write({"type": "auth", "access_token": self._home.token})
                verdict = await self._read()
        if verdict.type != "auth_ok":
            raise HomeError("Home Assistant refused the token. Make a long-lived one in your profile there.", "fatal")
        self.version = verdict.ha_version

    async def ask(self, command: str, shape: type[T], **fields: Any) -> T:
        id = next(self._ids)
        with self._home.explained("unknown"):
            async with asyncio.timeout(self._home.seconds):
                await self._write({"id": id, "type": command, **fields})
                while (frame := await self._read()).id != id or frame.type != "result":
                    pass
            if frame.error:
                raise HomeError(f"Home Assistant answered: {self._home.shown(frame.error.message)}.", "fatal")
            return msgspec.convert(frame.result, shape)

    async def subscribe(self, types: Iterable[str]) -> None:
        for each in types:
            try:
                await self.ask("subscribe_events", object, event_type=each)
            except HomeError as error:
                hint = f" To hear {each}, the token must be an administrator's." if error.kind == "fatal" else ""
                raise HomeError(f"{error}{hint}", error.kind) from None

    async def next_event(self) -> HomeEvent:
        """Silence is no fault: pings find a connection that has died."""
        with self._home.explained("retry"):
            while not self._events:
                await self._read()
        return self._events.popleft()

    async def _read(self) -> _Frame:
        message = await self._socket.receive()
        if message.type is not aiohttp.WSMsgType.TEXT:
            raise ConnectionError(f"it ended with code {self._socket.close_code}")
        frame = msgspec.json.decode(message.data, type=_Frame)
        if frame.event:
            self._events.append(frame.event)
        return frame

    async def _write(self, frame: dict[str, Any]) -> None:
        await self._socket.send_str(to_json(frame).decode())
