"""A WebSocket to a platform. Its address may hold a ticket, so no error shows it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import aiohttp

from lodger.core.proxies import proxy_for
from lodger.service.channels.channel import ChannelError

MAX_FRAME_BYTES = 4_000_000
_CONNECT_SECONDS = 30
_HEARTBEAT_SECONDS = 30

Socket = aiohttp.ClientWebSocketResponse


@asynccontextmanager
async def connected(title: str, url: str, headers: Mapping[str, str] = {}) -> AsyncIterator[Socket]:
    try:
        async with aiohttp.ClientSession(headers=headers, proxy=proxy_for(urlsplit(url))) as session:
            async with asyncio.timeout(_CONNECT_SECONDS):
                socket = await session.ws_connect(url, heartbeat=_HEARTBEAT_SECONDS, max_msg_size=MAX_FRAME_BYTES)
            async with socket:
                yield socket
    except aiohttp.WSServerHandshakeError as error:
        said = f"{title} refused the connection with status {error.status}."
        raise ChannelError(f"{said} A proxy in between must pass WebSockets on.", "retry") from None
    except (aiohttp.ClientError, OSError) as error:
        raise ChannelError(f"The connection to {title} failed ({type(error).__name__}).", "retry") from None


async def frames(title: str, socket: Socket) -> AsyncIterator[bytes]:
    """It never ends but by an error."""
    while (frame := await socket.receive()).type in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
        yield frame.data.encode() if isinstance(frame.data, str) else frame.data
    raise ChannelError(f"The connection to {title} ended with code {socket.close_code}.", "retry")
