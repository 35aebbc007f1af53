"""The worker processes of the service. They are started when tasks are due, and end when none is."""

import asyncio
import sys
import time
from asyncio.subprocess import Process
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from lodger.extensions.board.outlook import Outlook
from lodger.service.config import Config
from lodger.service.logs import log
from lodger.stores.store import StoreError

_LOOK_SECONDS = 1
_REST_SECONDS = 30  # after one has failed, as with broken settings


class Crew:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._outlook = Outlook(config.store)
        self._workers: dict[asyncio.Task[None], Process] = {}
        self._rests_until = 0.0
        self._is_open = True

    async def run(self) -> None:
        try:
            while True:
                await asyncio.sleep(_LOOK_SECONDS)
                with suppress(StoreError):  # the lanes report it
                    wanted = min(len(await self._outlook.due()), self._config.settings.board.workers)
                    while self._is_open and len(self._workers) < wanted and time.monotonic() >= self._rests_until:
                        await self._start()
        finally:
            await self._dismiss()

    async def close(self) -> None:
        """Their tasks go on at the next start."""
        self._is_open = False
        await self._dismiss()

    async def _dismiss(self) -> None:
        for process in self._workers.values():
            with suppress(ProcessLookupError):
                process.terminate()
        if self._workers:
            await asyncio.wait(self._workers)

    async def _start(self) -> None:
        arguments = ["-P", "-m", "lodger", "worker", "--until-idle", "--until-eof"]
        if name := self._config.profile.name:
            arguments += "--profile", name
        try:
            process = await asyncio.create_subprocess_exec(
                sys.executable, *arguments, stdin=PIPE, stdout=DEVNULL, stderr=PIPE, start_new_session=True
            )
        except OSError as error:
            self._note_failure(str(error))
        else:
            watch = asyncio.create_task(self._watch(process))
            self._workers[watch] = process
            watch.add_done_callback(self._workers.pop)

    async def _watch(self, process: Process) -> None:
        assert process.stderr and process.stdin
        last_words = b""
        while piece := await process.stderr.read(65_536):
            last_words = (last_words + piece)[-1_000:]
        if await process.wait() > 0:  # one that a signal ended is replaced at once
            self._note_failure(last_words.decode(errors="replace").strip())
        process.stdin.close()

    def _note_failure(self, cause: str) -> None:
        log.error("worker failed", error=cause)
        self._rests_until = time.monotonic() + _REST_SECONDS
