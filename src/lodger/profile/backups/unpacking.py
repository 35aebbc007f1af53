"""Checking all of a backup, by unpacking it into a folder of its own."""

import gzip
import os
import shutil
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path, PurePosixPath

import msgspec

from lodger.core.errors import LodgerError, UsageError
from lodger.profile.backups import layout
from lodger.profile.home import STORE
from lodger.stores.sqlite.copies import check_copy

_MAX_READ_BYTES = 1024 * 1024


class _Refused(Exception):
    """Says why."""


class _Unzipped(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        """tarfile reads a header whole, however large that claims to be."""
        if size is None or not 0 <= size <= _MAX_READ_BYTES:
            raise _Refused("it has a header of over 1 MB")
        return super().read(size)


def unpack(file: Path, folder: Path) -> layout.Manifest:
    """Into an empty folder, which then looks like the home. It blocks."""
    try:
        with _Unzipped(file) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            manifest = _manifest(archive)
            _unpack_home(archive, folder)
            if len(stream.read(_MAX_READ_BYTES)) == _MAX_READ_BYTES:  # reaching the end has gzip compare its checksum
                raise _Refused("it goes on after its last file")
    except _Refused as why:
        raise UsageError(f"{file} can't be restored: {why}. Nothing was changed.") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, ValueError, RecursionError) as error:
        raise UsageError(f"{file} is damaged, or is no backup ({error}). Nothing was changed.") from error
    except OSError as error:
        raise LodgerError(f"{file} can't be unpacked: {error.strerror}. Nothing was changed.") from error
    check_copy(folder / STORE, f"in {file}")
    return manifest


def _manifest(archive: tarfile.TarFile) -> layout.Manifest:
    member = archive.next()
    content = member and member.name == layout.MANIFEST and member.isreg() and archive.extractfile(member)
    if not content:
        raise _Refused("it was not made by `lodger backup`")
    try:
        fields = msgspec.json.decode(content.read(_MAX_READ_BYTES // 2), type=dict)
        if fields.get("format") != layout.FORMAT:
            raise _Refused(f"it has format {fields.get('format')!r:.20}, which takes a newer Lodger")
        return msgspec.convert(fields, layout.Manifest)
    except msgspec.DecodeError as error:
        raise _Refused(f"its manifest is damaged ({error})") from error


def _unpack_home(archive: tarfile.TarFile, folder: Path) -> None:
    tally, folders = layout.Tally(), {PurePosixPath()}
    while member := archive.next():
        path = _path_of(member)
        if member.size < 0 or not tally.admits(member.size):
            raise _Refused(f"it holds more than {layout.LIMITS}")
        if path.parent not in folders:  # so nothing is ever written through a link
            raise _Refused(f"{member.name!r:.200} lies in no folder of the backup")
        _create(archive, member, path, folder / path)
        if member.isdir():
            folders.add(path)
    if (folder / STORE).is_symlink() or not (folder / STORE).is_file():
        raise _Refused("it has no store")


def _path_of(member: tarfile.TarInfo) -> PurePosixPath:
    top, *names = member.name.split("/")
    if top != layout.HOME or not names or {"", ".", ".."} & set(names):
        raise _Refused(f"{member.name!r:.200} lies outside the home")
    path = PurePosixPath(*names)
    if not layout.is_held(names[0]) or layout.is_too_long(path):
        raise _Refused(f"{member.name!r:.200} has no place in a backup")
    return path


def _create(archive: tarfile.TarFile, member: tarfile.TarInfo, path: PurePosixPath, place: Path) -> None:
    """Each way of making it fails if the name is taken."""
    if member.isdir():
        place.mkdir(member.mode & 0o777 | 0o700)
    elif member.issym() and layout.stays_inside(path, member.linkname):
        place.symlink_to(member.linkname)
    elif member.isreg() and (content := archive.extractfile(member)):
        with place.open("xb") as copy:
            shutil.copyfileobj(content, copy)
        place.chmod(member.mode & 0o777)
        with suppress(OverflowError):
            os.utime(place, (member.mtime, member.mtime))
    else:
        raise _Refused(f"{member.name!r:.200} is no file, no folder, and no link within the home")
