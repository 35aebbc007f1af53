"""/tree, /fork and /retry: going on from somewhere other than the end.

Going to a prompt means going to just before it, with its text ready to be changed. Going to anything else
means going to just after it.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from lodger.conversation.commands.situation import Situation
from lodger.conversation.wording import headline
from lodger.core.deltas import Notice
from lodger.core.errors import UsageError
from lodger.core.events import Event, Input, Message, Reply, Saved, ToolResult
from lodger.core.text import one_line
from lodger.core.tree import path_to
from lodger.extensions.checkpoints import Checkpoints, Restored
from lodger.extensions.checkpoints.turns import is_prompt
from lodger.extensions.compaction.summariser import summarise
from lodger.runtime.commands import Choice, Choose, Draft, Invocation, Outcome, Send, Switch
from lodger.runtime.session import Session

LABEL = "tree.label"
_KEEP_FILES = "keep-files"
_LEFT_BEHIND = "[For reference: notes on another course that this conversation took from here, and that the user left.]"


async def tree(situation: Situation, invocation: Invocation) -> Outcome | str:
    events = await invocation.session.events(all_branches=True)
    if not invocation.text:
        return _picker(events)
    number, action, text = (*invocation.text.split(maxsplit=2), "", "")[:3]
    point = _point(number, events)
    match action:
        case "":
            return _actions(point)
        case "label" if not text:
            return Draft(f"/tree {point.seq} label ")
        case "label":
            async with invocation.session.hold(invocation.on_event) as context:
                await context.save(LABEL, [point.seq, "" if text == "-" else one_line(text, 60)])
            return "The label is gone." if text == "-" else "Labelled. `label -` takes it off."
        case "go" | "summarise" | "summarize":
            if text not in ("", _KEEP_FILES):
                raise UsageError(f"After {action} comes nothing or {_KEEP_FILES}, not {text!r}.")
            return await _go(invocation, point, events, with_summary=action != "go", with_files=not text)
    raise UsageError(f"After the number comes go, summarise or label, not {action!r}.")


async def fork(situation: Situation, invocation: Invocation) -> Switch:
    if not invocation.text:
        return Switch((await invocation.session.fork()).id)
    events = await invocation.session.events(all_branches=True)
    point = _point(invocation.text, events)
    return Switch((await invocation.session.fork(_landing(point, events))).id, _draft(point))


async def retry(situation: Situation, invocation: Invocation) -> Send:
    session = invocation.session
    if (await session.state()).status in ("running", "paused", "failed"):
        return Send(None)
    prompts = [event for event in await session.events() if is_prompt(event) and isinstance(event, Input)]
    if not prompts:
        raise UsageError("There is no prompt to try again.")
    if news := await _go_with_files(session, prompts[-1].parent):
        invocation.on_event(Notice(news))
    return Send(prompts[-1].parts)


async def _go(
    invocation: Invocation, point: Event, events: list[Event], with_summary: bool, with_files: bool
) -> Switch:
    session, landing = invocation.session, _landing(point, events)
    shared = {event.seq for event in path_to(landing, events)}
    left = [e for e in path_to(events[-1].seq, events) if e.seq not in shared and isinstance(e, Message)]
    notes = news = ""
    if with_summary and left:  # first, so that if it fails we are still where we were
        async with session.hold(invocation.on_event) as context:
            notes = await summarise(context, "", left, context.model.context_window)
            is_outside = context.has_read_outside
    if with_files:
        news = await _go_with_files(session, landing)
    else:
        await session.branch(landing)
    if notes:
        async with session.hold() as context:
            told = Input.of(f"{_LEFT_BEHIND}\n\n{notes}", delivery="quiet", author="lodger", automatic=True)
            await context.append(replace(told, outside=is_outside))
    return Switch(session.id, _draft(point), news)


async def _go_with_files(session: Session, at: int) -> str:
    """Returns what there is to say about them."""
    async with session.hold() as context:
        checkpoints = context.find(Checkpoints)
    if checkpoints is None:
        await session.branch(at)
        return ""
    restored = await checkpoints.go_to(session, at)
    return "" if restored == Restored() else str(restored)


def points_in(events: list[Event]) -> Iterator[tuple[int, Event]]:
    """The prompts and replies, each with the number of the one before it."""
    nearest = {0: 0}  # the point at or above each event
    for event in events:
        nearest[event.seq] = event.seq if _is_point(event) else nearest[event.parent]
        if _is_point(event):
            yield nearest[event.parent], event


def nearest_point(seq: int, events: list[Event]) -> int:
    """The prompt or reply at or above an event. 0 if there is none."""
    return next((event.seq for event in reversed(path_to(seq, events)) if _is_point(event)), 0)


def labels_in(events: list[Event]) -> dict[int, str]:
    return dict(event.data for event in events if isinstance(event, Saved) and event.topic == LABEL)


def _picker(events: list[Event]) -> Choose:
    labels = labels_in(events)
    here = [event.seq for event in path_to(events[-1].seq if events else 0, events) if _is_point(event)]
    choices = []
    for prefix, point in _drawn(events):
        label = f"[{labels[point.seq]}] " if labels.get(point.seq) else ""
        line = f"{prefix}{label}{described(point)}"
        choices.append(Choice(line, f"/tree {point.seq}", f"#{point.seq}", current=[point.seq] == here[-1:]))
    if not choices:
        raise UsageError("Nothing has been said in this session yet.")
    return Choose("Session tree", choices)


def _drawn(events: list[Event]) -> Iterator[tuple[str, Event]]:
    """The points, depth first, each with the lines that lead to it. Only a fork in the way indents."""
    children: dict[int, list[Event]] = {}
    for before, point in points_in(events):
        children.setdefault(before, []).append(point)

    def below(seq: int, indent: str) -> list[tuple[str, str, Event]]:
        if len(next_points := children.get(seq, [])) < 2:
            return [(indent, indent, point) for point in next_points]
        *others, last = next_points
        return [(f"{indent}└ ", f"{indent}  ", last), *((f"{indent}├ ", f"{indent}│ ", e) for e in others[::-1])]

    stack = below(0, "")
    while stack:
        prefix, indent, point = stack.pop()
        yield prefix, point
        stack += below(point.seq, indent)


def _actions(point: Event) -> Choose:
    command = f"/tree {point.seq}"
    choices = [
        Choice("Go here", f"{command} go", "files too"),
        Choice("Go here, with a summary of what is left behind", f"{command} summarise", "files too"),
        Choice("Go here, and leave the files as they are", f"{command} go {_KEEP_FILES}"),
        Choice("Go here in a new session", f"/fork {point.seq}", "files stay as they are"),
        Choice("Label it", f"{command} label"),
    ]
    return Choose(described(point), choices)


def _point(number: str, events: list[Event]) -> Event:
    for event in events:
        if str(event.seq) == number.removeprefix("#"):
            return event
    raise UsageError(f"This session has no event {number}. /tree lists them.")


def _landing(point: Event, events: list[Event]) -> int:
    """After a reply with calls comes the end of its round, so that their results are not lost."""
    if is_prompt(point):
        return point.parent
    calls = {call.id for call in point.calls} if isinstance(point, Reply) else set()
    landing = point.seq
    for event in events:
        if isinstance(event, ToolResult) and event.call_id in calls:
            calls.remove(event.call_id)
            landing = event.seq
    return landing


def _draft(point: Event) -> str:
    return point.text if isinstance(point, Input) and is_prompt(point) else ""


def _is_point(event: Event) -> bool:
    return is_prompt(event) or isinstance(event, Reply)


def described(point: Event) -> str:
    if isinstance(point, Reply):
        return one_line(" · ".join(filter(None, [point.text, *map(headline, point.calls)])), 200) or "(no reply)"
    return f"> {one_line(point.text, 200) or '(an image)'}" if isinstance(point, Input) else f"Event {point.seq}"
