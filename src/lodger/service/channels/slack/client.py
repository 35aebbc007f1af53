"""slack_sdk, set to try once, to hand over envelopes in order, and to fail with `ChannelError`."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from lodger.core.proxies import proxy_for
from lodger.service.channels.channel import ChannelError

_DEADLINE_SECONDS = 30
_UPLOAD_SECONDS = 120
_MAX_WAITING = 1_000  # envelopes
_PASSING = {"ratelimited", "rate_limited", "service_unavailable", "org_login_required", "team_added_to_org"}
_HALF_DONE = {"internal_error", "fatal_error", "request_timeout"}
_REMEDIES = {
    "invalid_auth": "Check the bot token (xoxb-) and the app token (xapp-).",
    "not_allowed_token_type": "The bot token begins with xoxb-, and the app token with xapp-.",
    "token_revoked": "Install the app again, and copy its new token.",
    "account_inactive": "Install the app again, and copy its new token.",
    "missing_scope": "Give the app the manifest in docs/channels/slack.md, and install it again.",
    "not_in_channel": "Invite the app to the channel.",
    "channel_not_found": "Check the channel's id, and invite the app to it.",
}
_SILENT = logging.Logger("slack_sdk", logging.CRITICAL)  # it would log a socket's address, which is a credential


class SlackError(ChannelError):
    def __init__(self, code: str) -> None:
        kind: Any = "retry" if code in _PASSING else "unknown" if code in _HALF_DONE else "fatal"
        super().__init__(f"Slack answered {code}. {_REMEDIES.get(code, '')}".strip(), kind)
        self.code = code


def web_client(token: str, api_url: str) -> AsyncWebClient:
    client = AsyncWebClient(token, api_url, _DEADLINE_SECONDS, logger=_SILENT, retry_handlers=[])
    client.proxy = proxy_for(urlsplit(api_url))
    return client


async def answer_to(call: Awaitable[AsyncSlackResponse]) -> Any:
    try:
        return (await call).data
    except SlackApiError as error:
        raise _failure(error.response) from None
    except (aiohttp.ClientConnectorError, aiohttp.ClientHttpProxyError, aiohttp.InvalidURL) as error:
        raise ChannelError(f"Slack can't be reached ({type(error).__name__}). Check the network.", "retry") from None
    except (aiohttp.ClientError, OSError, AttributeError) as error:  # the last is slack_sdk's, for a body of text
        raise ChannelError(f"Slack's answer did not arrive ({type(error).__name__}).", "unknown") from None


def _failure(response: Any) -> ChannelError:
    if not isinstance(response, AsyncSlackResponse):
        return ChannelError("Slack's answer was not JSON.", "unknown")
    if response.status_code == 429:
        wait = str(response.headers.get("Retry-After"))
        return ChannelError("Slack asks us to slow down.", "retry", int(wait) if wait.isdecimal() else 1)
    if response.status_code < 500 and isinstance(response.data, dict) and "error" in response.data:
        return SlackError(str(response.data["error"]))
    was_refused = 400 <= response.status_code < 500  # by something in front of Slack
    return ChannelError(f"Slack answered with status {response.status_code}.", "retry" if was_refused else "unknown")


async def upload(url: str, data: bytes) -> None:
    """Nobody sees an upload until it is completed, so it can always be tried again."""
    try:
        async with aiohttp.request(
            "POST", url, data=data, proxy=proxy_for(urlsplit(url)), timeout=aiohttp.ClientTimeout(_UPLOAD_SECONDS)
        ) as response:
            response.raise_for_status()
    except (aiohttp.ClientError, OSError) as error:
        raise ChannelError(f"A file did not reach Slack ({type(error).__name__}).", "retry") from None


class Socket(SocketModeClient):
    """One connection. The library alone would run a task for each envelope, and reconnect without telling us."""

    def __init__(self, app_token: str, web: AsyncWebClient) -> None:
        super().__init__(app_token, _SILENT, web, auto_reconnect_enabled=False)
        self._frames = asyncio.Queue[str](_MAX_WAITING)

    async def open(self) -> None:
        url = (await answer_to(self.web_client.apps_connections_open(app_token=self.app_token)))["url"]
        self.wss_uri, self.proxy = url, proxy_for(urlsplit(url))
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                await self.connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise ChannelError("Slack's socket can't be reached. Check the network.", "retry") from None

    async def enqueue_message(self, message: str) -> None:
        await self._frames.put(message)

    async def next_frame(self) -> str:
        while await self.is_connected() or not self._frames.empty():
            try:
                async with asyncio.timeout(0.5):  # the library has no signal for a connection that breaks
                    return await self._frames.get()
            except TimeoutError:
                continue
        raise ChannelError("The connection to Slack broke.", "retry")

    async def acknowledge(self, envelope_id: str) -> None:
        try:
            async with asyncio.timeout(_DEADLINE_SECONDS):
                await self.send_socket_mode_response({"envelope_id": envelope_id})
        except OSError:
            raise ChannelError("The connection to Slack broke.", "retry") from None

    async def leave(self) -> None:
        await self.close()  # type: ignore[no-untyped-call]
