"""What a backup may hold. Packing and unpacking share these rules, so whatever was packed can be unpacked.

It is a gzipped tar file: first the manifest, and then the home's files under `home/`, each after its folder.
"""

import os
from datetime import datetime
from fnmatch import fnmatchcase
from itertools import dropwhile
from pathlib import Path, PurePosixPath

from msgspec import Struct

from lodger.profile.home import STORE

FORMAT = 1
MANIFEST, HOME = "lodger-backup.json", "home"
WORKING_PREFIX = ".lodger-backup-"  # of the folders that a backup or a restore works in
MAX_ENTRIES, MAX_BYTES = 500_000, 50 * 10**9
LIMITS = f"{MAX_ENTRIES:,} files and {MAX_BYTES // 10**9} GB"
_MAX_PATH_BYTES, _MAX_DEPTH = 800, 100
_OWN_FOLDERS = ("backups", "cache", "checkpoints", "logs", "profiles")
_NOT_HELD = (*_OWN_FOLDERS, f"{STORE}-*", f"{WORKING_PREFIX}*", "*.tar.gz")


class Manifest(Struct, frozen=True):
    format: int
    created: datetime


class Tally:
    def __init__(self) -> None:
        self._entries = self._bytes = 0

    def admits(self, size: int) -> bool:
        self._entries += 1
        self._bytes += size
        return self._entries <= MAX_ENTRIES and self._bytes <= MAX_BYTES


def is_held(name: str) -> bool:
    """Of a name directly in the home. The others are neither packed, nor touched by a restore."""
    return not any(fnmatchcase(name.casefold(), pattern) for pattern in _NOT_HELD)


def is_too_long(path: PurePosixPath) -> bool:
    return len(os.fsencode(path)) > _MAX_PATH_BYTES or len(path.parts) > _MAX_DEPTH


def stays_inside(link: PurePosixPath, target: str) -> bool:
    """For a link at this path in the home. A `..` counts only at the start: later, it may follow another link."""
    steps = PurePosixPath(target).parts
    down = list(dropwhile(lambda step: step == "..", steps))
    return not target.startswith("/") and ".." not in down and len(steps) - len(down) < len(link.parts)


def new_file(home: Path, label: str) -> Path:
    return home / "backups" / f"{label}-{datetime.now():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}.tar.gz"
