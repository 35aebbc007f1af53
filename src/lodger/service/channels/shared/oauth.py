"""A platform's HTTP API that takes an OAuth access token."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from typing import Annotated, Any

import httpx2
from msgspec import Meta, Struct

from lodger.service.channels.channel import ChannelError
from lodger.service.channels.shared.downloads import download_from
from lodger.service.channels.shared.rest import ExpiringToken, Rest


class _Granted(Struct):
    access_token: Annotated[str, Meta(pattern=r"^[!-~]+\Z")]
    expires_in: float


class OAuthRest(Rest):
    """`grant` makes the form that `issuer` gives a token for."""

    def __init__(self, title: str, url: str, issuer: Rest, grant: Callable[[], Mapping[str, str]]) -> None:
        super().__init__(title, url, issuer.secrets)
        self._issuer = issuer
        self._grant = grant
        self._token = ExpiringToken(self._renew, self)
        self._refused = ""  # the last token that was, unless a request has worked since

    async def authorization(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {await self._token.get()}"}

    @asynccontextmanager
    async def stream(self, method: str, path: str, **request: Any) -> AsyncIterator[httpx2.Response]:
        async with super().stream(method, path, headers=await self.authorization(), **request) as response:
            self._refused = ""
            yield response

    async def download(self, homes: Collection[str], url: str, room: int) -> bytes:
        return await download_from(homes, url, room, await self.authorization())

    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        """A token may end before its time. If the next is refused too, the account is at fault."""
        error = super().failure(response, body)
        if response.status_code == 401:
            self._token.drop()
            used = response.request.headers["Authorization"]
            error.kind = "retry" if self._refused in ("", used) else "fatal"
            self._refused = used
        return error

    async def close(self) -> None:
        await self._issuer.close()
        await super().close()

    async def _renew(self) -> tuple[str, float]:
        granted = await self._issuer.ask("POST", self._issuer.url, _Granted, data=self._grant())
        return granted.access_token, granted.expires_in
