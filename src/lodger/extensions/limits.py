"""Limits on what one turn may do."""

from lodger.core.errors import UsageError
from lodger.core.events import Paused, Saved
from lodger.core.state import State
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension


class StepLimit(Extension):
    """Pauses a turn after this many replies from the model. Resuming grants as many again."""

    def __init__(self, steps: int) -> None:
        if steps < 1:
            raise UsageError(f"A step limit must be at least 1, not {steps}.")
        self._steps = steps

    async def before_step(self, context: Context) -> None:
        if context.state.turn.steps >= self._steps:
            await context.append(Paused(f"The limit of {self._steps} steps was reached."))


def tally_of(state: State, topic: str) -> list[str]:
    """What has been counted in the present turn."""
    turn, counted = state.saved.get(topic, ((), ()))
    return list(counted) if tuple(turn) == state.turn.keys[:1] else []


def tallied(state: State, topic: str, item: str) -> Saved:
    """The event that counts one more."""
    return Saved(topic, (state.turn.keys[:1], [*tally_of(state, topic), item]))


async def admit_call(context: Context, topic: str, per_turn: int) -> bool:
    """Counts the running call, unless the turn has had its fill. One that runs again after a crash counts once."""
    call_id, counted = context.call_id or "", tally_of(context.state, topic)
    if call_id in counted:
        return True
    if len(counted) >= per_turn:
        return False
    await context.append(tallied(context.state, topic, call_id))
    return True
