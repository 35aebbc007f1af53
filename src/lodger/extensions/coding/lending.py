"""Folders of this machine that a session may read and run, but not change, wherever it works."""

import os
from collections.abc import Collection, Sequence

from lodger.core.globs import covers_path
from lodger.core.paths import expanded
from lodger.environments.environment import is_within
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension

_MAX_MOUNTS = 200  # each one slows a sandbox's start


class Lender(Extension):
    """An extension that has such folders. They may lie in one that is protected."""

    def lent(self, context: Context) -> Collection[str]:
        """Resolved, and with those that commands need most at the front."""
        return ()

    def guarded(self) -> Sequence[str]:
        """The folders that only a person may let a session change, whether or not they exist."""
        return ()


class Loans:
    """What the lenders offer, less any folder so wide that it holds the project, the home or what is protected."""

    def __init__(self, context: Context, project: str, protected: Sequence[str]) -> None:
        self._context = context
        self._lenders = context.find_all(Lender)
        self._kept = project, "~", *protected

    def guarded(self) -> list[str]:
        return self._narrow([folder for each in self._lenders for folder in each.guarded()])

    def path_of(self, name: str) -> str | None:
        """The resolved path, if it lies in a lent folder."""
        if not self._lenders or not name.startswith(("/", "~/")) or "\0" in name:
            return None
        folder = path = _real(name)
        lent = [each.lent(self._context) for each in self._lenders]
        while folder and not any(folder in each for each in lent):
            folder = folder.rpartition("/")[0]
        return path if folder and self._narrow([folder]) else None

    def for_commands(self, denied: Sequence[str]) -> tuple[str, ...]:
        """A mount shows all of a folder, so one in which a rule denies reading anything is left out."""
        folders = self._narrow([folder for each in self._lenders for folder in each.lent(self._context)][:_MAX_MOUNTS])
        return tuple(each for each in folders if not any(is_within(p, each) or covers_path(p, each) for p in denied))

    def _narrow(self, folders: list[str]) -> list[str]:
        kept = [_real(each) for each in self._kept] if folders else []
        return [folder for folder in folders if not any(is_within(each, folder) for each in kept)]


def _real(path: str) -> str:
    return os.path.realpath(expanded(path) if path.startswith("~") else path)
