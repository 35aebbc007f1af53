"""`lodger sessions`."""

import shlex
import sys
from argparse import Namespace
from pathlib import Path

from msgspec import to_builtins
from msgspec.structs import asdict

from lodger.cli.console import confirm, note, say, say_json, say_table
from lodger.cli.parsers import Actions, count, invocation
from lodger.conversation.export import FORMATS, FileInTheWay, export, export_to_file
from lodger.conversation.lookup import find_session, handle
from lodger.conversation.results import DONE, FAILED
from lodger.conversation.wording import headline, in_full, when
from lodger.core import events
from lodger.core.codec import to_json
from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.core.render import render
from lodger.core.text import harmless, mend, one_line
from lodger.profile.anchors import must_be_here
from lodger.profile.profile import Profile
from lodger.stores import SessionInfo


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("sessions", "An ID may also be the start of one, or a part of a title.")
    actions.add("list", _list, json=True).add_argument("--limit", type=count, metavar="N", help="at most this many")
    search = actions.add("search", _search, json=True)
    search.add_argument("text", nargs="+", metavar="TEXT", help="words that must all occur; quotes make a phrase")
    search.add_argument("--limit", type=count, default=20, metavar="N", help="at most this many; by default 20")
    search.add_argument("--scope", default="", metavar="NAME", help="search this person's or group's sessions")
    actions.add("reindex", _reindex)
    show = actions.add("show", _show, json=True)
    saving = actions.add("export", _export, yes="replace FILE if it exists")
    fork = actions.add("fork", _fork)
    undo = actions.add("undo", _undo)
    replay = actions.add("replay", _replay)
    actions.add("cancel", _cancel).add_argument("id", metavar="ID")
    delete = actions.add("delete", _delete, yes="don't ask")
    for action in (show, saving, fork, undo, replay, delete):
        action.add_argument("id", metavar="ID")
    saving.add_argument("--format", choices=FORMATS, help="by default FILE's suffix, or md for standard output")
    saving.add_argument("-o", "--output", metavar="FILE", help="write to this file")
    fork.add_argument("--at", type=count, metavar="EVENT", help="copy up to this event, as numbered by show")
    replay.add_argument("--step", type=count, metavar="N", help="the request for the Nth reply; by default the last")
    return actions.parser.parse_args(arguments)


async def _list(profile: Profile, options: Namespace) -> int:
    """List sessions, newest first."""
    sessions = [(each, await _status(profile, each)) for each in await profile.store.log.sessions(limit=options.limit)]
    if options.json:
        say_json([asdict(each) | {"status": status} for each, status in sessions])
    elif sessions:
        rows = [(s.id, when(s.updated), status, one_line(s.title, 40), s.folder or "") for s, status in sessions]
        say_table([("ID", "UPDATED", "STATUS", "TITLE", "FOLDER"), *rows])
    else:
        note("There are no sessions.")
    return DONE


async def _search(profile: Profile, options: Namespace) -> int:
    """Find messages in past sessions, best first."""
    hits = await profile.recall().search(" ".join(options.text), scope=mend(options.scope), limit=options.limit)
    if options.json:
        say_json([{"id": hit.session} | asdict(hit) for hit in hits])
    elif hits:
        rows = [(hit.session, str(hit.seq), when(hit.time), f"{hit.speaker}: {hit.excerpt}") for hit in hits]
        say_table([("ID", "EVENT", "WHEN", "EXCERPT"), *rows])
    else:
        note("Nothing matches.")
    return DONE


async def _reindex(profile: Profile, options: Namespace) -> int:
    """Make the search index afresh."""
    await profile.recall().reindex()
    note("The index is rebuilt.")
    return DONE


async def _show(profile: Profile, options: Namespace) -> int:
    """Print a session's conversation, with each event's number."""
    info = await find_session(profile, options.id)
    session = handle(profile, info.id)
    log = await session.events()
    if options.json:
        say_json([{"id": event.seq} | to_builtins(event) for event in log])
        return DONE
    say(harmless(f"{info.id}  {await _status(profile, info)}  {info.model or ''}  {info.folder or ''}\n"))
    for event in log:
        if text := _described(event):
            say(harmless(f"{event.seq:>4}  {text}".replace("\n", "\n      ")))
    for said in await session.queued():
        say(harmless(f"      queued: {one_line(said.text)}"))
    return DONE


