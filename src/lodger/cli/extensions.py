"""`lodger extensions`."""

from argparse import Namespace
from pathlib import Path

from lodger.cli.console import note, say_json, say_table
from lodger.cli.parsers import Actions, invocation
from lodger.conversation.results import DONE
from lodger.core.text import mend
from lodger.profile.additions import Addition
from lodger.profile.files import files_in
from lodger.profile.profile import Profile
from lodger.profile.project import EXTENSIONS


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("extensions", "Python files in the home or the project, and installed packages.")
    actions.add("list", _list, json=True)
    return actions.parser.parse_args(arguments)


async def _list(profile: Profile, options: Namespace) -> int:
    """Load the extensions, and list them with whatever is wrong."""
    folder = profile.project.root / EXTENSIONS
    untrusted = files_in(folder, ".py") if folder in profile.untrusted else []
    tried = [each for each in profile.additions if each.kind == "extension"]
    rows = [*map(_tried, tried), *map(_untrusted, untrusted)]
    if options.json:
        say_json(rows)
        return DONE
    say_table([(row["id"], row["status"], row["problem"] or row["origin"]) for row in rows])
    if untrusted:
        note(f"To load the project's: {invocation(options)} trust")
    if not rows:
        note(f"There are no extensions. Put a Python file in {profile.home / 'extensions'}.")
    return DONE


def _tried(addition: Addition) -> dict[str, str]:
    status = "broken" if addition.problem else "loaded"
    return {"id": addition.name, "status": status, "origin": addition.origin, "problem": addition.problem}


def _untrusted(file: Path) -> dict[str, str]:
    return {"id": mend(file.stem), "status": "untrusted", "origin": mend(str(file)), "problem": ""}
