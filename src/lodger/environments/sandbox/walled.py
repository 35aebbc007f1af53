"""What a sandbox needs in order to work when the user's home, or our own Python, lies behind a wall."""

import os
import sys
from pathlib import Path

from lodger.environments.walls import Walls

_OF_PYTHON = ("lib", "lib64", "Python", "Resources")  # the last two are a framework's, on macOS
_AUTHOR = {"NAME": "Lodger", "EMAIL": "lodger@localhost"}


def spawner_files() -> list[str]:
    """Not Python's whole prefix, which may be ~/.local or the home itself."""
    python = [sys.executable, f"{sys.prefix}/pyvenv.cfg", *(f"{sys.base_prefix}/{name}" for name in _OF_PYTHON)]
    return [os.path.realpath(path) for path in (*python, str(Path(__file__).parents[1])) if Path(path).exists()]


def variables_within(walls: Walls, variables: dict[str, str], project: str, spare_home: str) -> dict[str, str]:
    """Programs fail on a path that they are told of and can't read, so none is left that leads behind a wall."""
    if not walls.folders:
        return variables
    trimmed = {name: _less_hidden(walls, value) for name, value in variables.items()}
    kept = {name: value for name, value in trimmed.items() if value or not variables[name]}
    if "HOME" not in kept:  # and with it went the name that git commits under
        author = {f"GIT_{role}_{key}": value for role in ("AUTHOR", "COMMITTER") for key, value in _AUTHOR.items()}
        kept |= author | {"HOME": spare_home}
    if walls.surround(project):
        kept["GIT_CEILING_DIRECTORIES"] = str(Path(project).parent)
    return kept


def _less_hidden(walls: Walls, value: str) -> str:
    """Of a path, or a list such as PATH."""
    return ":".join(each for each in value.split(":") if not _is_hidden(walls, each))


def _is_hidden(walls: Walls, text: str) -> bool:
    return text.startswith("/") and (walls.hides(os.path.normpath(text)) or walls.hides(os.path.realpath(text)))
