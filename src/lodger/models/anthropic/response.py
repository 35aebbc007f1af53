"""A response's bytes as a reply: a whole one, or a failure that says what may help."""

import json

from msgspec.structs import asdict, replace

from lodger.core.content import Call, Reasoning, Text, Usage
from lodger.core.deltas import Emit, ReasoningDelta, TextDelta
from lodger.core.events import Reply
from lodger.core.text import clip, mend
from lodger.models.anthropic.events import Change, Counts, Event, Whole
from lodger.models.calls import parse_call
from lodger.models.model import ModelError
from lodger.models.refusals import Refusal
from lodger.models.wire.reading import (
    BROKE_OFF,
    FILTERED,
    GAVE_UP,
    WINDOW_FULL,
    EventReader,
    Writing,
    cut_short,
    decoded,
)

_PROTOCOL = "Anthropic's Messages"
_UNFINISHED = {"max_tokens", "pause_turn"}  # either way, the model is to be asked to go on
_FAILED = {"refusal": FILTERED, "model_context_window_exceeded": WINDOW_FULL, "schema_enforcement_failed": GAVE_UP}


class _Block:
    def __init__(self, start: Change, emit: Emit) -> None:
        self.start = start
        self._words = Writing(ReasoningDelta if start.type == "thinking" else TextDelta, emit)
        self._arguments: list[str] = []
        self._signature = ""
        self.add(start)

    def add(self, change: Change) -> None:
        self._words.add(change.text or change.thinking or "")
        self._arguments.append(change.partial_json or "")
        self._signature = change.signature or self._signature

    def part(self) -> Text | Reasoning | Call | None:
        words = self._words.whole()
        match self.start.type:
            case "text" if words:
                return Text(words)
            case "thinking":
                return Reasoning(words, {"type": "thinking", "thinking": words, "signature": self._signature})
            case "redacted_thinking":
                return Reasoning("", {"type": "redacted_thinking", "data": self.start.data})
            case "tool_use":
                return parse_call(self.start.name or "", "".join(self._arguments) or json.dumps(self.start.input))
        return None


class ResponseReader(EventReader):
    def __init__(self, emit: Emit) -> None:
        super().__init__()
        self._emit = emit
        self._blocks: list[_Block] = []
        self._by_index: dict[int | None, _Block] = {}
        self._has_text = False
        self._end = Change()
        self._counts = Counts()

    def _reply(self) -> Reply:
        reason = self._end.stop_reason
        if reason in _FAILED:
            kind, message = _FAILED[reason]
            why = self._end.stop_details and self._end.stop_details.explanation
            raise ModelError(kind, f"{message} It said: {clip(mend(why), 400)}" if why else message)
        if not self.is_done or not (reason or self._blocks):
            raise ModelError(*BROKE_OFF)
        parts = tuple(part for block in self._blocks if (part := block.part()))
        if reason in _UNFINISHED:
            return cut_short(parts, self._usage())
        return Reply(parts, usage=self._usage())

    def _usage(self) -> Usage:
        counts = self._counts
        read, written = counts.cache_read_input_tokens or 0, counts.cache_creation_input_tokens or 0
        return Usage((counts.input_tokens or 0) + read + written, counts.output_tokens or 0, read, written)

    def _read_event(self, data: bytes) -> None:
        match decoded(data, Event, _PROTOCOL):
            case event if event.error or event.type == "error":
                raise Refusal(data)
            case Event("message_start", message=Whole() as message):
                self._count(message.usage)
            case Event("content_block_start", index, content_block=Change() as start):
                self._by_index[index] = self._begin(start)
            case Event("content_block_delta", index, delta=Change() as change):
                if index not in self._by_index:
                    raise ModelError("retry", "The server sent a piece of a block that it had not begun.")
                self._by_index[index].add(change)
                self.progress += 1
            case Event("message_delta", delta=change, usage=counts):
                self._end = change if change and change.stop_reason else self._end
                self._count(counts)
            case Event("message_stop"):
                self.is_done = True

    def _read_document(self, body: bytes) -> None:
        if body.startswith(b"[") or (message := decoded(body, Whole, _PROTOCOL)).type != "message":
            raise Refusal(body)
        for block in message.content or ():
            self._begin(block)
        self._count(message.usage)
        self._end, self.is_done = message, True

    def _begin(self, start: Change) -> _Block:
        if start.type == "text":
            if self._has_text:
                self._emit(TextDelta("\n\n"))  # as `Reply.text` joins them
            self._has_text = True
        self._blocks.append(_Block(start, self._emit))
        return self._blocks[-1]

    def _count(self, counts: Counts | None) -> None:
        """Counts are totals so far, and each event may bring only some of them."""
        given = {name: count for name, count in asdict(counts or Counts()).items() if count}
        self._counts = replace(self._counts, **given)
