"""What to tell a person has been loaded."""

import os
from collections.abc import Sequence
from pathlib import Path

from lodger.core.paths import home_relative
from lodger.core.text import mend
from lodger.profile.additions import Addition
from lodger.profile.project import from_repository_root


def listing(home: Path, folder: Path, additions: Sequence[Addition]) -> dict[str, list[str]]:
    folder = Path(os.path.realpath(folder))
    working = [each for each in additions if not each.problem]
    kinds = {
        "Instructions": [_short(file, folder) for file in _instruction_files(home, folder)],
        "Extensions": [each.name for each in working if each.kind == "extension"],
        "Prompts": sorted({f"/{each.name}" for each in working if each.kind == "prompt"}),
    }
    return {kind: names for kind, names in kinds.items() if names}


def _instruction_files(home: Path, folder: Path) -> list[Path]:
    """Those that `Coding` will put in the prompt. It looks for them only once a session has begun."""
    choices = [[home / "AGENTS.md"]]
    choices += [[each / "AGENTS.md", each / "CLAUDE.md"] for each in from_repository_root(folder)]
    chosen = (next(filter(os.path.isfile, files), None) for files in choices)
    return [file for file in dict.fromkeys(chosen) if file and file.stat().st_size]


def _short(file: Path, folder: Path) -> str:
    if file.parent in (folder, *folder.parents):
        return mend(os.path.relpath(file, folder))
    return mend(home_relative(file))
