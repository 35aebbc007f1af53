"""Runloop. A devbox keeps its disk while it is suspended."""

import asyncio
import base64
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path
from typing import Final

import httpx
from runloop_api_client import APIConnectionError, APIError, AsyncRunloop, omit
from runloop_api_client.lib.polling import PollingConfig
from runloop_api_client.types import DevboxView

from lodger.environments.cloud.provider import START_SECONDS, FarShell, Provider
from lodger.environments.remote.shell import words

_POLICY = "lodger-no-network"
# A list can't be narrowed by name. In this order, a devbox that moves on during the search is still found.
_ALIVE: Final = (
    "scheduled",
    "queued",
    "provisioning",
    "initializing",
    "resuming",
    "running",
    "suspending",
    "suspended",
)
_PAGE = 1000
_PATIENCE = PollingConfig(max_attempts=START_SECONDS)
_PIECE = re.compile(r"<(\d+) (\d+) ([\w+/=]*)>")  # as runloop.sh sends it
_LONGEST_PIECE = 100_000
_RESUMES = 3  # of a stream, in a row


class _Runloop(Provider):
    _found: DevboxView | None
    _id: str

    async def connect(self) -> None:
        self._client = AsyncRunloop(bearer_token=self.keys[0])
        self._found = await self._find()

    async def start(self) -> bool:
        devboxes, devbox = self._client.devboxes, self._found or await self._create()
        self._id = devbox.id
        if self._found:
            if devbox.status not in ("suspending", "suspended"):
                await self._await_running()
                await self.stop()
            await devboxes.await_suspended(self._id, polling_config=_PATIENCE)
            await devboxes.resume(self._id)
        await self._await_running()
        return not self._found

    async def shell(self) -> FarShell:
        command = words("bash", "-c", Path(__file__).with_suffix(".sh").read_text(), "lodger", self.order.idle)
        execution = await self._client.devboxes.executions.execute_async(self._id, command=command, attach_stdin=True)
        return _Shell(self._client, self._id, execution.execution_id)

    async def keep_alive(self) -> None:
        await self._client.devboxes.keep_alive(self._id)

    async def stop(self) -> None:
        await self._client.devboxes.suspend(self._id)

    async def delete(self) -> None:
        if self._found:
            await self._client.devboxes.shutdown(self._found.id, force="true")

    async def close(self) -> None:
        await self._client.close()

    async def _find(self) -> DevboxView | None:
        for state in _ALIVE:
            async for devbox in self._client.devboxes.list(status=state, limit=_PAGE, include_total_count=False):
                if devbox.name == self.order.name:
                    return devbox
        return None

    async def _create(self) -> DevboxView:
        """Never retried, since a request whose answer was lost may have made one. The next start finds it."""
        return await self._client.with_options(max_retries=0).devboxes.create(
            name=self.order.name,
            blueprint_name=self.order.image or omit,
            launch_parameters={
                "user_parameters": {"uid": 0, "username": "root"},
                "lifecycle": {"after_idle": {"idle_time_seconds": self.order.idle, "on_idle": "suspend"}},
                "network_policy_id": None if self.order.network else await self._closed_policy(),
            },
        )

    async def _closed_policy(self) -> str:
        """One for the whole account. Its name is no proof that it still allows nothing."""
        async for policy in self._client.network_policies.list(name=_POLICY):
            if policy.name == _POLICY and not any(policy.egress.to_dict().values()):
                return policy.id
        return (await self._client.network_policies.create(name=_POLICY, allow_all=False, allowed_hostnames=[])).id

    async def _await_running(self) -> None:
        await self._client.devboxes.await_running(self._id, polling_config=_PATIENCE)


class _Shell(FarShell):
    def __init__(self, client: AsyncRunloop, devbox: str, execution: str) -> None:
        self._executions, self._devbox, self._id = client.devboxes.executions, devbox, execution
        self._sent = 0

    async def output(self) -> AsyncIterator[bytes]:
        unread, received = "", 0
        async for text in self._printed():
            *lines, unread = (unread[-_LONGEST_PIECE:] + text).split("\n")
            for piece in filter(None, map(_PIECE.search, lines)):  # a login shell may print anything first
                number, size, data = int(piece[1]), int(piece[2]), piece[3]
                if number <= received:
                    continue
                received += 1
                if number != received or size != len(data):
                    raise OSError("Runloop's stream of output was garbled")
                if not data:
                    with suppress(APIError):
                        await self.close_input()  # or the execution would wait for more
                    return
                yield base64.b64decode(data)
        raise OSError("Runloop's stream of output broke off")

    async def write(self, data: bytes) -> None:
        self._sent += 1
        text = base64.b64encode(data).decode()
        await self._send(f"{self._sent} {len(text)}\n{text}")

    async def close_input(self) -> None:
        await self._executions.send_std_in(self._id, devbox_id=self._devbox, signal="EOF")

    async def keep_alive(self) -> None:
        """Shells that we leave behind end by themselves, or they might count as activity for ever."""
        await self._send("0 0\n")

    async def _send(self, text: str) -> None:
        if not (await self._executions.send_std_in(self._id, devbox_id=self._devbox, text=text)).success:
            raise OSError("Runloop did not take the input")

    async def _printed(self) -> AsyncIterator[str]:
        offset, failures = None, 0
        while failures <= _RESUMES:
            await asyncio.sleep(max(failures - 1, 0))
            with suppress(APIConnectionError, httpx.TransportError):
                async with await self._executions.stream_stdout_updates(
                    self._id, devbox_id=self._devbox, offset=omit if offset is None else str(offset)
                ) as chunks:
                    async for chunk in chunks:
                        if chunk.offset != offset:
                            offset, failures = chunk.offset, 0
                        yield chunk.output
            failures += 1


PROVIDER = _Runloop
