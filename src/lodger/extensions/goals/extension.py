"""`/goal`, and what follows from each verdict."""

import math

from msgspec.structs import replace

from lodger.core.deltas import Notice
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Delivery, Input, Paused, Saved
from lodger.core.state import is_compacted
from lodger.extensions.coding import Coding
from lodger.extensions.goals.goal import GOAL, VERDICT, Goal, Verdict
from lodger.models.model import Model
from lodger.runtime.commands import Command, Invocation, Send
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Pause
from lodger.runtime.session import Session

_SET = "The user has set a goal. Work until it is met, or say what blocks you. It is judged each time you stop.\n\n{}"
_NONE = "There is no goal. Set one with /goal TEXT [--check COMMAND]."


class Goals(Extension):
    """`/goal`. List it after any other extension that may send the model back to work.

    rounds: how often the model may stop short of the goal before the turn pauses. Resuming grants as many again.
    timeout: the seconds that a check command may take.
    judge: by default the side model, or else the session's own.
    """

    for_subagents = False

    def __init__(self, *, rounds: int = 20, timeout: float = 600, judge: Model | None = None) -> None:
        if not (isinstance(rounds, int) and rounds > 0 and isinstance(timeout, int | float) and 0 < timeout < math.inf):
            raise UsageError("rounds is a whole number from 1 up, and timeout a number of seconds above 0.")
        if not isinstance(judge, Model | None):
            raise UsageError(f"The judge must be a lodger.models.Model, not {judge!r}.")
        self._rounds, self._timeout, self._judge = rounds, timeout, judge
        self.models = [judge] if judge else []
        self.commands = [Command(self.goal, usage="[TEXT] [--check COMMAND] | off")]

    async def begin(self, session: Session, text: str = "", *, check: str = "") -> None:
        """From here on, a turn ends only once a model finds `text` met and the command `check` passes."""
        goal = Goal(text, check)
        async with session.hold(create=True) as context:
            coding = context.find(Coding)
            if not context.find(Goals):
                raise UsageError("Nothing would judge this goal. Add Goals to the extensions of the session's agent.")
            if check and not (coding and coding.environment.has_shell):
                raise UsageError("A check needs a shell, and this agent has none. Set the goal without one.")
            await context.append(Saved(GOAL, goal), Saved(VERDICT, None), _note(_SET.format(goal.wording), "quiet"))

    async def drop(self, session: Session) -> None:
        if Goal.of(await session.state()):
            async with session.hold() as context:
                await context.append(Saved(GOAL, None), _note("The user has dropped the goal.", "quiet"))

    async def goal(self, invocation: Invocation) -> Send | str:
        """Work on until a judge finds a goal met."""
        if invocation.text.strip().lower() not in ("", "off"):
            new = Goal.parse(invocation.text)
            await self.begin(invocation.session, new.text, check=new.check)
            return Send(new.text or f"Make this command pass: {new.check}")
        state = await invocation.session.state()
        if not (goal := Goal.of(state)):
            return _NONE
        if invocation.text.strip():
            await self.drop(invocation.session)
            return "The goal is dropped."
        verdict = state.saved.get(VERDICT)
        progress = f"Round {goal.rounds}, {verdict['kind']}: {verdict['reason']}" if verdict else "Not judged yet."
        return f"Goal: {goal.wording}\n\n{progress}"

    async def prompt(self, context: Context) -> str | None:
        """Only after a compaction, which may have taken the note that set it."""
        goal = Goal.of(context.state)
        if not (goal and is_compacted(context.state)):
            return None
        return f"Until you are told that it is met, dropped or replaced: {_SET.format(goal.wording)}"

    async def on_stop(self, context: Context) -> None:
        goal, turn = Goal.of(context.state), context.state.turn
        if not goal or turn.cut_replies or not turn.output.strip():  # `Retry` follows up those
            return
        from lodger.extensions.goals.judge import judge

        try:
            verdict, failure = await judge(context, goal, self._judge, self._timeout)
        except (Pause, UsageError):
            raise
        except LodgerError as error:
            raise Pause(f"The goal could not be judged. {error}") from error
        await self._follow(context, goal, verdict, failure)

    async def _follow(self, context: Context, goal: Goal, verdict: Verdict, failure: str) -> None:
        has_worked = context.state.turn.steps > 0  # or a person has just resumed, and so wants another try
        if has_worked:
            goal = replace(goal, rounds=goal.rounds + 1)
        judged, reason = Saved(VERDICT, verdict), context.mask(verdict.reason)
        if verdict.kind == "done":
            await context.append(judged, Saved(GOAL, None), _note("The goal is met.", "quiet"))
            context.emit(Notice(f"Goal met. {reason}"))
        elif has_worked and verdict.kind == "blocked":
            await context.append(judged, Saved(GOAL, goal), Paused(f"The goal is blocked. {reason}"))
        elif has_worked and goal.rounds % self._rounds == 0:
            pause = Paused(f"The goal is not met after round {goal.rounds}. {reason}")
            await context.append(judged, Saved(GOAL, goal), pause)
        else:
            await context.append(judged, Saved(GOAL, goal), _note(_go_on(goal, verdict, failure), "steer"))
            context.emit(Notice(f"Goal not met yet. Round {goal.rounds + 1} begins."))


def _go_on(goal: Goal, verdict: Verdict, failure: str) -> str:
    reason = "" if failure.startswith(verdict.reason) else verdict.reason
    opening = "The user wants you to try again." if verdict.kind == "blocked" else "The goal is not met yet."
    check = failure and f"<check>\n{failure}\n</check>"
    return "\n\n".join(filter(None, (f"{opening} {reason}".strip(), check, f"Go on. The goal: {goal.wording}")))


def _note(text: str, delivery: Delivery) -> Input:
    """Not in Lodger's own name, since the driver has a limit of its own for those."""
    return Input.of(text, delivery=delivery, author="goal", automatic=True)
