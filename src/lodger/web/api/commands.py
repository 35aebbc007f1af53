"""Slash commands."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lodger.runtime.commands import Choose, Configure, Copy, Draft, Show, Switch, Table
from lodger.runtime.ids import new_id
from lodger.service.errands import Begin
from lodger.service.seats import take_seat
from lodger.web.api.shapes import Listing, Strict
from lodger.web.callers import Caller
from lodger.web.turns import seat_in, send


class Described(Struct, frozen=True):
    id: str
    usage: str
    description: str


class Line(Strict, frozen=True):
    line: Annotated[str, Meta(pattern="^/", max_length=100_000)]


class Ran(Struct, frozen=True):
    """`outcome` is for you to draw. It is null if there is nothing to show, as when a turn was begun."""

    outcome: Show | Table | Choose | Draft | Switch | Copy | None
    notices: list[str]


async def list_commands(caller: Caller, id: str) -> Listing[Described]:
    """Those that you may run in this session."""
    report = await caller.service.errands.run(id, await seat_in(caller, id), "list")
    return Listing([Described(name, *about) for name, about in sorted(report.commands.items())])


async def run_command(caller: Caller, id: str, body: Line) -> Ran:
    """Runs one, such as `/compact`."""
    seat = await seat_in(caller, id)
    report = await caller.service.errands.run(id, seat, "command", body.line)
    outcome, notices = report.outcome, report.notices if caller.is_owner else []  # one may name a failure's cause
    match outcome:
        case Begin():
            await send(caller, id, outcome.said, new_id())
        case Configure():
            caller.check_model(outcome.model)
            chosen = replace(seat, model=outcome.model or seat.model, thinking=outcome.thinking or seat.thinking)
            await take_seat(caller.store, id, chosen)
            notices.append(f"From the next turn on: {outcome.model or outcome.thinking}")
        case Show() | Table() | Choose() | Draft() | Switch() | Copy():
            return Ran(outcome, notices)
    return Ran(None, notices)
