"""Working something out from a history, with no step costing more than its new messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeVar

from lodger.core.events import Message


class Follower(ABC):
    """Is given a history's messages one by one. It must hold on to none of them."""

    @abstractmethod
    def add(self, message: Message) -> None: ...


F = TypeVar("F", bound=Follower)


def following(messages: tuple[Message, ...], kind: Callable[..., F], *setting: object) -> F:
    """A `kind(*setting)` that has been given these messages: the one of the last step, if they extend that step's.

    One of each kind is kept with the last message, and so is freed with the session's state.
    """
    follower: F
    for count in range(len(messages), 0, -1):
        made_for, follower = messages[count - 1].kept.pop(kind, (None, None))
        if made_for and made_for == (setting, messages[: count - 1]):
            break
    else:
        count, follower = 0, kind(*setting)
    for message in messages[count:]:
        follower.add(message)
    if messages:
        messages[-1].kept[kind] = (setting, messages[:-1]), follower
    return follower
