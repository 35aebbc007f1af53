"""From a boundary's patterns to the paths that must be guarded at this moment, for whatever guards by mounting."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from glob import escape, glob
from pathlib import Path
from typing import Literal, NamedTuple

from lodger.core.globs import covers_path
from lodger.core.paths import expanded
from lodger.environments.environment import Boundary, is_within
from lodger.environments.walls import Walls

_MAX_FOLDERS = 20_000
_NOT_SEARCHED = frozenset({".git", "node_modules", ".venv", "__pycache__"})
_RUNS_CODE = ("hooks", "config", "config.worktree", "commondir")  # the last can point git to other hooks


class Guard(NamedTuple):
    """A pinned folder stays writable but can't be moved, or what is guarded in it could be swapped for a copy."""

    path: str
    how: Literal["hidden", "read_only", "pinned"]


class Guards:
    def __init__(self, boundary: Boundary, also_writable: tuple[str, ...] = ()) -> None:
        self.folder = os.path.realpath(boundary.folder)
        self.walls = Walls.of(boundary)
        self.project = (self.folder, *_git_folder_outside(self.folder, self.repository()))
        others = (path for path in map(os.path.realpath, also_writable) if not self.walls.hides(path))
        self.writable = () if boundary.is_read_only else (*self.project, *others)
        self._boundary = boundary
        self._listings: dict[str, tuple[int, list[str], list[str]]] = {}

    def repository(self) -> tuple[Path, Path] | None:
        """The project's, unless a wall stands between them."""
        found = repository(self.folder)
        if not found or self.walls.hides(str(found[1])):
            return None
        return None if self.walls.surround(self.folder) and str(found[0]) != self.folder else found

    def read_only(self) -> list[str]:
        """Patterns, whether or not anything is there yet."""
        return [*self._boundary.read_only, *_git_controls(self.repository())]

    def now(self) -> list[Guard]:
        """Of paths that exist, with links resolved, and each after those that lie above it."""
        hidden = {path for pattern in self._boundary.hidden for path in self._expand(pattern)}
        walls = self._outermost_walls()
        hidden |= {wall for wall in walls if _lies_in(wall, self.project)}  # the others leave what is in it guarded
        read_only = {path for pattern in self.read_only() for path in self._expand(pattern) if self._may_write(path)}
        pinned = {str(above) for path in hidden | read_only | walls for above in Path(path).parents}
        pinned = {path for path in pinned if self._may_write(path) and path not in self.writable}
        guards = [Guard(path, "hidden") for path in hidden | walls if not _lies_in(path, hidden - {path})]
        guards += [Guard(path, "read_only") for path in read_only if not _lies_in(path, hidden | read_only - {path})]
        guards += [Guard(path, "pinned") for path in pinned if not _lies_in(path, hidden | read_only)]
        return sorted(guards)

    def _outermost_walls(self) -> set[str]:
        present = filter(os.path.exists, self.walls.folders)
        return {wall for wall in present if not self.walls.hides(str(Path(wall).parent))}

    def _may_write(self, path: str) -> bool:
        return _lies_in(path, self.writable)

    def _expand(self, pattern: str) -> list[str]:
        pattern = pattern.removesuffix("/**")
        if "**" in pattern:
            top = os.path.dirname(pattern.partition("*")[0])  # noqa: PTH120
            found = list(self._search(self.folder if is_within(self.folder, top) else top, pattern))
        elif "*" not in pattern:
            found = [pattern]
        else:
            found = glob("*".join(map(escape, pattern.split("*"))), include_hidden=True)  # noqa: PTH207
        return [path for path in map(os.path.realpath, filter(os.path.exists, found)) if not self.walls.hides(path)]

    def _search(self, top: str, pattern: str) -> Iterator[str]:
        folders = [top]
        hint = max(pattern.rpartition("/")[2].split("*"), key=len)  # spares most names the full match
        for number, folder in enumerate(folders):
            if number == _MAX_FOLDERS:
                return
            names, inner = self._listing(folder)
            likely = (f"{folder}/{name}" for name in names if hint in name)
            yield from (path for path in likely if covers_path(pattern, path))
            folders += inner

    def _listing(self, folder: str) -> tuple[list[str], list[str]]:
        """Its names, and the folders to search. It is read again only if it has changed."""
        try:
            changed = os.stat(folder).st_ctime_ns  # noqa: PTH116
            if self._listings.get(folder, (0,))[0] != changed:
                entries = list(os.scandir(folder))
                inner = [e.path for e in entries if e.is_dir(follow_symlinks=False) and e.name not in _NOT_SEARCHED]
                self._listings[folder] = changed, [entry.name for entry in entries], inner
        except OSError:
            return [], []
        return self._listings[folder][1:]


def _lies_in(path: str, folders: set[str] | tuple[str, ...]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def repository(folder: str) -> tuple[Path, Path] | None:
    """The working tree that a folder lies in, and the git folder that it shares with any other worktrees."""
    root = next((each for each in (Path(folder), *Path(folder).parents) if os.path.lexists(each / ".git")), None)
    if root is None:
        return None
    entry = root / ".git"
    if not entry.is_file():
        return root, entry
    own = Path(os.path.realpath(root / _text(entry).removeprefix("gitdir:").strip()))
    # The project's author wrote that pointer, so it counts only if git's own folder points back.
    is_worktree = own.parent.name == "worktrees" and not own.is_relative_to(root)
    if is_worktree and os.path.realpath(own / _text(own / "gitdir").strip()) == str(entry):
        return root, own.parents[1]
    submodule_of = _setting("worktree", own / "config")
    return root, own if submodule_of and os.path.realpath(own / submodule_of) == str(root) else entry


def _git_folder_outside(folder: str, found: tuple[Path, Path] | None) -> list[str]:
    """A commit made in a worktree, or in a subfolder, writes to a git folder that is not in the project."""
    is_usable = found and not is_within(str(found[1]), folder) and not found[1].is_symlink() and found[1].is_dir()
    return [str(found[1])] if found and is_usable else []


def _git_controls(found: tuple[Path, Path] | None) -> list[str]:
    """What would make the user's own git, outside the boundary, run a program."""
    if not found:
        return []
    root, git = found
    folders = [str(git), f"{git}/worktrees/*", f"{git}/modules/*", f"{git}/modules/*/*"]
    controls = [f"{each}/{name}" for each in folders for name in _RUNS_CODE]
    if (root / ".git").is_file():
        controls.append(f"{root}/.git")
    if hooks := _setting("hooksPath", git / "config"):
        controls.append(os.path.normpath(root / expanded(hooks)))
    return controls


def _setting(name: str, config: Path) -> str:
    values = re.findall(rf'(?im)^\s*{name}\s*=\s*"?([^"\r\n]*)', _text(config))
    return values[-1].strip() if values else ""


def _text(file: Path) -> str:
    with suppress(OSError, ValueError):
        if file.is_file():
            with file.open(errors="surrogateescape") as stream:
                return stream.read(1_000_000).replace("\0", "")
    return ""
