"""`lodger service`."""

import asyncio
import shlex
import subprocess
from argparse import Namespace
from pathlib import Path

from lodger.cli.console import confirm, note, say
from lodger.cli.parsers import Actions, count, invocation
from lodger.cli.serve import is_running_here
from lodger.conversation.results import DONE, FAILED
from lodger.core.errors import LodgerError, UsageError
from lodger.profile.home import STORE
from lodger.profile.profile import Profile
from lodger.service.managers import Manager, manager_of, run
from lodger.service.units import Launch
from lodger.stores import SQLiteStore


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("service", "Have systemd or launchd keep `lodger serve` running.")
    actions.add_bare("install", _install).add_argument("--print", action="store_true", help="only show the file")
    actions.add_bare("uninstall", _uninstall)
    actions.add_bare("status", _status)
    logs = actions.add_bare("logs", _logs)
    logs.add_argument("-n", "--lines", type=count, default=100, metavar="N", help="how many; by default 100")
    logs.add_argument("-f", "--follow", action="store_true", help="keep printing new ones")
    return actions.parser.parse_args(arguments)


def _install(options: Namespace) -> int:
    """Write the service's file, and start it now and from now on."""
    launch = Launch.of(options.profile)
    manager = manager_of(launch)
    if options.print:
        say(manager.text.rstrip())
        return DONE
    if not (options.yes or _may_write(manager)):
        return FAILED
    _stop(manager)
    launch.home.mkdir(0o700, parents=True, exist_ok=True)
    manager.prepare()
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    manager.file.write_bytes(manager.text.encode())
    manager.file.chmod(0o644)  # launchd refuses one that others may write
    note(f"Wrote {manager.file}")
    _start(manager, invocation(options))
    note(f"The service gets none of your shell's variables but PATH, so keys belong in {launch.home / '.env'}")
    if manager.advice:
        note(manager.advice)
    return DONE


def _may_write(manager: Manager) -> bool:
    """It may have been edited, or be that of another home or installation."""
    if not manager.file.exists() or manager.file.read_bytes() == manager.text.encode():
        return True
    differs = f"{manager.file} exists, and differs from what --print shows."
    return confirm(f"{differs} Replace it?", UsageError(f"{differs} To replace it, add --yes."))


def _start(manager: Manager, lodger: str) -> None:
    if not manager.answers():
        commands = "".join(f"\n  {shlex.join(command)}" for command in manager.start)
        note(f"It is not started, since {manager.name} does not answer here. Where it does, run:{commands}")
        note(f"Or have another supervisor run: {lodger} serve")
        return
    for command in manager.start:
        run(command)
    note(f"It is enabled and started. To see how it fares: {lodger} service status")


def _stop(manager: Manager) -> None:
    for command in manager.stop if manager.is_loaded() else ():
        run(command)


def _uninstall(options: Namespace) -> int:
    """Stop the service and remove its file. The home stays as it is."""
    manager = manager_of(Launch.of(options.profile))
    if not manager.file.exists():
        note(f"It is not installed: there is no {manager.file}")
        return DONE
    _stop(manager)
    manager.file.unlink()
    note(f"Removed {manager.file}")
    if not manager.answers():
        note(f"Nothing was stopped, since {manager.name} does not answer here.")
        return DONE
    for command in manager.forget:
        run(command)
    return DONE


def _status(options: Namespace) -> int:
    """Say whether it is installed, and whether it runs. The exit status is 0 if it runs."""
    launch = Launch.of(options.profile)
    manager = manager_of(launch)
    is_running = launch.home.is_dir() and asyncio.run(_is_lock_held(launch.home, options.profile))
    say(f"installed: {manager.file if manager.file.exists() else 'no'}")
    say(f"{manager.name}: {manager.state() if manager.answers() else 'does not answer'}")
    say(f"running: {'yes, a' if is_running else 'no, no'} process holds the service's lock in {launch.home}")
    return DONE if is_running else FAILED


async def _is_lock_held(home: Path, profile: str | None) -> bool:
    """However the service was started, and even if the settings have been broken since."""
    try:
        store = Profile(profile).store
    except UsageError:
        store = SQLiteStore(home / STORE)
    return await is_running_here(store)


def _logs(options: Namespace) -> int:
    """Print the service's latest log lines."""
    command = manager_of(Launch.of(options.profile)).logs(options.lines, options.follow)
    try:
        return FAILED if subprocess.call(command) else DONE
    except FileNotFoundError:
        raise LodgerError(f"There is no {command[0]} here. Look where your supervisor keeps the output.") from None
