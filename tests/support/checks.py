"""What must be true of any request and any log."""

import asyncio
from collections import Counter

from lodger import Reply, ToolResult, ToolStarted


def assert_valid(prompt):
    """It opens with the user, and each reply's calls are answered at once, in order, exactly once."""
    assert not isinstance(prompt.messages[0], Reply | ToolResult)
    owed, seen = [], set()
    for message in prompt.messages:
        if isinstance(message, ToolResult):
            assert owed and message.call_id == owed.pop(0)
            continue
        assert not owed
        if isinstance(message, Reply):
            owed = [call.id for call in message.calls]
            assert message.text or owed
            assert len(seen | set(owed)) == len(seen) + len(owed)
            seen |= set(owed)
    assert not owed


def assert_each_call_has_one_result(events):
    calls = Counter(call.id for reply in of(Reply, events) for call in reply.calls)
    assert Counter(result.call_id for result in of(ToolResult, events) if "." not in result.call_id) == calls
    nested = Counter(result.call_id for result in of(ToolResult, events) if "." in result.call_id)
    assert {each.call.id for each in of(ToolStarted, events)} <= {*calls, *nested} and set(nested.values()) <= {1}
    assert set(calls.values()) <= {1}


def of(kind, items):
    return [item for item in items if isinstance(item, kind)]


def texts(prompt):
    return [message.text for message in prompt.messages]


def results(prompt):
    return [message.text for message in of(ToolResult, prompt.messages)]


class Stall:
    """A model's step, or a tool's body, that holds until it is released."""

    def __init__(self, answer="Released."):
        self.reached, self.released, self.answer = asyncio.Event(), asyncio.Event(), answer

    async def __call__(self, _prompt=None):
        self.reached.set()
        await self.released.wait()
        return self.answer


def extension(**hooks):
    return type("Custom", (), {name: staticmethod(hook) for name, hook in hooks.items()})()
