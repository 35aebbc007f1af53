"""`lodger [PROMPT]`: choosing the session, and the way to talk in it."""

import argparse
import os
import shlex
import sys
from argparse import Namespace
from contextlib import suppress
from typing import Any, get_args

from lodger.cli.attachments import gather_prompt
from lodger.cli.console import confirm, note, say
from lodger.cli.parsers import Parser, count, invocation, money
from lodger.cli.printing import one_turn
from lodger.cli.subcommands import overview
from lodger.cli.workplace import workplace
from lodger.conversation.conversation import Conversation, Options
from lodger.conversation.lookup import find_session
from lodger.conversation.results import DONE
from lodger.core.content import Thinking
from lodger.core.errors import LodgerError, UsageError
from lodger.extensions.worktree import latest_session
from lodger.profile.anchors import must_be_here
from lodger.profile.profile import Profile, download_notice
from lodger.stores import SessionInfo

_ABOUT = """\
Runs an agent in this folder. The first time, run: lodger setup

  lodger                    talk to it
  lodger -c                 go on where you left off
  lodger -p "Fix the bug"   have it do one thing, and exit"""
_EPILOG = f"""\
{overview()}

Each has its own help: lodger help COMMAND
exit status: 0 done, 1 failed, 2 wrong usage or settings, 3 paused, 130 interrupted"""


def parse(arguments: list[str]) -> Namespace:
    usage = "lodger [OPTIONS] [PROMPT] [@FILE ...]"
    parser = Parser(prog="lodger", usage=usage, description=_ABOUT, epilog=_EPILOG)
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help="what to do; @FILE and piped input are attached")
    add("-p", "--print", action="store_true", help="one turn: the answer on stdout, progress on stderr")
    add("--json", action="store_true", help="print one JSON event a line")
    add("--rpc", action="store_true", help="take JSON commands on stdin, and print JSON events")
    which = parser.add_mutually_exclusive_group().add_argument
    which("-c", "--continue", dest="latest", action="store_true", help="go on with this folder's latest session")
    which("-r", "--resume", metavar="ID", nargs="?", const="", help="go on with a session, by id or title, or pick one")
    which("--worktree", action="store_true", help="start in a git worktree of its own, on a new branch")
    add("-m", "--model", help="PROVIDER/NAME, or local for the built-in model")
    add("--thinking", metavar="LEVEL", choices=get_args(Thinking), help=", ".join(get_args(Thinking)))
    add("--tools", metavar="LIST", type=_names, help="keep only these tools, such as read,edit")
    add("--env", metavar="NAME", help="where commands run: sandbox, local, files, or one of yours")
    add("--max-cost", metavar="USD", type=money, help="pause once the session has cost this much")
    add("--max-steps", metavar="N", type=count, help="pause after this many replies from the model")
    add("--version", action=_Version, nargs=0, help="print the version")
    parser.runs(_run, yes="approve what would be asked")
    split = arguments.index("--") if "--" in arguments else len(arguments)
    options = parser.parse_intermixed_args(arguments[:split])
    options.prompt += arguments[split + 1 :]
    return options


async def _run(profile: Profile, options: Namespace) -> int:
    is_interactive = not (options.print or options.json or options.rpc) and _is_at_terminal()
    if options.rpc and (options.prompt or options.json or options.print):
        raise UsageError("--rpc takes its prompts as JSON on stdin, and has an output of its own.")
    if options.resume == "" and not is_interactive:
        raise UsageError("-r needs an ID here. See: lodger sessions list")
    prompt = [] if options.rpc else gather_prompt(options.prompt, hears=bool(profile.settings.voice.listen))
    earlier = await _earlier_session(profile, options)
    await must_be_here(profile.store, earlier)  # before its worktree is looked for
    with suppress(LodgerError):  # the turn says so
        await profile.share()
    if not (prompt or earlier or is_interactive or options.rpc):
        raise UsageError('Say what to do, as in: lodger -p "Explain this project."')
    if not (options.model or profile.model_name or (earlier and earlier.model)):
        _offer_built_in_model(profile)
    chosen = Options(
        model=options.model,
        thinking=options.thinking,
        only_tools=options.tools,
        max_steps=options.max_steps,
        max_cost=options.max_cost,
        auto_approve=options.yes,
        environment=options.env,
        is_unattended=not (is_interactive or options.rpc),
    )
    async with (
        workplace(profile, options, earlier) as there,
        await Conversation.open(there, chosen, earlier) as conversation,
    ):
        await conversation.approve_waiting()
        for warning in () if is_interactive else conversation.profile.warnings:
            note(warning)
        if options.rpc:
            from lodger.protocols.rpc import serve

            return await serve(conversation)
        if is_interactive:
            from lodger.terminal.app import converse

            await converse(conversation, prompt, pick_session=options.resume == "")
            return await _farewell(conversation, options)
        return await one_turn(conversation, prompt, options)


def _is_at_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stdout.isatty() and os.environ.get("TERM") != "dumb")


async def _farewell(conversation: Conversation, options: Namespace) -> int:
    if await conversation.agent.store.log.info(conversation.session.id):
        say(f"To resume: {invocation(options)} -r {shlex.quote(conversation.session.id)}")
    return DONE


async def _earlier_session(profile: Profile, options: Namespace) -> SessionInfo | None:
    if options.resume:
        return await find_session(profile, options.resume)
    if not options.latest:
        return None
    if latest := await latest_session(profile.store.log, profile.folder):
        return latest
    note("This folder has no session to continue.")
    return None


def _offer_built_in_model(profile: Profile) -> None:
    if notice := download_notice():
        refusal = profile.no_model(notice)
        if not confirm(f"No model is chosen, so Lodger can use its built-in one. {notice} Go on?", refusal):
            raise refusal


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        say(f"lodger {version('lodger')}")
        parser.exit()
