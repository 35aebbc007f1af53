"""A folder of text files that people edit by hand, and in which each of the agent's changes can be taken back.

A change is written to `.history/` before it is made, under a lock that all writers share.
"""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from lodger.core.errors import LodgerError, UsageError
from lodger.core.text import decode, encode_like, encoding_of, mend
from lodger.environments import local_files
from lodger.extensions.permissions import is_wary
from lodger.runtime.context import Context
from lodger.runtime.threads import in_thread

MAX_FILE_BYTES = 1_000_000
Texts = Mapping[str, str | None]  # by path within the shelf. None is no file


class Change(Struct, frozen=True):
    """`session` is the one that it came from. It is `held` until a person accepts it."""

    id: str
    time: float
    session: str
    summary: str
    status: Literal["made", "held", "reverted", "rejected"]
    before: dict[str, str | None]
    after: dict[str, str | None]

    @property
    def diff(self) -> str:
        from lodger.extensions.coding.diff import unified_diff

        return "".join(unified_diff(path, self.before[path] or "", text or "") for path, text in self.after.items())


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def read(self, path: str) -> str | None:
        data = self._bytes(path)
        return None if data is None else decode(data)

    async def change(self, context: Context, summary: str, edit: Callable[[], Texts], *, hold: bool = False) -> Change:
        """`edit` runs under the lock, so what it reads is current. It gives the files that are to differ.

        What is learnt after reading outside content is held in any case, since that may have dictated it.
        """
        is_held = hold or is_wary(context)
        origin = (await context.info()).parent
        record = partial(self.change_now, origin or context.session_id, context.mask(summary), hold=is_held)
        return await in_thread(partial(record, lambda: context.mask(dict(edit()))))

    def change_now(self, session: str, summary: str, edit: Callable[[], Texts], *, hold: bool = False) -> Change:
        """It blocks."""
        with self.locked():
            after = {path: text and mend(text) for path, text in edit().items()}
            before = {path: self._read_whole(path) for path in after}
            change = Change(
                os.urandom(3).hex(), time.time(), session, summary, "held" if hold else "made", before, after
            )
            self._keep(change, {} if hold else after)
            return change

    def history(self) -> list[Change]:
        """Oldest first."""
        changes = []
        for file in (self.folder / ".history").glob("*.json"):
            try:
                changes.append(msgspec.json.decode(file.read_bytes(), type=Change))
            except (OSError, msgspec.DecodeError) as error:
                raise LodgerError(f"{file} can't be read: {error}. Remove it to go on without it.") from error
        return sorted(changes, key=lambda change: change.time)

    def held(self, paths: Collection[str]) -> list[Change]:
        """Those to any of these files that still wait."""
        return [each for each in self.history() if each.status == "held" and not each.after.keys().isdisjoint(paths)]

    def accept(self, id: str) -> Change:
        with self.locked():
            change = self._find(id, "held")
            return self._keep(replace(change, status="made"), self._carried(change.before, change.after))

    def revert(self, id: str) -> Change:
        """Takes back one that was made, and keeps what has been changed since. One that is held is rejected."""
        with self.locked():
            if (change := self._find(id, "made", "held")).status == "held":
                return self._keep(replace(change, status="rejected"), {})
            return self._keep(replace(change, status="reverted"), self._carried(change.after, change.before))

    def _find(self, id: str, *statuses: str) -> Change:
        if not (change := next((each for each in self.history() if each.id == id), None)):
            raise UsageError(f"There is no change {id!r} in {self.folder}.")
        if change.status not in statuses:
            raise UsageError(f"The change {id} is {change.status} already.")
        return change

    def _carried(self, old: Texts, new: Texts) -> Texts:
        from lodger.extensions.learning.carrying import carried

        return {path: carried(path, old[path], new[path], self._read_whole(path)) for path in new}

    def _keep(self, change: Change, texts: Texts) -> Change:
        local_files.write(os.path.realpath(self.folder / f".history/{change.id}.json"), msgspec.json.encode(change))
        for path, text in texts.items():
            if text is not None:
                local_files.write(self._place(path), encode_like(self._bytes(path) or b"", text))
            elif self._bytes(path) is not None:
                local_files.remove(self._place(path))
                self._prune(path)
        return change

    def _read_whole(self, path: str) -> str | None:
        """What can't be decoded would be lost from the file, and from the history too."""
        if (data := self._bytes(path)) is None:
            return None
        codec, mark = encoding_of(data)
        try:
            data[len(mark) :].decode(codec)
        except UnicodeDecodeError:
            raise LodgerError(f"{self.folder / path} would be damaged by a change. Save it as UTF-8 first.") from None
        return decode(data)

    def _prune(self, path: str) -> None:
        for folder in Path(path).parents[:-1]:
            if not any((self.folder / folder).iterdir()) and not (self.folder / folder).is_symlink():
                (self.folder / folder).rmdir()

    def _bytes(self, path: str) -> bytes | None:
        try:
            data = local_files.read(self._place(path), MAX_FILE_BYTES + 1, 0)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise LodgerError(f"{self.folder / path} can't be read: {error.strerror}.") from error
        if len(data) > MAX_FILE_BYTES:
            raise LodgerError(f"{self.folder / path} is over the limit of {MAX_FILE_BYTES:,} bytes.")
        return data

    def _place(self, path: str) -> str:
        """A link that the person made is followed, as to a repository of their dotfiles."""
        if {"", ".", "..", ".history"} & set(path.split("/")) or "\0" in path:
            raise UsageError(f"{path!r} is not a path within {self.folder}.")
        return os.path.realpath(self.folder / path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            (self.folder / ".history").mkdir(0o700, parents=True, exist_ok=True)
            with (self.folder / ".history/lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                yield
        except OSError as error:
            raise LodgerError(f"{error.filename or self.folder} can't be changed: {error.strerror}.") from error
