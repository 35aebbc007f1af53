"""A history in the shape that the strictest host asks for, whoever made it.

What is done to a message depends only on those before it, so each request still extends the last.
"""

from abc import abstractmethod
from collections.abc import Iterator
from itertools import dropwhile
from typing import Self

from lodger.core.content import Call, Content, Reasoning, Text
from lodger.core.events import Input, Message, Reply, ToolResult
from lodger.models.following import Follower, following
from lodger.models.wire.writing import wire_name

_GO_ON = "Continue."
_LONGEST_ID = 50  # of the 64 characters that hosts take, the rest is for telling repeated ids apart


class Dialogue(Follower):
    """Empty replies are left out. The user speaks first, last, and between any two replies."""

    def __init__(self) -> None:
        self._used: set[str] = set()
        self._unanswered: Iterator[str] = iter(())
        self._is_users_turn = True

    @classmethod
    def of(cls, messages: tuple[Message, ...], *setting: object) -> Self:
        last = next((each for each in reversed(messages) if not isinstance(each, Reply) or parts_of(each)), None)
        ending = () if isinstance(last, Input | ToolResult) else (Input.of(_GO_ON),)
        return following(messages + ending, cls, *setting)

    @abstractmethod
    def write(self, message: Message, ids: tuple[str, ...]) -> None:
        """`ids` are of the calls that it makes or answers, and are valid and unique."""

    def add(self, message: Message) -> None:
        if not isinstance(message, Reply):
            self.write(message, (next(self._unanswered, message.call_id),) if isinstance(message, ToolResult) else ())
            self._is_users_turn = False
        elif parts_of(message):
            if self._is_users_turn:
                self.write(Input.of(_GO_ON), ())
            ids = tuple(_unused(wire_name(call.id)[:_LONGEST_ID], self._used) for call in message.calls)
            self.write(message, ids)
            self._unanswered, self._is_users_turn = iter(ids), True


def content_of(message: Input | ToolResult) -> list[Content]:
    """Never empty, and without blank texts."""
    stand_in = Text("(empty)" if isinstance(message, Input) else "(no output)")
    return [part for part in message.parts if not _is_blank(part)] or [stand_in]


def parts_of(reply: Reply) -> list[Text | Reasoning | Call]:
    """Without blank texts, and without reasoning that led to nothing."""
    backwards = (part for part in reversed(reply.parts) if not _is_blank(part))
    return list(dropwhile(lambda part: isinstance(part, Reasoning), backwards))[::-1]


def _is_blank(part: object) -> bool:
    return isinstance(part, Text) and not part.text.strip()


def _unused(wanted: str, used: set[str]) -> str:
    found, number = wanted, len(used)
    while found in used:
        found, number = f"{wanted}_{number}", number + 1
    used.add(found)
    return found
