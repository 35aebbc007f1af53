"""Noticing that the model goes round in circles, even when each call succeeds."""

from collections import deque
from itertools import islice, takewhile
from typing import NamedTuple

from lodger._lazy import pattern
from lodger.core.codec import to_json
from lodger.core.content import Media
from lodger.core.events import Reply, ToolResult
from lodger.core.state import State
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, NextRun, Pause

_LONGEST_CYCLE = 8  # in steps
_PATIENT_SECONDS = 20  # a step that takes this long may be waiting for something
_FILE_OF_OUTPUT = pattern(r"/output/\w+\.txt")  # its name is random
_WARNING = "You have repeated {what} {laps} times, with the same results. Try another way, or stop and say why."


class _Round(NamedTuple):
    """Digests of a reply's calls with their results: as they are, and without ids, times and other numbers."""

    exactly: int
    roughly: int


# How often a cycle may come round before a warning. At twice that, the turn pauses.
_ALLOWED = _Round(exactly=3, roughly=10)


class CycleGuard(Extension):
    """When the same calls keep giving the same results, it first warns the model, and then pauses the turn."""

    def __init__(self) -> None:
        self._rounds: dict[str, deque[_Round]] = {}  # newest first. A summary would take them out of the state

    async def around_run(self, context: Context, proceed: NextRun) -> None:
        self._rounds[context.session_id] = deque(maxlen=2 * _ALLOWED.roughly * _LONGEST_CYCLE)
        try:
            await proceed()
        finally:
            del self._rounds[context.session_id]

    async def before_step(self, context: Context) -> None:
        rounds, latest = self._rounds[context.session_id], _latest_round(context.state)
        if latest is None:
            rounds.clear()
            return
        comes_again = any(each.roughly == latest.roughly for each in islice(rounds, _LONGEST_CYCLE))
        rounds.appendleft(latest)
        if not comes_again:
            return
        for digests, allowed in zip(zip(*rounds, strict=True), _ALLOWED, strict=True):
            for period in range(1, _LONGEST_CYCLE + 1):
                laps, beyond = divmod(_run_length(digests, period), period)
                what = "the same call" if period == 1 else f"the same {period} steps"
                if laps >= 2 * allowed:
                    raise Pause(f"The model has repeated {what} {laps} times, to no effect.")
                if (laps, beyond) == (allowed, 0):
                    await context.tell(_WARNING.format(what=what, laps=laps))
                    return
                if laps >= allowed:
                    break  # every multiple of a period is one too


def _run_length(digests: tuple[int, ...], period: int) -> int:
    pairs = zip(digests, digests[period:], strict=False)
    return period + sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


def _latest_round(state: State) -> _Round | None:
    """None if a person has spoken, or resumed the turn, since the last calls."""
    results: list[ToolResult] = []
    for message in reversed(state.messages if state.turn.steps else ()):
        if isinstance(message, ToolResult):
            results.append(message)
        elif isinstance(message, Reply):
            return _digest(message, results) if results else None
        elif not message.automatic:
            break
    return None


def _digest(reply: Reply, results: list[ToolResult]) -> _Round:
    calls = to_json([(call.name, call.arguments) for call in reply.calls])
    texts = [_FILE_OF_OUTPUT.sub("", result.text) for result in results]
    media = (part for result in results for part in result.parts if isinstance(part, Media))
    has_waited = results[0].time - reply.time >= _PATIENT_SECONDS
    exactly = hash((calls, has_waited and reply.seq, *texts, *media))
    return _Round(exactly, hash((calls, *(text[:2_000].encode().translate(None, b"0123456789") for text in texts))))
