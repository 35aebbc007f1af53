"""The rows of one session.

The `active` rows are what the model is shown. A compaction marks them all as `compacted`, and then writes the first few
again (the head), a summary, and the last few again (the tail). A row that is neither was undone.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.content import Call, Content, Reasoning, Text
from lodger.importing.history import History, call_of, content_of
from lodger.importing.reading import shaped

_JSON = "\0json:"  # before content that is not plain text
_SUMMARY = re.compile(  # it may share its row with the first message of the tail, which stands before or after it
    r"""\s*(?: \[PRIOR\ CONTEXT[^]]*\] (?P<before>.*?) \[END\ OF\ PRIOR\ CONTEXT[^]]*\] \s* )?
    (?P<summary> \[CONTEXT\ (?:COMPACTION|SUMMARY\]) .*? ) (?: ---\ END\ OF\ CONTEXT\ SUMMARY[^\n]* (?P<after>.*) )?""",
    re.VERBOSE | re.DOTALL,
)
_PICTURE = re.compile(r"\[(?:Attached image|An image at) [^]]*\]")  # what stands for one in a text
_REVIEWS = (  # Hermes's orders to itself, which some versions left among the user's words
    "Review the conversation above and update the skill library",
    "Review the conversation above and consider saving to memory",
)


class Row(Struct):
    role: str
    timestamp: float
    content: Any = ""
    tool_calls: str = ""
    tool_call_id: str = ""
    reasoning: str = ""
    active: bool = True
    compacted: bool = False


class _Function(Struct):
    name: str = ""
    arguments: Any = ""


class _Call(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    """Its role may also be "summary"."""

    role: str
    row: Row
    parts: list[Content]
    calls: list[Call] = []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text)).strip()

    def is_like(self, other: "_Message") -> bool:
        """A copy's tool results and arguments may be shortened, and its pictures taken out."""
        if self.role != other.role or [call.id for call in self.calls] != [call.id for call in other.calls]:
            return False
        if self.role == "tool":
            return self.row.tool_call_id == other.row.tool_call_id
        return _PICTURE.sub("", self.text).strip() == _PICTURE.sub("", other.text).strip()


def history_of(rows: list[Row], model: str, is_outside: bool) -> History:
    """The model is shown what is active. Telling copies from what they copy only keeps them from being found twice."""
    past = _without_copies(_messages([row for row in rows if row.compacted and not row.active]))
    head, summary, tail = _around_summary(_messages([row for row in rows if row.active]))
    history = History()
    ends = [0, *(_enter(message, history, model, is_outside) for message in past)]  # by the number of messages
    if head and not _are_alike(head, past[: len(head)]):
        pinned, kept, new = 0, 0, head + tail
    else:
        pinned, kept = len(head), _overlap(past[len(head) :], tail)
        new = tail[kept:]
    if past or summary:
        history.time = history.time or rows[0].timestamp
        history.compact(summary or "The earlier messages were left out.", ends[len(past) - kept], ends[pinned])
    for message in new:
        _enter(message, history, model, is_outside)
    return history


def _around_summary(messages: list[_Message]) -> tuple[list[_Message], str, list[_Message]]:
    """The head, the summary and all that follows. A head may hold an earlier summary."""
    cut = max((number for number, each in enumerate(messages) if each.role == "summary"), default=0)
    head, tail = ([each for each in side if each.role != "summary"] for side in (messages[:cut], messages[cut:]))
    return head, "\n\n".join(each.text for each in messages if each.role == "summary"), tail


def _without_copies(messages: list[_Message]) -> list[_Message]:
    """And without summaries, since each is taken up in the next."""
    cuts = [number for number, each in enumerate(messages) if each.role == "summary"]
    originals: list[_Message] = []
    for start, end in zip([-1, *cuts], [*cuts, len(messages)], strict=True):
        stretch = messages[start + 1 : end]  # a tail, what was said next, and the head of the next compaction
        if end < len(messages):
            opening = originals or stretch[: len(stretch) // 2]
            stretch = stretch[: len(stretch) - _overlap(stretch, opening)]
        originals += stretch[_overlap(originals, stretch) :]
    return originals


def _overlap(before: list[_Message], after: list[_Message]) -> int:
    """How many of the last of the one are the first of the other."""
    counts = range(min(len(before), len(after)), 0, -1)
    return next((n for n in counts if before[-n].is_like(after[0]) and _are_alike(before[-n:], after[:n])), 0)


def _are_alike(ones: list[_Message], others: list[_Message]) -> bool:
    return len(ones) == len(others) and all(map(_Message.is_like, ones, others))


def _enter(message: _Message, history: History, model: str, is_outside: bool) -> int:
    """Gives the event that it ends with."""
    row = message.row
    history.time = row.timestamp
    if message.role == "user":
        history.hear(message.parts, is_outside)
    elif message.role == "tool":
        history.result(row.tool_call_id, message.parts)
    else:
        thoughts = [Reasoning(row.reasoning)] if row.reasoning else []
        history.reply([*thoughts, *(part for part in message.parts if isinstance(part, Text)), *message.calls], model)
    return history.state.head


def _messages(rows: list[Row]) -> list[_Message]:
    messages: list[_Message] = []
    follows_review = False
    for row in (row for row in rows if row.role in ("user", "assistant", "tool")):
        message = _Message(row.role, row, content_of(_content(row)), _calls(row))
        is_review = row.role == "user" and message.text.startswith(_REVIEWS)
        if not (is_review or (follows_review and row.role == "assistant")):
            messages += _summary_apart(message)
        follows_review = is_review
    return messages


def _summary_apart(message: _Message) -> Iterator[_Message]:
    if message.role == "tool" or not (found := _SUMMARY.fullmatch(message.text)):
        yield message
        return
    yield _Message("summary", message.row, [Text(found["summary"])])
    words = content_of((found["before"] or found["after"] or "").strip())
    if (parts := [*words, *(part for part in message.parts if not isinstance(part, Text))]) or message.calls:
        yield replace(message, parts=parts)


def _content(row: Row) -> Any:
    if isinstance(row.content, str) and row.content.startswith(_JSON):
        with suppress(ValueError):
            content = json.loads(row.content.removeprefix(_JSON))
            return content.get("content", str(content)) if isinstance(content, dict) else content
    return str(row.content)


def _calls(row: Row) -> list[Call]:
    with suppress(ValueError):
        calls = shaped(json.loads(row.tool_calls), list[_Call])
        return [call_of(call.id, call.function.name, call.function.arguments) for call in calls]
    return []
