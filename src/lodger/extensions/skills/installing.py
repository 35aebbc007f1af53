"""Installing skills. Each is first copied aside as plain files, so what a person is shown is what they get."""

import os
import shutil
import stat
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from lodger.core.errors import LodgerError, UsageError, did_you_mean
from lodger.core.paths import expanded
from lodger.core.text import mend
from lodger.environments import local_files
from lodger.extensions.skills.catalogue import Catalogue
from lodger.extensions.skills.fetching import clone, is_address, without_password
from lodger.extensions.skills.skill import TOOLS_FILE, Skill

_MAX_FILES, _MAX_BYTES = 2_000, 50_000_000  # of one skill
_LEFT_OUT = (".git", "__pycache__", ".DS_Store")


class Parcel(Struct, frozen=True):
    """A skill that is ready to be put in place."""

    skill: Skill
    folder: Path
    source: str

    def contents(self) -> list[tuple[str, str, int]]:
        """Each file's kind, path and size."""
        files = _files(self.folder)
        return [(_kind(name, file), mend(name), file.stat().st_size) for name, file in files.items()]


class Installer:
    def __init__(self, own: Path) -> None:
        self._own = own

    @contextmanager
    def fetch(
        self, source: str, names: Collection[str] = (), *, may_lack: bool = False
    ) -> Iterator[tuple[list[Parcel], list[str]]]:
        """The skills in a folder or a repository, or those of them that are named, and why others won't do.

        With `may_lack`, a name that is not there is one such problem, and no error.
        """
        with _explained():
            for folder in (self._own.parent, self._own):  # a new home is its owner's alone
                folder.mkdir(0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".new-", dir=self._own) as aside:
                if is_address(source):
                    name = source.rstrip("/").removesuffix(".git").replace(":", "/").rpartition("/")[2]
                    clone(source, root := Path(aside, "clone", name.strip(".") or "skill"))
                elif not (root := Path(os.path.realpath(expanded(source)))).is_dir():
                    raise UsageError(f"{source} is neither a folder nor a git address (https, http, ssh or file).")
                origin = without_password(source) if is_address(source) else str(root)
                yield _parcels(Path(os.path.realpath(root)), Path(aside, "ready"), origin, names, may_lack)

    def sources(self) -> dict[str, str]:
        """Where each installed skill came from."""
        with _explained():
            notes = (note for note in sorted(self._own.glob(".sources/*")) if (self._own / note.name).is_dir())
            return {note.name: os.fsdecode(note.read_bytes()) for note in notes}

    def is_taken(self, name: str) -> bool:
        return os.path.lexists(self._own / name)

    def differs(self, parcel: Parcel) -> bool:
        old, new = _files(self._own / parcel.skill.name), _files(parcel.folder)
        return old.keys() != new.keys() or any(old[name].read_bytes() != new[name].read_bytes() for name in new)

    def put(self, parcel: Parcel) -> None:
        name = parcel.skill.name
        if self.is_taken(name):
            self.remove(self._own / name)
        local_files.write(os.path.realpath(self._own / ".sources" / name), os.fsencode(parcel.source))
        parcel.folder.rename(self._own / name)

    def remove(self, folder: Path) -> Path:
        """It is moved aside, since it may hold the user's own edits. Gives where to."""
        with _explained():
            (self._own / ".archive").mkdir(exist_ok=True)
            kept = folder.rename(Path(tempfile.mkdtemp(prefix="removed-", dir=self._own / ".archive"), folder.name))
            (self._own / ".sources" / folder.name).unlink(missing_ok=True)
            return kept


def _parcels(
    root: Path, ready: Path, source: str, names: Collection[str], may_lack: bool
) -> tuple[list[Parcel], list[str]]:
    places = [root, root / ".agents/skills", root / ".claude/skills"]
    found = {name: alike for place in reversed(places) for name, alike in _by_name(place).items()}
    if (missing := set(names) - found.keys()) and not may_lack:
        raise UsageError(f"{source} has no skill {min(missing)!r}.{did_you_mean(min(missing), found)}")
    parcels, problems = [], [f"{name}: It is no longer in {source}. Yours stays." for name in sorted(missing)]
    for skill, *rivals in (found[name] for name in sorted(set(names or found) - missing)):
        try:
            if rivals:
                folders = " and ".join(each.folder.removeprefix(f"{root}/") for each in (skill, *rivals))
                raise UsageError(f"{folders} have the same name. Install one of them by its folder.")
            if skill.problem:
                raise UsageError(skill.problem.replace(f"{root}/", ""))
            _copy(Path(skill.folder), ready / skill.name, root)
            parcels.append(Parcel(skill, ready / skill.name, source))
        except UsageError as error:
            problems.append(f"{skill.name}: {error}")
    return parcels, problems


def _by_name(place: Path) -> dict[str, list[Skill]]:
    """A skill that is also reached through a link counts once."""
    named: dict[str, list[Skill]] = {}
    for skill in {os.path.realpath(each.file): each for each in Catalogue().scan(str(place))}.values():
        named.setdefault(skill.name, []).append(skill)
    return named


def _copy(folder: Path, target: Path, root: Path) -> None:
    """A link to a file of the same source becomes a copy. Of a mode, only the right to run is kept."""
    room = _MAX_BYTES
    for name, file in _files(folder).items():
        real = Path(os.path.realpath(file))
        if not real.is_relative_to(root) or ".git" in real.relative_to(root).parts:
            raise UsageError(f"{mend(name)} is a link that leads out of the source.")
        if not real.is_file():
            raise UsageError(f"{mend(name)} is not a plain file, or a link to one.")
        if (room := room - real.stat().st_size) < 0:
            raise UsageError(f"It is over the limit of {_MAX_BYTES:,} bytes.")
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(real, target / name)
        (target / name).chmod(0o755 if real.stat().st_mode & stat.S_IXUSR else 0o644)


def _files(folder: Path) -> dict[str, Path]:
    """By relative path. A link to a folder is not followed, and counts as one."""
    files: dict[str, Path] = {}
    for top, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if each not in _LEFT_OUT]
        links = [each for each in folders if Path(top, each).is_symlink()]
        paths = (Path(top, name) for name in (*names, *links) if name not in _LEFT_OUT)
        files |= {str(path.relative_to(folder)): path for path in paths}
        if len(files) > _MAX_FILES:
            raise UsageError(f"It has over {_MAX_FILES:,} files.")
    return dict(sorted(files.items()))


def _kind(name: str, file: Path) -> str:
    if name.casefold() == TOOLS_FILE:
        return "tools"
    is_script = name.startswith("scripts/") or file.suffix in (".py", ".sh", ".js") or os.access(file, os.X_OK)
    return "script" if is_script else "file"


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise LodgerError(mend(f"{error.filename or 'A skill'}: {error.strerror or error}.")) from error
