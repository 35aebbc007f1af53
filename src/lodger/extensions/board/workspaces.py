"""Where a task is worked on. Once a model has been there, git runs only where the session's own commands run."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path

from lodger.core.errors import LodgerError
from lodger.core.text import mend, one_line
from lodger.environments.guards import repository
from lodger.extensions.board.task import Task
from lodger.extensions.coding import Coding
from lodger.extensions.goals.check import Checked, run_check
from lodger.extensions.worktree import add_worktree, data_folder
from lodger.runtime.session import Session

_GIT_SECONDS = 300
# A kill may have left the lock, and nobody else works here.
_PREAMBLE = """rm -f "$(git rev-parse --git-path index.lock)"
git config user.email >/dev/null ||
    export GIT_{AUTHOR,COMMITTER}_NAME=Lodger GIT_{AUTHOR,COMMITTER}_EMAIL=lodger@localhost
"""


def repository_at(folder: str | Path | None) -> str | None:
    """The folder, if it lies in a repository other than one that holds the user's whole home."""
    found = repository(os.path.realpath(folder)) if folder else None
    return os.path.realpath(folder) if folder and found and found[0] != Path.home().resolve() else None


def make_workspace(task: Task) -> dict[str, str | None]:
    """The fields that say where it is. It blocks."""
    if task.repository:
        if not Path(task.repository).is_dir():
            raise LodgerError(f"Its repository, {task.repository}, is gone.")
        worktree = add_worktree(Path(task.repository), f"task-{task.id}-")
        return {"workspace": mend(str(worktree.folder)), "branch": worktree.branch}
    (folder := data_folder("tasks") / task.session).mkdir(0o700, parents=True, exist_ok=True)
    return {"workspace": mend(str(folder))}


async def merge_into(session: Session, task: Task, others: Sequence[Task]) -> str:
    """Brings in the branches of the tasks that it builds on. Gives what its agent has to be told."""
    unmerged = []
    for branch in (each.branch for each in others if each.branch and each.repository == task.repository):
        script = (
            f"git merge --no-edit --no-verify --no-gpg-sign {shlex.quote(branch)} || {{ git merge --abort; false; }}"
        )
        if (merged := await _git(session, script)) is None or merged.status != 0:
            unmerged.append(branch)
    return f"These branches could not be merged into yours, so merge them first: {', '.join(unmerged)}" * bool(unmerged)


async def commit(session: Session, task: Task) -> None:
    message = shlex.quote(task.title)
    script = f"git add -A && {{ git diff --cached --quiet || git commit --no-verify --no-gpg-sign -qm {message}; }}"
    if task.branch and (done := await _git(session, script)) and done.status != 0:
        raise LodgerError(f"Its changes could not be committed: {one_line(done.output, 500)}")


async def _git(session: Session, script: str) -> Checked | None:
    """None if the session has no shell that sees the worktree."""
    async with session.hold(create=True) as context:
        coding = context.find(Coding)
        if not (coding and coding.environment.has_shell and coding.environment.shares_project) or context.is_read_only:
            return None
        return await run_check(context, _PREAMBLE + script, _GIT_SECONDS)
