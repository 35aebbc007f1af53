"""What a path means inside a sandbox, and what it may be used for."""

import errno
import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from msgspec.structs import replace

from lodger.core.globs import any_covers
from lodger.environments.environment import Boundary, is_within, is_within_any
from lodger.environments.guards import Guard, Guards
from lodger.environments.sandbox import defaults, walled
from lodger.environments.sandbox.plan import Plan

_MAX_LINKS = 40
_MACHINERY = ("/proc", "/dev", "/run")  # as we see them they hold our keys, and the sandbox has its own


class Bounds:
    def __init__(self, boundary: Boundary, allow_writes: tuple[str, ...], has_own_tmp: bool) -> None:
        self.has_own_tmp = has_own_tmp
        self.scratch = boundary.scratch
        self.is_read_only = boundary.is_read_only
        self._drafts = boundary.drafts
        self._lent = cache(boundary.lent)
        folder = os.path.realpath(boundary.folder)
        self.cache = defaults.project_cache(folder)
        # Someone who works in ~/.claude means to, so a usual place for credentials gives way to the project.
        credentials = [path for path in defaults.credentials() if not is_within(folder, path)]
        self._hidden = (*boundary.hidden, *credentials)
        boundary = replace(boundary, hidden=self._hidden, read_only=(*boundary.read_only, *defaults.login_files()))
        self._guards = Guards(boundary, (*allow_writes, self.cache, self._drafts))
        self.folder, self.walls = folder, self._guards.walls
        self._writable = tuple(each for each in self._guards.writable if each != "/")  # by name
        self._latest: list[Guard] | None = None

    def plan(self) -> Plan:
        self._latest = self._guards.now()
        writable = tuple(path for path in self._guards.writable if Path(path).is_dir())
        lent = (*self._lent(), *self._needed_within_walls())
        return Plan(writable, self.scratch, self._latest, self._shown, self.is_read_only, lent, self.walls.folders)

    def resolve(self, path: str) -> str:
        """Like `realpath`, but for the tree that commands see."""
        resolved, ahead, links = "/", path.split("/")[::-1], 0
        while ahead:
            if (name := ahead.pop()) in ("", ".", ".."):
                resolved = posixpath.dirname(resolved) if name == ".." else resolved
                continue
            step = f"{resolved.rstrip('/')}/{name}"
            try:
                target = os.readlink(self._unmapped(step))  # noqa: PTH115
            except OSError:
                resolved = step
                continue
            if (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), path)
            resolved = "/" if target.startswith("/") else resolved
            ahead += target.split("/")[::-1]
        return resolved

    def on_disk(self, path: str, *, to_write: bool) -> str:
        """Where the path lies on this machine. Raises `PermissionError` if it is out of bounds."""
        path = self.resolve(path)
        on_disk = self._unmapped(path)
        if is_within(on_disk, f"{self.scratch}/tmp") or (is_within(on_disk, self._drafts) and not self.is_read_only):
            return on_disk
        if to_write or self._latest is None:
            self._latest = self._guards.now()
        if self._is_hidden(path):
            raise PermissionError(errno.EACCES, "The sandbox hides it", path)
        if to_write and not (is_within_any(path, self._guards.writable) and not self._is_guarded(path, "read_only")):
            raise PermissionError(errno.EROFS, "It is read-only in the sandbox", path)
        return on_disk

    def vacant(self) -> list[str]:
        """What is to be read-only, but is not there to be mounted."""
        literal = (path for path in self._guards.read_only() if "*" not in path)
        return [path for path in literal if is_within_any(path, self._guards.writable) and not os.path.lexists(path)]

    @cached_property
    def _shown(self) -> tuple[str, ...]:
        """What stays in sight even if it lies under /tmp."""
        found = self._guards.repository()
        tools = [os.path.realpath(path) for path in [os.environ.get("VIRTUAL_ENV")] if path]
        roots = [str(found[0])] if found and str(found[0]) != "/tmp" else []
        unwritable = (*self._guards.project, self._drafts) if self.is_read_only else ()
        others = (path for path in (*roots, *tools) if not self.walls.hides(path))
        return (f"{self.scratch}/output", *others, *unwritable)

    @cached_property
    def _as_they_are(self) -> tuple[str, ...]:
        return (*self._writable, *(each for each in self._shown if each != "/"))

    def _needed_within_walls(self) -> list[str]:
        """What must be readable there although it is not writable."""
        if not self.walls.folders:
            return []
        ours = [path for path in walled.spawner_files() if self.walls.hides(path) or is_within(path, "/tmp")]
        project = [self.folder] if self.is_read_only and self.walls.surround(self.folder) else []
        return [path for path in (*ours, *project) if not is_within_any(path, self._guards.writable)]

    def _unmapped(self, path: str) -> str:
        is_private = self.has_own_tmp and is_within(path, "/tmp")
        return f"{self.scratch}{path}" if is_private and not is_within_any(path, self._as_they_are) else path

    def _is_hidden(self, path: str) -> bool:
        if is_within(path, posixpath.dirname(self.scratch)):
            return not is_within(path, f"{self.scratch}/output")
        is_machinery = is_within_any(path, _MACHINERY) and not is_within_any(path, self._writable)
        return is_machinery or self.walls.hides(path) or self._is_guarded(path, "hidden")

    def _is_guarded(self, path: str, how: str) -> bool:
        """By a pattern, or as where a guarded link leads."""
        patterns = self._hidden if how == "hidden" else self._guards.read_only()
        targets = [guard.path for guard in self._latest or () if guard.how == how]
        targets = [target for target in targets if target not in self.walls.folders]  # those have openings
        return any_covers((*patterns, *targets), path)


def move_aside(paths: Iterable[str]) -> list[str]:
    """Those of the paths that have appeared are renamed, so that nothing obeys them and nothing is lost."""
    moved = []
    for path in filter(os.path.lexists, paths):
        with suppress(OSError):
            Path(path).rename(aside := f"{path}.blocked-{os.urandom(2).hex()}")
            moved.append(f"The sandbox does not let commands create {path}, so it was moved to {aside}.")
    return moved