async def _export(profile: Profile, options: Namespace) -> int:
    """Write a session as one HTML page, as Markdown or as JSON lines."""
    info = await find_session(profile, options.id)
    if options.output in (None, "-"):
        sys.stdout.buffer.write(await export(profile.store, info.id, options.format or "md"))
        return DONE
    file = expanded(options.output)
    try:
        await export_to_file(profile.store, info.id, file, format=options.format, overwrite=options.yes)
    except FileInTheWay:
        if not confirm(f"Replace {file}?", UsageError(f"{file} already exists. Add --yes to replace it.")):
            return FAILED
        await export_to_file(profile.store, info.id, file, format=options.format, overwrite=True)
    note(f"Saved {file}.")
    return DONE


async def _fork(profile: Profile, options: Namespace) -> int:
    """Copy a session into a new one, and print its id."""
    info = await find_session(profile, options.id)
    say((await handle(profile, info.id).fork(options.at)).id)
    return DONE


async def _undo(profile: Profile, options: Namespace) -> int:
    """Take back a session's last turn, conversation and files together."""
    info = await find_session(profile, options.id)
    await must_be_here(profile.store, info)
    restored = await profile.reloaded(Path(info.folder or profile.folder)).checkpoints().undo(handle(profile, info.id))
    say(f"Undid: {one_line(restored.prompt)}\n{restored}")
    note(f"To bring it back: {invocation(options)} -r {shlex.quote(info.id)} -p /redo")
    return DONE


async def _replay(profile: Profile, options: Namespace) -> int:
    """Print the body of the request that the model was sent at a step."""
    info = await find_session(profile, options.id)
    replies = [event for event in await handle(profile, info.id).events() if isinstance(event, events.Reply)]
    step = options.step or len(replies) or 1
    reply = replies[step - 1] if step <= len(replies) else None
    state = await profile.store.log.load(info.id, reply.parent if reply else None)
    has_unanswered_request = state.turn.owes_reply and not state.round and state.briefing
    last = len(replies) + 1 if has_unanswered_request else len(replies)
    if step > last:
        raise UsageError(f"Session {info.id} has no step {step}: it has {last}.")
    try:
        body = profile.model(reply.model if reply else info.model or "").encode(render(state))
    except UsageError as error:
        note(f"{error} The request is shown in Lodger's own form.")
        body = to_json(render(state))
    say(body.decode())
    return DONE


async def _cancel(profile: Profile, options: Namespace) -> int:
    """Stop a session's open turn, whichever process drives it."""
    await handle(profile, (await find_session(profile, options.id)).id).cancel()
    return DONE


async def _delete(profile: Profile, options: Namespace) -> int:
    """Erase a session and its checkpoints from the disk."""
    info = await find_session(profile, options.id, loosely=not options.yes)
    unasked = UsageError(f"Add --yes to erase {info.id}. It can't be undone.")
    if not (options.yes or confirm(f"Erase {info.id} ({info.title}) for good?", unasked)):
        return FAILED
    await handle(profile, info.id).delete()
    await profile.checkpoints().erase(profile.store, info.id)
    note(f"Erased {info.id}.")
    return DONE


async def _status(profile: Profile, info: SessionInfo) -> str:
    return "interrupted" if info.status == "running" and not await profile.store.log.is_locked(info.id) else info.status


def _described(event: events.Event) -> str | None:
    match event:
        case events.Input():
            return f"{event.author}: {event.text or '(an image)'}"
        case events.Reply():
            words = [f"assistant: {event.text}"] if event.text else []
            return "\n".join([*words, *(f"- {one_line(headline(call))}" for call in event.calls)])
        case events.ToolResult():
            return f"  {event.name}: {one_line(event.text) or '(no text)'}"
        case events.Asked():
            return f"[{event.kind} {event.id}: {event.reason} {one_line(in_full(event.call))}]"
        case events.Answered():
            return f"[{event.author} on {event.id}: {f'{event.verdict} {event.text}'.strip()}]"
        case events.ModelFailed():
            return f"[a request failed: {event.message}]"
        case events.Compacted():
            return f"[summarised what came before event {event.keep_from}]"
        case events.Paused():
            return f"[paused: {event.reason}]"
        case events.Resumed(after="crash"):
            return "[resumed after an interruption]"
        case events.TurnEnded() if event.status != "done":
            return f"[{event.status}] {event.error or ''}".strip()
    return None
