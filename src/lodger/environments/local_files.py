"""Files on this machine, by resolved paths.

No link is followed, so a path that was checked can't be turned into another by a command that runs meanwhile.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from stat import S_IMODE, S_ISDIR, S_ISLNK, S_ISREG

from lodger.environments.environment import Stat, kind_of

_PASSING = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # some of the kernel's files claim to be regular, and block


def stat(path: str) -> Stat | None:
    try:
        with beside(path) as (folder, name):
            found = _stat(folder, name)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return Stat(kind_of(found.st_mode), found.st_size, (found.st_dev, found.st_ino))


def read(path: str, size: int, offset: int) -> bytes:
    with beside(path) as (folder, name):
        _regular_file(folder, name)
        descriptor, data = os.open(name, _READING, dir_fd=folder), b""
    try:
        with suppress(BlockingIOError):
            while len(data) < size and (piece := os.pread(descriptor, size - len(data), offset + len(data))):
                data += piece
    finally:
        os.close(descriptor)
    return data


def write(path: str, data: bytes) -> None:
    with beside(path, make=True) as (folder, name):
        try:
            old = _regular_file(folder, name)
        except FileNotFoundError:
            old = None
        if old and not os.access(name, os.W_OK, dir_fd=folder):  # a rename would succeed regardless
            raise PermissionError(errno.EACCES, "The file is read-only", path)
        draft = f".lodger-{os.urandom(6).hex()}.tmp"
        try:
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if old else 0o666, dir_fd=folder)
            _fill(descriptor, data, old)
            os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft, dir_fd=folder)
        with suppress(OSError), _opened(folder, ".") as descriptor:
            os.fsync(descriptor)  # makes the rename as durable as the log entry that will report it


def remove(path: str) -> None:
    with beside(path) as (folder, name):
        _regular_file(folder, name)
        os.unlink(name, dir_fd=folder)


def names(path: str, limit: int) -> list[str]:
    with beside(path) as (folder, name), _opened(folder, name) as descriptor, os.scandir(descriptor) as entries:
        return sorted(_name_of(entry) for entry in islice(entries, limit))


@contextmanager
def beside(path: str, *, root: str = "/", make: bool = False) -> Iterator[tuple[int, str]]:
    """A descriptor of the folder that holds the path, which starts at `root`, and the path's name in it."""
    *way, name = [name for name in path.split("/") if name] or ["."]
    folder = os.open(root, _PASSING)
    try:
        for step in way:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(step, dir_fd=folder)
            folder, passed = os.open(step, _PASSING, dir_fd=folder), folder
            os.close(passed)
        yield folder, name
    finally:
        os.close(folder)


@contextmanager
def _opened(folder: int, name: str) -> Iterator[int]:
    descriptor = os.open(name, _READING | os.O_DIRECTORY, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _stat(folder: int, name: str) -> os.stat_result:
    found = os.stat(name, dir_fd=folder, follow_symlinks=False)
    if S_ISLNK(found.st_mode):
        raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), name)
    return found


def _regular_file(folder: int, name: str) -> os.stat_result:
    """Checked before opening, since merely opening a device or a FIFO can block or have an effect."""
    found = _stat(folder, name)
    if S_ISDIR(found.st_mode):
        raise IsADirectoryError(errno.EISDIR, "Is a folder", name)
    if not S_ISREG(found.st_mode):
        raise OSError(errno.EINVAL, "Is a device, a pipe or a socket, not a file", name)
    return found


def _fill(descriptor: int, data: bytes, old: os.stat_result | None) -> None:
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)
        file.flush()
        if old:
            with suppress(OSError):  # only root may give a file away
                os.fchown(descriptor, old.st_uid, old.st_gid)
            with suppress(OSError):  # some file systems have no modes
                os.fchmod(descriptor, S_IMODE(old.st_mode))
        os.fsync(descriptor)


def _name_of(entry: os.DirEntry[str]) -> str:
    try:
        return f"{entry.name}/" if entry.is_dir() else entry.name
    except OSError:  # a link that leads in a circle, or somewhere forbidden
        return entry.name
