"""The files that `@` can complete to: those of the project that git would not ignore."""

from __future__ import annotations

import os
import re
import subprocess
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from lodger.core.paths import expanded
from lodger.core.text import harmless, mend
from lodger.environments.ignoring import Rules, is_ignored, rules_in
from lodger.profile.project import from_repository_root

_MAX_FILES = 200_000
_MAX_GIT_BYTES = 30_000_000
_SCAN_SECONDS = 3
_FRESH_SECONDS = 5

# A repository's own settings can name programs: a file monitor, and a way to fetch missing objects.
_GIT = ("git", "-c", "core.fsmonitor=", "ls-files", "-z")
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}


class _Entry(NamedTuple):
    path: str
    folded_path: str
    folded_name: str


class ProjectFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._lock = threading.Lock()
        self._entries: list[_Entry] = []
        self._stale_at = 0.0

    def matches(self, query: str, limit: int = 50) -> list[str]:
        """Paths, best first, with "/" after a folder. It blocks, and any thread may call it.

        A query that leads out of the project is matched in the one folder that it names, and keeps its spelling.
        """
        if query.startswith(("/", "~", "../")):
            head, slash, name = ("~/" if query == "~" else query).rpartition("/")
            names = _ranked(_indexed(_listing(self.folder / expanded(head + slash))), name) if slash else ()
            paths: Iterable[str] = (head + slash + each for each in names)
        else:
            # git also lists a file that was deleted since the last commit.
            found = _ranked(self._fresh_entries(), query.removeprefix("./"))
            paths = (path for path in found if os.path.lexists(self.folder / path))
        return list(islice(filter(_can_be_typed, paths), limit))

    def _fresh_entries(self) -> list[_Entry]:
        with self._lock:
            if (began := time.monotonic()) >= self._stale_at:
                self._entries = _indexed(_with_folders(islice(_scan(self.folder), _MAX_FILES)))
                took = time.monotonic() - began
                self._stale_at = began + max(_FRESH_SECONDS, 10 * took)  # a large project is scanned less often
            return self._entries


def _ranked(entries: list[_Entry], query: str) -> Iterator[str]:
    """Lazily, so that a query with enough good matches never pays for the fuzzy ones."""
    query = query.casefold()
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query))).match
    seen = {query} if query.endswith("/") else set()  # who has typed a folder wants what is in it
    for path in chain(
        (path for path, whole, name in entries if name.startswith(query) or ("/" in query and whole.startswith(query))),
        (path for path, _, name in entries if query in name),
        (path for path, whole, _ in entries if query in whole),
        (path for path, _, name in entries if in_order(name)),
        (path for path, whole, _ in entries if in_order(whole)),
    ):
        if path not in seen:
            seen.add(path)
            yield path


def _indexed(paths: Iterable[str]) -> list[_Entry]:
    """In the order that breaks ties: shallow before deep, and hidden last."""
    entries = []
    for path in sorted(paths, key=lambda path: (path.count("/", 0, -1), path[0] == ".", path.casefold())):
        folded = path.casefold()
        entries.append(_Entry(path, folded, folded[folded.rfind("/", 0, -1) + 1 :]))
    return entries


def _with_folders(files: Iterable[str]) -> set[str]:
    paths: set[str] = set()
    for path in files:
        while path and path not in paths:
            paths.add(path)
            path = path[: path.rfind("/", 0, -1) + 1]
    return paths


def _can_be_typed(path: str) -> bool:
    return "\n" not in path and harmless(mend(path)) == path


def _scan(folder: Path) -> Iterator[str]:
    deadline = time.monotonic() + _SCAN_SECONDS
    above = from_repository_root(folder)[:-1]
    tracked, untracked = [], []
    if above or os.path.lexists(folder / ".git"):
        tracked = _ask_git(folder, deadline, "--cached", "--recurse-submodules")
        untracked = _ask_git(folder, deadline, "--others", "--exclude-standard")
    if not (tracked or untracked):
        rules = [each for parent in above for each in rules_in(parent)]
        # Whoever works inside an ignored folder still wants its files.
        yield from _walk(folder, "", [] if is_ignored(f"{folder}/", rules) else rules, deadline + _SCAN_SECONDS)
    yield from tracked + untracked
    for repository in (path for path in untracked if path.endswith("/")):  # git doesn't look into another one
        yield from _walk(folder, repository, [], deadline)


def _ask_git(folder: Path, deadline: float, *options: str) -> list[str]:
    """Whatever git lists by the deadline: nothing, if it is missing or refuses the repository."""
    try:
        git = subprocess.Popen(
            [*_GIT, *options],
            cwd=folder,
            env=os.environ | _NO_FETCHING,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
    except OSError:
        return []
    timer = threading.Timer(deadline - time.monotonic(), git.kill)
    with git:
        timer.start()
        listed = git.stdout.read(_MAX_GIT_BYTES) if git.stdout else b""
        timer.cancel()
        git.kill()
    return os.fsdecode(listed).split("\0")[:-1]


def _walk(root: Path, start: str, inherited: list[Rules], deadline: float) -> Iterator[str]:
    """Breadth first, so that a walk cut short has the paths nearest to hand. Links are not followed."""
    folders = deque([(start, inherited)])
    while folders:
        folder, rules = folders.popleft()
        names = _listing(root / folder)
        if ".gitignore" in names:
            rules = [*rules, *rules_in(root / folder)]
        for name in names:
            if time.monotonic() > deadline:
                return
            if name.rstrip("/") != ".git" and not is_ignored(f"{root}/{folder}{name}", rules):
                yield folder + name
                if name.endswith("/") and not os.path.islink(root / folder / name):  # noqa: PTH114 - Path's may raise
                    folders.append((folder + name, rules))


def _listing(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [f"{each.name}/" if _is_folder(each) else each.name for each in islice(entries, _MAX_FILES)]
    except (OSError, ValueError):
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # such as a link that leads to itself
        return False
