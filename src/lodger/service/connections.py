"""Keeping each channel listening."""

import asyncio
import time
from collections.abc import Mapping
from functools import partial

from lodger.core.errors import LodgerError
from lodger.service.channels.channel import Channel, ChannelError
from lodger.service.config import Config
from lodger.service.logs import log
from lodger.service.machines import as_the_only_one

_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.25, 120
_SOUND_SECONDS = 60  # a connection that lasts so long, or brings a message, earns a quick return


class Connections:
    def __init__(self, config: Config, last_heard: Mapping[str, float]) -> None:
        self._last_heard = last_heard
        self._config = config
        self._listeners: dict[Channel, asyncio.Task[None]] = {}
        self._failed: dict[str, float] = {}

    def is_up(self, name: str) -> bool:
        """Since it last failed, it has brought a message or outlasted the longest wait between tries."""
        sound_until = max(self._last_heard.get(name, 0), time.monotonic() - _LONGEST_WAIT_SECONDS - _SOUND_SECONDS)
        return name not in self._failed or self._failed[name] < sound_until

    async def follow_settings(self) -> None:
        wanted = set(self._config.channels.values())
        for channel in self._listeners.keys() - wanted:
            await self._end(self._listeners.pop(channel))
            await channel.close()
        for channel in wanted - self._listeners.keys():
            self._listeners[channel] = asyncio.create_task(
                as_the_only_one(self._config.store, f"\nchannel/{channel.name}", partial(self._listen, channel))
            )

    async def stop_listening(self) -> None:
        await asyncio.gather(*map(self._end, self._listeners.values()))

    async def close(self) -> None:
        await self.stop_listening()
        await asyncio.gather(*(channel.close() for channel in self._listeners), return_exceptions=True)

    async def _listen(self, channel: Channel) -> None:
        wait = _FIRST_WAIT_SECONDS
        log.info("channel started", channel=channel.name)
        while True:
            began, least = time.monotonic(), 0.0
            try:
                await channel.listen()
            except Exception as error:
                self._failed[channel.name] = time.monotonic()
                report = log.warning if isinstance(error, LodgerError) else log.exception
                report("channel failed", channel=channel.name, error=str(error))
                if isinstance(error, ChannelError):
                    least = _LONGEST_WAIT_SECONDS if error.kind == "fatal" else error.retry_after
            if time.monotonic() - began > _SOUND_SECONDS or self._last_heard.get(channel.name, 0) > began:
                wait = _FIRST_WAIT_SECONDS
            await asyncio.sleep(max(wait, least))
            wait = min(2 * wait, _LONGEST_WAIT_SECONDS)

    @staticmethod
    async def _end(listener: asyncio.Task[None]) -> None:
        listener.cancel()
        await asyncio.wait([listener])
