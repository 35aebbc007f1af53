"""What a profile adds to cloud sandboxes: their keys, their deletion, and the way back for their files."""

import asyncio
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from lodger.core.errors import LodgerError, UsageError
from lodger.core.paths import expanded
from lodger.environments import environment as port
from lodger.environments.settings import CLOUD_KINDS
from lodger.extensions.coding import Coding
from lodger.runtime.commands import Command, Invocation
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension

MAX_DOWNLOAD_BYTES = 500_000_000
_DOWNLOAD_SECONDS = 1800
# Said again here, so that a session which has no sandbox need not import their classes.
_KEY_NAMES = ("MODAL_TOKEN_SECRET", "DAYTONA_API_KEY", "RUNLOOP_API_KEY")


class CloudAccounts(Extension):
    """For every session, since one may have had a sandbox under other settings."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables
        self.secrets = [variables[name] for name in _KEY_NAMES if variables.get(name)]

    async def on_delete(self, context: Context) -> None:
        from lodger.environments.cloud.kinds import KINDS

        for kind in CLOUD_KINDS:
            await KINDS[kind](variables=self._variables).erase(context)


class Downloads(Extension):
    """The archive is never unpacked here, since whatever ran in the sandbox may have shaped it."""

    def __init__(self, coding: Coding, folder: Path) -> None:
        self._coding, self._folder = coding, folder
        self.commands = [Command(self._download, usage="[FILE]")]

    async def _download(self, invocation: Invocation) -> str:
        """Save the sandbox's project on this machine, as a .tar.gz file."""
        file = self._folder / expanded(invocation.text.strip() or time.strftime("sandbox-%Y%m%d-%H%M%S.tar.gz"))
        try:
            archive = file.open("xb")
        except (OSError, ValueError) as error:
            raise UsageError(f"{file} can't be made: {getattr(error, 'strerror', error)}. Name another.") from None
        try:
            with archive:
                async with invocation.session.hold(create=True) as context, asyncio.timeout(_DOWNLOAD_SECONDS):
                    await _pack(self._coding.environment_of(context), str(self._coding.folder), archive)
        except BaseException as error:
            file.unlink()
            if isinstance(error, OSError):
                raise LodgerError(f"Nothing was saved: {error.strerror or str(error) or 'it took too long'}.") from None
            raise
        return f"Saved {self._coding.folder} as {file} ({file.stat().st_size:,} bytes)."


async def _pack(environment: port.Environment, folder: str, archive: IO[bytes]) -> None:
    chunks: asyncio.Queue[bytes] = asyncio.Queue()
    process = await environment.spawn(port.Command("tar -czf - . 2>/dev/null", folder), chunks.put_nowait)
    ending = asyncio.create_task(process.wait())
    ending.add_done_callback(lambda _: chunks.put_nowait(b""))
    try:
        while chunk := await chunks.get():
            if archive.tell() + len(chunk) > MAX_DOWNLOAD_BYTES:
                raise OSError(f"the archive would be over {MAX_DOWNLOAD_BYTES // 10**6} MB")
            archive.write(chunk)
        if status := ending.result():
            raise OSError(f"tar failed with status {status}, as it does if files change meanwhile")
    finally:
        await process.kill()
