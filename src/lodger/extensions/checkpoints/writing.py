"""Putting files back. Each folder is opened from its parent and never through a link, so nothing outside is reached."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from lodger.environments.local_files import beside

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_DRAFT = ".lodger-restoring"  # always the same, so that finishing an interrupted restore leaves none behind


def write(root: Path, path: str, data: bytes, mode: int, *, replace: bool) -> None:
    """Wholly or not at all. Without `replace`, only an empty folder may be in its place."""
    with beside(path, root=str(root), make=True) as (folder, name):
        with suppress(FileNotFoundError):
            if stat.S_ISDIR(os.lstat(name, dir_fd=folder).st_mode) or not replace:
                os.rmdir(name, dir_fd=folder)
        with suppress(FileNotFoundError):
            os.unlink(_DRAFT, dir_fd=folder)
        try:
            if stat.S_ISLNK(mode):
                os.symlink(data, _DRAFT, dir_fd=folder)
            else:
                with os.fdopen(os.open(_DRAFT, _NEW_FILE, 0o600, dir_fd=folder), "wb") as draft:
                    draft.write(data)
                    os.fchmod(draft.fileno(), mode & 0o777)
            os.rename(_DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(_DRAFT, dir_fd=folder)


def remove(root: Path, path: str) -> None:
    """With the folders that this leaves empty."""
    with beside(path, root=str(root)) as (folder, name):
        os.unlink(name, dir_fd=folder)
    with suppress(OSError):
        while path := path.rpartition("/")[0]:
            with beside(path, root=str(root)) as (folder, name):
                os.rmdir(name, dir_fd=folder)
