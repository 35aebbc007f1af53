"""`lodger approvals`. An answer is only recorded: resuming the session acts on it."""

import json
import shlex
from argparse import Namespace

from lodger.cli.console import note, say, say_json
from lodger.cli.parsers import Actions, invocation
from lodger.conversation.lookup import handle
from lodger.conversation.results import DONE
from lodger.conversation.wording import in_full, lasting
from lodger.core.errors import UsageError
from lodger.core.events import Asked
from lodger.core.text import harmless, mend
from lodger.profile.profile import Profile
from lodger.runtime.grants import Grants
from lodger.runtime.session import Session
from lodger.runtime.waking import is_served


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("approvals", "Calls and questions that wait for you. An ID may also be the start of one.")
    actions.add("list", _list, json=True)
    approve, deny, answer = actions.add("approve", _approve), actions.add("deny", _deny), actions.add("answer", _answer)
    for action in (approve, deny, answer):
        action.add_argument("id", metavar="ID")
    how = approve.add_mutually_exclusive_group().add_argument
    how("--session", dest="remember", action="store_const", const="session", help="and again in this session")
    how("--always", dest="remember", action="store_const", const="always", help="and always in this session's folder")
    how("--arguments", metavar="JSON", help="run it with these arguments instead")
    explain = actions.add("explain", _explain, json=True)
    explain.add_argument("command", nargs="+", metavar="COMMAND", help="in quotes")
    explain.add_argument("--env", metavar="NAME", help="where it would run")
    actions.add("grants", _grants, json=True)
    actions.add("revoke", _revoke).add_argument("rule", metavar="RULE")
    deny.add_argument("reason", nargs="*", metavar="REASON", help="what to tell the model")
    answer.add_argument("text", nargs="+", metavar="TEXT")
    return actions.parser.parse_args(arguments)


async def _list(profile: Profile, options: Namespace) -> int:
    """List what is waiting, in every session."""
    waiting = await _waiting(profile)
    if options.json:
        say_json([_as_object(session, asked) for session, asked in waiting])
        return DONE
    for session, asked in waiting:
        call = f"\n  {in_full(asked.call)}" if asked.kind == "approval" else ""
        say(harmless(f"{asked.id}  {asked.kind} in session {session.id}: {asked.reason}{call}"))
        if asked.rules:
            say(harmless(f"  {lasting(asked)}"))
    if not waiting:
        note("Nothing is waiting.")
    return DONE


async def _approve(profile: Profile, options: Namespace) -> int:
    """Let a call run."""
    session, asked = await _find(profile, options.id)
    try:
        arguments = None if options.arguments is None else json.loads(options.arguments)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"--arguments is not JSON: {error}.") from error
    if options.arguments is not None and not isinstance(arguments, dict):
        raise UsageError("--arguments must be a JSON object.")
    await session.approve(asked.id, arguments=arguments, remember=options.remember)
    return await _recorded(profile, session, options)


async def _deny(profile: Profile, options: Namespace) -> int:
    """Refuse a call or a question."""
    session, asked = await _find(profile, options.id)
    await session.deny(asked.id, " ".join(options.reason))
    return await _recorded(profile, session, options)


async def _answer(profile: Profile, options: Namespace) -> int:
    """Answer a question, or give a call's result yourself."""
    session, asked = await _find(profile, options.id)
    await session.answer(asked.id, " ".join(options.text))
    return await _recorded(profile, session, options)


async def _explain(profile: Profile, options: Namespace) -> int:
    """Show which rule decides each part of a command, without running it."""
    from lodger.cli.explain import explain

    return await explain(profile, options)


async def _grants(profile: Profile, options: Namespace) -> int:
    """List what you have approved for always in this folder."""
    rules = await _grants_here(profile).rules()
    if options.json:
        say_json([{"id": rule} for rule in rules])
    elif rules:
        say(harmless("\n".join(rules)))
    else:
        note("Nothing is approved for always in this folder.")
    return DONE


async def _revoke(profile: Profile, options: Namespace) -> int:
    """Take one of those back."""
    if options.rule not in await _grants_here(profile).rules():
        raise UsageError(f"{options.rule!r} is not approved in this folder. See: lodger approvals grants")
    await _grants_here(profile).revoke(options.rule)
    note("Revoked.")
    return DONE


def _grants_here(profile: Profile) -> Grants:
    return Grants(profile.store, mend(str(profile.folder)))


async def _waiting(profile: Profile) -> list[tuple[Session, Asked]]:
    sessions = [handle(profile, info.id) for info in await profile.store.log.sessions(status="paused")]
    return [(session, asked) for session in sessions for asked in await session.pending()]


async def _find(profile: Profile, typed: str) -> tuple[Session, Asked]:
    found = [(session, asked) for session, asked in await _waiting(profile) if typed and asked.id.startswith(typed)]
    if len(found) != 1:
        problem = "More than one waiting id starts with" if found else "Nothing that is waiting has the id"
        raise UsageError(f"{problem} {typed!r}. See: lodger approvals list")
    return found[0]


async def _recorded(profile: Profile, session: Session, options: Namespace) -> int:
    if await is_served(profile.store, session.id):
        note("Recorded. The service goes on with it.")
    elif await profile.board().task_of(session.id):
        note("Recorded. A worker of the board goes on with it.")
    elif (await session.info()).folder is None:  # ours all have one, and we would lack that program's tools
        note("Recorded. Another program began this session, and acts on the answer when it resumes it.")
    else:
        note(f"Recorded. To go on: {invocation(options)} -r {shlex.quote(session.id)} -p (and your earlier limits)")
    return DONE


def _as_object(session: Session, asked: Asked) -> dict[str, object]:
    about = {"kind": asked.kind, "reason": asked.reason, "tool": asked.call.name, "arguments": asked.call.arguments}
    return {
        "id": asked.id,
        "session_id": session.id,
        **about,
        "time": asked.time,
        "rules": asked.rules,
        "expires": asked.expires,
    }
