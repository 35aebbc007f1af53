"""Writing in the person's own editor."""

import shutil
import signal
from pathlib import Path
from tempfile import TemporaryDirectory

from prompt_toolkit.application import in_terminal

from lodger.core.text import decode, mend
from lodger.runtime.threads import in_thread


async def edited_outside(text: str) -> str:
    with TemporaryDirectory(prefix="lodger-") as folder:
        file = Path(folder, "prompt.md")
        file.write_bytes(mend(text).encode())
        async with in_terminal():
            usual = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl+C reaches us too, but is meant for the editor
            try:
                await in_thread(lambda: _run_editor(file))
            finally:
                signal.signal(signal.SIGINT, usual)
        return decode(file.read_bytes()).rstrip("\n")


def _run_editor(file: Path) -> None:
    from lodger.conversation.own_editor import run_editor

    usual = next(filter(shutil.which, ("editor", "nano")), "vi")
    run_editor(file, by_default=usual, if_it_fails="the text is unchanged")
