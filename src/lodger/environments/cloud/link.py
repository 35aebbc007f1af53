"""The route to a cloud sandbox, from one start to the next stop. Its coroutines run in the background."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from lodger.environments.cloud.background import ServedChannel
from lodger.environments.cloud.provider import FarShell, Provider
from lodger.environments.remote.channel import Channel
from lodger.environments.remote.connection import Purpose
from lodger.environments.remote.shell import ANSWER_SECONDS

_SIGNS_OF_LIFE = 6  # in each idle time, so that a few may be lost
_LAST_OUTPUT_SECONDS = 5


class Link:
    def __init__(self, name: str, provider: Provider, explain: Callable[[Exception], str]) -> None:
        """The provider has been started."""
        self.name = name
        self.fell_idle = False
        self._provider, self._explain = provider, explain
        self._pulse = provider.order.idle / _SIGNS_OF_LIFE
        self._relays: dict[asyncio.Task[None], Purpose] = {}
        self._used = time.monotonic()
        self._is_lost = False

    def shell(self, purpose: Purpose) -> Channel:
        return ServedChannel(partial(self._serve, purpose))

    def undertaker(self) -> Channel:
        return ServedChannel(self._attend)

    def remedy(self, failure: str) -> str:
        return "Its image must have `sh`."

    async def _attend(self, channel: Channel) -> str:
        """Keeps the sandbox running until it is closed or idle."""
        while await _next_within(channel, self._pulse) is None and not self._is_lost:
            is_quiet = time.monotonic() - self._used > self._provider.order.idle
            if is_quiet and "command" not in self._relays.values():
                self.fell_idle = True
                break
            with suppress(Exception):  # the next may get through
                async with asyncio.timeout(2 * self._pulse):
                    await self._provider.keep_alive()
        await self._end()
        return ""

    async def _end(self) -> None:
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                try:
                    if not self._is_lost:  # or else another process may have the session, and the sandbox, by now
                        await self._provider.stop()
                finally:
                    await self._provider.close()
        except Exception as error:
            logging.getLogger("lodger").warning("Left %s to its own timer: %s", self.name, self._explain(error))

    async def _serve(self, purpose: Purpose, channel: Channel) -> str:
        relay = asyncio.create_task(self._relay(purpose, channel))
        self._relays[relay] = purpose
        try:
            await relay
        except Exception as error:
            return self._explain(error)
        finally:
            del self._relays[relay]
        return ""

    async def _relay(self, purpose: Purpose, channel: Channel) -> None:
        async with asyncio.timeout(ANSWER_SECONDS):
            shell = await self._provider.shell()
        feeding = asyncio.create_task(self._feed(channel, shell))
        passing = asyncio.create_task(self._pass_on(shell, channel))
        try:
            await asyncio.wait([feeding, passing], return_when=asyncio.FIRST_COMPLETED)
            if feeding.done() and (failure := feeding.exception()):  # as it does if the shell has just ended
                await asyncio.wait([passing], timeout=_LAST_OUTPUT_SECONDS)
                raise failure
            await passing
        finally:
            was_closed = feeding.done() and not feeding.exception()
            if purpose == "keeper" and passing.done() and not was_closed:
                self._is_lost = True
            feeding.cancel()
            passing.cancel()
            await asyncio.gather(feeding, passing, return_exceptions=True)

    async def _feed(self, channel: Channel, shell: FarShell) -> None:
        while (data := await _next_within(channel, self._pulse)) != b"":
            async with asyncio.timeout(ANSWER_SECONDS):
                if data:
                    self._used = time.monotonic()
                    await shell.write(data)
                else:
                    with suppress(Exception):  # the next may get through
                        await shell.keep_alive()
        with suppress(Exception):  # a short command has ended by now
            async with asyncio.timeout(ANSWER_SECONDS):
                await shell.close_input()

    async def _pass_on(self, shell: FarShell, channel: Channel) -> None:
        async for data in shell.output():
            self._used = time.monotonic()
            await channel.send(data)


async def _next_within(channel: Channel, seconds: float) -> bytes | None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            return await channel.receive()
    return None
