"""Reading a response's body: a whole reply comes of it, or a failure that says what may help."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from typing import TypeVar, cast

import msgspec

from lodger.core.codec import decoder_of
from lodger.core.content import Call, Reasoning, Text, Usage
from lodger.core.deltas import Delta, Emit
from lodger.core.events import FailureKind, Reply
from lodger.core.text import mend
from lodger.models.model import ModelError
from lodger.models.refusals import Refusal
from lodger.models.sse import EventParser, ServerEvent

T = TypeVar("T")
Failure = tuple[FailureKind, str]
BROKE_OFF: Failure = "retry", "The reply broke off before its end."
FILTERED: Failure = "fatal", "The provider's content filter stopped the reply. Reword the request."
WINDOW_FULL: Failure = "overflow", "The conversation filled the model's window."
GAVE_UP: Failure = "retry", "The provider gave up in the middle of the reply."


class Reader(ABC):
    """Takes a body in pieces of any size, and emits text and reasoning as they come."""

    progress = 0  # grows with what the model writes, and not with a server's keep-alive signals
    is_done = False  # the protocol's last event has come

    @abstractmethod
    def feed(self, piece: bytes) -> None: ...

    @abstractmethod
    def finish(self) -> Reply:
        """The reply, once the body has come to its end."""


class EventReader(Reader):
    """For server-sent events. Some hosts answer with one JSON document instead."""

    def __init__(self) -> None:
        self._parser = EventParser()
        self._document: bytearray | None = bytearray()  # the body, until it proves to be a stream

    def feed(self, piece: bytes) -> None:
        if self._document is not None:
            self._document += piece
        self._take(self._parser.feed(piece))

    def finish(self) -> Reply:
        self._take(self._parser.finish())
        document = bytes(self._document or b"").strip()
        if document.startswith(b"<"):
            raise ModelError("fatal", "The server answered with a web page. Check base_url, which often ends in /v1.")
        if document.startswith((b"{", b"[")):
            self._read_document(document)
        return self._reply()

    @abstractmethod
    def _read_event(self, data: bytes) -> None: ...

    def _read_document(self, body: bytes) -> None:
        raise Refusal(body)

    @abstractmethod
    def _reply(self) -> Reply: ...

    def _take(self, events: list[ServerEvent]) -> None:
        for event in events:
            self._document = None
            if self.is_done or event.name == b"ping":
                continue
            if event.name == b"error":
                raise Refusal(event.data)
            self._read_event(event.data)


class Writing:
    """Text that arrives in pieces. Half a surrogate pair is held back until the other half comes."""

    def __init__(self, delta: Callable[[str], Delta], emit: Emit) -> None:
        self._delta = delta
        self._emit = emit
        self._pieces: list[str] = []
        self._held = ""

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        ready, self._held = self._held + piece, ""
        if "\ud800" <= ready[-1:] <= "\udbff":
            ready, self._held = ready[:-1], ready[-1]
        if ready:
            self._emit(self._delta(mend(ready)))

    def whole(self) -> str:
        return mend("".join(self._pieces))


def cut_short(parts: Iterable[Text | Reasoning | Call], usage: Usage) -> Reply:
    """Without its calls, any of which may be only half written."""
    return Reply(tuple(part for part in parts if not isinstance(part, Call)), "length", usage)


def decoded(data: bytes, kind: type[T], protocol: str) -> T:
    with suppress(ValueError, RecursionError):
        value: T = decoder_of(cast(Hashable, kind), strict=False).decode(data)
        return value
    try:  # the slow way takes a raw line break, or the half of a surrogate pair that a fragment may end in
        return msgspec.convert(json.loads(data.decode(errors="replace"), strict=False), kind, strict=False)
    except (ValueError, RecursionError) as error:
        raise ModelError("retry", f"The server sent something that is not {protocol}: {error}.") from error
