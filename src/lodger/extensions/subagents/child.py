"""One child, from its prompt to its report. Each method may run again after a crash."""

from collections.abc import Callable

from msgspec import Struct

from lodger.core.content import Usage
from lodger.core.deltas import Delta, Notice
from lodger.core.events import Consulted, Event, ToolResult, ToolStarted
from lodger.core.state import State
from lodger.core.text import clip, one_line
from lodger.extensions.coding import Coding
from lodger.extensions.subagents.subagent import Subagent
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.result import Result
from lodger.runtime.tools import Wait

MAX_ANSWER_CHARACTERS = 24_000
_PREPARED, _SUSPENDED = "subagents.prepared", "subagents.suspended"
_ROLE = (
    "Another agent has handed you this task. Nobody can answer questions, so decide for yourself. "
    "It sees only your last message, so put all that it needs there."
)


class Errand(Struct, frozen=True):
    """As the parent's log keeps it. `id` is that of the call which began it."""

    id: str
    parent: str
    agent: str
    prompt: str
    is_isolated: bool = False


def is_suspended(state: State) -> bool:
    """Whether a child's turn was cancelled only because its process was ending."""
    return state.status == "cancelled" and state.saved.get(_SUSPENDED) == state.head


class Child:
    def __init__(self, parent: Context, errand: Errand, kind: Subagent, may_delegate: bool) -> None:
        self.errand = errand
        self.parent = parent
        self._kind = kind
        self.session = parent.child(
            errand.id,
            instructions=f"{_ROLE}\n\n{kind.prompt}",
            model=kind.model if isinstance(kind.model, Model) else None,
            tools=kind.tools,
            without=() if may_delegate else ("task",),
            like=kind.agent.session() if kind.agent else None,
        )
        self.takes_turns = bool(kind.agent and "write" in kind.agent.tools and not kind.read_only)  # it has no draft
        self._coding = None if kind.agent or kind.read_only else parent.find(Coding)

    async def work(self, show: Callable[[str], None]) -> Result[str]:
        """Until it ends or pauses."""

        def watch(item: Event | Delta) -> None:
            if isinstance(item, ToolStarted):
                main = next((each for each in item.call.arguments.values() if isinstance(each, str)), "")
                show(f"{item.call.name} {one_line(main, 100)}\n")
            elif isinstance(item, Notice):
                self.parent.emit(item)

        show(f"{self.errand.agent} works in session {self.session.id}\n")
        state = await self.session.state()
        if not state.turn.keys:
            if _PREPARED not in state.saved:
                await self._prepare()
            return await self.session.run(self.errand.prompt, key="task", on_event=watch)
        if is_suspended(state):
            return await self.session.run("You were interrupted. Go on.", on_event=watch)
        is_stuck = state.turn.status == "paused" and not state.turn.is_pause_shared
        if is_stuck or not (state.turn.is_open or await self.session.queued()):
            return Result(self.session.id, state, [])
        return await self.session.resume(on_event=watch)

    async def note_suspension(self) -> None:
        """Its turn was cancelled only because this process is ending, so the next may revive it."""
        async with self.session.hold() as context:
            await context.save(_SUSPENDED, context.state.head + 1)

    async def waiting(self, result: Result[str]) -> Wait | None:
        """What it waits for rises to the parent, and so does a limit that they share."""
        if result.pending:
            return Wait(f"The subagent {self.errand.agent}: {result.pending[0].reason}", relays=result.pending[0])
        is_shared = result.status == "paused" and (await self.session.state()).turn.is_pause_shared
        return Wait(result.reason or "", pauses=True) if is_shared else None

    async def report(self, result: Result[str]) -> ToolResult:
        """Brings its changes into the project. Gives what the parent is told."""
        lines = [clip(result.text, MAX_ANSWER_CHARACTERS)]
        if result.status != "done":
            ending = "was cancelled." if result.status == "cancelled" else f"stopped short: {result.reason}"
            lines.append(f"[The subagent {ending}]")
        await self.session.close()
        if self._coding and self.errand.is_isolated and result.status != "cancelled":
            async with self.session.hold() as context:
                lines.append(await self._coding.merge(self.parent, context))
        if result.status == "paused":
            await self.session.cancel()
        state = await self.session.state()
        if state.usage != Usage():  # the ledger has it already, which is why this names no model
            await self.parent.append(Consulted("", "subagents", state.usage))
        return ToolResult.of(
            "\n\n".join(filter(None, lines)) or "[The subagent said nothing.]",
            is_error=result.status != "done",
            details={"session_id": self.session.id},
            outside=state.has_read_outside,
        )

    async def _prepare(self) -> None:
        await self.session.rename(one_line(f"{self.errand.agent}: {self.errand.prompt}", 60))
        async with self.session.hold() as context:
            if self._kind.read_only or self.parent.is_read_only:  # for good, since it has no draft
                await context.set_read_only(self.parent.why_read_only or "This subagent can only look.")
            if self._coding and self.errand.is_isolated:
                await self._coding.isolate(self.parent, context)
            await context.save(_PREPARED, True)
