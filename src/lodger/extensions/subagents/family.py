"""One parent's children, as far as this process has a hand in them.

A child in the background works while its parent does. When one has news, or the parent has nothing else to do, the
extension calls `task(wait=true)` itself. So approvals, checkpoints and crashes are dealt with as for any call.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext, suppress

import msgspec

from lodger.core.errors import LodgerError
from lodger.core.events import Input, Saved, ToolResult
from lodger.extensions.subagents.child import Child, Errand
from lodger.runtime.context import Context
from lodger.runtime.result import Result
from lodger.runtime.tools import Wait

_BACKGROUND = "subagents.background"
_LOOK_SECONDS = 0.2


def in_background(context: Context) -> list[Errand]:
    """Not those of a session that this one was forked from. Nor, while it is read-only, those with changes to merge."""
    errands = (each for each in _logged(context) if each.parent == context.session_id)
    return [each for each in errands if not (each.is_isolated and context.is_read_only)]


class Family:
    def __init__(self, parallel: int, new_child: Callable[[Context, Errand], Child]) -> None:
        self._room = asyncio.Semaphore(parallel)
        self._turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._new_child = new_child
        self._children: dict[str, Child] = {}  # until they are reported
        self._running: dict[str, asyncio.Task[Result[str]]] = {}

    def follow(self, context: Context) -> None:
        for child in self._children.values():
            child.parent.follow(context)

    async def see_through(self, context: Context, errand: Errand) -> ToolResult | Wait:
        child = self._child(context, errand)
        if context.relayed:
            await child.session.relay(context.relayed)
        return await self._outcome(child, await self._work(context, child))

    async def send_off(self, context: Context, errand: Errand) -> None:
        await context.save(_BACKGROUND, [*(each for each in _logged(context) if each.id != errand.id), errand])
        self.attach(context)

    def attach(self, context: Context) -> dict[str, asyncio.Task[Result[str]]]:
        """Sets to work each child in the background that this process is not yet driving."""
        errands = in_background(context)
        for errand in (each for each in errands if each.id not in self._running):
            self._running[errand.id] = asyncio.create_task(self._work(context, self._child(context, errand)))
        return {errand.id: self._running[errand.id] for errand in errands}

    async def await_news(self, context: Context) -> Wait | str:
        if context.relayed:
            for errand in in_background(context):
                if await self._child(context, errand).session.relay(context.relayed):
                    self._running.pop(errand.id, None)
        while tasks := self.attach(context):
            if ended := [id for id, task in tasks.items() if task.done()]:
                return await self._deliver(context, ended[0])
            if await context.is_addressed():
                return "They are still at work, and a message has come."
            await asyncio.wait(tasks.values(), timeout=_LOOK_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        return "No task is at work."

    async def stop(self, *, suspend: bool) -> None:
        at_work = [id for id, task in self._running.items() if task.cancel()]
        await asyncio.gather(*self._running.values(), return_exceptions=True)
        for id, child in self._children.items():
            with suppress(LodgerError):  # it had not begun, or someone else has taken it over
                if suspend and id in at_work:
                    await child.note_suspension()
                await child.session.close()

    def _child(self, context: Context, errand: Errand) -> Child:
        if errand.id not in self._children:
            self._children[errand.id] = self._new_child(context, errand)
        return self._children[errand.id]

    async def _work(self, context: Context, child: Child) -> Result[str]:
        turn = self._turns[child.errand.agent] if child.takes_turns else nullcontext()
        async with turn, self._room:
            return await child.work(context.progress)

    async def _outcome(self, child: Child, result: Result[str]) -> ToolResult | Wait:
        outcome = await child.waiting(result) or await child.report(result)
        if isinstance(outcome, ToolResult):
            del self._children[child.errand.id]
        return outcome

    async def _deliver(self, context: Context, id: str) -> Wait | str:
        child = self._children[id]
        try:
            report = await self._outcome(child, self._running.pop(id).result())
        except LodgerError as error:
            report = ToolResult.of(f"[The subagent failed: {error}]")
        if isinstance(report, Wait):
            return report
        text = f"Task {id} has ended. It says:\n\n{report.text}"
        message = Input.of(text, author=child.errand.agent, automatic=True, outside=report.outside)
        await context.append(message, Saved(_BACKGROUND, [each for each in _logged(context) if each.id != id]))
        return f"Task {id} has ended, and its answer follows."


def _logged(context: Context) -> list[Errand]:
    saved = context.state.saved.get(_BACKGROUND)
    return msgspec.convert(saved, list[Errand]) if saved else []
