"""What a reader wants from a log: its present branch, with each call beside its result."""

import time
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, json

from lodger.conversation.wording import headline, when
from lodger.core import events as logged
from lodger.core.codec import to_json
from lodger.core.content import Call, Content, Document, Media, Reasoning, Text, Usage
from lodger.core.events import Event, ToolResult
from lodger.core.state import is_nested
from lodger.core.text import dollars, one_line
from lodger.core.tree import path_to
from lodger.stores import SessionInfo

_VERDICTS = {"approve": "Approved", "deny": "Denied", "answer": "Answered"}


class Prompt(Struct, frozen=True):
    author: str
    time: str
    parts: tuple[Content, ...]


class Answer(Struct, frozen=True):
    text: str


class Aside(Struct, frozen=True):
    """Text that most readers skip, such as reasoning or a summary."""

    label: str
    text: str


class Step(Struct, frozen=True):
    """A call as it ran, and its result unless it is still open."""

    call: Call
    result: ToolResult | None

    @property
    def title(self) -> str:
        return one_line(headline(self.call), 120)

    @property
    def status(self) -> Literal["done", "failed", "unfinished"]:
        return "unfinished" if self.result is None else "failed" if self.result.is_error else "done"

    @property
    def diff(self) -> str:
        diff = self.result.details.get("diff") if self.result else None
        return diff if isinstance(diff, str) else ""

    @property
    def arguments(self) -> str:
        """As JSON, or nothing where the title or the diff says it all."""
        if self.diff or (len(self.call.arguments) < 2 and self.title == headline(self.call)):
            return ""
        return json.format(to_json(self.call.arguments)).decode()

    @property
    def output(self) -> tuple[Content, ...]:
        return self.result.parts if self.result else ()


class Remark(Struct, frozen=True):
    """A line on the turn's course, such as an approval or a failure."""

    text: str


Block = Prompt | Answer | Aside | Step | Remark


class Transcript(Struct, frozen=True):
    title: str
    facts: dict[str, str]
    blocks: list[Block]


def transcript_of(info: SessionInfo, events: list[Event]) -> Transcript:
    branch = path_to(events[-1].seq, events) if events else []
    started = {event.call.id: event.call for event in branch if isinstance(event, logged.ToolStarted)}
    results = {event.call_id: event for event in branch if isinstance(event, ToolResult)}
    blocks = [
        Step(started.get(block.id, block), results.get(block.id)) if isinstance(block, Call) else block
        for event in branch
        for block in _blocks(event)
    ]
    if len(branch) < len(events):
        blocks.append(Remark("This session has other branches. They count in its usage, but are not shown."))
    return Transcript(one_line(info.title or info.id, 200), _facts(info, events), blocks)


def described(media: Media) -> str:
    return f"{'A PDF' if isinstance(media, Document) else 'An image'} of {len(media.data):,} bytes"


def _facts(info: SessionInfo, events: list[Event]) -> dict[str, str]:
    requests = [event for event in events if isinstance(event, logged.Reply | logged.Consulted)]
    usage = sum((request.usage for request in requests), Usage())
    facts = {
        "Session": info.id,
        "Started": f"{when(info.created)} {time.localtime(info.created).tm_zone}",
        "Model": ", ".join(dict.fromkeys(request.model for request in requests if request.model)),
        "Tokens": f"{usage.input:,} in ({usage.cache_read:,} cached), {usage.output:,} out",
        "Cost": "" if usage.cost is None else dollars(usage.cost),
    }
    return {name: value for name, value in facts.items() if value}


def _blocks(event: Event) -> Iterator[Block | Call]:
    match event:
        case logged.Input(automatic=True):
            yield Aside(f"A note from {event.author}", event.text)
        case logged.Input():
            yield Prompt("User" if event.author == "user" else event.author, when(event.time), event.parts)
        case logged.Reply():
            yield from _reply(event)
        case ToolResult() if is_nested(event.call_id):
            yield Call(event.name, id=event.call_id)
        case logged.Compacted():
            yield Aside("Summary of the conversation so far", event.summary)
        case logged.Asked(via=""):
            yield Remark(f"{event.kind.capitalize()} for {event.call.name}: {event.reason}")
        case logged.Answered():
            yield Remark(f"{_VERDICTS[event.verdict]} by {event.author}. {event.text}".strip())
        case logged.Paused():
            yield Remark(f"Paused. {event.reason}")
        case logged.Resumed(after="crash"):
            yield Remark("Resumed after an interruption.")
        case logged.TurnEnded() if event.status != "done":
            yield Remark(f"{event.status.capitalize()}. {event.error or ''}".strip())


def _reply(reply: logged.Reply) -> Iterator[Block | Call]:
    for part in reply.parts:
        if isinstance(part, Call):
            yield part
        elif isinstance(part, Text) and part.text.strip():
            yield Answer(part.text)
        elif isinstance(part, Reasoning) and part.text.strip():
            yield Aside("Reasoning", part.text)
    if reply.stop == "length":
        yield Remark("The reply reached the model's limit on length.")
