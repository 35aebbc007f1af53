"""A git worktree for one session. It lies outside Lodger's home, which commands can't see."""

import os
import shlex
from hashlib import sha256
from pathlib import Path

from msgspec import Struct

from lodger.core.errors import LodgerError, UsageError
from lodger.core.paths import expanded
from lodger.core.text import mend
from lodger.stores.store import Log, SessionInfo

_SECONDS = 600


class Worktree(Struct, frozen=True):
    """`folder` is where in it the session works: as deep as it was started in the repository."""

    root: Path
    folder: Path

    @property
    def branch(self) -> str:
        return f"lodger/{self.root.name}"

    @property
    def whereabouts(self) -> str:
        return f"This session works in {self.folder}, on the branch {self.branch}."

    @property
    def advice(self) -> str:
        root, branch = shlex.quote(str(self.root)), shlex.quote(self.branch)
        return (
            f"{self.whereabouts} From your own checkout:\n"
            f"  to commit it: git -C {root} add -A && git -C {root} commit\n"
            f"  to merge it:  git merge {branch}\n"
            f"  to remove it: git worktree remove {root} && git branch -d {branch}"
        )


def add_worktree(origin: Path, name: str = "") -> Worktree:
    """On a new branch, from the commit that `origin` has checked out. What there is of one with this name is used."""
    try:
        below = _git(origin, "rev-parse", "--show-prefix")
    except LodgerError as error:
        raise UsageError(f"A worktree needs a git repository, and none can be used here. {error}") from None
    try:
        _git(origin, "rev-parse", "--verify", "HEAD")
    except LodgerError:
        raise UsageError("A worktree starts from a commit, and this repository has none. Commit first.") from None
    root = _home_for(origin) / (name or os.urandom(3).hex())
    worktree = Worktree(root, root / below)
    if not _git(origin, "branch", "--list", worktree.branch):
        _git(origin, "branch", "--no-track", worktree.branch, "HEAD")
    if not (root / ".git").exists():
        _git(origin, "worktree", "add", "--quiet", "--force", str(root), worktree.branch)
    worktree.folder.mkdir(parents=True, exist_ok=True)  # nothing in it may have been committed
    return worktree


def remove_if_untouched(worktree: Worktree, origin: Path) -> bool:
    if _git(worktree.root, "status", "--porcelain", "--ignored") or _git(origin, "rev-list", f"..{worktree.branch}"):
        return False
    _git(origin, "worktree", "remove", str(worktree.root))
    _git(origin, "branch", "--delete", worktree.branch)
    return True


def worktree_of(session: SessionInfo) -> Worktree | None:
    folder = Path(session.folder or "")
    root = next((each for each in (folder, *folder.parents) if each.parent.parent == data_folder("worktrees")), None)
    return Worktree(root, folder) if root else None


async def latest_session(log: Log, origin: Path) -> SessionInfo | None:
    """Of this folder, or of a worktree that was made from it and is still there, other than a task's."""
    home = _home_for(origin)
    if not home.exists():
        return next(iter(await log.sessions(folder=mend(str(origin)), limit=1)), None)
    for session in await log.sessions():
        folder = Path(session.folder or "")
        is_in_worktree = folder.is_relative_to(home) and folder.exists() and not session.id.startswith("task-")
        if session.folder == mend(str(origin)) or is_in_worktree:
            return session
    return None


def data_folder(name: str) -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    data = data if data.is_absolute() else expanded("~/.local/share")
    return Path(os.path.realpath(data / "lodger" / name))


def _home_for(origin: Path) -> Path:
    return data_folder("worktrees") / f"{mend(origin.name)[:40]}-{sha256(os.fsencode(origin)).hexdigest()[:8]}"


def _git(folder: Path, *arguments: str) -> str:
    """Without hooks, which may lie in the project where an earlier session could write them."""
    import subprocess

    command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except FileNotFoundError:
        raise LodgerError("Git is not installed." if folder.exists() else f"{folder} is gone.") from None
    except subprocess.TimeoutExpired:
        raise LodgerError(f"git {arguments[0]} took over {_SECONDS} s.") from None
    if done.returncode:
        raise LodgerError(f"Git says: {done.stderr.decode(errors='replace').strip()}")
    return os.fsdecode(done.stdout).removesuffix("\n")
