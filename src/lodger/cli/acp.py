"""`lodger acp`."""

import asyncio
import sys
from argparse import Namespace
from importlib.util import find_spec

from lodger.cli.console import note
from lodger.cli.parsers import Parser
from lodger.cli.session_options import add_session_options, session_options
from lodger.conversation.results import DONE
from lodger.core.errors import UsageError


def parse(arguments: list[str]) -> Namespace:
    description = "Serves an editor over the Agent Client Protocol, on stdin and stdout. The editor starts it."
    parser = Parser(prog="lodger acp", description=description)
    add_session_options(parser)
    # Bare, so that broken settings are an error that the editor shows, and not an exit that it can't explain.
    return parser.runs_bare(_run, yes="approve what would be asked").parse_args(arguments)


def _run(options: Namespace) -> int:
    if not find_spec("acp"):
        raise UsageError("Serving an editor needs the protocol's SDK. Run: pip install 'lodger[acp]'")
    from lodger.protocols.acp.serving import serve

    if sys.stdin.isatty():
        note("This command is for an editor to start, and now waits for JSON-RPC. Ctrl+D ends it.")
    asyncio.run(serve(options.profile, session_options(options)))
    return DONE
