"""Makes .venv, for `run` and `test`. It must start on any Python 3 with nothing installed."""

from __future__ import annotations

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
BIN = VENV / "bin"
_IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"


def prepare(extra: str) -> None:
    """Installs the project with this extra, unless that was done since the requirements last changed."""
    requirements = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    digest = hashlib.sha256(requirements + os.fsencode(ROOT)).hexdigest()[:16]
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (BIN / "python").exists() and any((VENV / f"has-{each}-{digest}").exists() for each in (extra, "dev")):
            return
        print(f"Setting up {VENV}. This happens once.", file=sys.stderr)
        if not (BIN / "python").exists() or not (BIN / "pip").exists():
            remedy = "On Debian and Ubuntu, install python3-venv."
            _run([_python(), "-m", "venv", "--clear", str(VENV)], f"Python could not make {VENV}. {remedy}")
        pip = [str(BIN / "python"), "-m", "pip", "install", "--constraint", "constraints.txt"]
        pip.append("--no-compile")  # most of what is installed is never imported
        _run([*pip, "--editable", f".[{extra}]"], "pip could not install the dependencies.")
        (VENV / f"has-{extra}-{digest}").touch()


def _python() -> str:
    for name in (sys.executable, *(f"python3.{minor}" for minor in range(11, 20))):
        if shutil.which(name) and not subprocess.run([name, "-c", _IS_NEW_ENOUGH], capture_output=True).returncode:
            return name
    sys.exit("Lodger needs Python 3.11 or newer, and none is on PATH.")


def _run(command: list[str], failure: str) -> None:
    """Quiet unless it fails, and it leaves our input and output to the command that comes after."""
    done = subprocess.run(command, cwd=ROOT, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stdout[-2000:]}{done.stderr[-2000:]}\n{failure}")
