"""What the API asks of a session's agent, other than a turn. It is done here, or by the machine that has its folder."""

import asyncio
import time
from typing import Literal

import msgspec
from msgspec import Struct

from lodger.core.deltas import Notice
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Input
from lodger.models.model import ModelError
from lodger.runtime.commands import (
    Choose,
    Configure,
    Copy,
    Draft,
    Invocation,
    Quit,
    Send,
    Show,
    Switch,
    Table,
    find_command,
)
from lodger.runtime.ids import new_id
from lodger.runtime.inputs import as_input
from lodger.service.config import Config
from lodger.service.lanes import Lanes
from lodger.service.machines import Elsewhere, absence
from lodger.service.residents import Residents
from lodger.service.roles import commands_for
from lodger.service.seats import Seat
from lodger.stores.store import StoreError

Kind = Literal["list", "command", "erase"]
_REPORTS = "service.reports"
_PATIENCE_SECONDS, _LOOK_SECONDS = 300, 0.1


class Errand(Struct, frozen=True):
    id: str
    session: str
    seat: Seat
    kind: Kind
    line: str
    deadline: float


class Begin(Struct, frozen=True, tag="begin"):
    """A `Send`, in a form that can be stored."""

    said: Input | None


class Report(Struct, frozen=True):
    outcome: Show | Table | Choose | Draft | Switch | Copy | Configure | Quit | Begin | None = None
    notices: list[str] = []
    commands: dict[str, tuple[str, str]] = {}  # the usage and the description of each
    failure: str = ""
    is_misuse: bool = False


class Errands:
    def __init__(self, config: Config, residents: Residents) -> None:
        self.lanes = Lanes(config.store, "service.errands", Errand, self._do_for_another, remembers=False)
        self._config, self._residents = config, residents

    async def run(self, session: str, seat: Seat, kind: Kind, line: str = "") -> Report:
        errand = Errand(new_id(), session, seat, kind, self._config.mask(line), time.time() + _PATIENCE_SECONDS)
        try:
            return await self._do(errand)
        except Elsewhere as elsewhere:
            if await absence(self._config.store, elsewhere.machine):
                raise UsageError(
                    f"The machine {elsewhere.machine} has this session's folder, but no running worker."
                ) from None
        await self.lanes.add(errand.id, errand.id, errand)
        if (report := await self._await_report(errand)).failure:
            raise (UsageError if report.is_misuse else LodgerError)(report.failure)
        return report

    async def _do(self, errand: Errand) -> Report:
        notices: list[str] = []

        def hear(news: object) -> None:
            if isinstance(news, Notice):
                notices.append(news.text)

        async with self._residents.open(errand.session, errand.seat, settles=False) as resident:
            commands = commands_for(resident.role.name, resident.agent.commands)
            if errand.kind == "list":
                return Report(commands={name: (each.usage, each.description) for name, each in commands.items()})
            if errand.kind == "erase":
                await resident.session.delete()
                return Report()
            command, text = find_command(errand.line, commands)
            try:
                outcome = await command.run(Invocation(text, resident.session, commands, hear))
            except (ModelError, StoreError):  # whose causes are the owner's
                raise
            except LodgerError as error:  # as when the session is at work
                raise UsageError(str(error)) from error
        if isinstance(outcome, Send):
            said = None if outcome.prompt is None else as_input(outcome.prompt, "steer")
            return self._config.mask(Report(Begin(said), notices))
        return self._config.mask(Report(outcome, notices))

    async def _do_for_another(self, errand: Errand, may_have_begun: bool) -> None:
        if time.time() > errand.deadline:
            return
        try:
            if may_have_begun and errand.kind == "command":
                raise LodgerError("A worker died, so the command may or may not have run. Check, and send it again.")
            report = await self._do(errand)
        except StoreError:
            raise
        except LodgerError as error:
            report = Report(failure=self._config.mask(str(error)), is_misuse=isinstance(error, UsageError))
        await self._config.store.records.put(_REPORTS, errand.id, report)

    async def _await_report(self, errand: Errand) -> Report:
        records = self._config.store.records
        while not (record := await records.get(_REPORTS, errand.id)):
            if time.time() > errand.deadline:
                raise LodgerError(f"The machine with this session's folder has not answered in {_PATIENCE_SECONDS} s.")
            await asyncio.sleep(_LOOK_SECONDS)
        await records.delete(_REPORTS, errand.id)
        return msgspec.convert(record.value, Report)
