"""What a child's log keeps of its remote task, so that any process can take that up."""

import msgspec
from msgspec import Struct

from lodger.core.state import State

TOPIC = "a2a.link"


class Link(Struct, frozen=True):
    """It is saved before the message is sent, and again once the task's id is known."""

    message_id: str = ""  # of the message that began the task
    task_id: str = ""
    context_id: str = ""
    is_open: bool = False


def link_of(state: State) -> Link:
    return msgspec.convert(state.saved.get(TOPIC, {}), Link)
