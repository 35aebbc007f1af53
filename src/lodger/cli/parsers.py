"""What every command's arguments have in common."""

import argparse
import asyncio
import re
import sys
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, NoReturn

from lodger.cli.console import note
from lodger.conversation.results import WRONG_USAGE
from lodger.profile.profile import Profile

Command = Callable[[Profile, argparse.Namespace], Awaitable[int]]
BareCommand = Callable[[argparse.Namespace], int]  # is given no profile, so it works where that is broken or missing


class HelpWanted(Exception):
    """How parsing ends at --help. The caller may print the parser's help, or look into it."""

    def __init__(self, parser: "Parser") -> None:
        self.parser = parser


class Parser(argparse.ArgumentParser):
    actions: Mapping[str, "Parser"] = {}

    def __init__(self, **options: Any) -> None:
        # A fixed width saves importing shutil at every start. An abbreviation would break with each new flag.
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=100, max_help_position=32)
        super().__init__(formatter_class=formatter, allow_abbrev=False, **options)

    @property
    def arguments(self) -> list[argparse.Action]:
        return self._actions

    def runs(self, command: Command, *, yes: str = argparse.SUPPRESS) -> "Parser":
        return self.runs_bare(lambda options: asyncio.run(_in_profile(command, options)), yes=yes)

    def runs_bare(self, command: BareCommand, *, yes: str = argparse.SUPPRESS) -> "Parser":
        self.add_argument("--profile", metavar="NAME", help="use the settings and sessions of this profile")
        self.add_argument("-y", "--yes", action="store_true", help=yes)
        self.set_defaults(run=command)
        return self

    def print_help(self, file: object = None) -> NoReturn:
        raise HelpWanted(self)

    def error(self, message: str) -> NoReturn:
        note(f"{self.prog}: {message}. See {self.prog} --help.")
        sys.exit(WRONG_USAGE)


class Actions:
    """A subcommand that is a list of actions, such as `lodger sessions list`. A command's docstring is its help."""

    def __init__(self, name: str, description: str, around: Callable[[Command], Command] = lambda same: same) -> None:
        self._around = around
        self.parser = Parser(prog=f"lodger {name}", description=description)
        self._actions = self.parser.add_subparsers(required=True, metavar="ACTION")
        self.parser.actions = self._actions.choices

    def add(self, name: str, command: Command, *, json: bool = False, yes: str = argparse.SUPPRESS) -> Parser:
        action = self._new(name, command.__doc__)
        if json:
            action.add_argument("--json", action="store_true", help="print one JSON array")
        return action.runs(self._around(command), yes=yes)

    def add_bare(self, name: str, command: BareCommand) -> Parser:
        return self._new(name, command.__doc__).runs_bare(command)

    def _new(self, name: str, description: str | None) -> Parser:
        return self._actions.add_parser(name, help=description, description=description)


async def _in_profile(command: Command, options: argparse.Namespace) -> int:
    profile = Profile(options.profile)
    try:
        return await command(profile, options)
    finally:
        await profile.store.close()


def count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**9:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def money(text: str) -> float:
    if not re.fullmatch(r"\$?(\d{1,8}\.?\d*|\.\d+)(e-\d+)?", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"expected an amount such as 2.50, not {text!r}")
    return float(text.removeprefix("$"))


def invocation(options: argparse.Namespace) -> str:
    """How to start a command that we suggest, so that it reaches the same sessions."""
    return f"lodger --profile {options.profile}" if options.profile else "lodger"
