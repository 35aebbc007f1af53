"""`lodger usage`: the ledger, added up."""

import time
from argparse import Namespace

from msgspec.structs import asdict

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import Parser, count
from lodger.conversation.results import DONE
from lodger.core.content import Usage
from lodger.core.text import dollars, one_line
from lodger.profile.profile import Profile
from lodger.stores.store import Spent, day_of

_GROUPS = ("day", "model", "session")
_SESSIONS_SHOWN = 10  # unless they are asked for


def parse(arguments: list[str]) -> Namespace:
    parser = Parser(prog="lodger usage", description="Tokens and cost, of every request that gave a reply.")
    parser.add_argument("--by", choices=_GROUPS, help="one table only; with --json the default is day")
    parser.add_argument("--days", type=count, default=30, metavar="N", help="how far back, with today (default 30)")
    parser.add_argument("--json", action="store_true", help="print one JSON array")
    return parser.runs(_run).parse_args(arguments)


async def _run(profile: Profile, options: Namespace) -> int:
    ledger = await profile.store.log.spending(since=day_of(max(time.time() - (options.days - 1) * 86_400, 0)))
    if options.json:
        say_json([_as_object(name, some) for name, some in _grouped(ledger, options.by or "day")])
        return DONE
    if not ledger:
        note(f"Nothing was used in the last {options.days} days.")
        return DONE
    titles = {info.id: one_line(info.title, 30) for info in await profile.store.log.sessions()} | {"": "(deleted)"}
    rows: list[tuple[str, ...]] = []
    for by in [options.by] if options.by else _GROUPS:
        groups = _grouped(ledger, by)[: _SESSIONS_SHOWN if by == "session" and not options.by else None]
        rows.append((by.upper(), "REQUESTS", "IN", "CACHED", "OUT", "COST"))
        rows += [_row(f"{name} {titles.get(name, '')}".strip(), some) for name, some in groups] + [("",) * 6]
    say_table([*rows, _row("Total", ledger)])
    if unpriced := sorted({entry.model for entry in ledger if entry.unpriced}):
        say(f"The cost leaves out what has no known price: {', '.join(unpriced)}.")
    return DONE


def _grouped(ledger: list[Spent], by: str) -> list[tuple[str, list[Spent]]]:
    """Days in order, and anything else dearest first."""
    groups: dict[str, list[Spent]] = {}
    for entry in ledger:
        groups.setdefault(getattr(entry, by), []).append(entry)
    return sorted(groups.items(), key=lambda group: 0 if by == "day" else -(_total(group[1]).cost or 0))


def _total(entries: list[Spent]) -> Usage:
    return sum((entry.usage for entry in entries), Usage())


def _row(name: str, entries: list[Spent]) -> tuple[str, ...]:
    usage = _total(entries)
    or_more = "+" if any(each.unpriced for each in entries) else ""
    cost = "no price" if usage.cost is None else dollars(usage.cost) + or_more
    counts = sum(entry.requests for entry in entries), usage.input, usage.cache_read, usage.output
    return name, *(f"{each:,}" for each in counts), cost


def _as_object(name: str, entries: list[Spent]) -> dict[str, object]:
    counts = {field: sum(getattr(entry, field) for entry in entries) for field in ("requests", "unpriced")}
    return {"id": name, **counts, **asdict(_total(entries))}
