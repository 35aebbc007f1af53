"""The flags of `lodger acp` and `lodger mcp serve`, where another program starts the sessions."""

from argparse import Namespace

from lodger.cli.parsers import Parser, count, money
from lodger.conversation.conversation import Options


def add_session_options(parser: Parser) -> None:
    add = parser.add_argument
    add("-m", "--model", help="the model that sessions start with: PROVIDER/NAME, or local")
    add("--env", metavar="NAME", help="where commands run: sandbox, local, files, or an [environments.NAME] table")
    add("--max-cost", metavar="USD", type=money, help="pause once a session has cost this much")
    add("--max-steps", metavar="N", type=count, help="pause a turn after this many replies from the model")


def session_options(options: Namespace) -> Options:
    return Options(
        model=options.model,
        environment=options.env,
        max_cost=options.max_cost,
        max_steps=options.max_steps,
        auto_approve=options.yes,
    )
