"""A sandbox from Landlock and seccomp, for Linux where bubblewrap can't run.

The other modules also run as the launcher, without the rest of Lodger: they import only the standard library and,
by relative names, each other.
"""

import errno
import json
import os
import sys
from pathlib import Path

from lodger.core.paths import expanded
from lodger.environments.environment import Containment, is_within
from lodger.environments.sandbox.landlock import kernel, rules, seccomp
from lodger.environments.sandbox.plan import Plan


def is_available() -> bool:
    return seccomp.knows_this_machine() and kernel.landlock_abi() >= rules.OLDEST_ABI and kernel.lends_descriptors()


def launcher(plan: Plan, proxy_port: int) -> list[str]:
    """Raises `OSError` if a writable folder is so wide that confining commands to it would protect little."""
    sessions = str(Path(plan.scratch).parent)
    _refuse_to_expose(plan.writable, plan.hidden, [sessions, *plan.walls])
    if plan.is_read_only and any(is_within(path, rules.SHARED_MEMORY) for path in plan.shown):
        raise OSError(errno.ENOTSUP, f"Landlock can't keep a project in {rules.SHARED_MEMORY} read-only")
    orders = {
        "abi": kernel.landlock_abi(),
        "writable": [*plan.writable, f"{plan.scratch}/tmp"],
        "readable": plan.readable,
        "hidden": [*plan.hidden, sessions, *plan.walls],
        "walls": plan.walls,
        "proxy_port": proxy_port,
        "keeps_modes": plan.is_read_only,
    }
    return [sys.executable, "-I", "-S", str(Path(__file__).with_name("launch.py")), json.dumps(orders)]


def containment() -> Containment:
    enforced = [
        "writes only to the project, its git folder, a cache, a private temp folder, /dev/shm and terminals",
        "hidden files outside the writable folders, and other sessions' files, are unreadable",
        "other processes' memory and variables are unreadable",
        "no network but the proxy and the session's own servers, on loopback",
        "no Unix sockets outside the writable folders",
        "no privileges, even for root",
    ]
    gaps = [
        "nothing in a writable folder is hidden or read-only: not git's hooks and config, nor the project's settings",
        "a path is surely hidden only if it existed when the sandbox started, and its name can still be listed",
        "modes, times and attributes of the user's files can be changed anywhere",
        "shared memory and the user's other terminals can be read and written",
        "other processes' command lines are visible, and other local programs can reach the session's servers",
    ]
    if kernel.landlock_abi() >= rules.SCOPES_ABI:
        enforced.append("no signals to other processes")
    else:
        gaps.append("the user's other processes can be signalled (Linux 6.12 stops that)")
    return Containment("landlock", tuple(enforced), tuple(gaps))


def _refuse_to_expose(writable: tuple[str, ...], hidden: list[str], vital: list[str]) -> None:
    """Landlock can only grant, and a grant covers all that lies below."""
    home = os.path.realpath(expanded("~"))
    for folder in (*writable, rules.SHARED_MEMORY):
        for path in [*hidden, *vital] if is_within(home, folder) else vital:
            if is_within(path, folder):
                remedy = "Work in a narrower folder, or install bubblewrap"
                raise OSError(errno.ENOTSUP, f"Landlock can't hide {path} inside the writable {folder}. {remedy}")
