"""What of a conversation a memory service is told: what people said and the last reply, never files or tools."""

from collections.abc import Sequence
from hashlib import sha256
from typing import Literal, Self

from msgspec import Struct

from lodger.core.content import Text
from lodger.core.events import Event, Input, Reply
from lodger.core.state import State
from lodger.core.text import clip
from lodger.runtime.inputs import TRANSCRIPT_TAG, is_attachment

_MAX_CHARACTERS, _MAX_MESSAGES = 8_000, 20
_PROGRAMS = ("job", "board", "mcp")  # authors whose prompts no person wrote just now


class Line(Struct, frozen=True):
    role: Literal["user", "assistant"]
    content: str


class Turn(Struct, frozen=True):
    """`id` and `conversation` are digests, which any service takes as names."""

    id: str
    conversation: str
    lines: list[Line]


class Due(Struct, frozen=True):
    """A turn that waits to be handed over. Its words stay in the log, so they are erased with their session."""

    id: str
    session: str
    time: float
    seqs: tuple[int, ...]

    @classmethod
    def of(cls, session: str, state: State) -> Self | None:
        """The turn that is ending. Outside content may have dictated a reply, so after that none is taken."""
        keys = state.turn.keys
        said = [each for each in state.messages if isinstance(each, Input) and each.key in keys and own_words(each)]
        if not (said := said[-_MAX_MESSAGES:]):
            return None
        last = state.messages[-1]
        replies = [last] if isinstance(last, Reply) and not state.has_read_outside else []
        seqs = [each.seq for each in (*said, *replies)]
        return cls(digest(session, said[0].seq, said[0].time), session, said[0].time, tuple(seqs))

    def turn_in(self, events: Sequence[Event], user: str) -> Turn | None:
        """None if its session has been deleted, even if another has since taken that id."""
        messages = [each for each in events if each.seq in self.seqs and isinstance(each, Input | Reply)]
        if not any(each.time == self.time for each in messages):
            return None
        return Turn(self.id, digest(user, self.session), [_line(each) for each in messages])


def own_words(said: Input) -> str:
    """What a person typed or spoke, without what they attached or quoted."""
    if said.automatic or said.outside or said.delivery == "quiet" or said.author.partition(":")[0] in _PROGRAMS:
        return ""
    texts = [part.text for part in said.parts if isinstance(part, Text)]
    typed = [text for text in texts[:1] if not is_attachment(text)]
    return "\n".join([*typed, *(text for text in texts[1:] if text.startswith(TRANSCRIPT_TAG))]).strip()


def digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:24]


def _line(message: Input | Reply) -> Line:
    if isinstance(message, Input):
        return Line("user", clip(own_words(message), _MAX_CHARACTERS))
    return Line("assistant", clip(message.text, _MAX_CHARACTERS))
