"""A response's bytes as a reply: a whole one, or a failure that says what may help.

Deltas are only shown. The reply is made of the finished items, since only those hold the whole encrypted reasoning.
So nothing depends on `output_index`, which llama.cpp doesn't send.
"""

import json

from lodger.core.content import Call, Reasoning, Text, Usage
from lodger.core.deltas import Emit, ReasoningDelta, TextDelta
from lodger.core.events import Reply
from lodger.core.text import mend
from lodger.models.calls import parse_call
from lodger.models.model import ModelError
from lodger.models.openai_responses.events import Counts, Event, Item, Whole
from lodger.models.refusals import Refusal
from lodger.models.wire.reading import BROKE_OFF, FILTERED, GAVE_UP, EventReader, Writing, cut_short, decoded
from lodger.models.wire.writing import Json

_PROTOCOL = "Responses"


class _Shown:
    """Streams the words of one kind of item, with a blank line between items."""

    def __init__(self, delta: type[TextDelta | ReasoningDelta], emit: Emit) -> None:
        self._writing = Writing(delta, emit)
        self._gap = ""
        self.pieces: list[str] = []  # of the item that is not finished yet

    def add(self, piece: str) -> None:
        if piece:
            self._writing.add(piece if self.pieces else self._gap + piece)
            self.pieces.append(piece)

    def end_item(self, text: str) -> str:
        if not self.pieces:  # it came whole
            self.add(text)
        if self.pieces:
            self._gap = "\n\n"
        streamed, self.pieces = "".join(self.pieces), []
        return mend(text or streamed)


class ResponseReader(EventReader):
    def __init__(self, emit: Emit, output_limit: int | None, window: int) -> None:
        super().__init__()
        self._output_limit, self._window = output_limit, window
        self._text, self._reasoning = _Shown(TextDelta, emit), _Shown(ReasoningDelta, emit)
        self._parts: list[Text | Reasoning | Call | None] = []  # one for each finished item
        self._end = Whole()

    def _reply(self) -> Reply:
        if not self.is_done:
            raise ModelError(*BROKE_OFF)
        end, usage = self._end, (self._end.usage or Counts()).usage
        if end.incomplete_details and end.incomplete_details.reason == "content_filter":
            raise ModelError(*FILTERED)
        if end.status not in ("completed", "incomplete"):
            raise ModelError(*GAVE_UP)
        unfinished = self._text.end_item("")
        parts = tuple(part for part in (*self._parts, unfinished and Text(unfinished)) if part)
        if end.status == "incomplete" or self._reached_a_limit(usage):
            return cut_short(parts, usage)
        return Reply(parts, usage=usage)

    def _reached_a_limit(self, usage: Usage) -> bool:
        """llama.cpp calls a reply completed even if it cut it off, so only the counts tell."""
        return usage.output == self._output_limit or usage.input + usage.output == self._window

    def _read_event(self, data: bytes) -> None:
        if data == b"[DONE]":  # a gateway's habit, which says nothing of whether the response is whole
            return
        event = decoded(data, Event, _PROTOCOL)
        if event.error or event.type == "error":
            raise Refusal(data)
        match event.type.removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self._text.add(str(event.delta or ""))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._reasoning.add(str(event.delta or ""))
            case "reasoning_summary_part.added" if event.summary_index:
                self._reasoning.add("\n\n")
            case "output_item.done" if event.item:
                self._parts.append(self._part(event.item))
            case "completed" | "incomplete" | "failed" as status:
                self._conclude(event.response or Whole(), status)
        self.progress += bool(event.delta) or event.type == "response.output_item.done"

    def _read_document(self, body: bytes) -> None:
        if body.startswith(b"[") or (response := decoded(body, Whole, _PROTOCOL)).output is None:
            raise Refusal(body)
        self._conclude(response, "completed")

    def _conclude(self, response: Whole, status: str) -> None:
        if response.error:
            raise Refusal(json.dumps(response.error).encode())
        self._parts += [self._part(item) for item in (response.output or [])[len(self._parts) :]]
        response.status = response.status or status
        self._end, self.is_done = response, True

    def _part(self, given: Json) -> Text | Reasoning | Call | None:
        if given.get("type") not in ("message", "reasoning", "function_call"):
            return None
        item = decoded(json.dumps(given).encode(), Item, _PROTOCOL)
        native = {name: value for name, value in (("id", item.id), ("phase", item.phase)) if value} or None
        if given["type"] == "function_call":
            return parse_call(item.name or "", item.arguments or "", native)
        if given["type"] == "reasoning":
            return Reasoning(self._reasoning.end_item(item.text), given)
        return Text(text, native) if (text := self._text.end_item(item.text)) else None
