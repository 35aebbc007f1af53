"""The proxy through which the browser reaches everything, so that no redirect, frame or script gets around a rule."""

import asyncio
import secrets
import socket
from base64 import b64encode
from collections.abc import Callable
from http import HTTPStatus
from urllib.parse import urlsplit

from playwright.async_api import ProxySettings

from lodger.core.proxies import proxy_for
from lodger.environments.sandbox.network import listening
from lodger.environments.sandbox.proxy import carry
from lodger.environments.sandbox.proxy_request import ProxyError, Request
from lodger.extensions.web.private import NotPublic, PrivateAddresses
from lodger.extensions.web.urls import domain_verdict
from lodger.runtime.context import Context
from lodger.runtime.extension import Deny


class Doorway:
    """It has a password, since other programs on this machine could use it too. Chromium's own errands lack that."""

    def __init__(self, context: Context, private: PrivateAddresses, on_refusal: Callable[[str], None]) -> None:
        self.gated: set[str] = set()  # the hosts that a call has named
        self._context = context
        self._private = private
        self._on_refusal = on_refusal
        self._password = secrets.token_hex(16)
        self._listener = listening(socket.socket())
        self._tasks = {asyncio.create_task(self._accept())}

    @property
    def settings(self) -> ProxySettings:
        server = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        return {"server": server, "username": "lodger", "password": self._password, "bypass": "<-loopback>"}

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        self._listener.close()

    async def _accept(self) -> None:
        while True:
            try:
                client, _ = await asyncio.get_running_loop().sock_accept(self._listener)
            except OSError:  # such as too many open files
                await asyncio.sleep(0.2)
            else:
                self._tasks.add(task := asyncio.create_task(carry(client, self._admit)))
                task.add_done_callback(self._tasks.discard)

    async def _admit(self, request: Request) -> list[str] | None:
        expected = b"Basic " + b64encode(f"lodger:{self._password}".encode())
        if not secrets.compare_digest(request.login.encode(), expected):
            raise ProxyError(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "This proxy is for Lodger's browser alone.")
        host, port = request.host, request.port
        verdict = domain_verdict(self._context, host, port)
        if isinstance(verdict, Deny):
            raise self._refusal(f"{host} was refused. {verdict.reason}")
        if verdict and host not in self.gated:
            raise self._refusal(f"{host} was refused, as the user's rules ask about it. Navigate to it, to ask them.")
        try:
            if proxy_for(urlsplit(f"{'https' if request.is_tunnel else 'http'}://{request.authority}")):
                await self._private.check_for_proxy(host, port)
                return None
            return await self._private.resolve(host, port)
        except NotPublic as error:
            raise self._refusal(str(error)) from None
        except OSError:
            raise ProxyError(HTTPStatus.BAD_GATEWAY, f"The name {host} can't be found.") from None

    def _refusal(self, why: str) -> ProxyError:
        self._on_refusal(why)
        return ProxyError(HTTPStatus.FORBIDDEN, why)
