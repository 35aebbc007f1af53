"""Daytona, through version 2 of its API. A persistent sandbox keeps its disk while it is stopped."""

import asyncio
import base64
from collections.abc import AsyncIterator

from daytona import AsyncDaytona, DaytonaConfig, DaytonaConnectionError
from daytona.v2 import DISABLED, AsyncProcessHandle, AsyncSandbox, SandboxEventsConfig

from lodger.environments.cloud.provider import START_SECONDS, FarShell, Provider

_RESUMES = 3  # of a stream, in a row


class _Daytona(Provider):
    _client: AsyncDaytona | None = None
    _found: tuple[AsyncSandbox, ...]
    _sandbox: AsyncSandbox

    async def connect(self) -> None:
        config = DaytonaConfig(api_key=self.keys[0], otel_enabled=False, events=SandboxEventsConfig(enabled=False))
        self._client = AsyncDaytona(config)
        self._found = await self._client.v2.find_by_name(self.order.name)

    async def start(self) -> bool:
        sandbox = self._sandbox = self._found[0] if self._found else await self._create()
        await sandbox.wait(until=("started", "stopped", "paused"), timeout=START_SECONDS)
        if sandbox.state == "paused":  # by someone else
            await sandbox.resume(timeout=START_SECONDS)
        if self._found and sandbox.state == "started":
            await sandbox.stop(timeout=START_SECONDS)
        if sandbox.state == "stopped":
            await sandbox.start(timeout=START_SECONDS)
        await self.keep_alive()
        return not self._found

    async def shell(self) -> FarShell:
        return _Shell(await self._sandbox.process.start(argv=["sh"], stdin="open"))

    async def keep_alive(self) -> None:
        await self._sandbox.update_lifecycle_policy(timeout_seconds=self.order.idle, on_timeout="stop")

    async def stop(self) -> None:
        await self._sandbox.stop()

    async def delete(self) -> None:
        for sandbox in self._found:
            await sandbox.delete()

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    async def _create(self) -> AsyncSandbox:
        """The name makes this idempotent, which matters while a new sandbox can't be found yet."""
        assert self._client
        return await self._client.v2.create(
            self.order.image,
            name=self.order.name,
            user="root",
            persistent=True,
            # A deadline that we keep putting off, since shells that we leave behind might count as activity.
            lifecycle_policy={"timeout_seconds": START_SECONDS, "on_timeout": "stop", "idle_expiry_seconds": DISABLED},
            network_policy={"block_all": not self.order.network},
        )


class _Shell(FarShell):
    def __init__(self, process: AsyncProcessHandle) -> None:
        self._process = process

    async def output(self) -> AsyncIterator[bytes]:
        cursor, failures = None, 0
        while True:
            try:
                async for event in self._process.stream_logs(cursor=cursor, encoding="base64"):
                    cursor, failures = event.cursor, 0
                    if event.type == "warning":
                        raise OSError("Daytona dropped output before it was read")
                    if event.type == "log" and event.frame.channel == "stdout":
                        yield base64.b64decode(event.frame.data)
                return
            except DaytonaConnectionError:
                if failures == _RESUMES:
                    raise
                await asyncio.sleep(failures)
                failures += 1

    async def write(self, data: bytes) -> None:
        await self._process.write_stdin(data)

    async def close_input(self) -> None:
        await self._process.close_stdin()


PROVIDER = _Daytona
