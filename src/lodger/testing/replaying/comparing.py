"""What an agent did, as lines that two runs can be compared by."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import unified_diff
from hashlib import sha256
from itertools import groupby

from lodger.core import events as logged
from lodger.core.content import Call, Text, ToolSpec
from lodger.core.errors import UsageError
from lodger.core.events import Event
from lodger.core.state import is_nested
from lodger.core.text import clip

_DATE = r"(?<=The date, when this was written: )[^.\n]*"
_MAX_DIFF_CHARACTERS = 8_000


class Comparer:
    def __init__(self, ignore: Iterable[str], recorded_id: str, replayed_id: str) -> None:
        self._ids = replayed_id, recorded_id
        if isinstance(ignore, str):
            raise UsageError(f"ignore takes a list, even of one: write [{ignore!r}].")
        try:
            self._ignored = [re.compile(each) for each in (_DATE, *ignore)]
        except re.error as error:
            raise UsageError(f"ignore takes regular expressions, and {error.pattern!r} is none: {error}.") from error

    def diff(self, recorded: str, now: str) -> str:
        """Empty if they agree."""
        now = now.replace(*self._ids)
        for pattern in self._ignored:
            recorded, now = pattern.sub("<ignored>", recorded), pattern.sub("<ignored>", now)
        lines = unified_diff(recorded.split("\n"), now.split("\n"), "recorded", "now", lineterm="")
        return clip("\n".join(lines), _MAX_DIFF_CHARACTERS)


def position(call_id: str) -> list[int]:
    """In its reply, and then in each call around it. The rest of an id differs from run to run."""
    return [int(each) for each in re.findall(r"(?<=[_.])\d+", call_id)]


def briefing(system: str, tools: Sequence[ToolSpec]) -> str:
    specs = (f"tool {each.name}: {each.description}\n{json.dumps(each.parameters, indent=1)}" for each in tools)
    return "\n".join([system, *specs])


def conduct(events: Iterable[Event], *, within_tools: bool) -> list[str]:
    """Calls that run together finish in any order, so each run of lines on calls is put in the calls' order.

    within_tools: with the questions and the calls of the tools themselves.
    """
    lines: list[str] = []
    deeds = (deed for event in events for deed in _deeds(event, within_tools) if within_tools or not is_nested(deed[0]))
    for _, run in groupby(deeds, lambda deed: not deed[0]):
        ordered = sorted(run, key=lambda deed: position(deed[0]) if deed[0] else [])
        lines += (line for _, line in dict.fromkeys(ordered))  # a call that waited is started twice
    return lines


def _deeds(event: Event, with_questions: bool) -> Iterator[tuple[str, str]]:
    """The id of the call that it is about, if any, and what was done."""
    match event:
        case logged.ToolStarted():
            yield event.call.id, f"runs {spelt(event.call)}"
        case logged.Asked(kind="approval", via=""):
            yield event.call.id, f"asks for approval of {spelt(event.call)}"
        case logged.Asked(via="") if with_questions:
            yield event.call.id, f"{event.call.name} asks: {event.reason}"
        case logged.ToolResult():
            yield event.call_id, f"{event.name} {'fails' if event.is_error else 'gives'}:\n{_content(event)}"
        case logged.Input(automatic=True) if event.delivery != "quiet":
            yield "", f"sends the model back:\n{_content(event)}"
        case logged.Compacted():
            yield "", "compacts the history"
        case logged.Paused():
            yield "", f"pauses: {event.reason}"
        case logged.TurnEnded():
            yield "", f"ends the turn as {event.status}{f': {event.error}' if event.error else ''}"


def spelt(call: Call) -> str:
    return f"{call.name} {json.dumps(call.arguments, ensure_ascii=False, sort_keys=True)}"


def _content(message: logged.Input | logged.ToolResult) -> str:
    parts = (
        part.text if isinstance(part, Text) else f"[{part.media_type} {sha256(part.data).hexdigest()[:12]}]"
        for part in message.parts
    )
    return "  " + "\n".join(parts).replace("\n", "\n  ")
