"""Running the programs that do the work. Each has a deadline, sees no secret, and can't outlive us."""

import asyncio
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from lodger.core.errors import LodgerError, UsageError
from lodger.core.text import one_line

_POLL_SECONDS = 0.02
_PASSED = re.compile(
    r"PATH|HOME|TMPDIR|LANG|LC_\w+|XDG_\w+|PYTHON\w+|(DY)?LD_LIBRARY_PATH|ESPEAK_\w+|SSL_CERT_\w+|(?i:\w+_proxy)"
    r"|HF_(HOME|ENDPOINT|HUB_\w+)"
)
_REMEDIES = {
    "ffmpeg": "Install it, as with: apt install ffmpeg",
    "espeak-ng": "Install it, as with: apt install espeak-ng",
    "piper": "Install it with: pipx install piper-tts",
}


class ProgramError(LodgerError):
    """It ended badly. The message holds its last words."""


def find(program: str) -> str:
    """On the PATH, or else installed beside us."""
    if found := shutil.which(program) or shutil.which(program, path=Path(sys.executable).parent):
        return found
    raise UsageError(f"Voice needs the program {program}. {_REMEDIES[program]}")


def require_packages(model: str, *names: str) -> None:
    if missing := [name for name in names if not find_spec(name)]:
        raise UsageError(f"{model} needs {', '.join(missing)}. Install Lodger with its extra: lodger[voice].")


def module(name: str) -> list[str]:
    """`-P` keeps the user's project off the import path."""
    return [sys.executable, "-P", "-m", name]


@contextmanager
def scratch() -> Iterator[Path]:
    """A private folder, for what a program reads and writes."""
    with TemporaryDirectory(prefix="lodger-voice-", ignore_cleanup_errors=True) as folder:
        yield Path(folder)


async def run(name: str, *command: str | Path, seconds: float) -> None:
    from lodger.models.local.child import Child

    withheld = [word for variable in os.environ if not _PASSED.fullmatch(variable) for word in ("-u", variable)]
    settings = "ORT_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_PROGRESS_BARS=1", "PYTHONUTF8=1"
    child = Child(["/usr/bin/env", *withheld, *settings, *map(str, command)], {})
    try:
        async with asyncio.timeout(seconds):
            while child.status is None:
                await asyncio.sleep(_POLL_SECONDS)
        if child.status:
            raise ProgramError(f"{name} failed: {one_line(child.last_words(1), 300).rstrip('.') or child.status}.")
    except TimeoutError:
        raise LodgerError(f"{name} was stopped after {seconds:,.0f} s.") from None
    finally:
        await child.stop()
