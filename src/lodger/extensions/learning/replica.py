"""One machine's copy of a shared folder, with a note of each file as it last agreed with the store. It blocks."""

import logging
import os
import stat
import time
from collections.abc import Mapping
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lodger.core.errors import LodgerError
from lodger.core.text import decode, mend
from lodger.environments import local_files
from lodger.extensions.learning.carrying import carried
from lodger.extensions.learning.shelf import Shelf

_NOTE = ".shared"
_OWN = (_NOTE, ".cache", ".git", "__pycache__", ".new-", ".lodger-")  # the starts of names that stay on this machine
_MAX_BYTES, _MAX_MERGED_BYTES = 10_000_000, 200_000
_Stamp = tuple[int, int]  # the time of the last change, and the size


class File(Struct, frozen=True):
    data: bytes
    changed: int  # in nanoseconds. A skill's last use is the time of an empty file
    is_executable: bool


class _Agreed(Struct, frozen=True):
    """`text` is for merging. `stamp` is None if there was no file, and no file's if ours was still to be sent."""

    edition: str = ""
    stamp: _Stamp | None = None
    text: str | None = None
    digest: str = ""

    @classmethod
    def of(cls, edition: str, path: str, file: File | None) -> "_Agreed":
        return cls(edition, (file.changed, len(file.data)), _text(path, file), _digest(file)) if file else cls(edition)


class Replica:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def has_changed(self) -> bool:
        return self._stamps() != {path: each.stamp for path, each in self._agreed().items() if each.stamp}

    def outdated(self, editions: Mapping[str, str]) -> list[str]:
        agreed = self._agreed()
        return [p for p, edition in editions.items() if edition != agreed.get(p, _Agreed()).edition and _is_shared(p)]

    def take_in(self, editions: Mapping[str, str], news: Mapping[str, File | None]) -> dict[str, File | None]:
        """Gives what is to be sent. A file of which the store knows nothing is, so an empty store deletes none."""
        with Shelf(self._folder).locked():
            agreed = {path: each for path, each in self._agreed().items() if path in editions}
            stamps = self._stamps()
            for path, stamp in stamps.items():  # a restored file has its content, but not its time
                before = agreed.get(path)
                if before and before.stamp != stamp and stamp[1] and before.digest == _digest(self._read(path)):
                    agreed[path] = replace(before, stamp=stamp)
            for path, theirs in sorted(news.items(), key=lambda each: each[1] is not None):  # deletions make room
                before = agreed.get(path, _Agreed())
                is_untouched = stamps.get(path) == before.stamp or not self._stamp(path)
                kept = theirs if is_untouched else self._merged(path, before.text, self._read(path), theirs)
                self._write(path, kept)
                now = self._stamp(path) if kept is theirs else (-1, -1)
                agreed[path] = replace(_Agreed.of(editions[path], path, theirs), stamp=now)
            stamps = self._stamps()
            for path in [path for path in agreed if path not in stamps and self._is_unshareable(path)]:
                agreed[path] = replace(agreed[path], stamp=None)  # it has not been deleted
            self._note(agreed)
            changed = [p for p in sorted({*stamps, *agreed}) if stamps.get(p) != agreed.get(p, _Agreed()).stamp]
            return {path: self._read(path) if path in stamps else None for path in changed}

    def note_sent(self, editions: Mapping[str, str], files: Mapping[str, File | None]) -> None:
        with Shelf(self._folder).locked():
            self._note(self._agreed() | {path: _Agreed.of(editions[path], path, file) for path, file in files.items()})

    def _merged(self, path: str, before: str | None, ours: File, theirs: File | None) -> File | None:
        """A change outlasts a deletion. Of two changes to the same lines theirs stands, and ours is put aside."""
        if not theirs or ours.data == theirs.data:
            return theirs or ours
        if (ours_text := _text(path, ours)) is not None and (their_text := _text(path, theirs)) is not None:
            with suppress(LodgerError):
                text = carried(path, before, ours_text, their_text) or ""
                return File(text.encode(), time.time_ns(), ours.is_executable)
        self._put_aside(path)
        return theirs

    def _put_aside(self, path: str) -> None:
        (aside := self._folder / f".history/conflicts/{time.time_ns()}/{path}").parent.mkdir(parents=True)
        (self._folder / path).rename(aside)
        logging.getLogger("lodger").warning(f"{path} was changed on two machines. Ours is in {aside}.")

    def _is_unshareable(self, path: str) -> bool:
        """It is a link, lies behind one, or is too large."""
        place = self._folder.resolve() / path
        return place.resolve() != place or (place.is_file() and not self._stamp(path))

    def _stamps(self) -> dict[str, _Stamp]:
        stamps = {}
        for folder, folders, names in os.walk(self._folder):
            folders[:] = [name for name in folders if not name.startswith(_OWN)]
            for path in (os.path.relpath(f"{folder}/{name}", self._folder) for name in names):
                if _is_shared(path) and (stamp := self._stamp(path)):
                    stamps[path] = stamp
        return stamps

    def _stamp(self, path: str) -> _Stamp | None:
        with suppress(FileNotFoundError, NotADirectoryError):
            found = (self._folder / path).lstat()
            if stat.S_ISREG(found.st_mode) and found.st_size <= _MAX_BYTES:
                return found.st_mtime_ns, found.st_size
        return None

    def _read(self, path: str) -> File:
        found = (self._folder / path).stat()
        return File((self._folder / path).read_bytes(), found.st_mtime_ns, bool(found.st_mode & stat.S_IXUSR))

    def _write(self, path: str, file: File | None) -> None:
        place = self._folder.resolve() / path
        if self._is_unshareable(path):
            return
        if file:
            in_the_way = [str(above) for above in Path(path).parents if (self._folder / above).is_file()]
            if place.is_dir():
                in_the_way.append(path)
            for obstacle in in_the_way:
                self._put_aside(obstacle)
            local_files.write(str(place), file.data)
            place.chmod(0o700 if file.is_executable else 0o600)
            os.utime(place, ns=(file.changed, file.changed))
        elif place.is_file():
            place.unlink()
            with suppress(OSError):  # at the first that is not empty
                for folder in Path(path).parents[:-1]:
                    (self._folder / folder).rmdir()

    def _agreed(self) -> dict[str, _Agreed]:
        try:
            return msgspec.json.decode((self._folder / _NOTE).read_bytes(), type=dict[str, _Agreed])
        except (FileNotFoundError, msgspec.DecodeError):  # then every file is compared with the store's
            return {}

    def _note(self, agreed: dict[str, _Agreed]) -> None:
        local_files.write(str(self._folder.resolve() / _NOTE), msgspec.json.encode(agreed))


def _is_shared(path: str) -> bool:
    parts = path.split("/")
    is_plain = path == mend(path) and "\0" not in path and not {"", ".", ".."} & set(parts)
    return is_plain and path != ".history/lock" and not any(part.startswith(_OWN) for part in parts)


def _digest(file: File) -> str:
    return sha256(file.data + bytes([file.is_executable])).hexdigest()


def _text(path: str, file: File | None) -> str | None:
    return decode(file.data) if file and path.endswith(".md") and len(file.data) <= _MAX_MERGED_BYTES else None
