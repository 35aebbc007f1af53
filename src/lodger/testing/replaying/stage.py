"""Standing in for the model and the tools, and noticing where the agent departs from the recording."""

from collections import Counter
from typing import NoReturn

from msgspec.structs import replace

from lodger.core import events as logged
from lodger.core.content import Call
from lodger.core.deltas import Delta
from lodger.core.errors import LodgerError
from lodger.core.events import Event, Reply, ToolResult
from lodger.core.render import Prompt
from lodger.extensions.subagents import Subagents
from lodger.models.model import Model, ModelError
from lodger.runtime.context import Context
from lodger.runtime.extension import ModelRequest, NextModel, NextTool, Pause
from lodger.runtime.session import Session
from lodger.runtime.tools import Wait
from lodger.testing.replaying.comparing import Comparer, briefing, conduct, position, spelt
from lodger.testing.replaying.recording import Scene, is_cancellation, is_copied
from lodger.testing.scripted import ScriptedModel

_ASKS = "asks the model"


class Stage:
    session: Session

    def __init__(self, scenes: list[Scene], comparer: Comparer, *, run_tools: bool, check_prompt: bool) -> None:
        self._scenes = scenes
        self._comparer = comparer
        self._run_tools = run_tools
        self._check_prompt = check_prompt
        self._number = 0
        self._seen: list[Event] = []  # in this scene
        self._side_calls: Counter[str] = Counter()
        self._copied: set[int] = set()
        self._departure: AssertionError | None = None  # kept, since a gate or a tool would swallow it

    @property
    def scene(self) -> Scene:
        return self._scenes[self._number]

    def see(self, item: Event | Delta) -> None:
        if isinstance(item, logged.Logged):
            self._seen.append(item)

    def compare(self, *, asks_model: bool = False) -> None:
        if self._departure:
            raise self._departure
        recorded, now = (conduct(each, within_tools=self._run_tools) for each in (self.scene.events, self._seen))
        if self.scene.was_interrupted:  # how far it had got was a matter of timing
            recorded, now = [], []
        if self.scene.answer:
            recorded.append(_ASKS)
        if asks_model:
            now.append(_ASKS)
        if diff := self._comparer.diff("\n".join(recorded), "\n".join(now)):
            self._depart(f"The agent acts otherwise.\n{diff}")

    async def around_model(self, context: Context, request: ModelRequest, proceed: NextModel) -> Reply:
        """Innermost, so that every other hook works as usual."""
        if request.purpose == "step":
            if any(is_cancellation(visit[0]) for visit in self.scene.visits[1:]):
                raise Pause("The recorded turn was cancelled here.")
            model: Model = ScriptedModel(self._answer, name=request.model.name, price=request.model.price)
        else:
            model = self._for_side_call(request)
        return await proceed(replace(request, model=model))

    async def play_call(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        """A call runs only if the recorded one did, with the same arguments."""
        start, *between, result = self._recorded(call)
        if isinstance(result, ToolResult) and self.scene.was_interrupted and (result.is_error or not start):
            return result
        if not isinstance(start, logged.ToolStarted):
            if self.scene.was_interrupted:
                return ToolResult.of("The recording has no result.", is_error=True)
            recorded = "\n".join(conduct(self.scene.events, within_tools=True))
            self._depart(f"It would run {spelt(call)}, which did not run then. It was stopped. Recorded:\n{recorded}")
        if diff := self._comparer.diff(spelt(start.call), spelt(call)):
            self._depart(f"It would run a call with other arguments, and was stopped.\n{diff}")
        is_handed_on = call.name == "task" and context.find(Subagents) is not None  # a child has a log of its own
        if self._run_tools and not is_handed_on:
            return await proceed()
        for event in between:
            if isinstance(event, logged.Saved | logged.Input) and is_copied(event) and event.seq not in self._copied:
                self._copied.add(event.seq)
                await context.append(event)
        return result if isinstance(result, ToolResult) else Wait("The recording has no result.")

    async def _answer(self, prompt: Prompt) -> Reply:
        self.compare(asks_model=True)
        answer, then = self.scene.answer, self.scene.briefing
        if self._check_prompt and then:
            diff = self._comparer.diff(briefing(then.system, then.tools), briefing(prompt.system, prompt.tools))
            if diff:
                self._depart(f"The prompt or the tools have changed. To allow that, pass check_prompt=False.\n{diff}")
        self._number, self._seen, self._side_calls = self._number + 1, [], Counter()
        for said in self.scene.visits[0]:
            assert isinstance(said, logged.Input)
            await post(self.session, said)
        if isinstance(answer, logged.TurnEnded):
            raise LodgerError(answer.error)  # no `ModelError`, which would be retried
        if isinstance(answer, logged.ModelFailed):
            raise ModelError(answer.kind, answer.message)
        assert answer
        return answer

    def _for_side_call(self, request: ModelRequest) -> Model:
        purpose, events = request.purpose, self.scene.events
        self._side_calls[purpose] += 1
        consulted = [each for each in events if isinstance(each, logged.Consulted) and each.purpose == purpose]
        if unheard := consulted[self._side_calls[purpose] - 1 :]:
            reply = logged.Reply.of(unheard[0].text, usage=unheard[0].usage)
            return ScriptedModel(reply, name=request.model.name, price=request.model.price)
        failures = [each for each in events if isinstance(each, logged.ModelFailed)]
        if not failures:
            self._depart(f"It makes a side call, {purpose!r}, which it did not make then.")
        return ScriptedModel(ModelError("fatal", failures[-1].message))

    def _recorded(self, call: Call) -> list[Event | None]:
        """The call's start, what followed, and its result. Either end may be None."""
        events = self.scene.events
        starts = [n for n, each in enumerate(events) if isinstance(each, logged.ToolStarted) and _same(each.call, call)]
        for end, each in enumerate(events):
            if isinstance(each, ToolResult) and _same(Call(each.name, id=each.call_id), call):
                return [*events[starts[0] : end + 1]] if starts else [None, each]
        return [events[starts[0]], None] if starts else [None, None]

    def _depart(self, how: str) -> NoReturn:
        before = self._scenes[self._number - 1].answer if self._number else None
        where = f"after the model's answer {self._number} (event {before.seq})" if before else "before the first answer"
        self._departure = self._departure or AssertionError(f"The replay departs from the recording {where}. {how}")
        raise self._departure


async def post(session: Session, said: logged.Input) -> None:
    await (session.tell if said.delivery == "quiet" else session.steer)(said.parts)


def _same(one: Call, other: Call) -> bool:
    return (one.name, position(one.id)) == (other.name, position(other.id))
