"""A channel for a site of your own, which posts its users' messages to Lodger and takes replies at one address."""

import asyncio
import hmac
from collections.abc import Mapping
from typing import Any

import httpx2
import msgspec

from lodger import LodgerError
from lodger.channels import Callback, Channel, ChannelError, ChannelSettings, Host, Incoming, Outgoing, Place, Receipt


class HelpdeskSettings(ChannelSettings, frozen=True, kw_only=True):
    url: str
    token_env: str = "HELPDESK_TOKEN"


class Message(msgspec.Struct):
    id: str
    user: str  # whom the site has signed in
    text: str


class Helpdesk(Channel):
    Settings = HelpdeskSettings
    guide = "Make a token, as with `openssl rand -hex 32`, and give it to your site too."
    asks = {"url": "Where your site takes replies", "token_env": "The token"}
    id_form = r"[0-9]+"
    hears_files = sends_files = False

    def __init__(self, name: str, settings: HelpdeskSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._bearer = f"Bearer {self.secret(settings.token_env)}"

    async def check(self) -> str:
        return await self._ask("GET")

    async def send(self, message: Outgoing) -> str:
        return await self._ask("POST", json={"user": message.place.chat, "markdown": message.text})

    async def hear(self, callback: Callback) -> Receipt:
        given = callback.headers.get("authorization", "")
        if not hmac.compare_digest(given.encode(errors="replace"), self._bearer.encode()):
            return Receipt(401, "The token is missing or wrong.")
        try:
            message = msgspec.json.decode(callback.body, type=Message)
        except ValueError as error:
            return Receipt(400, str(error))
        try:
            await self.host.receive(Incoming(message.id, Place(message.user), message.user, message.text))
        except LodgerError:
            return Receipt(503, "It could not be stored. Send it again.")
        return Receipt(202)

    async def _ask(self, method: str, **request: Any) -> str:
        url = self.settings.url
        try:
            async with asyncio.timeout(30), httpx2.AsyncClient(headers={"Authorization": self._bearer}) as http:
                response = await http.request(method, url, **request)
        except (httpx2.InvalidURL, httpx2.UnsupportedProtocol):
            raise ChannelError(f"{url} is no http or https address.", "fatal") from None
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            raise ChannelError(f"Can't reach {url}.", "retry") from None
        except (httpx2.HTTPError, TimeoutError):
            raise ChannelError(f"The request to {url} broke off.", "unknown") from None
        if response.is_success:
            return response.text
        status = response.status_code
        raise ChannelError(
            f"{url} answered {status}.", "retry" if status == 429 else "unknown" if status >= 500 else "fatal"
        )
