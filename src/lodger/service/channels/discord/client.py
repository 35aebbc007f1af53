"""Talking to Discord. The gateway is discord.py's. Requests are ours, because the library would retry its own."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import discord
import httpx2
from discord.gateway import DiscordWebSocket
from discord.http import Route
from yarl import URL

from lodger.core.proxies import proxy_for
from lodger.service.channels.channel import ChannelError

_DEADLINE_SECONDS = 30
_UPLOAD_SECONDS = 120
_MAX_WAITING = 1_000  # frames
_SPARE_SESSIONS = 10  # Discord resets the token of a bot that uses up its day's sessions
_NOT_SENT = httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout, httpx2.ProxyError
_REMEDIES = {
    401: "Reset the bot's token in the developer portal, and set the new one.",
    403: "Give the bot the permissions in docs/channels/discord.md. A person must share a server with it.",
    404: "The chat or the message is gone.",
    413: "Send a smaller file.",
}


class DiscordError(ChannelError):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(f"Discord answered {status} ({reason}). {_REMEDIES.get(status, '')}".strip(), "fatal")
        self.status = status


class Api:
    def __init__(self, token: str, url: str) -> None:
        self.token = token
        self.url = url.rstrip("/")

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        headers = {"Authorization": f"Bot {self.token}", "User-Agent": "DiscordBot (lodger, 1)"}
        return httpx2.AsyncClient(base_url=self.url, headers=headers, timeout=httpx2.Timeout(None, connect=10))

    async def call(self, method: str, path: str, **request: Any) -> Any:
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS if "files" in request else _DEADLINE_SECONDS):
                response = await self._http.request(method, path, **request)
        except _NOT_SENT as error:
            why = type(error).__name__
            raise ChannelError(f"Discord can't be reached ({why}). Check the network.", "retry") from None
        except (httpx2.HTTPError, TimeoutError) as error:
            raise ChannelError(f"Discord's answer did not arrive ({type(error).__name__}).", "unknown") from None
        if not response.is_success:
            raise _failure(response)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ChannelError("Discord's answer was not JSON.", "unknown") from None

    async def close(self) -> None:
        if http := vars(self).pop("_http", None):
            await http.aclose()


def _failure(response: httpx2.Response) -> ChannelError:
    status, body = response.status_code, dict[str, Any]()
    with suppress(ValueError, TypeError):
        body = dict(response.json())
    if status == 429:
        wait = response.headers.get("Retry-After", "")
        seconds = body.get("retry_after") or (int(wait) if wait.isdecimal() else 1)
        return ChannelError("Discord asks us to slow down.", "retry", seconds)
    if status >= 500:
        return ChannelError(f"Discord answered with status {status}.", "unknown")
    return DiscordError(status, str(body.get("message", response.reason_phrase))[:200])


class Gateway(discord.Client):
    """The library sends heartbeats and resumes a session. We read raw frames, whose messages are like a history's."""

    def __init__(self, proxy: str | None) -> None:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False  # we join no calls
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
        super().__init__(intents=intents, proxy=proxy, max_messages=None, enable_debug_events=True)
        self._frames = asyncio.Queue[str | None]()
        self._connection_task: asyncio.Task[None]

    @classmethod
    @asynccontextmanager
    async def opened(cls, api: Api) -> AsyncIterator["Gateway"]:
        url = await _gateway_url(api)
        Route.BASE, DiscordWebSocket.DEFAULT_GATEWAY = api.url, URL(url)  # the library has no setting for them
        async with cls(proxy_for(urlsplit(url))) as gateway:
            gateway._connection_task = task = asyncio.create_task(gateway._keep_connected(api.token))
            task.add_done_callback(lambda _: gateway._frames.put_nowait(None))
            try:
                yield gateway
            finally:
                task.cancel()
                await asyncio.gather(task, return_exceptions=True)

    async def next_frame(self) -> str:
        if (frame := await self._frames.get()) is not None:
            return frame
        if self._connection_task.cancelled():
            raise ChannelError("Discord sent more than could be stored in time.", "retry")
        raise _why_closed(self._connection_task.exception())

    async def on_socket_raw_receive(self, frame: str) -> None:
        self._frames.put_nowait(frame)
        if self._frames.qsize() > _MAX_WAITING:
            self._connection_task.cancel()  # history has the rest

    async def _keep_connected(self, token: str) -> None:
        async with asyncio.timeout(_DEADLINE_SECONDS):
            await self.login(token)
        await self.connect(reconnect=False)


async def _gateway_url(api: Api) -> str:
    gateway = await api.call("GET", "/gateway/bot")
    sessions = gateway["session_start_limit"]
    if sessions["remaining"] < _SPARE_SESSIONS:
        raise ChannelError("The bot has connected too often today.", "retry", sessions["reset_after"] / 1_000)
    return str(gateway["url"])


def _why_closed(error: BaseException | None) -> ChannelError:
    code = error.code if isinstance(error, discord.ConnectionClosed) else None
    if code == 4014:
        return ChannelError("Turn on the bot's Message Content Intent in Discord's developer portal.", "fatal")
    if code == 4004:
        return DiscordError(401, "authentication failed")
    return ChannelError(f"The connection to Discord broke ({code or type(error).__name__}).", "retry")
