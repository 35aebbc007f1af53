"""Paths as people write them, with a ~ for a home folder."""

import os
from pathlib import Path

from lodger.core.errors import UsageError


def expanded(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, which raises, it leaves a ~ alone if no home is known for it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def located(path: str | os.PathLike[str]) -> Path:
    """Where something is to be kept. A mistyped ~name must not make a folder of that name."""
    if str(found := expanded(path)).startswith("~") and os.fspath(path).startswith("~"):
        raise UsageError(f"No home folder is known for {found}. Give the full path.")
    return found.absolute()


def home_relative(path: Path) -> str:
    home = expanded("~")
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)
