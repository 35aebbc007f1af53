"""Finding the skills in folders. A file is parsed again only once it has changed."""

import os
from collections.abc import Iterator
from contextlib import suppress

import msgspec

from lodger.core.text import mend
from lodger.environments import local_files
from lodger.extensions.skills.skill import FILE_NAMES, Skill, load

_MAX_DEPTH = 3  # people sort skills into folders by topic
_MAX_ENTRIES = 10_000  # of one source
_MAX_CACHE_BYTES = 50_000_000


class Catalogue:
    """`cache` is a file in which what was parsed outlasts the process. It is of no harm to lose it."""

    def __init__(self, cache: str | None = None) -> None:
        self.links: set[str] = set()  # the folders that were reached through a link
        self._cache = cache
        self._known: dict[str, Skill] = {}
        self._is_saved = True
        with suppress(OSError, msgspec.DecodeError):
            if cache:
                data = local_files.read(os.path.realpath(cache), _MAX_CACHE_BYTES, 0)
                self._known = {each.file: each for each in msgspec.msgpack.decode(data, type=list[Skill])}

    def scan(self, source: str) -> list[Skill]:
        """Those that can't load too. The source may itself be a skill."""
        if skill := self._skill_in(source):
            return [skill]
        return list(self._below(source, _MAX_DEPTH, iter(range(_MAX_ENTRIES))))

    def save(self) -> None:
        if self._cache and not self._is_saved:
            self._is_saved = True
            skills = [skill for file, skill in self._known.items() if os.path.lexists(file) and not skill.problem]
            with suppress(OSError):
                local_files.write(os.path.realpath(self._cache), msgspec.msgpack.encode(skills))

    def _below(self, folder: str, depth: int, allowance: Iterator[int]) -> Iterator[Skill]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                yield _broken(folder, f"It can't be read: {error.strerror}.")
            return
        for entry in entries:
            if entry.name.startswith((".", "_")) or entry.name == "node_modules":
                continue
            if next(allowance, None) is None:
                yield _broken(folder, f"Only the first {_MAX_ENTRIES:,} entries are looked at. Remove some.")
                return
            if entry.is_symlink():
                self.links.add(entry.path)
            if skill := self._skill_in(entry.path):
                yield skill
            elif entry.is_symlink() and not os.path.exists(entry.path):  # noqa: PTH110
                yield _broken(entry.path, "It is a link that leads nowhere. Mend it or remove it.")
            elif depth > 1:
                yield from self._below(entry.path, depth - 1, allowance)

    def _skill_in(self, folder: str) -> Skill | None:
        for name in FILE_NAMES:
            file = f"{folder}/{name}"
            try:
                found = os.stat(file)  # noqa: PTH116
            except OSError:
                if os.path.lexists(file):
                    return load(file)  # which says why
                continue
            stamp = found.st_mtime_ns, found.st_ctime_ns, found.st_size
            if (known := self._known.get(file)) is None or known.stamp != stamp:
                known = self._known[file] = load(file, stamp)
                if not known.problem:
                    self._is_saved = False
            return known
        return None


def _broken(path: str, cause: str) -> Skill:
    path = mend(path)
    return Skill(path.rpartition("/")[2], f"{path}/{FILE_NAMES[0]}", problem=f"{path}: {cause}")
