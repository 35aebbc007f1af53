"""A stream of Converse events as a reply: a whole one, or a failure that says what may help."""

from base64 import b64encode

from msgspec import Struct, field

from lodger.core.content import Call, Reasoning, Text, Usage
from lodger.core.deltas import Emit, ReasoningDelta, TextDelta
from lodger.core.events import Reply
from lodger.models.bedrock.frames import Frame, FrameParser
from lodger.models.calls import parse_call
from lodger.models.model import ModelError
from lodger.models.refusals import Refusal
from lodger.models.wire.reading import BROKE_OFF, FILTERED, GAVE_UP, WINDOW_FULL, Reader, Writing, cut_short, decoded

_FAILED = {
    **dict.fromkeys(("guardrail_intervened", "content_filtered", "refusal"), FILTERED),
    **dict.fromkeys(("malformed_model_output", "malformed_tool_use"), GAVE_UP),
    "model_context_window_exceeded": WINDOW_FULL,
}
_STATUS_OF_EXCEPTION = {
    b"validationException": 400,
    b"modelStreamErrorException": 424,
    b"throttlingException": 429,
    b"internalServerException": 500,
    b"serviceUnavailableException": 503,
}


class _ToolUse(Struct):
    name: str = ""
    input: str = ""


class _Thought(Struct, rename="camel"):
    text: str = ""
    signature: str = ""
    redacted_content: bytes = b""


class _Change(Struct, rename="camel"):
    """A block's beginning, or a piece of it. Only a call has a beginning."""

    text: str | None = None
    tool_use: _ToolUse | None = None
    reasoning_content: _Thought | None = None


class _Counts(Struct, rename="camel"):
    input_tokens: int = 0  # without the cached ones
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_write_input_tokens: int = 0

    @property
    def usage(self) -> Usage:
        read, written = self.cache_read_input_tokens, self.cache_write_input_tokens
        return Usage(self.input_tokens + read + written, self.output_tokens, read, written)


class _Event(Struct, rename="camel"):
    content_block_index: int = 0
    start: _Change | None = None
    delta: _Change | None = None
    stop_reason: str = ""
    usage: _Counts = field(default_factory=_Counts)


class _Block:
    def __init__(self, is_thought: bool, emit: Emit) -> None:
        self._is_thought = is_thought
        self._words = Writing(ReasoningDelta if is_thought else TextDelta, emit)
        self._call: list[_ToolUse] = []
        self._signature = ""
        self._redacted = b""

    def add(self, change: _Change) -> None:
        if change.tool_use:
            self._call.append(change.tool_use)
        elif thought := change.reasoning_content:
            self._words.add(thought.text)
            self._signature += thought.signature
            self._redacted += thought.redacted_content
        else:
            self._words.add(change.text or "")

    def part(self) -> Text | Reasoning | Call | None:
        words = self._words.whole()
        if self._call:
            return parse_call(self._call[0].name, "".join(piece.input for piece in self._call))
        if self._redacted:
            return Reasoning(words, {"type": "redacted_thinking", "data": b64encode(self._redacted).decode()})
        if self._signature:
            return Reasoning(words, {"type": "thinking", "signature": self._signature})
        return (Reasoning if self._is_thought else Text)(words) if words else None


class ResponseReader(Reader):
    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._parser = FrameParser()
        self._blocks: dict[tuple[int, bool, bool], _Block] = {}
        self._stop_reason = ""
        self._usage: Usage | None = None

    def feed(self, piece: bytes) -> None:
        for frame in self._parser.feed(piece):
            if not self.is_done:
                self._read(frame)

    def finish(self) -> Reply:
        if not self._stop_reason:
            raise ModelError(*BROKE_OFF)
        if self._stop_reason in _FAILED:
            raise ModelError(*_FAILED[self._stop_reason])
        parts, usage = tuple(part for block in self._blocks.values() if (part := block.part())), self._usage or Usage()
        if self._stop_reason == "max_tokens":
            return cut_short(parts, usage)
        return Reply(parts, usage=usage)

    def _read(self, frame: Frame) -> None:
        if frame.headers.get(b":message-type") != b"event":
            status = _STATUS_OF_EXCEPTION.get(frame.headers.get(b":exception-type", b""))
            raise Refusal(frame.payload or frame.headers.get(b":error-message", b""), status)
        event = decoded(frame.payload or b"{}", _Event, "Converse")
        if change := event.start or event.delta:
            self._block_for(event.content_block_index, change).add(change)
            self.progress += 1
        if frame.headers.get(b":event-type") == b"metadata":
            self._usage = event.usage.usage
        self._stop_reason = event.stop_reason or self._stop_reason
        self.is_done = bool(self._stop_reason) and self._usage is not None

    def _block_for(self, index: int, change: _Change) -> _Block:
        is_thought = change.reasoning_content is not None
        key = index, is_thought, change.tool_use is not None  # so that blocks of two kinds can't mix under one index
        if key not in self._blocks:
            if change.text is not None and any(isinstance(each.part(), Text) for each in self._blocks.values()):
                self._emit(TextDelta("\n\n"))  # as `Reply.text` joins them
            self._blocks[key] = _Block(is_thought, self._emit)
        return self._blocks[key]
