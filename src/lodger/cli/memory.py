"""`lodger memory`."""

from argparse import Namespace

from lodger.cli.changes import add_history, shared
from lodger.cli.console import say, say_json
from lodger.cli.parsers import Actions
from lodger.conversation.results import DONE
from lodger.core.text import harmless, mend
from lodger.profile.profile import Profile


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("memory", "What the agent remembers. The files are yours to edit too.", shared)
    actions.add("show", _show, json=True).add_argument("--scope", default="", help="another person's or a group's")
    add_history(actions, lambda profile: profile.memory().shelf)
    return actions.parser.parse_args(arguments)


async def _show(profile: Profile, options: Namespace) -> int:
    """Print what a session in this folder starts with, and where it is kept."""
    memory = profile.memory()
    files = [
        {"id": target, "path": mend(str(memory.shelf.folder / path)), "text": memory.shelf.read(path) or ""}
        for target, path in memory.files(options.scope, str(profile.folder)).items()
    ]
    if options.json:
        say_json(files)
    else:
        say(
            harmless(
                "\n\n".join(f"{each['id']}: {each['path']}\n{each['text'].strip() or '(empty)'}" for each in files)
            )
        )
    return DONE
