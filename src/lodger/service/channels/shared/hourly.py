"""A limit on how often something happens in an hour, which a restart does not lift."""

import time

from lodger.service.channels.channel import Host

_HOUR = 3_600


class HourlyLimit:
    def __init__(self, host: Host, key: str, most: int) -> None:
        self._host = host
        self._key = key
        self._most = most

    async def is_reached(self) -> bool:
        return len(await self._recent()) >= self._most

    async def count(self) -> None:
        await self._host.remember(self._key, [*await self._recent(), time.time()])

    async def _recent(self) -> list[float]:
        return [at for at in await self._host.recall(self._key) or () if at > time.time() - _HOUR]
