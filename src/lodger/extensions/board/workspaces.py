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
# A kill may have left the locks, and nobody else works here.
_PREAMBLE = """rm -f "$(git rev-parse --git-dir)"/{index,HEAD}.lock
git config user.email >/dev/null ||
    export GIT_{AUTHOR,COMMITTER}_NAME=Lodger GIT_{AUTHOR,COMMITTER}_EMAIL=lodger@localhost
"""
# It leaves alone a merge that the agent has begun.
_MERGE = """git rev-parse -q --verify "$1" || exit 0
git rev-parse -q --verify MERGE_HEAD && exit 1
git merge --no-edit --no-verify --no-gpg-sign "$1" || { git merge --abort; false; }"""
# The task's branch follows, in case the agent has gone to another.
_COMMIT = """cd "$(git rev-parse --show-toplevel)" || exit
while IFS= read -rd '' file; do
    grep -qs '^<<<<<<< ' "./$file" && echo "$file still has a conflict." && exit 1
done < <(git diff --name-only --diff-filter=U -z)
git add -A || exit
if ! git diff --cached --quiet || git rev-parse -q --verify MERGE_HEAD >/dev/null; then
    git commit --no-verify --no-gpg-sign -qm "$1" || exit
fi
git update-ref "refs/heads/$2" HEAD"""


def repository_at(folder: str | Path | None) -> str | None:
    """The folder, if it lies in a repository other than one that holds the user's whole home."""
    found = repository(os.path.realpath(folder)) if folder else None
    return os.path.realpath(folder) if folder and found and found[0] != Path.home().resolve() else None


def make_workspace(task: Task) -> dict[str, str | None]:
    """The fields that say where it is. It blocks, and can be repeated."""
    if task.repository:
        if not Path(task.repository).is_dir():
            raise LodgerError(f"Its repository, {task.repository}, is gone.")
        worktree = add_worktree(Path(task.repository), task.session)
        return {"workspace": mend(str(worktree.folder)), "branch": worktree.branch}
    (folder := data_folder("tasks") / task.session).mkdir(0o700, parents=True, exist_ok=True)
    return {"workspace": mend(str(folder))}


async def uses_workspace(session: Session) -> bool:
    """One whose files are virtual or remote does not, and so can go on on any machine."""
    async with session.hold(create=True) as context:
        coding = context.find(Coding)
        return not coding or coding.environment.shares_project or coding.environment.has_mounts_at(str(coding.folder))


async def merge_into(session: Session, task: Task, others: Sequence[Task]) -> str:
    """Brings in the branches of the tasks that it builds on. Gives what its agent has to be told."""
    unmerged = []
    for branch in _branches(task, others):
        merged = await _git(session, _MERGE, branch)
        if merged is None or merged.status != 0:
            unmerged.append(branch)
    if not unmerged:
        return ""
    return f"These branches could not be merged into yours, so merge them first: {', '.join(unmerged)}"


async def commit(session: Session, task: Task) -> str:
    """Gives what kept it from that, if anything did."""
    done = task.branch and await _git(session, _COMMIT, task.title, task.branch)
    return f"Its changes could not be committed: {one_line(done.output, 500)}" if done and done.status != 0 else ""


async def check_merged(session: Session, task: Task, others: Sequence[Task]) -> None:
    for branch in _branches(task, others):
        if (found := await _git(session, 'git merge-base --is-ancestor "$1" HEAD', branch)) and found.status == 1:
            raise LodgerError(f"It must build on the branch {branch}, which has not been merged.")


def _branches(task: Task, others: Sequence[Task]) -> list[str]:
    """Those in the same repository, from whichever of its folders they were added."""

    def git_folder(each: Task) -> Path | None:
        return found[1] if each.repository and (found := repository(each.repository)) else None

    return [each.branch for each in others if task.branch and each.branch and git_folder(each) == git_folder(task)]


async def _git(session: Session, script: str, *arguments: str) -> Checked | None:
    """None if the session has no shell that sees the worktree."""
    async with session.hold(create=True) as context:
        coding = context.find(Coding)
        if not (coding and coding.environment.has_shell and coding.environment.shares_project) or context.is_read_only:
            return None
        return await run_check(context, f"set -- {shlex.join(arguments)}\n{_PREAMBLE}{script}", _GIT_SECONDS)
