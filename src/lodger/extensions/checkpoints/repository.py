"""A project's hidden git repository.

A snapshot is a commit with no parent and no date, so equal states have equal ids. Its message holds what a tree
can't. Objects are never packed: one is read or written here without starting git, and pruning one frees its space.
"""

import json
import os
import stat
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha1, sha256
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from lodger.core.file_locks import try_lock
from lodger.extensions.checkpoints.git import Git, find_git
from lodger.extensions.checkpoints.project import Project, SnapshotError

_WAIT_SECONDS = 90
_CONFIG = """\
[core]
repositoryformatversion = 0
quotePath = false
protectNTFS = false
protectHFS = false
[index]
version = 4
"""
# These outrank a project's .gitattributes, which could otherwise convert what is stored or hide a change.
_ATTRIBUTES = "* -text -eol -crlf -filter -ident -working-tree-encoding !diff\n"


class Version(NamedTuple):
    """A file or a link, with its whole `st_mode`."""

    mode: int
    blob: str


class Snapshot(Struct, frozen=True):
    """`modes` has only those that a new file would not get. In `skipped`, a folder's name ends in a slash."""

    tree: str
    modes: dict[str, int]
    skipped: dict[str, str]  # and why

    def why_skipped(self, path: str) -> str | None:
        names = [path, *(path[: end + 1] for end, character in enumerate(path) if character == "/")]
        return next((self.skipped[name] for name in names if name in self.skipped), None)


@contextmanager
def opened(project: Project) -> Iterator["Repository"]:
    """The project's repository, made if need be, and ours alone."""
    with locked(project, project.stores / _file_name(str(project.folder)), work_tree=project.folder) as repository:
        repository.prepare()
        yield repository


@contextmanager
def locked(
    project: Project, path: Path, *, work_tree: Path | None = None, wait: float = _WAIT_SECONDS
) -> Iterator["Repository"]:
    """The lock dies with its holders, so any lock of git's own that is found under it is stale."""
    program, deadline = find_git(project.folder), time.monotonic() + wait
    try:
        project.stores.mkdir(0o700, parents=True, exist_ok=True)
        with path.with_suffix(".lock").open("a") as lock:
            while not try_lock(lock.fileno()):
                if time.monotonic() > deadline:
                    raise SnapshotError("another session is holding the snapshots")
                time.sleep(0.01)
            yield Repository(path, Git(program, path, work_tree or path, lock.fileno()))
    except OSError as error:
        raise SnapshotError(f"{error.filename or path}: {error.strerror}") from error


def refs_of(repository: Path, session: str) -> Path:
    """The folder with a file for each snapshot that the session keeps. A file's time is that of its last use."""
    return repository / "refs/sessions" / _file_name(session)


class Repository:
    def __init__(self, path: Path, git: Git) -> None:
        self.path = path
        self.git = git
        self._allowed = 0o666  # what the umask left of a new file's mode when the repository was made

    def prepare(self) -> None:
        (self.path / "index.lock").unlink(missing_ok=True)
        if not (self.path / "HEAD").exists():
            self.path.mkdir(0o700, exist_ok=True)
            (self.path / "objects").mkdir(exist_ok=True)
            (self.path / "refs").mkdir(exist_ok=True)
            self.write(self.path / "config", _CONFIG.encode())
            self.write(self.path / "info/attributes", _ATTRIBUTES.encode())
            self.write(self.path / "HEAD", b"ref: refs/heads/unused\n")
        self._allowed = stat.S_IMODE((self.path / "config").stat().st_mode)

    def write(self, file: Path, data: bytes) -> None:
        """Wholly or not at all."""
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path / "draft"
        draft.write_bytes(data)
        draft.replace(file)

    def forget_index(self) -> None:
        """It is only a cache: the next snapshot reads every file again."""
        for name in ("index", "index.lock", "modes"):
            (self.path / name).unlink(missing_ok=True)

    def usual_mode(self, mode: int) -> int:
        """The mode of a new file that is as executable as this one."""
        if stat.S_ISLNK(mode):
            return stat.S_IFLNK
        return stat.S_IFREG | self._allowed | ((self._allowed & 0o444) >> 2 if mode & stat.S_IXUSR else 0)

    def save(self, snapshot: Snapshot, session: str) -> str:
        notes = json.dumps([snapshot.modes, snapshot.skipped], sort_keys=True)  # msgspec can't spell every name
        commit = f"tree {snapshot.tree}\nauthor Lodger <> 0 +0000\ncommitter Lodger <> 0 +0000\n\n{notes}\n"
        id = self.store("commit", commit.encode())
        self.keep(id, session)
        return id

    def keep(self, id: str, session: str) -> None:
        self.write(refs_of(self.path, session) / id, f"{id}\n".encode())

    def has(self, id: str) -> bool:
        return self._file_of(id).exists()

    def load(self, id: str) -> Snapshot:
        headers, _, notes = self.read(id).partition(b"\n\n")
        return Snapshot(headers.split()[1].decode(), *json.loads(notes))

    def files(self, snapshot: Snapshot) -> dict[str, Version]:
        files = {}
        for record in self.git.list("ls-tree", "-r", "-z", snapshot.tree):
            details, _, path = record.partition("\t")
            mode, _, blob = details.split()
            files[path] = self.version(snapshot, path, mode, blob)
        return files

    def version(self, snapshot: Snapshot, path: str, git_mode: str, blob: str) -> Version:
        return Version(snapshot.modes.get(path) or self.usual_mode(int(git_mode, 8)), blob)

    def assemble(self, files: Mapping[str, Version]) -> Snapshot:
        """A snapshot of just these files."""
        index = self.path / "assembly"
        for leftover in (index, index.with_suffix(".lock")):
            leftover.unlink(missing_ok=True)
        records = (f"{version.mode:o} {version.blob}\t{path}" for path, version in files.items())
        self.git.run("update-index", "-z", "--index-info", records=records, index=index)
        tree = self.git.run("write-tree", index=index).stdout.decode().strip()
        index.unlink(missing_ok=True)
        return Snapshot(tree, {path: version.mode for path, version in files.items()}, {})

    def store(self, kind: str, data: bytes) -> str:
        whole = f"{kind} {len(data)}\0".encode() + data
        id = sha1(whole, usedforsecurity=False).hexdigest()
        self.write(self._file_of(id), zlib.compress(whole, 1))
        return id

    def read(self, id: str) -> bytes:
        try:
            return zlib.decompress(self._file_of(id).read_bytes()).partition(b"\0")[2]
        except FileNotFoundError:
            raise SnapshotError("the snapshots have been pruned or erased") from None
        except zlib.error:
            raise SnapshotError(f"{self._file_of(id)} is damaged") from None

    def _file_of(self, id: str) -> Path:
        return self.path / "objects" / id[:2] / id[2:]


def _file_name(text: str) -> str:
    return sha256(os.fsencode(text)).hexdigest()[:16]
