"""`lodger restore`. It reads no settings, so it works in a home that is empty or damaged."""

import asyncio
from argparse import Namespace
from pathlib import Path

from lodger.cli.console import confirm, note
from lodger.cli.parsers import Parser
from lodger.cli.serve import is_running_here
from lodger.conversation.results import DONE, FAILED
from lodger.core.errors import LodgerError, UsageError
from lodger.profile.backups.restoring import restore, working_folder
from lodger.profile.backups.unpacking import unpack
from lodger.profile.home import home_of
from lodger.profile.profile import Profile


def parse(arguments: list[str]) -> Namespace:
    description = "Replace what the home holds with a backup. The present state is saved first."
    parser = Parser(prog="lodger restore", description=description)
    parser.add_argument("file", type=Path, metavar="FILE", help="made by lodger backup")
    return parser.runs_bare(_run, yes="don't ask").parse_args(arguments)


def _run(options: Namespace) -> int:
    home = home_of(options.profile)
    if not options.file.is_file():
        raise UsageError(f"There is no file {options.file}. Backups are in {home / 'backups'} unless you named one.")
    if asyncio.run(_has_shared_service(options.profile)):
        raise LodgerError("Stop this machine's workers and servers first. With PostgreSQL they don't stand aside.")
    with working_folder(home) as unpacked:
        made = f"{unpack(options.file, unpacked).created.astimezone():%Y-%m-%d %H:%M}"
        unasked = UsageError(f"The backup of {made} is sound. To replace what {home} holds with it, add --yes.")
        if not (options.yes or confirm(f"Replace what {home} holds with the backup of {made}?", unasked)):
            return FAILED
        note("Restoring. A running service finishes its work first, and starts again afterwards.")
        kept = asyncio.run(restore(home, unpacked))
    note(f"Restored the backup of {made}. What was there before is in {' and '.join(map(str, kept))}")
    return DONE


async def _has_shared_service(profile: str | None) -> bool:
    try:
        store = Profile(profile).store
        return bool(store.machine) and await is_running_here(store)
    except LodgerError:  # a home that is damaged, or cut off from its database, can still be restored
        return False
