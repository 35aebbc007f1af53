"""`lodger import`."""

import asyncio
from argparse import Namespace
from collections import Counter
from itertools import groupby
from pathlib import Path

from lodger.cli.asking import agrees
from lodger.cli.console import note, say, say_json
from lodger.cli.parsers import Parser
from lodger.conversation.results import DONE, FAILED
from lodger.core.errors import UsageError
from lodger.core.text import harmless
from lodger.importing.moving import Outcome, move_in
from lodger.importing.programs import PROGRAMS, Program

_PLURALS = {"memory": "memories", "person": "people"}
_COUNTED = ("session", "memory")  # there may be too many to name


def parse(arguments: list[str]) -> Namespace:
    about = "Brings over another agent's sessions, settings, memory and skills. It changes nothing there."
    parser = Parser(prog="lodger import", description=about)
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument(
        "path", nargs="?", type=Path, metavar="PATH", help="its home, if that is not in the usual place"
    )
    parser.add_argument("--dry-run", action="store_true", help="say what would come over, and change nothing")
    parser.add_argument("--json", action="store_true", help="print one JSON array")
    return parser.runs_bare(_run).parse_args(arguments)


def _run(options: Namespace) -> int:
    program = PROGRAMS[options.program]
    outcomes = _bring_over(program, program.home(options.path), options.profile, options.dry_run)
    if options.json:
        say_json(outcomes)
    else:
        say(_report(outcomes, options.dry_run))
    return FAILED if any(each.status == "failed" for each in outcomes) else DONE


def offer(profile: str | None, is_first_setup: bool) -> bool:
    """For `setup`: asks about each program that it finds. Whether a model came, with all that it needs."""
    has_model = False
    for program in PROGRAMS.values():
        try:
            source = program.home()
        except UsageError:
            continue
        question = f"Bring over your sessions and settings from {program.title} now? {source} stays as it is"
        if agrees(question, by_default=is_first_setup):
            outcomes = _bring_over(program, source, profile)
            note(f"{_report(outcomes)}\n")
            has_model |= Outcome("model", "setting", "imported", note="", profile=profile) in outcomes
    return has_model


def _bring_over(program: Program, source: Path, profile: str | None, is_dry: bool = False) -> list[Outcome]:
    async def gathered() -> list[Outcome]:
        return [each async for each in move_in(program, source, profile, is_dry)]

    note(f"Reading {source}.")
    return asyncio.run(gathered())


def _report(outcomes: list[Outcome], is_dry: bool = False) -> str:
    headings = {
        "imported": "Would come over" if is_dry else "Came over",
        "present": "Here already",
        "left": "Would stay behind" if is_dry else "Stayed behind",
        "failed": "Could not be read",
    }
    lines = []
    for profile, group in groupby(outcomes, lambda each: each.profile):
        ones = list(group)
        where = f", in the profile {profile}" if profile else ""
        for status, heading in headings.items():
            if alike := [each for each in ones if each.status == status]:
                lines += ["", f"{heading}{where}:", *_listed(alike)]
    if is_dry:
        lines += ["", "This was a dry run, and nothing was changed."]
    return harmless("\n".join(lines).strip() or "There is nothing to bring over.")


def _listed(alike: list[Outcome]) -> list[str]:
    lines = []
    if alike[0].status in ("imported", "present"):
        for kind, count in Counter(each.kind for each in alike).items():
            names = "" if kind in _COUNTED else f": {', '.join(each.id for each in alike if each.kind == kind)}"
            lines.append(f"  {count} {kind if count == 1 else _PLURALS.get(kind, f'{kind}s')}{names}")
    return [*lines, *(f"  - {each.kind} {each.id}: {each.note}" for each in alike if each.note)]
