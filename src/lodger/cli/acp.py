"""`lodger acp`."""

import asyncio
import sys
from argparse import Namespace
from importlib.util import find_spec

from lodger.cli.console import note
from lodger.cli.parsers import Parser, count, money
from lodger.conversation.conversation import Options
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError


def parse(arguments: list[str]) -> Namespace:
    description = "Serves an editor over the Agent Client Protocol, on stdin and stdout. The editor starts it."
    parser = Parser(prog="lodger acp", description=description)
    add = parser.add_argument
    add("-m", "--model", help="the model that sessions start with: PROVIDER/NAME, or local")
    add("--env", metavar="NAME", help="where commands run: sandbox, local, files, or an [environments.NAME] table")
    add("--max-cost", metavar="USD", type=money, help="pause once a session has cost this much")
    add("--max-steps", metavar="N", type=count, help="pause a turn after this many replies from the model")
    # Bare, so that broken settings are an error that the editor shows, and not an exit that it can't explain.
    return parser.runs_bare(_run, yes="approve what would be asked").parse_args(arguments)


def _run(options: Namespace) -> int:
    if not find_spec("acp"):
        raise UsageError("Serving an editor needs the protocol's SDK. Run: pip install 'lodger[acp]'")
    from lodger.protocols.acp.serving import serve

    if sys.stdin.isatty():
        note("This command is for an editor to start, and now waits for JSON-RPC. Ctrl+D ends it.")
    chosen = Options(
        model=options.model,
        environment=options.env,
        max_cost=options.max_cost,
        max_steps=options.max_steps,
        auto_approve=options.yes,
    )
    asyncio.run(serve(options.profile, chosen))
    return DONE
