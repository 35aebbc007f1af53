"""/resume, /name, /copy and /export."""

from pathlib import Path

from lodger.conversation.commands.situation import Situation
from lodger.conversation.export import export_to_file
from lodger.conversation.lookup import find_session
from lodger.conversation.wording import when
from lodger.core.errors import UsageError
from lodger.core.events import Reply
from lodger.core.paths import expanded
from lodger.runtime.commands import Choice, Choose, Copy, Draft, Invocation, Switch

_MAX_LISTED = 500


async def resume(situation: Situation, invocation: Invocation) -> Choose | Switch:
    profile, (scope, _) = situation.profile, await invocation.session.whose()
    if invocation.text:
        return Switch((await find_session(profile, invocation.text, scope=scope or None)).id)
    sessions = await profile.store.log.sessions(scope=scope, limit=_MAX_LISTED)
    if not sessions:
        raise UsageError("There are no sessions yet.")
    here = str(profile.folder)
    choices = []
    for each in sorted(sessions, key=lambda each: each.folder != here):
        elsewhere = "" if each.folder in (here, None) else Path(each.folder or "").name
        detail = " ".join(filter(None, [when(each.updated), each.status.replace("done", ""), elsewhere]))
        choices.append(Choice(each.title or each.id, f"/resume {each.id}", detail))
    return Choose("Resume a session", choices)


async def name(situation: Situation, invocation: Invocation) -> Draft | str:
    if not invocation.text:
        info = await situation.profile.store.log.info(invocation.session.id)
        return Draft(f"/name {info.title if info else ''}")
    await invocation.session.rename(" ".join(invocation.text.split()))
    return "Renamed."


async def copy(situation: Situation, invocation: Invocation) -> Copy:
    answers = [event.text for event in await invocation.session.events() if isinstance(event, Reply) and event.text]
    if not answers:
        raise UsageError("There is no answer to copy yet.")
    return Copy((await invocation.session.state()).turn.output or answers[-1])


async def export(situation: Situation, invocation: Invocation) -> str:
    id = invocation.session.id
    file = situation.profile.folder / expanded(invocation.text or f"lodger-{id}.html")
    await export_to_file(situation.profile.store, id, file)
    return f"Saved `{file}`."
