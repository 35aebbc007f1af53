"""The subcommands, and telling one from a prompt."""

import re
from argparse import Namespace
from importlib import import_module
from keyword import iskeyword

from lodger.cli.parsers import HelpWanted, Parser
from lodger.core.errors import UsageError

# Each is a module here, with `parse(arguments)`, and so is "turn". None is imported until it is needed.
SUBCOMMANDS = {
    "setup": "choose a provider, a key and a model",
    "import": "bring your sessions and settings over from Hermes, Pi or Deep Agents Code",
    "doctor": "check this installation",
    "config": "read and change the settings",
    "models": "search the models, with their windows and prices",
    "serve": "run the chats, the schedule, the board and the HTTP API",
    "web": "open the web app",
    "board": "give tasks to agents in the background",
    "worker": "work off the board's tasks or, with PostgreSQL, be one of many machines",
    "cron": "schedule jobs",
    "pairing": "let people into the chats, or shut them out",
    "sessions": "list, show and manage sessions",
    "approvals": "list and answer what is waiting for you",
    "memory": "read and reverse what the agent remembers",
    "skills": "list, install and remove skills, and reverse what the agent wrote",
    "mcp": "add, list and sign in to MCP servers, or be one",
    "acp": "serve an editor over the Agent Client Protocol",
    "usage": "show tokens and cost by day, model and session",
    "extensions": "list the extensions",
    "trust": "let this project's own settings and extensions load",
    "service": "have systemd or launchd keep the service running",
    "store": "show where sessions are kept, or move them to PostgreSQL and back",
    "backup": "save the home in one archive",
    "restore": "bring a backup back",
    "completion": "complete these commands in bash, zsh or fish",
}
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
    lines = [f"  lodger {name:12} {description}" for name, description in SUBCOMMANDS.items()]
    return "\n".join(["other commands (see lodger help COMMAND):", *lines])


def split_shared_options(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The options that may come before a subcommand's name, and what follows them."""
    at = 0
    while at < len(arguments) and re.fullmatch(r"-y|--yes|--json|--profile(=.*)?", arguments[at]):
        at += 2 if arguments[at] == "--profile" else 1
    return arguments[:at], arguments[at:]


def _parse(name: str, arguments: list[str]) -> Namespace:
    options: Namespace = import_module(f"lodger.cli.{name}{'_' * iskeyword(name)}").parse(arguments)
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
