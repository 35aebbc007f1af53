"""What the hooks have said so far. It is in the log, so it holds when another process takes the session over."""

from hashlib import sha256
from typing import Any

import msgspec

from lodger.core.content import Call
from lodger.extensions.shell_hooks.answers import Answer
from lodger.extensions.shell_hooks.settings import Hook
from lodger.runtime.context import Context

_ANSWERS = "shell_hooks.answers"


class TurnNote:
    """A text that lapses with the turn in which it was written."""

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def read(self, context: Context) -> str:
        turn, text = context.state.saved.get(self._topic, (None, ""))
        return str(text) if turn == _turn_of(context) else ""

    async def write(self, context: Context, text: str) -> None:
        await context.save(self._topic, [_turn_of(context), text])


def recall(context: Context, hook: Hook, call: Call) -> Answer | None:
    saved = _answers(context).get(call.id, {}).get(_digest(hook, call))
    return None if saved is None else msgspec.convert(saved, Answer)


async def remember(context: Context, hook: Hook, call: Call, answer: Answer) -> None:
    """The answers about finished calls are dropped."""
    before = _answers(context)
    kept = {id: answers for id, answers in before.items() if context.state.is_open(id)}
    kept[call.id] = before.get(call.id, {}) | {_digest(hook, call): msgspec.to_builtins(answer)}
    await context.save(_ANSWERS, kept)


def _answers(context: Context) -> dict[str, dict[str, Any]]:
    return dict(context.state.saved.get(_ANSWERS, {}))


def _digest(hook: Hook, call: Call) -> str:
    return sha256(msgspec.json.encode([hook, call.name, call.arguments], order="sorted")).hexdigest()[:32]


def _turn_of(context: Context) -> str:
    """The key of the input that began it."""
    return next(iter(context.state.turn.keys), "")
