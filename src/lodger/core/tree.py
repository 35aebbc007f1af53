"""Moving about in the tree of events."""

from collections.abc import Iterable, Mapping

from lodger.core.events import Event, ToolResult
from lodger.core.state import CallState, State


def path_to(seq: int, events: Iterable[Event]) -> list[Event]:
    """The events from the root down to `seq`."""
    by_seq = {event.seq: event for event in events}
    path = []
    while event := by_seq.pop(seq, None):
        path.append(event)
        seq = event.parent
    return path[::-1]


def abandon_calls(state: State, why: str, output: Mapping[str, str] = {}, *, unsure: bool = False) -> list[ToolResult]:
    """The results owed to calls that will not be finished, with whatever `output` each had given.

    `unsure` is for a state in the past, whose calls may have run since.
    """
    return abandon(state.open_calls, why, output, unsure=unsure)


def abandon(
    calls: Iterable[CallState], why: str, output: Mapping[str, str] = {}, *, unsure: bool = False
) -> list[ToolResult]:
    results = []
    for now in (now for now in calls if now.phase != "finished"):
        results += abandon(now.nested, why, output, unsure=unsure)
        has_begun = unsure or now.phase == "started" or now.nested
        fate = "The call may have taken effect." if has_begun else "The call did not run."
        text = f"{output.get(now.call.id, '')}\n{why} {fate}".lstrip()
        results.append(ToolResult.of(text, is_error=True, call_id=now.call.id, name=now.call.name))
    return results
