"""`lodger trust`. It is the one way to trust a project without being asked, since `--yes` never does."""

from argparse import Namespace
from pathlib import Path

from lodger.cli.console import note
from lodger.cli.parsers import Parser
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError
from lodger.profile.profile import Profile


def parse(arguments: list[str]) -> Namespace:
    description = "Let a project's own settings, extensions and prompts load. They can run code with all your rights."
    parser = Parser(prog="lodger trust", description=description)
    parser.add_argument("folder", nargs="?", default=".", metavar="FOLDER", help="by default, the current project")
    parser.add_argument("--revoke", action="store_true", help="load nothing of this project's, and don't ask again")
    return parser.runs(_run).parse_args(arguments)


async def _run(profile: Profile, options: Namespace) -> int:
    folder = Path(options.folder)
    if not (options.revoke or folder.is_dir()):
        raise UsageError(f"{folder} is not a folder.")
    project = profile.reloaded(folder).project
    await project.decide(not options.revoke)
    note(f"{project.root} is {'not' if options.revoke else 'now'} trusted.")
    return DONE
