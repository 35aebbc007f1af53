"""What the events on one path through the tree add up to."""

from typing import Any, Literal

from msgspec import Struct

from lodger.core.content import Call, Usage
from lodger.core.events import Answered, Asked, Briefed, Input, Message, Reply, ToolResult

Status = Literal["running", "paused", "done", "failed", "cancelled"]
READ_ONLY = "read_only"  # the topic that says why a session may change nothing
STALE = ""  # as a briefing's `settings`, it matches no digest


class CallState(Struct, frozen=True):
    """One call on its way to a result. `call` is as the model wrote it until it is asked about or started.

    `nested` has the calls that its tool has made. The id of each is ours, a dot and more.
    """

    call: Call
    phase: Literal["new", "waiting", "answered", "started", "finished"] = "new"
    asked: Asked | None = None
    answer: Answered | None = None
    starts: int = 0
    result: ToolResult | None = None
    nested: tuple["CallState", ...] = ()


def is_within(call_id: str, outer_id: str) -> bool:
    return call_id.startswith(f"{outer_id}.")


def is_nested(call_id: str) -> bool:
    return "." in call_id


class Round(Struct, frozen=True):
    """A reply whose calls still lack results, and the inputs that must wait until they have them."""

    reply: Reply
    calls: tuple[CallState, ...]
    held: tuple[Input, ...] = ()


class Turn(Struct, frozen=True):
    """The latest stretch of work, from an input to an ending."""

    status: Status = "done"
    reason: str | None = None  # why it paused or failed
    is_pause_shared: bool = False
    owes_reply: bool = False
    output: str = ""
    usage: Usage = Usage()
    keys: tuple[str, ...] = ()  # of the inputs that it answers
    approved: tuple[str, ...] = ()  # the rules of what a person has approved in it
    cut_replies: int = 0  # in a row
    # Limits count these, so they start afresh when a person resumes the turn.
    steps: int = 0
    nudges: int = 0
    crashes: int = 0

    @property
    def is_open(self) -> bool:
        return self.status in ("running", "paused")


class Rewrite(Struct, frozen=True):
    """An event after which a request no longer begins like the one before."""

    seq: int = 0
    of: Literal["history", "briefing"] = "history"


def is_summary(message: Message) -> bool:
    """A compaction's summary is the one message that is not itself an event, and so has no number."""
    return message.seq == 0


class State(Struct, frozen=True):
    """`round` and `turn` are the driver's working notes, and may change between releases. The rest is stable."""

    head: int = 0
    briefing: Briefed | None = None
    messages: tuple[Message, ...] = ()  # whole rounds only
    round: Round | None = None
    turn: Turn = Turn()
    tokens: int = 0  # the size of the next request: the provider's last count, plus an estimate since
    usage: Usage = Usage()
    saved: dict[str, Any] = {}
    grants: tuple[str, ...] = ()  # the rules that were approved for this session
    has_read_outside: bool = False  # content that nobody here vouches for, even if it has since been summarised
    began: float = 0.0  # when the model was first briefed
    rewrite: Rewrite = Rewrite()  # the latest

    @property
    def open_calls(self) -> list[CallState]:
        return [call for call in self.round.calls if call.phase != "finished"] if self.round else []

    def is_open(self, call_id: str) -> bool:
        """A nested call counts as open while the model's own call is."""
        return any(now.call.id == call_id.partition(".")[0] for now in self.open_calls)

    def call(self, id: str) -> CallState | None:
        """One of the present round, nested or not."""
        calls = self.round.calls if self.round else ()
        while outer := next((now for now in calls if is_within(id, now.call.id)), None):
            calls = outer.nested
        return next((now for now in calls if now.call.id == id), None)

    @property
    def pending(self) -> list[Asked]:
        return [call.asked for call in self.open_calls if call.asked and call.phase == "waiting"]

    @property
    def status(self) -> Status:
        return "paused" if self.pending else self.turn.status


def is_compacted(state: State) -> bool:
    return bool(state.messages) and is_summary(state.messages[0])
