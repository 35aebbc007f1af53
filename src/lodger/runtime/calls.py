"""Taking a reply's calls to their results: validate, gate, commit the intent, run, commit the result.

Calls go in waves. A wave is the longest run of calls, in the model's order, that can't disturb each other.
"""

import asyncio
import time
from collections.abc import Callable
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.codec import as_stored
from lodger.core.content import Call, Text
from lodger.core.errors import describe
from lodger.core.events import Asked, Paused, ToolResult, ToolStarted
from lodger.core.state import CallState, is_nested
from lodger.core.text import clip
from lodger.core.tree import abandon
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, NextTool
from lodger.runtime.hooks import strictest
from lodger.runtime.ids import new_id
from lodger.runtime.journal import Journal
from lodger.runtime.nesting import Nesting
from lodger.runtime.setup import Setup
from lodger.runtime.threads import resolved, together
from lodger.runtime.tools import Tool, ToolError, Wait

MAX_RESULT_CHARACTERS = 80_000
MAX_NESTED_CHARACTERS = 5_000_000  # of a result that goes to a tool, which can't tell that it was cut
_MAX_WAVE = 16
_MAX_STARTS = 3
_UNKNOWN = (
    "Lodger was interrupted while this call ran, so its outcome is unknown: it may have taken effect fully, "
    "partly or not at all. Check before you run it again."
)


class _Ready(Struct, frozen=True):
    """A call with its final, valid arguments. `paths` is None if it may touch anything."""

    call: Call
    tool: Tool
    context: Context
    paths: frozenset[str] | None

    def disturbs(self, other: "_Ready") -> bool:
        if _go_together(self.tool, other.tool):
            return False
        if self.paths is None or other.paths is None:
            return True
        return any(a.startswith(b) or b.startswith(a) for a in self.paths for b in other.paths)


