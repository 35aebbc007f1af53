"""The `task` tool."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from lodger.core.errors import UsageError, did_you_mean
from lodger.core.events import ToolResult
from lodger.extensions.limits import admit_call
from lodger.extensions.subagents.child import Child, Errand
from lodger.extensions.subagents.command import tasks
from lodger.extensions.subagents.family import Family, in_background
from lodger.extensions.subagents.subagent import BUILT_IN, AsSubagent, Subagent, check_tools, own_tools
from lodger.models.model import Model
from lodger.models.providers import resolve_model
from lodger.runtime.commands import Command
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, NextRun
from lodger.runtime.tools import Tool, ToolError, Wait

_SPAWNED = "subagents.spawned"


class Subagents(Extension):
    """Gives the model `task`, with a general subagent, a read-only explorer, and these: objects or Markdown files.

    parallel: how many children of one session work at once.
    depth: with 2, a child may have children.
    per_turn: how many one turn may begin.
    """

    def __init__(
        self, *subagents: Subagent | AsSubagent | str | Path, parallel: int = 10, depth: int = 1, per_turn: int = 50
    ) -> None:
        if not all(isinstance(limit, int) and limit > 0 for limit in (parallel, depth, per_turn)):
            raise UsageError("parallel, depth and per_turn are whole numbers from 1 up.")
        declared = [*map(_declared, subagents)]
        if len({kind.name for kind in declared}) < len(declared):
            raise UsageError(f"Two of these subagents have one name: {', '.join(kind.name for kind in declared)}.")
        self._kinds = {kind.name: kind for kind in (*BUILT_IN, *declared)}
        self.delegated_tools = [each for kind in declared for each in own_tools(kind)]
        self._parallel, self._depth, self._per_turn = parallel, depth, per_turn
        self._families: dict[str, Family] = {}
        models = (model for kind in declared for model in (kind.agent.models if kind.agent else [kind.model]))
        self.models = [model for model in models if isinstance(model, Model)]
        self.tools = [
            Tool(
                self.task,
                description=_described(self._kinds.values()),
                parallel=True,
                repeatable=True,
                when_read_only="also",
            )
        ]
        self.commands = [Command(tasks, usage="[ID [MESSAGE]]")]

    def on_tools(self, tools: Mapping[str, Tool]) -> None:
        for kind in self._kinds.values():
            check_tools(kind, tools)

    async def task(
        self,
        context: Context,
        prompt: str = "",
        agent: str = "general",
        background: Annotated[bool, "Go on meanwhile. Its answer comes as a message"] = False,
        wait: Annotated[bool, "Begin nothing, and wait for the background"] = False,
    ) -> ToolResult | Wait | str:
        context.expect_silence(math.inf)  # each child has a watchdog of its own
        if wait:
            return await self._family(context).await_news(context)
        if agent not in self._kinds:
            hint = did_you_mean(agent, self._kinds) or f" There are: {', '.join(self._kinds)}."
            raise ToolError(f"There is no subagent {agent!r}.{hint}")
        if not prompt.strip():
            raise ToolError("A task needs a prompt.")
        if not await admit_call(context, _SPAWNED, self._per_turn):
            raise ToolError(f"This turn has begun {self._per_turn} tasks, which is the limit. Do the rest yourself.")
        may_write = not (context.is_read_only or self._kinds[agent].read_only)
        is_isolated = may_write and (background or self._writers_in_round(context) > 1)
        errand = Errand(context.call_id or "", context.session_id, agent, prompt, is_isolated)
        if not background:
            return await self._family(context).see_through(context, errand)
        await self._family(context).send_off(context, errand)
        return f"Task {errand.id} has begun. Its answer will come as a message."

    async def around_run(self, context: Context, proceed: NextRun) -> None:
        if family := self._families.get(context.session_id):
            family.follow(context)
        try:
            await proceed()
        except BaseException:
            await self._stop(context, suspend=bool(context.state.pending))
            raise
        if not context.state.turn.is_open:
            await self._stop(context, suspend=context.state.status != "cancelled")

    async def before_step(self, context: Context) -> None:
        if in_background(context) and any(task.done() for task in self._family(context).attach(context).values()):
            await context.call("task", {"wait": True})

    async def on_stop(self, context: Context) -> None:
        if in_background(context):
            await context.tell("Tasks are still at work in the background.")
            await context.call("task", {"wait": True})

    async def close(self, context: Context) -> None:
        await self._stop(context, suspend=True)

    async def _stop(self, context: Context, *, suspend: bool) -> None:
        if family := self._families.pop(context.session_id, None):
            await family.stop(suspend=suspend)

    def _child(self, context: Context, errand: Errand) -> Child:
        kind = self._kinds.get(errand.agent) or replace(BUILT_IN[1], name=errand.agent)  # its file may have gone
        return Child(context, errand, kind, may_delegate=context.depth + 1 < self._depth)

    def _family(self, context: Context) -> Family:
        return self._families.setdefault(context.session_id, Family(self._parallel, self._child))

    def _writers_in_round(self, context: Context) -> int:
        calls = context.state.round.reply.calls if context.state.round else ()
        kinds = (self._kinds.get(str(call.arguments.get("agent", "general"))) for call in calls if call.name == "task")
        return sum(1 for kind in kinds if kind and not kind.read_only)


def _declared(given: Subagent | AsSubagent | str | Path) -> Subagent:
    if isinstance(given, AsSubagent):
        return given.as_subagent()
    if not isinstance(given, Subagent | str | Path):
        raise UsageError(
            f"Subagents takes Subagent objects, RemoteAgent objects or Markdown files' paths, not {given!r:.80}."
        )
    kind = given if isinstance(given, Subagent) else Subagent.load(given)
    return replace(kind, model=resolve_model(kind.model)) if isinstance(kind.model, str) else kind


def _described(kinds: Iterable[Subagent]) -> str:
    return "\n".join(
        [
            "Hand work to a subagent, which sees only your prompt and answers once. Several calls run side by side.",
            *(f"{kind.name}: {kind.description}" for kind in kinds),
        ]
    )
