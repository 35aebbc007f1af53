"""`lodger worker`."""

import asyncio
import os
import signal
import sys
from argparse import SUPPRESS, Namespace
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from lodger.agent import Agent
from lodger.cli.console import note
from lodger.cli.parsers import Parser
from lodger.cli.serve import run_service
from lodger.conversation.results import DONE, INTERRUPTED
from lodger.core.errors import UsageError
from lodger.core.text import one_line
from lodger.extensions.board.task import Task
from lodger.profile.assemble import assemble
from lodger.profile.profile import Profile
from lodger.service.logs import log

if TYPE_CHECKING:
    from lodger.service.service import Service


def parse(arguments: list[str]) -> Namespace:
    about = (
        "Works off the board's tasks, one at a time. Start as many as you like. Ending one loses nothing.\n"
        "With a store in PostgreSQL, it does all that lodger serve does, except for HTTP."
    )
    parser = Parser(prog="lodger worker", description=about)
    parser.add_argument("--until-idle", action="store_true", help="do only tasks, and end once none can go on")
    parser.add_argument("--until-eof", action="store_true", help=SUPPRESS)  # so that the service's end is its own
    return parser.runs(_work, yes="approve what would be asked").parse_args(arguments)


async def _work(profile: Profile, options: Namespace) -> int:
    if profile.store.machine and not options.until_idle:
        if options.yes:
            raise UsageError("--yes would approve everyone's calls here. For the board's tasks, add --until-idle.")
        return await run_service(profile, _working)
    loop = asyncio.get_running_loop()
    # It ends as a kill would. A gentler end would cancel the turn, which the next worker is to finish.
    loop.add_signal_handler(signal.SIGTERM, os._exit, DONE)
    loop.add_signal_handler(signal.SIGINT, os._exit, INTERRUPTED)
    if options.until_eof:
        loop.add_reader(sys.stdin, os._exit, DONE)
    await profile.board().work(
        partial(_agent_for, profile, options.yes), until_idle=options.until_idle, on_change=_show
    )
    return DONE


@asynccontextmanager
async def _working(service: "Service") -> AsyncIterator[None]:
    async with service.running():
        log.info("working", machine=service.store.machine)
        yield


def _agent_for(boards: Profile, approves: bool, task: Task) -> Agent:
    """With the settings as they are now. Its session is in the board's store, whichever profile it has."""
    profile = Profile(task.profile or boards.name, Path(task.workspace or ""), boards.store)
    return assemble(
        profile,
        profile.model(profile.usual_model_name()),
        max_steps=profile.settings.board.max_steps,
        auto_approve=approves,
        is_unattended=True,
    )


def _show(task: Task) -> None:
    remark = task.note if task.status != "running" or task.is_waiting else ""
    note(f"Task {task.id}, {one_line(task.title, 50)}: {task.status}. {one_line(remark, 300)}".strip())
