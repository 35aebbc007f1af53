"""The agents of the sessions that are in use. Each is made anew when its terms change, and let go when idle."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec.structs import replace

from lodger.core.errors import LodgerError
from lodger.profile.anchors import machine_of, machine_of_workspace, needs_folder
from lodger.profile.environments import kept_environment
from lodger.service.config import Config
from lodger.service.limits import NO_ACCESS
from lodger.service.logs import log
from lodger.service.machines import Elsewhere
from lodger.service.outbox import Outbox
from lodger.service.resident import Resident, Terms
from lodger.service.roles import lesser
from lodger.service.seats import Seat

_LINGER_SECONDS = 120  # for the next message to find its sandbox running, and for a review to finish
_MAX_LINGERING = 50


class Residents:
    def __init__(self, config: Config, outbox: Outbox, extensions_for: Callable[[Seat], Iterable[object]]) -> None:
        self._config = config
        self._outbox = outbox
        self._extensions_for = extensions_for
        self._residents: dict[str, Resident] = {}
        self._leaving: dict[str, asyncio.Task[None]] = {}

    def __len__(self) -> int:
        return len(self._residents)

    @asynccontextmanager
    async def open(
        self, id: str, seat: Seat, *, for_turn: bool = False, settles: bool = True
    ) -> AsyncIterator[Resident]:
        """New terms count once nobody is using the old. A turn waits for that, so it never begins on lapsed rights.

        Raises `Elsewhere` if another machine has its folder. If none has yet and this `settles` it, this one does.
        """
        terms = await self._terms(id, seat)
        if (machine := await self._machine(id, terms, settles)) not in (None, self._config.store.machine):
            raise Elsewhere(str(machine))
        while for_turn and (old := self._residents.get(id)) and old.terms != terms and old.users:
            await old.is_unused.wait()
            terms = await self._terms(id, seat)
        await self._retire_if_outdated(id, terms)
        while leaving := self._leaving.get(id):
            await asyncio.wait([leaving])
        resident = self._residents.pop(id, None) or Resident(self._config, id, terms, seat, self._extensions_for(seat))
        self._residents[id] = resident  # so that they stand in the order of their use
        if for_turn or not resident.users:
            resident.work_for(seat)
        with resident.in_use():
            yield resident

    async def machine_for(self, id: str, seat: Seat) -> str | None:
        """The one that has its folder, if it needs one and several share the store."""
        return await self._machine(id, await self._terms(id, seat), False) if self._config.store.machine else None

    async def tidy(self) -> None:
        idle = [
            (id, each) for id, each in list(self._residents.items()) if not (await each.has_commands() or each.users)
        ]
        for number, (id, each) in enumerate(reversed(idle)):
            is_due = number >= _MAX_LINGERING or each.idle_since < time.monotonic() - _LINGER_SECONDS
            if is_due and not each.users and self._residents.get(id) is each:
                self._let_go(id)

    async def close(self) -> None:
        for id in [id for id, each in self._residents.items() if not each.users]:
            self._let_go(id)
        await asyncio.gather(*self._leaving.values())

    async def _retire_if_outdated(self, id: str, terms: Terms) -> None:
        """That ends its background commands, so settings that bound nothing wait for those."""
        if not (old := self._residents.get(id)) or (old.terms, old.version) == (terms, self._config.version):
            return
        has_commands = await old.has_commands()
        if old.users or self._residents.get(id) is not old or (has_commands and old.terms == terms):
            return
        self._let_go(id)
        if has_commands and terms.seat.address:
            self._outbox.mention(terms.seat.address, "The rules have changed, so I ended my background commands.")

    def _let_go(self, id: str) -> None:
        async def close(resident: Resident) -> None:
            try:
                await resident.session.close()
            except Exception:
                log.exception("session not closed", session=id)
            finally:
                del self._leaving[id]

        self._leaving[id] = asyncio.create_task(close(self._residents.pop(id)))

    async def _machine(self, id: str, terms: Terms, settles: bool) -> str | None:
        store, role = self._config.store, terms.role
        if not store.machine or role.tools == () or not needs_folder(self._config.settings, role.environment):
            return None
        own = await machine_of(store, await store.log.info(id))
        return own or await machine_of_workspace(store, terms.seat.scope, claim=settles)

    async def _terms(self, id: str, seat: Seat) -> Terms:
        config = self._config
        person, info = await config.person(seat.identity), await config.store.log.info(id)
        if not person or not (seat.is_group or person.scope == seat.scope) or (info and info.scope != seat.scope):
            raise LodgerError(NO_ACCESS)
        role = config.roles[lesser(person.role, seat.role)]
        channel = config.channels.get(seat.channel)
        if channel and (narrower := channel.settings.tools) is not None:
            role = replace(role, tools=tuple(filter(role.lists, narrower)))
        folder = config.folder_of(seat.scope)
        if role.name == "owner":  # whose session may have begun in a terminal
            kept = await kept_environment(config.store, info)
            role = replace(role, environment=(channel and channel.settings.environment) or kept or role.environment)
            begun_in = Path(info.folder) if info and info.folder else folder
            is_workspace = config.store.machine and begun_in.parts[-2:] == config.profile.folder.parts[-2:]
            folder = config.profile.folder if is_workspace else begun_in  # another machine's home may lie elsewhere
        now = config.settings
        guards = now.permissions, now.sandbox, now.environment, now.environments, now.hooks, now.budget
        return Terms(replace(seat, identity="", model=None, thinking=None), role, folder, guards)
