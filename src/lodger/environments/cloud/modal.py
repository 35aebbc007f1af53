"""Modal. A sandbox can't be started twice, so each start makes another, and a volume carries the project over."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress

import modal
from modal.container_process import ContainerProcess
from modal.exception import NotFoundError
from modal.stream_type import StreamType

from lodger.environments.cloud.provider import FarShell, Provider

_APP = "lodger"
_IMAGE = "python:3.13"
_LONGEST_SECONDS = 24 * 3600  # that Modal allows
# Our shells may count as activity for Modal's timer. So the sandbox also ends when this file stops coming back.
_SIGN = '"$HOME/.lodger-wanted"'
_WATCHDOG = f'touch {_SIGN}; while rm {_SIGN} && sleep "$0"; do :; done'


class _Modal(Provider):
    _client: modal.Client
    _found: modal.Sandbox | None = None
    _sandbox: modal.Sandbox

    async def connect(self) -> None:
        self._held = AsyncExitStack()
        token, secret = self.keys
        self._client = await self._held.enter_async_context(await modal.Client.from_credentials.aio(token, secret))
        with suppress(NotFoundError):
            self._found = await modal.Sandbox.from_name.aio(_APP, self.order.name, client=self._client)

    async def start(self) -> bool:
        order, client = self.order, self._client
        if self._found:
            await self._found.terminate.aio(wait=True)
        try:
            volume, is_new = await modal.Volume.from_name(order.name, client=client).hydrate.aio(), False
        except NotFoundError:
            volume, is_new = modal.Volume.from_name(order.name, create_if_missing=True, client=client), True
        self._sandbox = await modal.Sandbox.create.aio(
            *("sh", "-c", _WATCHDOG, str(order.idle - order.idle // 3)),
            app=await modal.App.lookup.aio(_APP, create_if_missing=True, client=client),
            name=order.name,
            image=modal.Image.from_registry(order.image or _IMAGE).entrypoint([]),
            volumes={order.folder: volume},
            block_network=not order.network,
            timeout=_LONGEST_SECONDS,
            idle_timeout=order.idle,
            client=client,
        )
        self._held.push_async_callback(self._sandbox.detach.aio)
        await self.keep_alive()  # which waits for the container
        return is_new

    async def shell(self) -> FarShell:
        return _Shell(await self._sandbox.exec.aio("sh", text=False, stderr=StreamType.DEVNULL))

    async def keep_alive(self) -> None:
        await self._sandbox.exec.aio("sh", "-c", f"touch {_SIGN}")

    async def stop(self) -> None:
        await self._sandbox.terminate.aio(wait=True)  # by then the volume has its last changes

    async def delete(self) -> None:
        if self._found:
            await self._found.terminate.aio(wait=True)
        await modal.Volume.objects.delete.aio(self.order.name, allow_missing=True, client=self._client)

    async def close(self) -> None:
        await self._held.aclose()


class _Shell(FarShell):
    def __init__(self, process: ContainerProcess[bytes]) -> None:
        self._process = process

    async def output(self) -> AsyncIterator[bytes]:
        async for data in self._process.stdout:
            yield data

    async def write(self, data: bytes) -> None:
        self._process.stdin.write(data)
        await self._process.stdin.drain.aio()

    async def close_input(self) -> None:
        self._process.stdin.write_eof()
        await self._process.stdin.drain.aio()


PROVIDER = _Modal
