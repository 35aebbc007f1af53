"""A stream of generateContent chunks as a reply.

A signature may come on any part, even an empty one, and must go back on that part. So `native` holds:

- for a call, its `signature` and `id`;
- for text or thoughts, whose pieces are joined, each signature with the span that it `signed`;
- for any other `part`, the part itself, in a `Reasoning` without text.
"""

import json
from collections.abc import Mapping
from typing import Any

from msgspec import Struct, field, to_builtins

from lodger.core.content import Call, Reasoning, Text, Usage
from lodger.core.deltas import Emit, ReasoningDelta, TextDelta
from lodger.core.events import Reply
from lodger.models.calls import parse_call
from lodger.models.model import ModelError
from lodger.models.refusals import Refusal
from lodger.models.wire.reading import BROKE_OFF, FILTERED, GAVE_UP, EventReader, Failure, Writing, cut_short, decoded

_CUT_SHORT = {"MAX_TOKENS", "CONTINUATION"}
_FILTERS = "SAFETY RECITATION LANGUAGE BLOCKLIST PROHIBITED_CONTENT SPII ESCALATION MODEL_ARMOR"
_FAILED: dict[str, Failure] = {
    **dict.fromkeys(_FILTERS.split(), FILTERED),
    "MISSING_THOUGHT_SIGNATURE": ("fatal", "The provider misses a signature in this turn. Send a new message."),
    "PUP_LIMITED_DISABLED": ("fatal", "Google has limited this account under its use policy. Check the account."),
}


class _Function(Struct):
    name: str = ""
    args: Any = None
    id: str | None = None


class _Part(Struct, rename="camel", omit_defaults=True):
    text: str | None = None
    thought: bool | None = None
    thought_signature: str | None = None
    function_call: _Function | None = None
    # These come only of what `options` switch on, and are only given back.
    inline_data: Any = None
    executable_code: Any = None
    code_execution_result: Any = None
    tool_call: Any = None
    tool_response: Any = None


class _Content(Struct):
    parts: list[_Part] | None = None


class _Candidate(Struct, rename="camel"):
    content: _Content = field(default_factory=_Content)
    finish_reason: str | None = None


class _Counts(Struct, rename="camel"):
    prompt_token_count: int = 0  # with the cached ones
    tool_use_prompt_token_count: int = 0
    cached_content_token_count: int = 0
    candidates_token_count: int = 0
    thoughts_token_count: int = 0

    @property
    def usage(self) -> Usage:
        sent = self.prompt_token_count + self.tool_use_prompt_token_count
        return Usage(sent, self.candidates_token_count + self.thoughts_token_count, self.cached_content_token_count)


class _Feedback(Struct, rename="camel"):
    block_reason: str | None = None


class _Chunk(Struct, rename="camel"):
    candidates: list[_Candidate] | None = None
    usage_metadata: _Counts | None = None
    prompt_feedback: _Feedback | None = None
    error: Any = None


class _Passage:
    """Consecutive pieces of text, or of thoughts."""

    def __init__(self, is_thought: bool, emit: Emit) -> None:
        self.is_thought = is_thought
        self._writing = Writing(ReasoningDelta if is_thought else TextDelta, emit)
        self._signed: list[list[int | str]] = []

    def add(self, piece: str, signature: str | None) -> None:
        start = len(self._writing.whole()) if signature else 0
        self._writing.add(piece)
        if signature:
            self._signed.append([start, len(self._writing.whole()), signature])

    def whole(self) -> Text | Reasoning:
        kind = Reasoning if self.is_thought else Text
        return kind(self._writing.whole(), {"signed": self._signed} if self._signed else None)


class ResponseReader(EventReader):
    def __init__(self, tool_names: Mapping[str, str], emit: Emit) -> None:
        super().__init__()
        self._tool_names = tool_names  # by their names on the wire
        self._emit = emit
        self._parts: list[_Passage | Call | Reasoning] = []
        self._finish_reason = ""
        self._usage = Usage()

    def _reply(self) -> Reply:
        if not (reason := self._finish_reason):
            raise ModelError(*BROKE_OFF)
        parts = tuple(part.whole() if isinstance(part, _Passage) else part for part in self._parts)
        if reason == "STOP":  # with calls or without
            return Reply(parts, usage=self._usage)
        if reason in _CUT_SHORT:
            return cut_short(parts, self._usage)
        raise _stopped(_FAILED.get(reason.removeprefix("IMAGE_"), GAVE_UP), reason)

    def _read_event(self, data: bytes) -> None:
        chunk = decoded(data, _Chunk, "Gemini's protocol")
        if chunk.error:
            raise Refusal(data)
        if chunk.prompt_feedback and chunk.prompt_feedback.block_reason:
            raise _stopped(FILTERED, chunk.prompt_feedback.block_reason)
        for candidate in (chunk.candidates or [])[:1]:
            for part in candidate.content.parts or ():
                self._add(part)
            self._finish_reason = candidate.finish_reason or self._finish_reason
        if chunk.usage_metadata and chunk.usage_metadata.prompt_token_count:
            self._usage = chunk.usage_metadata.usage
            self.is_done = bool(self._finish_reason)

    def _add(self, part: _Part) -> None:
        last, is_thought = self._parts[-1] if self._parts else None, bool(part.thought)
        if part.function_call:
            self._parts.append(self._call(part.function_call, part.thought_signature))
        elif part.text is not None and isinstance(last, _Passage) and last.is_thought == is_thought:
            last.add(part.text, part.thought_signature)
        elif part.text:
            if not is_thought and any(isinstance(each, _Passage) and not each.is_thought for each in self._parts):
                self._emit(TextDelta("\n\n"))  # as `Reply.text` joins them
            self._parts.append(passage := _Passage(is_thought, self._emit))
            passage.add(part.text, part.thought_signature)
        elif part.thought_signature:
            self._parts.append(Reasoning("", {"part": to_builtins(part)}))
        self.progress += bool(part.function_call or part.text or part.thought_signature)

    def _call(self, function: _Function, signature: str | None) -> Call:
        native = {key: value for key, value in (("signature", signature), ("id", function.id)) if value}
        return parse_call(self._tool_names.get(function.name, function.name), json.dumps(function.args), native or None)


def _stopped(failure: Failure, reason: str) -> ModelError:
    kind, message = failure
    return ModelError(kind, f"{message} Its reason: {reason[:50]}.")
