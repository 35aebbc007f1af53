"""One session's sandbox, as an environment."""

from __future__ import annotations

import asyncio
import errno
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lodger.core.globs import covers_host
from lodger.environments.environment import Boundary, Command, Containment, Environment, OnOutput, Process
from lodger.environments.local import Local, with_home
from lodger.environments.sandbox import Sandbox, bubblewrap, defaults, kinds
from lodger.environments.sandbox.bounds import Bounds

if TYPE_CHECKING:
    from lodger.environments.sandbox.running import Running


class _Outside(Local):
    def _on_disk(self, path: str, *, to_write: bool = False) -> str:
        """A person approved this very path, so a link that has since been put in its way is not followed."""
        return path


class Confined(Local):
    """The file tools work from outside, within the same bounds, so a turn that runs no command starts nothing."""

    def __init__(self, settings: Sandbox, boundary: Boundary) -> None:
        best = next(kinds.available(settings.kind), None)
        self.description = settings.description
        self.warning = None if best or settings.required else kinds.NONE_HERE
        self._settings = settings
        self._denied_domains = boundary.denied_domains
        self._may_send, self._on_reach = boundary.may_send, boundary.on_reach
        self._bounds = Bounds(boundary, settings.allow_writes, has_own_tmp=best is bubblewrap)
        self._running: Running | None = None
        self._starting = asyncio.Lock()

    async def resolve(self, path: str) -> str:
        return await super().resolve(path) if self.warning else self._bounds.resolve(with_home(path))

    async def spawn(self, command: Command, on_output: OnOutput) -> Process:
        running = await self._ready()
        return await (running.spawn if running else super().spawn)(command, on_output)

    async def containment(self) -> Containment | None:
        running = self._running or await self._ready()
        if running is None:
            return None
        return replace(running.kind.containment(), is_read_only=self._bounds.is_read_only, holds_network=True)

    def outside(self) -> Environment | None:
        return None if self.warning else _Outside()

    def may_write(self, path: str) -> bool | None:
        try:
            self._on_disk(path, to_write=True)
        except OSError:
            return False
        return None if self.warning else True

    def may_reach(self, host: str) -> bool:
        name, _, port = host.partition(":")
        return bool(self.warning) or self._permits(name, int(port) if port.isdigit() else 443, ())

    async def close(self) -> None:
        if self._running:
            await self._running.end()

    def _on_disk(self, path: str, *, to_write: bool = False) -> str:
        return super()._on_disk(path) if self.warning else self._bounds.on_disk(path, to_write=to_write)

    def _permits(self, host: str, port: int, granted: Sequence[str]) -> bool:
        allowed = (*self._settings.allow_domains, *granted, *defaults.registries())
        is_denied = any(covers_host(pattern, host, port) for pattern in self._denied_domains)
        return not is_denied and any(covers_host(pattern, host, port) for pattern in allowed)

    def _permits_now(self, host: str, port: int, granted: Sequence[str]) -> bool:
        may = self._permits(host, port, granted) and (self._may_send is None or self._may_send(host))
        if may and self._on_reach and not any(covers_host(pattern, host, port) for pattern in defaults.registries()):
            self._on_reach()
        return may

    async def _ready(self) -> Running | None:
        """None if there is no sandbox to be had, and none is required."""
        async with self._starting:
            if self._running and self._running.is_alive:
                with suppress(OSError):  # then it starts afresh, at the cost of its background commands
                    await self._running.renew_guards()
                    return self._running
            await self.close()
            if not self.warning:
                await self._start()
            return self._running

    async def _start(self) -> None:
        """Once one kind has worked, no weaker one takes its place."""
        failures = []
        for kind in [self._running.kind] if self._running else kinds.available(self._settings.kind):
            self._bounds.has_own_tmp = kind is bubblewrap
            try:
                self._running = await self._started(kind)
            except OSError as error:
                failures.append(f"{kind.containment().kind}: {error.strerror or error}.")
            else:
                return
        problem = f"No sandbox works here. {' '.join(failures)}" if failures else kinds.NONE_HERE
        if self._settings.required or self._running:
            raise OSError(errno.EPERM, problem.removesuffix("."))
        self.warning = problem

    async def _started(self, kind: kinds.Kind, tries: int = 3) -> Running:
        from lodger.environments.sandbox.running import Running

        running = Running(kind, self._settings, self._bounds, self._permits_now)
        try:
            await running.start()
        except OSError as error:
            if tries == 1 or not bubblewrap.lost_a_path(error):
                raise
            return await self._started(kind, tries - 1)
        return running
