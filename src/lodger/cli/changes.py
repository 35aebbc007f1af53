"""The actions that `lodger memory` and `lodger skills` share: reading and reversing what was learnt."""

from argparse import Namespace
from collections.abc import Callable

from msgspec.structs import asdict

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import Actions, Command
from lodger.conversation.results import DONE
from lodger.conversation.wording import when
from lodger.core.errors import UsageError
from lodger.core.text import harmless, one_line
from lodger.extensions.learning.shelf import Shelf
from lodger.profile.profile import Profile


def shared(command: Command) -> Command:
    """It sees what other machines have learnt, and they what it changes."""

    async def run(profile: Profile, options: Namespace) -> int:
        await profile.share()
        status = await command(profile, options)
        await profile.share()
        return status

    return run


def add_history(actions: Actions, shelf_of: Callable[[Profile], Shelf]) -> None:
    log, accept, revert = (
        actions.add("log", _log, json=True),
        actions.add("accept", _accept),
        actions.add("revert", _revert),
    )
    log.add_argument("id", nargs="?", metavar="ID")
    for action in (accept, revert):
        action.add_argument("id", metavar="ID")
    for action in (log, accept, revert):
        action.set_defaults(shelf_of=shelf_of)


async def _log(profile: Profile, options: Namespace) -> int:
    """List the agent's changes, newest first, or show one's diff."""
    changes = [each for each in reversed(options.shelf_of(profile).history()) if options.id in (None, each.id)]
    if options.id and not changes:
        raise UsageError(f"There is no change {options.id!r}.")
    if options.json:
        fields = ("id", "time", "session", "summary", "status")
        say_json([{name: asdict(each)[name] for name in fields} | {"diff": each.diff} for each in changes])
    elif changes:
        rows = [(each.id, when(each.time), each.status, each.session, one_line(each.summary, 70)) for each in changes]
        say_table([("ID", "WHEN", "STATUS", "SESSION", "CHANGE"), *rows])
        if options.id:
            say(harmless(changes[0].diff))
    else:
        note("The agent has changed nothing here.")
    return DONE


async def _accept(profile: Profile, options: Namespace) -> int:
    """Make a change that is held."""
    note(f"Made: {one_line(options.shelf_of(profile).accept(options.id).summary)}")
    return DONE


async def _revert(profile: Profile, options: Namespace) -> int:
    """Take a change back, or reject one that is held."""
    change = options.shelf_of(profile).revert(options.id)
    note(f"{change.status.capitalize()}: {one_line(change.summary)}")
    return DONE
