"""`lodger backup`."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from lodger.cli.console import note, say
from lodger.cli.parsers import Parser
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError
from lodger.profile.backups.layout import new_file
from lodger.profile.backups.packing import back_up
from lodger.profile.home import find_home
from lodger.profile.settings import read_settings

_LINES_SHOWN = 10


def parse(arguments: list[str]) -> Namespace:
    description = "Save the settings, keys, sessions, memory, skills and workspaces in one private archive."
    parser = Parser(prog="lodger backup", description=description)
    parser.add_argument(
        "file", nargs="?", type=Path, metavar="FILE", help="by default, a new one in the home's backups"
    )
    return parser.runs_bare(_run, yes="replace FILE if it exists").parse_args(arguments)


def _run(options: Namespace) -> int:
    home = find_home(options.profile)
    if not home.is_dir():
        raise UsageError(f"There is no home at {home}, so there is nothing to save. Check LODGER_HOME.")
    file = options.file or new_file(home, "lodger")
    if not options.file:
        file.parent.mkdir(0o700, exist_ok=True)
    if file.exists() and not file.is_file():
        raise UsageError(f"{file} is not a file. Name the archive itself, as in lodger.tar.gz.")
    if file.exists() and not options.yes:
        raise UsageError(f"{file} exists. Name another file, or add --yes to replace it.")
    left_out = back_up(home, file)
    for line in left_out[:_LINES_SHOWN]:
        note(f"Left out {line}.")
    if len(left_out) > _LINES_SHOWN:
        note(f"Left out {len(left_out) - _LINES_SHOWN:,} more.")
    note("The backup holds your keys and is not encrypted. Keep it private.")
    with suppress(UsageError):
        if read_settings(home / "config.toml").store:
            note("The store is in PostgreSQL, so its sessions are not in the backup. Save those with pg_dump.")
    say(str(file))
    return DONE
