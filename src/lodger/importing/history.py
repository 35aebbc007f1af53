"""Another program's messages as our events. Whatever their order or gaps, the result is a log that can go on."""

import json
import re
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from msgspec.structs import replace

from lodger.core.codec import as_stored
from lodger.core.content import Call, Content, Reasoning, Text, media_in
from lodger.core.events import Branched, Compacted, Event, Input, Reply, Saved, ToolResult, TurnEnded
from lodger.core.fold import fold
from lodger.core.state import State
from lodger.core.tree import abandon_calls
from lodger.extensions.compaction.memo import MEMO, Memo
from lodger.runtime.journal import with_call_ids

_READS_OUTSIDE = re.compile(r"web_|browser_|mcp_|fetch_url|x_search|http_request|codemode")
_LATEST = 2**37  # some time before the year 9999, after which no date can be shown
_UNREADABLE = "[An attachment that could not be carried over]"


class History:
    """Each event takes the `time` that was set last."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.state = State()
        self.time = 0.0
        self._their_ids: dict[str, str] = {}  # of the calls, by ours
        self._milestones = {0: self.state}  # so that a branch is not folded from the root

    def hear(self, parts: Sequence[Content], outside: bool = False) -> None:
        if parts:
            self._close_round()
            self.add(Input(tuple(parts), outside=outside))

    def tell(self, *parts: str | Content) -> None:
        """What the program itself put before the model."""
        if parts:
            self.add(Input.of(*parts, delivery="quiet", author="lodger", automatic=True))

    def reply(self, parts: Sequence[Text | Reasoning | Call], model: str) -> None:
        """Its calls have the other program's ids. Its model's name is marked, so no client takes it for its own."""
        if not parts:
            return
        self._close_round()
        if not self.state.messages:  # providers want the user to begin
            self.tell("[The conversation begins.]")
        said = Reply(tuple(parts), model=f"imported/{model or 'unknown'}")
        ours = with_call_ids(said, len(self.events) + 1)
        self._their_ids |= {call.id: theirs.id for call, theirs in zip(ours.calls, said.calls, strict=True)}
        self.add(ours)
        if not ours.calls and self.state.turn.is_open:
            self.add(TurnEnded("done"))

    def result(self, their_id: str, parts: Sequence[Content], is_error: bool = False) -> None:
        """One that answers no open call is dropped, as providers would refuse it."""
        if call := next((now.call for now in self.state.open_calls if self._their_ids[now.call.id] == their_id), None):
            parts, outside = parts or [Text("(no output)")], bool(_READS_OUTSIDE.match(call.name))
            self.add(ToolResult(tuple(parts), is_error, outside=outside, call_id=call.id, name=call.name))

    def compact(self, summary: str, kept_after: int, kept_until: int = 0) -> None:
        """The messages after the one event stay, and those until the other, all in whole rounds."""
        self._close_round()
        keep_from, round_began, pinned = kept_after + 1, 0, []
        for message in self.state.messages:
            round_began = message.seq if isinstance(message, Reply) else round_began
            began = round_began if isinstance(message, ToolResult) else message.seq
            if message.seq > kept_after:
                keep_from = min(keep_from, began)
            if 0 < began <= kept_until:
                pinned.append(message.seq)
        memo = Memo(summary)  # our next compaction starts from it
        self.add(Saved(MEMO, memo), Compacted(memo.text, keep_from, tuple(pinned)))

    def go_to(self, seq: int) -> None:
        if seq == self.state.head:
            return
        way_back = []
        while seq not in self._milestones:
            way_back.append(self.events[seq - 1])
            seq = way_back[-1].parent
        self.state = reduce(fold, reversed(way_back), self._milestones[seq])
        self.add(Branched())

    def end(self) -> None:
        self._close_round()
        if self.state.turn.is_open:
            self.add(TurnEnded("cancelled"))

    def add(self, *events: Event) -> None:
        time = self.time if 0 < self.time < _LATEST else 0
        for event in events:
            event = replace(as_stored(event), seq=len(self.events) + 1, parent=self.state.head, time=time)
            self.state = fold(self.state, event)
            self.events.append(event)
            if event.seq % 100 == 0:
                self._milestones[event.seq] = self.state

    def _close_round(self) -> None:
        self.add(*abandon_calls(self.state, "No result was recorded.", unsure=True))


def call_of(id: object, name: object, arguments: Any) -> Call:
    """With a name that every provider takes."""
    if isinstance(arguments, str):
        with suppress(ValueError):
            arguments = json.loads(arguments or "{}")
    arguments = arguments if isinstance(arguments, dict) else {"arguments": arguments}
    return Call(re.sub(r"[^a-zA-Z0-9_-]", "_", str(name))[:64] or "unknown", arguments, str(id))


def content_of(content: object) -> list[Content]:
    """From text, or a list of blocks as Pi, OpenAI, Anthropic or LangChain spell them. It leaves out other blocks."""
    blocks = content if isinstance(content, list) else [content]
    parts = (
        _part(block) if isinstance(block, dict) else Text(block) if isinstance(block, str) else None for block in blocks
    )
    return [part for part in parts if part and (not isinstance(part, Text) or part.text.strip())]


def words_of(content: object) -> list[Text]:
    return [part for part in content_of(content) if isinstance(part, Text)]


def _part(block: dict[str, Any]) -> Content | None:
    match block:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return Text(text)
        case {"type": "image" | "file", "data": str(data)} | {"base64": str(data)} | {"source": {"data": str(data)}}:
            return _media(data)
        case {"image_url": {"url": str(url)}} | {"image_url": str(url)}:
            return _media(url.partition(",")[2]) if url.startswith("data:") else Text(f"[An image at {url}]")
    return None


def _media(encoded: str) -> Content:
    with suppress(ValueError):
        return media_in(b64decode(encoded), "document.pdf") or Text(_UNREADABLE)
    return Text(_UNREADABLE)
