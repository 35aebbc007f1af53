"""Writing a backup, while the service and its commands may be changing the home."""

import io
import os
import stat
import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from typing import IO

import msgspec

from lodger.core.errors import LodgerError
from lodger.profile.backups import layout
from lodger.profile.home import STORE
from lodger.stores.sqlite.copies import copy_store

_MAX_FILE_BYTES = 2 * 10**9  # of any but the store, so that one workspace's huge file does not end all backups
_CHUNK = 1024 * 1024


def back_up(home: Path, file: Path, *, with_store: bool = True) -> list[str]:
    """The file appears whole or not at all. Returns a line for each thing that had to be left out. It blocks."""
    try:
        with tempfile.TemporaryDirectory(prefix=layout.WORKING_PREFIX, dir=file.parent) as name:
            store, draft = Path(name, STORE), Path(name, "draft")
            store.touch(0o600)
            if with_store:
                copy_store(home / STORE, store)
            draft.touch(0o600)
            with draft.open("wb") as stream:
                left_out = _write(home, store, stream)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(file)
    except OSError as error:
        raise LodgerError(f"{file} can't be written: {error.strerror}. Name another place for it.") from error
    return left_out


def _write(home: Path, store: Path, stream: IO[bytes]) -> list[str]:
    with tarfile.open("", "w:gz", stream, compresslevel=3) as archive:
        packer = _Packer(archive, spool_folder=store.parent)
        packer.add_manifest()
        packer.add_store(store)
        for entry in sorted(home.iterdir()):
            if layout.is_held(entry.name) and entry.name != STORE:
                # Only the user makes a link this high up, as to settings that they keep elsewhere.
                packer.add(os.path.realpath(entry), None, PurePosixPath(entry.name))
    return packer.left_out


class _LeftOut(Exception):
    """Says why."""


class _Packer:
    """It goes by descriptors and follows no link, so that a command can't lead it out of a workspace."""

    def __init__(self, archive: tarfile.TarFile, spool_folder: Path) -> None:
        self.left_out: list[str] = []
        self._archive = archive
        self._spool_folder = spool_folder
        self._tally = layout.Tally()

    def add_manifest(self) -> None:
        data = msgspec.json.encode(layout.Manifest(layout.FORMAT, datetime.now(UTC)))
        member = tarfile.TarInfo(layout.MANIFEST)
        member.size = len(data)
        self._archive.addfile(member, io.BytesIO(data))

    def add_store(self, copy: Path) -> None:
        found = copy.stat()
        member = _member(PurePosixPath(STORE), found)
        member.size = found.st_size
        with copy.open("rb") as content:
            self._put(member, content)

    def add(self, name: str, folder: int | None, path: PurePosixPath) -> None:
        """What has this name in an open folder, as `path` of the home."""
        try:
            if layout.is_too_long(path):
                raise _LeftOut("its path is too long")
            with _reading():
                found = os.lstat(name, dir_fd=folder)
                target = os.readlink(name, dir_fd=folder) if stat.S_ISLNK(found.st_mode) else ""
            if target:
                self._add_link(target, path, found)
            elif stat.S_ISDIR(found.st_mode) or stat.S_ISREG(found.st_mode):  # a socket or a pipe holds nothing
                with _opened(name, folder) as descriptor:
                    (self._add_folder if stat.S_ISDIR(found.st_mode) else self._add_file)(descriptor, path)
        except _LeftOut as why:
            self.left_out.append(f"{path}: {why}")

    def _add_link(self, target: str, path: PurePosixPath, found: os.stat_result) -> None:
        if not layout.stays_inside(path, target):
            raise _LeftOut("it is a link that may lead out of the home")
        member = _member(path, found)
        member.type, member.linkname = tarfile.SYMTYPE, target
        self._put(member)

    def _add_folder(self, descriptor: int, path: PurePosixPath) -> None:
        with _reading():
            names = sorted(os.listdir(descriptor))
        if "CACHEDIR.TAG" in names or path.name == "__pycache__" or path.name.startswith(layout.WORKING_PREFIX):
            return
        member = _member(path, os.fstat(descriptor))
        member.type = tarfile.DIRTYPE
        self._put(member)
        for name in names:
            self.add(name, descriptor, path / name)

    def _add_file(self, descriptor: int, path: PurePosixPath) -> None:
        """By way of a copy, since tar states the size first, and the file may shrink meanwhile."""
        found = os.fstat(descriptor)
        member = _member(path, found)
        if found.st_size > _MAX_FILE_BYTES:
            raise _LeftOut(f"it is over {_MAX_FILE_BYTES // 10**9} GB")
        with tempfile.SpooledTemporaryFile(_CHUNK, dir=str(self._spool_folder)) as content:
            for start in range(0, found.st_size, _CHUNK):
                with _reading():
                    chunk = os.pread(descriptor, _CHUNK, start)
                member.size += content.write(chunk)
            content.seek(0)
            self._put(member, content)

    def _put(self, member: tarfile.TarInfo, content: IO[bytes] | None = None) -> None:
        if not self._tally.admits(member.size):
            raise LodgerError(f"A backup holds up to {layout.LIMITS}, and the home has more. Clear out its workspaces.")
        self._archive.addfile(member, content)


def _member(path: PurePosixPath, found: os.stat_result) -> tarfile.TarInfo:
    member = tarfile.TarInfo(f"{layout.HOME}/{path}")
    member.mode, member.mtime = found.st_mode & 0o777, int(found.st_mtime)
    return member


@contextmanager
def _opened(name: str, folder: int | None) -> Iterator[int]:
    with _reading():
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def _reading() -> Iterator[None]:
    """A failure to read costs one file, where a failure to write ends the backup."""
    try:
        yield
    except OSError as error:
        raise _LeftOut(error.strerror) from error
