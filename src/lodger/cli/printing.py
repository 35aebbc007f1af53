"""One turn, in print or JSON mode."""

import asyncio
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator

from lodger.cli.console import note, say, say_json, say_table
from lodger.cli.parsers import invocation
from lodger.cli.progress import ProgressLines
from lodger.conversation.conversation import Conversation
from lodger.conversation.results import DONE, EXIT_STATUSES, result_object
from lodger.conversation.wording import in_full
from lodger.core.content import Media
from lodger.core.deltas import Delta
from lodger.core.errors import UsageError
from lodger.core.events import Event
from lodger.runtime.commands import Choose, Copy, Draft, Outcome, Send, Show, Switch, Table, is_command
from lodger.runtime.inputs import Said
from lodger.runtime.result import Result
from lodger.runtime.session import Session


async def one_turn(conversation: Conversation, parts: list[str | Media], options: Namespace) -> int:
    prompt: Said | None = parts
    if parts and isinstance(parts[0], str) and is_command(parts[0]):
        outcome = await conversation.execute(parts[0], ProgressLines())
        if not isinstance(outcome, Send):
            (say_json if options.json else _say_outcome)(outcome)
            return DONE
        prompt = [outcome.prompt, *parts[1:]] if isinstance(outcome.prompt, str) else outcome.prompt
    session, lodger = conversation.session, invocation(options)
    go_on = f"{lodger} {shlex.join([*_limits(options), '-r', session.id, '-p'])}"
    if not prompt and (await session.state()).status == "cancelled" and not await session.queued():
        raise UsageError("The last turn was cancelled, so none is open. Give a prompt, or /retry.")
    result = await (_run_json if options.json else _run_printing)(session, prompt)
    if result.status == "paused":
        if "--max-cost" in (result.reason or ""):
            go_on = re.sub(r" --max-cost \S+", "", go_on) + " --max-cost MORE"
        _explain_pause(result, lodger, go_on, is_queued=bool(prompt and await session.queued()))
    elif result.status == "failed":
        note(f"lodger: {result.reason}\nTo try again: {go_on}")
    elif result.status == "cancelled":
        note("The turn was cancelled.")
    return EXIT_STATUSES[result.status]


def _limits(options: Namespace) -> Iterator[str]:
    """The flags that a session does not keep, and so must be given again."""
    if options.tools is not None:
        yield from ("--tools", ",".join(options.tools))
    if options.max_steps:
        yield from ("--max-steps", str(options.max_steps))
    if options.max_cost is not None:
        yield from ("--max-cost", f"{options.max_cost:g}")


def _say_outcome(outcome: Outcome | None) -> None:
    match outcome:
        case Show(text) | Copy(text) | Draft(text):
            say(text)
        case Table():
            say_table([outcome.columns, *outcome.rows])
            if outcome.caption:
                say(outcome.caption)
        case Choose():
            say_table([(choice.command, choice.label, choice.detail) for choice in outcome.choices])
        case Switch():
            say(f"{outcome.session_id}\n{outcome.draft}".strip())
            if outcome.text:
                note(outcome.text)


async def _run_printing(session: Session, prompt: Said | None) -> Result[str]:
    progress = ProgressLines()
    try:
        result = await (session.run(prompt, on_event=progress) if prompt else session.resume(on_event=progress))
    finally:
        progress.end_bar()
    if result.text and result.status == "done":
        say(result.text)
    return result


async def _run_json(session: Session, prompt: Said | None) -> Result[str]:
    task = asyncio.current_task()

    def print_event(event: Event | Delta) -> None:
        try:
            say_json(event)
        except OSError:  # the reader has gone
            if task and not task.cancelling():
                task.cancel()

    say_json({"type": "session", "id": session.id})
    try:
        result = await (session.run(prompt, on_event=print_event) if prompt else session.resume(on_event=print_event))
    except asyncio.CancelledError:
        say_json({"type": "result", "session_id": session.id, "status": "cancelled"})
        raise
    say_json(result_object(result))
    return result


def _explain_pause(result: Result[str], lodger: str, go_on: str, is_queued: bool) -> None:
    if result.reason:
        note(f"Paused. {result.reason}")
    for asked in result.pending:
        if asked.kind == "approval":
            note(f"Waiting for approval: {in_full(asked.call)}\n  {asked.reason}")
            note(f"  {lodger} approvals approve {asked.id}    (or: deny {asked.id})")
        else:
            note(f"Waiting for an answer: {asked.reason}\n  {lodger} approvals answer {asked.id} TEXT")
    if is_queued:
        note("Your message is queued behind this.")
    note(f"To go on: {go_on}")
