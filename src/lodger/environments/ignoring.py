"""What a project's .gitignore files say, without running git."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lodger.core.text import decode

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_GITIGNORE_BYTES = 200_000


class Rules(NamedTuple):
    """One .gitignore, and the absolute folder that its patterns start from."""

    base: str
    patterns: GitIgnoreSpec


def rules_in(folder: Path) -> list[Rules]:
    file = folder / ".gitignore"
    try:
        if not file.is_file():  # a pipe of that name would block
            return []
        with file.open("rb") as stream:
            lines = decode(stream.read(MAX_GITIGNORE_BYTES)).split("\n")
    except OSError:
        return []
    return [rules_from(str(folder), lines)]


def rules_from(folder: str, lines: Iterable[str]) -> Rules:
    from pathspec import GitIgnoreSpec

    return Rules(f"{folder.rstrip('/')}/", GitIgnoreSpec.from_lines(filter(_is_pattern, lines)))


def _is_pattern(line: str) -> bool:
    """git skips a malformed line, where pathspec would refuse the whole file."""
    from pathspec import GitIgnoreSpec

    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def is_ignored(path: str, rules: Sequence[Rules]) -> bool:
    """The nearest .gitignore that has an opinion decides."""
    for base, patterns in reversed(rules):
        if (verdict := patterns.check_file(path.removeprefix(base)).include) is not None:
            return verdict
    return False


def lies_ignored(path: Path, project: Path) -> bool:
    """Whether it exists in the project, and is ignored by the rules from there down to it."""
    if not (path.is_relative_to(project) and path.exists()):
        return False
    rules = [each for above in reversed(path.parents) if above.is_relative_to(project) for each in rules_in(above)]
    return is_ignored(f"{path}/" if path.is_dir() else str(path), rules)
