"""Slash commands."""

from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from lodger.core.deltas import Notice
from lodger.runtime.commands import Choose, Configure, Copy, Draft, Invocation, Send, Show, Switch, Table, find_command
from lodger.runtime.inputs import as_input
from lodger.runtime.journal import new_id
from lodger.service.roles import commands_for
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
    async with caller.service.residents.open(id, await seat_in(caller, id)) as resident:
        commands = commands_for(resident.role.name, resident.agent.commands)
    return Listing([Described(name, each.usage, each.description) for name, each in sorted(commands.items())])


async def run_command(caller: Caller, id: str, body: Line) -> Ran:
    """Runs one, such as `/compact`."""
    seat, notices = await seat_in(caller, id), list[str]()

    def hear(news: object) -> None:
        if isinstance(news, Notice) and caller.is_owner:  # a notice may name a failure's cause
            notices.append(caller.config.mask(news.text))

    async with caller.service.residents.open(id, seat) as resident:
        commands = commands_for(resident.role.name, resident.agent.commands)
        command, text = find_command(body.line, commands)
        outcome = await command.run(Invocation(text, resident.session, commands, hear))
    match outcome:
        case Send():
            await send(caller, id, None if outcome.prompt is None else as_input(outcome.prompt, "steer"), new_id())
        case Configure():
            caller.check_model(outcome.model)
            chosen = replace(seat, model=outcome.model or seat.model, thinking=outcome.thinking or seat.thinking)
            await take_seat(caller.store, id, chosen)
            notices.append(f"From the next turn on: {outcome.model or outcome.thinking}")
        case Show() | Table() | Choose() | Draft() | Switch() | Copy():
            return Ran(caller.config.mask(outcome), notices)
    return Ran(None, notices)
