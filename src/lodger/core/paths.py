"""Paths as people write them, with a ~ for a home folder."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, which raises, it leaves a ~ alone if no home is known for it."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def home_relative(path: Path) -> str:
    home = expanded("~")
    return str("~" / path.relative_to(home)) if path.is_relative_to(home) else str(path)
