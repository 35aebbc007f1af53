"""The folder that a run works in: this one, or a worktree."""

from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from lodger.cli.console import note
from lodger.core.errors import LodgerError, UsageError
from lodger.core.text import mend
from lodger.extensions.worktree import add_worktree, remove_if_untouched, worktree_of
from lodger.profile.profile import Profile
from lodger.stores import SessionInfo


@asynccontextmanager
async def workplace(profile: Profile, options: Namespace, earlier: SessionInfo | None) -> AsyncIterator[Profile]:
    """A new worktree in which nothing was said or done is taken away again."""
    worktree = add_worktree(profile.folder) if options.worktree else earlier and worktree_of(earlier)
    if not worktree:
        yield profile
        return
    if not worktree.folder.is_dir():
        raise UsageError(f"This session's worktree, {worktree.root}, has been removed. Start a new session.")
    note(worktree.whereabouts + ("" if earlier else " It has your last commit, and none of your changes since."))
    try:
        yield profile.reloaded(worktree.folder)
    finally:
        is_gone = False
        if not await profile.store.log.sessions(folder=mend(str(worktree.folder)), limit=1):
            with suppress(LodgerError):
                is_gone = remove_if_untouched(worktree, profile.folder)
        note("The worktree was not used, and has been removed." if is_gone else worktree.advice)
