"""Where one session works: in the project, or in a draft of it."""

import posixpath

from msgspec import Struct

from lodger.environments.environment import Environment, is_within, moved
from lodger.extensions.coding.drafts.draft import Draft


class Desk(Struct, frozen=True):
    folder: str  # resolved
    files: Environment
    originals: tuple[str, ...] = ()  # the folders that `folder` is a copy of, the project first
    draft: Draft | None = None

    def absolute(self, name: str) -> str:
        """A task often names a file by its path in the project, and then the copy is meant."""
        path = absolute(name, self.folder)
        if self.originals and not is_within(plain := posixpath.normpath(path), self.folder):
            return next((moved(plain, each, self.folder) for each in self.originals if is_within(plain, each)), path)
        return path

    def in_project(self, path: str) -> str:
        """The path that rules know it by."""
        return moved(path, self.folder, self.originals[0]) if self.originals and is_within(path, self.folder) else path


def absolute(name: str, folder: str) -> str:
    return name if name.partition("/")[0] == "~" else posixpath.join(folder, name)
