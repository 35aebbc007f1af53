"""The text editor that the person has chosen."""

import os
import shlex
import subprocess
from pathlib import Path

from lodger.core.errors import LodgerError, UsageError


def run_editor(file: Path, *, by_default: str, if_it_fails: str) -> None:
    """It blocks. `if_it_fails` says what follows from that."""
    editor = os.environ.get("VISUAL", "").strip() or os.environ.get("EDITOR", "").strip() or by_default
    try:
        status = subprocess.call([*shlex.split(editor), file])
    except (OSError, ValueError) as error:
        raise UsageError(f"Can't run the editor {editor!r}. Set VISUAL or EDITOR to one that you have.") from error
    if status:
        raise LodgerError(f"The editor ended with status {status}, so {if_it_fails}.")
