"""The subcommands, and telling one from a prompt."""

import re
from argparse import Namespace
from importlib import import_module
from keyword import iskeyword

from lodger.cli.parsers import HelpWanted, Parser
from lodger.core.errors import UsageError

# Each is a module here, with `parse(arguments)`, and so is "turn". None is imported until it is needed.
_BY_PURPOSE = {
    "setting up": {
        "setup": "choose a model, or connect a chat",
        "doctor": "check this installation",
        "config": "read and change the settings",
        "models": "search the models, with their windows and prices",
        "import": "bring sessions and settings from Hermes, Pi or Deep Agents Code",
        "completion": "complete these commands in bash, zsh or fish",
    },
    "looking after its work": {
        "sessions": "list, show and manage sessions",
        "approvals": "list and answer what is waiting for you",
        "usage": "show tokens and cost by day, model and session",
        "memory": "read and reverse what the agent remembers",
    },
    "adding to it": {
        "skills": "list, install and remove skills",
        "mcp": "add, list and sign in to MCP servers, or be one",
        "extensions": "list the extensions",
        "trust": "let this project's own settings and extensions load",
        "acp": "serve an editor over the Agent Client Protocol",
    },
    "leaving it running": {
        "serve": "run the chats, the schedule, the board and the HTTP API",
        "service": "have systemd or launchd keep `lodger serve` running",
        "web": "open the web app",
        "cron": "schedule jobs",
        "pairing": "let people into the chats, or shut them out",
        "board": "give tasks to agents in the background",
        "worker": "work off the board, or be one of many machines",
    },
    "keeping its data": {
        "backup": "save the home in one archive",
        "restore": "bring a backup back",
        "store": "show where sessions are kept, or move them to PostgreSQL",
    },
}
SUBCOMMANDS = {name: about for group in _BY_PURPOSE.values() for name, about in group.items()}
_AS_A_PROMPT = "To send it as a prompt, put -p or -- before it."


def parse(arguments: list[str]) -> Namespace:
    """The result's `run(options)` gives the exit status."""
    shared, rest = split_shared_options(arguments)
    match rest:
        case ["help"]:
            return _parse("turn", ["--help"])
        case ["help", name, *action] if name in SUBCOMMANDS:
            return _parse(name, [*action, "--help"])
        case [name, *own] if name in SUBCOMMANDS:
            end = own.index("--") if "--" in own else len(own)
            return _parse(name, [*own[:end], *shared, *own[end:]])
    options = _parse("turn", arguments)
    if options.prompt and not (options.print or "--" in arguments):
        _refuse_if_meant_as_command(options.prompt)
    return options


def parser_of(name: str) -> Parser:
    try:
        _parse(name, ["--help"])
    except HelpWanted as wanted:
        return wanted.parser
    raise AssertionError(f"{name} has no help")


def overview() -> str:
    return "\n\n".join(
        "\n".join([f"{purpose}:", *(f"  lodger {name:12} {about}" for name, about in group.items())])
        for purpose, group in _BY_PURPOSE.items()
    )


def split_shared_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The options that may come before a subcommand's name, and what follows them."""
    at = 0
    while at < len(arguments) and re.fullmatch(r"-y|--yes|--json|--profile(=.*)?", arguments[at]):
        at += 2 if arguments[at] == "--profile" else 1
    return arguments[:at], arguments[at:]


def _parse(name: str, arguments: list[str]) -> Namespace:
    module = f"{name}_" if iskeyword(name) else name
    options: Namespace = import_module(f"lodger.cli.{module}").parse(arguments)
    return options


def _refuse_if_meant_as_command(words: list[str]) -> None:
    first = words[0]
    if first in SUBCOMMANDS:
        raise UsageError(f"{first} is a command, so it must come before the other options. {_AS_A_PROMPT}")
    if first == "help":
        raise UsageError(f"help takes one of: {', '.join(SUBCOMMANDS)}. {_AS_A_PROMPT}")
    if first.isalpha() and (name := _nearest(first)) and (len(words) == 1 or words[1] in parser_of(name).actions):
        raise UsageError(f"There is no command {first!r}. Did you mean {name!r}? {_AS_A_PROMPT}")


def _nearest(word: str) -> str | None:
    from difflib import get_close_matches

    return next(iter(get_close_matches(word.lower(), SUBCOMMANDS, n=1, cutoff=0.8)), None)
