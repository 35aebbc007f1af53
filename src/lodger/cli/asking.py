"""Plain questions at a terminal. Ctrl+D raises `EOFError`."""

import sys
from collections.abc import Callable, Mapping
from getpass import getpass

from lodger.cli.console import note
from lodger.core.errors import UsageError
from lodger.core.text import harmless, mend


def ask(question: str, default: str = "", check: Callable[[str], object] = str) -> str:
    """Asks until there is an answer for which `check` raises no `UsageError`."""
    while True:
        print(
            harmless(f"{question} [{default}]: " if default else f"{question}: "), end="", file=sys.stderr, flush=True
        )
        if not (line := sys.stdin.readline()):
            raise EOFError
        if answer := mend(line.strip()) or default:
            try:
                check(answer)
            except UsageError as error:
                note(str(error))
            else:
                return answer


def agrees(question: str, *, by_default: bool) -> bool:
    return ask(question, default="yes" if by_default else "no").lower() in ("y", "yes")


def ask_secret(question: str) -> str:
    """The answer is not echoed, and may be empty."""
    while True:
        try:
            answer = getpass(harmless(f"{question}: "), sys.stderr).strip()
            if answer.isascii() and answer.isprintable():
                return answer
        except UnicodeDecodeError:
            pass
        note("That holds a stray character. Paste it again.")


def choose(question: str, options: Mapping[str, str], default: str = "") -> str:
    """One of the options, which have descriptions. It is chosen by its number or its name."""
    numbered = show_numbered(options)

    def check(answer: str) -> None:
        if answer not in numbered and answer not in options:
            raise UsageError(f"Type a number from 1 to {len(options)}, or a name.")

    answer = ask(question, default, check)
    return numbered.get(answer, answer)


def show_numbered(options: Mapping[str, str]) -> dict[str, str]:
    """Returns the options by their numbers."""
    numbered = {str(number): name for number, name in enumerate(options, 1)}
    width = max(map(len, options), default=0)
    note("")
    for number, name in numbered.items():
        note(f"{number:>4}  {name:{width}}  {options[name]}".rstrip())
    return numbered