class Calls:
    def __init__(self, setup: Setup, journal: Journal, context_for: Callable[[CallState], Context]) -> None:
        self._setup = setup
        self._journal = journal
        self._context_for = context_for
        self._rewritten: dict[str, Call] = {}

    async def run_wave(self) -> None:
        wave = await self._next_wave()
        if wave and await self._begin(wave):
            await together([self._run(ready) for ready in wave])

    async def _begin(self, wave: list[_Ready]) -> bool:
        await self._journal.commit(*(ToolStarted(ready.call) for ready in wave))
        if is_cancelled := self._journal.is_cancel_waiting:
            for ready in wave:
                self._finish(ready.call, ToolResult.of("Cancelled. The call did not run.", is_error=True))
        return not is_cancelled

    async def _run_nested(self, now: CallState) -> Wait | None:
        """The same way as a wave of one, except that what it waits for is logged when the outer call returns it."""
        ready = await self._prepare(now)
        if isinstance(ready, ToolResult):
            self._finish(now.call, ready)
        elif isinstance(verdict := await self._judge(now, ready), Ask):
            return Wait(verdict.reason, nested=self._approval(ready.call, verdict))
        elif verdict:
            self._finish(ready.call, _error(f"Denied. {verdict.reason}"))
        elif await self._begin([ready]):
            if isinstance(outcome := await self._outcome(ready), Wait):
                return outcome if outcome.pauses else Wait(outcome.reason, nested=self._question(ready.call, outcome))
            self._finish(ready.call, outcome)
        await self._journal.commit()
        return None

    async def _next_wave(self) -> list[_Ready]:
        wave: list[_Ready] = []
        held_up = False  # once a call waits, the later ones are only asked about, so a person sees all at once
        for now in self._journal.state.open_calls:
            held_up = held_up or now.phase == "waiting"
            if held_up and now.phase != "new":
                continue
            if wave and not held_up and self._follows(now.call, wave):
                break  # before its hooks run, since they may look at what the wave is about to change
            ready = await self._prepare(now)
            if isinstance(ready, ToolResult):
                self._finish(now.call, ready)
                continue
            if not held_up and ((len(wave) == _MAX_WAVE and not ready.tool.parallel) or any(map(ready.disturbs, wave))):
                break
            match await self._judge(now, ready):
                case Ask() as ask:
                    self._journal.add(self._approval(ready.call, ask))
                    held_up = True
                case _ if held_up:
                    pass
                case Deny(reason):
                    self._finish(ready.call, _error(f"Denied. {reason}"))
                case None:
                    wave.append(ready)
        return wave

    def _follows(self, call: Call, wave: list[_Ready]) -> bool:
        """Whether its tool alone, whatever the arguments, keeps a call out of the wave."""
        try:
            tool = self._setup.toolbox.get(self._setup.toolbox.unwrap(call).name)
        except ToolError:
            return False
        return any(not _go_together(tool, each.tool) and None in (tool.paths, each.paths) for each in wave)

    async def _prepare(self, now: CallState) -> _Ready | ToolResult:
        toolbox, context = self._setup.toolbox, self._context_for(now)
        if now.phase == "answered" and (result := _settled_by_answer(now)):
            return result
        try:
            call = await self._rewrite(now.call, context) if now.phase == "new" else now.call
            await toolbox.fetch_for(call.name, context)
            tool = context.tool = toolbox.get(call.name)
            if now.phase == "started" and (not tool.repeatable or now.starts >= _MAX_STARTS):
                return _error(_UNKNOWN)
            tool.parse(call.arguments)
            tool.equivalents(call)
            paths = await resolved(tool.paths(call.arguments)) if tool.paths else None
        except Exception as error:
            return _error(_UNKNOWN if now.phase == "started" else describe(error))
        # Folded, because some file systems ignore case. The slash makes a folder overlap with its files.
        return _Ready(call, tool, context, None if paths is None else frozenset(f"{p.casefold()}/" for p in paths))

    async def _rewrite(self, call: Call, context: Context) -> Call:
        if call.fault:
            raise ToolError(f"The call did not run: {call.fault}")
        if call.id not in self._rewritten:
            inner = self._setup.toolbox.unwrap(call)
            self._rewritten[call.id] = as_stored(await self._setup.hooks.before_call(context, inner))
        return self._rewritten[call.id]

    async def _judge(self, now: CallState, ready: _Ready) -> Ask | Deny | None:
        """An approval answers the gates' question, but a denial holds even after one."""
        verdict = await self._verdict(now, ready)
        if isinstance(verdict, Deny):
            return Deny(f"{verdict.reason} {_UNKNOWN}") if now.phase == "started" else verdict
        if verdict is None or (self._setup.auto_approve and not verdict.firm):
            return None
        return verdict if now.phase == "new" or _asks_more(verdict, now) else None

    async def _verdict(self, now: CallState, ready: _Ready) -> Ask | Deny | None:
        round = self._journal.state.round
        if round and not (round.reply.model or is_nested(now.call.id)):  # an extension made the call
            return None
        if ready.context.is_read_only and not ready.tool.when_read_only:
            return Deny(ready.context.why_read_only)
        verdicts = [await self._setup.hooks.gate(ready.context, ready.call)]
        for call in ready.tool.equivalents(ready.call):
            context = self._context_for(now)
            context.tool = self._setup.toolbox.offered[call.name]
            verdicts.append(await self._setup.hooks.gate(context, call))
        return strictest(verdicts)

    async def _run(self, ready: _Ready) -> None:
        outcome = await self._outcome(ready)
        if not self._journal.state.is_open(ready.call.id):
            return  # it ignored a cancellation for so long that it was given up on
        match outcome:
            case Wait(pauses=True):
                self._journal.add(Paused(outcome.reason, is_shared=True))
            case Wait():
                self._journal.add(self._question(ready.call, outcome))
            case _:
                self._finish(ready.call, outcome)
        await self._journal.commit()

    async def _outcome(self, ready: _Ready) -> ToolResult | Wait:
        call, context = ready.call, ready.context
        context._use = Nesting(self._journal, call.id, self._run_nested).use

        async def run() -> ToolResult | Wait:
            await self._journal.confirm()
            return await ready.tool.run(call.arguments, context)

        try:
            return await _contained(partial(self._setup.hooks.around_tool, context, call, partial(_contained, run)))
        finally:
            context._use = None

    def _approval(self, call: Call, ask: Ask) -> Asked:
        return self._expiring(Asked(new_id(), "approval", call, ask.reason, firm=ask.firm, rules=ask.rules))

    def _question(self, call: Call, wait: Wait) -> Asked:
        if wait.relays:
            return replace(wait.relays, reason=wait.reason, via=call.id)
        return wait.nested or self._expiring(Asked(new_id(), "question", call, wait.reason, wait.state))

    def _expiring(self, asked: Asked) -> Asked:
        seconds = self._setup.answer_within
        return asked if seconds is None else replace(asked, expires=time.time() + seconds)

    def _finish(self, call: Call, result: ToolResult) -> None:
        name = self._rewritten.pop(call.id, call).name
        limit = MAX_NESTED_CHARACTERS if is_nested(call.id) else MAX_RESULT_CHARACTERS
        if is_nested(call.id) and len(result.text) > limit:
            result = _error(f"The call ran, but its result is over the limit of {limit:,} characters.")
        whole = self._setup.mask(result.parts)  # first, or the cut could leave half a secret
        parts = tuple(Text(clip(p.text, limit)) if isinstance(p, Text) else p for p in whole)
        nested = now.nested if (now := self._journal.state.call(call.id)) else ()
        outside = result.outside or any(each.result and each.result.outside for each in nested)
        self._journal.add(*abandon(nested, "The call around it has ended."))
        self._journal.add(replace(result, parts=parts, outside=outside, call_id=call.id, name=name))


def _go_together(one: Tool, other: Tool) -> bool:
    return (one.read_only and other.read_only) or (one is other and one.parallel)


def _asks_more(ask: Ask, now: CallState) -> bool:
    """The same arguments may have come to mean more since they were approved, as when a link was changed."""
    asked, answer = now.asked, now.answer
    if now.phase != "answered" or not (asked and answer) or asked.kind != "approval":
        return False
    if asked.via or answer.arguments is not None:
        return False
    return ask.firm > asked.firm or bool(asked.rules and set(ask.rules) - set(asked.rules))


def _settled_by_answer(now: CallState) -> ToolResult | None:
    assert now.asked and now.answer
    if now.asked.via:
        return None
    if now.answer.verdict == "expire":
        return _error(f"Nobody is there to answer, so that counts as no. It was asked: {now.asked.reason}")
    if now.answer.verdict == "deny":
        return _error(f"The user said no. {now.answer.text}".strip())
    if now.answer.verdict == "answer" and now.asked.kind == "approval":
        return ToolResult.of(f"The call did not run. The user answered instead: {now.answer.text}")
    return None


async def _contained(run: NextTool) -> ToolResult | Wait:
    """Whatever goes wrong in a tool is news for the model, short of our own cancellation."""
    try:
        return as_stored(await run())
    except asyncio.CancelledError as error:
        task = asyncio.current_task()
        if task and task.cancelling():
            raise
        return _error(describe(error))
    except (Exception, SystemExit) as error:
        return _error(describe(error))


def _error(text: str) -> ToolResult:
    return ToolResult.of(f"Error: {text}", is_error=True)
