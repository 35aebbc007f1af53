"""Everything that a log can hold. These types are the stored format: add to them, never change them.

Three of the events are also the conversation itself: `Input`, `Reply` and `ToolResult`.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any, Literal, Self

from msgspec import Struct

from lodger.core.content import Call, Content, Reasoning, Text, Thinking, ToolSpec, Usage

Delivery = Literal["steer", "follow_up", "quiet"]
Remember = Literal["session", "always"]
FailureKind = Literal["retry", "overflow", "bad_content", "fatal"]


class Logged(Struct, frozen=True, kw_only=True):
    """An event's place in the tree, stamped when it is appended. `seq` is also the stream's cursor."""

    seq: int = 0
    parent: int = 0
    time: float = 0.0


class _Message(Logged, frozen=True, dict=True):
    parts: tuple[Any, ...]

    @property
    def text(self) -> str:
        return "\n\n".join([part.text for part in self.parts if isinstance(part, Text)])

    @cached_property
    def kept(self) -> dict[object, Any]:
        """Where a model client keeps what it has worked out from the history up to here."""
        return {}

    @classmethod
    def of(cls, *content: str | Content | Reasoning | Call, **fields: Any) -> Self:
        return cls(tuple(Text(item) if isinstance(item, str) else item for item in content), **fields)


class Input(_Message, frozen=True, tag="input"):
    """Something said to the model: by a person or, if `automatic`, by an extension.

    A steer is read after the running calls and a follow-up once the turn has ended. A quiet input is
    read like a steer but asks for no reply. `outside` marks content that nobody here vouches for.
    """

    parts: tuple[Content, ...]
    delivery: Delivery = "steer"
    author: str = "user"
    automatic: bool = False
    outside: bool = False
    key: str = ""


class Reply(_Message, frozen=True, tag="reply"):
    """What the model said. Only a reply that came to its `end` holds calls."""

    parts: tuple[Text | Reasoning | Call, ...]
    stop: Literal["end", "length", "cancelled"] = "end"
    usage: Usage = Usage()
    model: str = ""

    @property
    def calls(self) -> tuple[Call, ...]:
        return tuple(part for part in self.parts if isinstance(part, Call))


class ToolResult(_Message, frozen=True, tag="tool_result"):
    """The one result of a call. `details` is for screens; the model sees only `parts`."""

    parts: tuple[Content, ...]
    is_error: bool = False
    details: dict[str, Any] = {}
    outside: bool = False
    call_id: str = ""
    name: str = ""


class Briefed(Logged, frozen=True, tag="briefed"):
    """The prompt, tools and model from here on. `settings` is a digest of what they were made from."""

    system: str
    tools: tuple[ToolSpec, ...]
    model: str
    thinking: Thinking | None = None
    settings: str = ""


class ToolStarted(Logged, frozen=True, tag="tool_started"):
    """The intent to run a call, with its final arguments. It is committed before the tool is entered."""

    call: Call


class Asked(Logged, frozen=True, tag="asked"):
    """A call waits for a person: to approve these exact arguments, or to answer the tool's question."""

    id: str
    kind: Literal["approval", "question"]
    call: Call
    reason: str
    state: Any = None
    firm: bool = False  # no blanket approval answers it
    rules: tuple[str, ...] = ()  # what an approval that lasts would allow
    expires: float | None = None
    via: str = ""  # if `call` is a subagent's: the id of our own call, which waits for it


class Answered(Logged, frozen=True, tag="answered"):
    """The response to the `Asked` with this id. An approval may bring `arguments` of its own."""

    id: str
    verdict: Literal["approve", "deny", "answer", "expire"]
    text: str = ""
    arguments: dict[str, Any] | None = None
    author: str = "user"
    remember: Remember | None = None


class ModelFailed(Logged, frozen=True, tag="model_failed"):
    """One attempt that gave no reply. Whatever it streamed is void."""

    model: str
    kind: FailureKind
    message: str


class Consulted(Logged, frozen=True, tag="consulted"):
    """A side call to a model, such as a summary, and what it used."""

    model: str
    purpose: str
    usage: Usage
    text: str = ""  # of the reply


class Compacted(Logged, frozen=True, tag="compacted"):
    """`summary` stands in for the messages before `keep_from`, except for the `pinned` inputs."""

    summary: str
    keep_from: int
    pinned: tuple[int, ...] = ()


class ImagesRemoved(Logged, frozen=True, tag="images_removed"):
    """`note` stands in for each image and document in the messages after `after`."""

    after: int
    note: str


class ResultsClipped(Logged, frozen=True, tag="results_clipped"):
    """Each tool result between these events keeps `characters` from its two ends. One that is cut gets the `note`."""

    after: int
    before: int
    characters: int
    note: str
    drops_media: bool = False


class Saved(Logged, frozen=True, tag="saved"):
    """An extension's own event. The latest `data` of each topic is part of the state."""

    topic: str
    data: Any


class Paused(Logged, frozen=True, tag="paused"):
    """A limit was reached. The turn stays open until someone resumes it."""

    reason: str
    is_shared: bool = False  # the limit is its parent's too, as a budget is


class Resumed(Logged, frozen=True, tag="resumed"):
    after: Literal["crash", "request"]


class Branched(Logged, frozen=True, tag="branched"):
    """The conversation goes on from `parent`, which need not be the event before."""


class TurnEnded(Logged, frozen=True, tag="turn_ended"):
    status: Literal["done", "failed", "cancelled"]
    error: str | None = None


Message = Input | Reply | ToolResult
Event = (
    Message
    | Briefed
    | ToolStarted
    | Asked
    | Answered
    | ModelFailed
    | Consulted
    | Compacted
    | ImagesRemoved
    | ResultsClipped
    | Saved
    | Paused
    | Resumed
    | Branched
    | TurnEnded
)


class Cancel(Struct, frozen=True, tag="cancel"):
    """A request to stop. It waits in the inbox, and the log gets the ending that it causes."""


class Letter(Struct, frozen=True):
    """An item in a session's inbox. A second one with the same key is dropped."""

    key: str
    content: Input | Answered | Cancel
    claimed: bool = False  # its sender waits to drive the turn itself
