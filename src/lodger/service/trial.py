"""Trying a channel's credentials with no service running, for `setup`, `doctor` and `import`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lodger.service.channels import make_channel
from lodger.service.channels.channel import Incoming


class _Nobody:
    async def receive(self, message: Incoming) -> None:
        raise AssertionError("a check does not listen")

    async def knows(self, sender: str) -> bool:
        return False

    async def recall(self, key: str) -> None: ...

    async def remember(self, key: str, value: Any) -> None: ...


def check_channel_settings(name: str, table: dict[str, Any], variables: Mapping[str, str], file: Path) -> None:
    """It connects nowhere."""
    make_channel(name, table, variables, file, _Nobody())


async def try_channel(name: str, table: dict[str, Any], variables: Mapping[str, str], file: Path) -> str:
    """Says who we are there."""
    channel = make_channel(name, table, variables, file, _Nobody())
    try:
        return await channel.check()
    finally:
        await channel.close()
