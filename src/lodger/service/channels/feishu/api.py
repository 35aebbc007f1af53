"""Feishu's HTTP API, in which a failure has a code of its own, whatever the status."""

from contextlib import suppress
from typing import Any, TypeVar

import httpx2
import msgspec
from msgspec import Struct

from lodger.service.channels.channel import ChannelError
from lodger.service.channels.shared.rest import ExpiringToken, RejectedError, Rest

T = TypeVar("T")

_STALE_TOKEN = (99991663, 99991664, 99991665, 99991666, 99991668)
_BUSY = (1, 11020, 11021, 230020, 99991400, 99991402, 1000040343)
_BAD_CARD = 230099


class BadCard(RejectedError):
    """Feishu can't show this card, though it may show a simpler one."""


class _Outcome(Struct):
    code: int
    msg: str = ""


class _Grant(Struct):
    tenant_access_token: str
    expire: int


class _Config(Struct, rename="pascal"):
    ping_interval: int | None = None


class _Gate(Struct, rename={"url": "URL", "config": "ClientConfig"}):
    url: str
    config: _Config | None = None


class Bot(Struct):
    open_id: str
    app_name: str = ""


class Api(Rest):
    def __init__(self, url: str, app_id: str, secret: str) -> None:
        super().__init__("Feishu", url, [secret])
        self.app_id = app_id
        self._secret = secret
        self._token = ExpiringToken(self._sign_in, self)

    async def call(self, method: str, path: str, shape: type[T], within: str = "data", **request: Any) -> T:
        answer = await self.fetch(method, f"/open-apis/{path}", headers=await self._signed(), **request)
        return self._unwrapped(answer, shape, within)

    async def download(self, path: str, most_bytes: int, **query: str) -> bytes:
        return await self.fetch("GET", f"/open-apis/{path}", most_bytes, headers=await self._signed(), params=query)

    async def bot(self) -> Bot:
        return await self.call("GET", "bot/v3/info", Bot, within="bot")

    async def gate(self) -> tuple[str, int | None]:
        """The address of a WebSocket, and the seconds between pings if Feishu says."""
        answer = await self.fetch(
            "POST", "/callback/ws/endpoint", json={"AppID": self.app_id, "AppSecret": self._secret}
        )
        gate = self._unwrapped(answer, _Gate, "data")
        return gate.url, gate.config.ping_interval if gate.config else None

    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        error = super().failure(response, body)
        with suppress(msgspec.DecodeError):
            if response.status_code < 500 and response.status_code != 429:
                error = self._error(msgspec.json.decode(body, type=_Outcome))
        if (seconds := response.headers.get("x-ogw-ratelimit-reset", "")).isdecimal():
            error.retry_after = int(seconds)
        return error

    async def _signed(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {await self._token.get()}"}

    async def _sign_in(self) -> tuple[str, float]:
        credentials = {"app_id": self.app_id, "app_secret": self._secret}
        answer = await self.fetch("POST", "/open-apis/auth/v3/tenant_access_token/internal", json=credentials)
        grant = self._unwrapped(answer, _Grant)
        return grant.tenant_access_token, grant.expire

    def _unwrapped(self, answer: bytes, shape: type[T], within: str = "") -> T:
        try:
            whole = msgspec.json.decode(answer)
            if (outcome := msgspec.convert(whole, _Outcome)).code:
                raise self._error(outcome)
            return msgspec.convert((whole.get(within) or {}) if within else whole, shape)
        except msgspec.DecodeError as error:
            raise ChannelError(f"{self.url} did not answer as Feishu does: {error}.", "unknown") from None

    def _error(self, outcome: _Outcome) -> ChannelError:
        said = self.said(f"{outcome.code} {outcome.msg}")
        if outcome.code in _STALE_TOKEN:
            self._token.drop()
        if outcome.code in (*_STALE_TOKEN, *_BUSY):
            return ChannelError(said, "retry")
        return BadCard(said) if outcome.code == _BAD_CARD else RejectedError(said)
