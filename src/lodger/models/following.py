"""Working something out from a history, with no step costing more than its new messages."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from typing import TypeVar

from lodger.core.events import Message


class Follower(ABC):
    """Is given a history's messages one by one. It must hold on to none of them."""

    @abstractmethod
    def add(self, message: Message) -> None: ...


F = TypeVar("F", bound=Follower)


def following(messages: tuple[Message, ...], kind: Callable[..., F], *setting: Hashable) -> F:
    """A `kind(*setting)` that has been given these messages: the one of the last step, if they extend that step's.

    It is kept with the last message, and so is freed with the session's state.
    """
    key = kind, *setting
    follower: F
    for count in range(len(messages), 0, -1):
        earlier, follower = messages[count - 1].kept.pop(key, (None, None))
        if earlier is not None and earlier == messages[: count - 1]:
            break
    else:
        count, follower = 0, kind(*setting)
    for message in messages[count:]:
        follower.add(message)
    if messages:
        messages[-1].kept[key] = messages[:-1], follower
    return follower
