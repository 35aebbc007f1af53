"""The sandbox as Linux namespaces: its own mounts, processes and network."""

import errno
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from lodger.environments.environment import Containment, is_within, is_within_any
from lodger.environments.guards import Guard
from lodger.environments.sandbox.plan import Plan

PYTHON = [os.path.realpath(sys.executable), "-I", "-S"]
_ISOLATION = "--unshare-all --as-pid-1 --new-session --die-with-parent --cap-drop ALL --chdir /"
_BLANKS = "/run/lodger"  # where a file and a folder that nobody may open are kept, to mount over others
_REPLACED = ("/tmp", "/run")
_REMOUNT_SECONDS = 10


def is_available() -> bool:
    return sys.platform == "linux" and _program() is not None


def containment() -> Containment:
    enforced = (
        "writes only to the project, its cache and a private /tmp",
        "git's hooks and config, and .lodger/, are read-only",
        "Lodger's home (but for skills), the usual credentials and denied paths are unreadable",
        "no network but listed domains, and none of this machine's servers",
        "other processes can't be seen or signalled, and all inside end with the session",
    )
    gaps = (
        "other files can be read",
        "no limit on processor, memory or disk",
        "a Unix socket outside /run and /tmp can be reached if it was opened after the sandbox",
    )
    return Containment("bubblewrap", enforced, gaps)


def launcher(plan: Plan, proxy_port: int) -> list[str]:
    blanks = _make_blanks(plan.scratch)
    ours = [os.path.realpath(sys.base_prefix), str(Path(__file__).resolve().parents[1])]
    ours = [] if plan.walls else ours  # then just the needed parts are among what is lent
    covered = [path for path in (*ours, *plan.shown) if is_within_any(path, _REPLACED)]
    mounts = [["--ro-bind", "/", "/"], ["--dev", "/dev"], ["--proc", "/proc"], ["--tmpfs", "/run"]]
    mounts += [["--bind", f"{plan.scratch}/tmp", "/tmp"], ["--ro-bind", blanks, _BLANKS]]
    mounts += [["--ro-bind-try", "/run/current-system", "/run/current-system"]]  # NixOS keeps its programs there
    if not is_within(plan.scratch, "/tmp"):
        mounts += [["--tmpfs", str(Path(plan.scratch).parent)]]
        mounts += [["--ro-bind-try", path, path] for path in plan.readable if path not in plan.lent]
    mounts += [["--ro-bind-try", path, path] for path in covered if not is_within_any(path, plan.writable)]
    mounts += [["--ro-bind-try", path, path] for path in plan.lent]
    mounts += [["--bind", path, path] for path in plan.writable]
    mounts += [_mount(guard, plan, blanks) for guard in _in_sight(plan, [*plan.guards, *_sockets(plan)])]
    mounts.sort(key=lambda mount: len(Path(mount[-1]).parts))  # so that none covers one below it
    mounts += [["--remount-ro", guard.path] for guard in plan.guards if ["--tmpfs", guard.path] in mounts]
    return [_program() or "bwrap", *_ISOLATION.split(), *(word for mount in mounts for word in mount), "--"]


def lost_a_path(failure: OSError) -> bool:
    """Whether something that was to be covered, such as another program's socket, went away as the sandbox started."""
    return bool(re.search("bwrap: Can't (create file|mkdir parents)", str(failure)))


def unguarded(plan: Plan, mount_table: bytes) -> list[Guard]:
    """A guarded file may be new. Or it was replaced from outside, as git does with its config, which unmounts it."""
    points = {line.split(b" ")[4] for line in mount_table.splitlines()}
    mounted = {re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), point) for point in points}
    return [guard for guard in _in_sight(plan, plan.guards) if os.fsencode(guard.path) not in mounted]


def remount(namespace: int, guards: list[Guard]) -> None:
    """Guards paths in a running sandbox, so that its servers need not end. It blocks."""
    mounts = [word for guard in guards for word in (_source(guard, _BLANKS), guard.path, guard.how)]
    command = [*PYTHON, str(Path(__file__).with_name("remount.py")), str(namespace), *mounts]
    try:
        subprocess.run(command, pass_fds=[namespace], capture_output=True, check=True, timeout=_REMOUNT_SECONDS)
    except subprocess.SubprocessError as error:
        raise OSError(errno.EPERM, "The sandbox's mounts could not be renewed") from error


def _program() -> str | None:
    """Every start asks this, and importing shutil for it would take 4 ms."""
    candidates = (f"{folder}/bwrap" for folder in os.get_exec_path() if folder.startswith("/"))
    return next((file for file in candidates if os.access(file, os.X_OK)), None)


def _in_sight(plan: Plan, guards: list[Guard]) -> list[Guard]:
    def is_covered(path: str) -> bool:
        shown = any(is_within(path, each) for each in (*plan.writable, *plan.shown) if each != "/")
        return not shown and is_within_any(path, _REPLACED)

    return [guard for guard in guards if not is_covered(guard.path)]


def _mount(guard: Guard, plan: Plan, blanks: str) -> list[str]:
    inside = (*plan.lent, *plan.writable, plan.scratch) if guard.path in plan.walls else plan.lent
    if guard.how == "hidden" and any(is_within(path, guard.path) for path in inside):
        return ["--tmpfs", guard.path]  # as empty as a blank, but it can be passed through
    return ["--bind" if guard.how == "pinned" else "--ro-bind", _source(guard, blanks), guard.path]


def _source(guard: Guard, blanks: str) -> str:
    return guard.path if guard.how != "hidden" else f"{blanks}/{'folder' if Path(guard.path).is_dir() else 'file'}"


def _make_blanks(scratch: str) -> str:
    blanks = Path(scratch, "blanks")
    blanks.mkdir(exist_ok=True)
    (blanks / "folder").mkdir(0o400, exist_ok=True)  # it can be listed, and so removed, but not entered
    with suppress(PermissionError):  # it is there already
        (blanks / "file").touch(0o000)
    return str(blanks)


def _sockets(plan: Plan) -> list[Guard]:
    """A read-only mount does not keep anyone from connecting to a socket on it."""
    listed = set(re.findall(rb"(?m) (/.*)$", Path("/proc/net/unix").read_bytes()))
    paths = {os.path.realpath(os.fsdecode(path)) for path in listed if not path.startswith((b"/run/", b"/dev/"))}
    open_to_all = (path for path in paths if not is_within_any(path, (*plan.hidden, *plan.writable)))
    return [Guard(path, "hidden") for path in sorted(open_to_all) if os.access(path, os.W_OK)]
