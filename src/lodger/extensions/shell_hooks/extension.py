"""The extension itself: when each hook runs, and what comes of its answer."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from lodger.core.codec import to_json
from lodger.core.content import Call, Text
from lodger.core.deltas import Notice
from lodger.core.errors import UsageError
from lodger.core.events import Paused, ToolResult
from lodger.core.paths import expanded
from lodger.core.text import one_line
from lodger.environments.environment import Command, Environment
from lodger.environments.local import Local
from lodger.extensions.coding import Coding
from lodger.extensions.shell_hooks import dialect
from lodger.extensions.shell_hooks.answers import Answer, answer_in
from lodger.extensions.shell_hooks.memory import TurnNote, recall, remember
from lodger.extensions.shell_hooks.running import HookError, run
from lodger.extensions.shell_hooks.settings import Hook, HookSettings, HookTable
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Extension, NextTool
from lodger.runtime.tools import Wait

_HALTED = TurnNote("shell_hooks.halted")
_SENT_BACK = TurnNote("shell_hooks.sent_back")


class ShellHooks(Extension):
    """Runs commands before and after tools and when the model stops, in Claude Code's convention.

    hooks: the `[hooks]` table of the settings, such as `{"Stop": [{"command": "make check >&2 || exit 2"}]}`.
    folder: the project's, in which they run.

    List it after `Coding`, which puts the model's arguments into the form that hooks expect.
    """

    def __init__(self, hooks: Mapping[str, Any] | HookSettings, folder: str | Path = ".") -> None:
        try:
            self._tables = msgspec.convert(hooks, HookSettings)
        except msgspec.ValidationError as error:
            raise UsageError(f"The hooks are wrong: {error}.") from error
        self._folder = str(expanded(folder).absolute())

    async def before_call(self, context: Context, call: Call) -> dict[str, Any]:
        """Hooks first run here, since by the time of the gate it is too late for them to change the arguments."""
        for hook in _hooks_for(self._tables.PreToolUse, call):
            answer = await self._judgement(context, hook, call)
            if answer.updated_input is not None:
                call = replace(call, arguments=dialect.updated_arguments(call, self._folder, answer.updated_input))
                await remember(context, hook, call, replace(answer, updated_input=None))  # it knows its own work
        return call.arguments

    async def gate(self, context: Context, call: Call) -> Ask | Deny | None:
        """A hook runs again only if the arguments have changed since it saw them."""
        answers = [await self._judgement(context, hook, call) for hook in _hooks_for(self._tables.PreToolUse, call)]
        if reasons := _joined(answer.block for answer in answers):
            return Deny(f"A hook blocked the call: {reasons}")
        if halt := _HALTED.read(context):
            return Deny(halt)
        if reasons := _joined(answer.ask for answer in answers):
            return Ask(f"A hook asks: {reasons}")
        return None

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        result, answers = await proceed(), []
        if isinstance(result, Wait) or result.is_error:
            return result
        for each in (context.tool and context.tool.equivalents(call)) or [call]:
            for hook in _hooks_for(self._tables.PostToolUse, each):
                facts = self._facts_of(each) | {"tool_response": dialect.tool_response(each, self._folder, result)}
                answers.append(await self._run(context, "PostToolUse", hook, facts))
        await _note_halt(context, answers)
        if remarks := _joined(text for answer in answers for text in (answer.block, answer.for_model)):
            return replace(result, parts=(*result.parts, Text(f"The call has run. A hook says: {remarks}")))
        return result

    async def before_step(self, context: Context) -> None:
        """A halt waits until here, when every call has its result and the session can take new input."""
        if halt := _HALTED.read(context):
            await _HALTED.write(context, "")
            await context.append(Paused(halt))

    async def on_stop(self, context: Context) -> str | None:
        if context.parent:
            return None
        facts = {
            "stop_hook_active": bool(_SENT_BACK.read(context)),
            "last_assistant_message": context.state.turn.output,
        }
        answers = [await self._run(context, "Stop", hook, facts) for hook in _hooks_in(self._tables.Stop)]
        if halt := _joined(answer.halt for answer in answers):
            context.emit(Notice(f"A hook stopped the turn: {halt}"))
        elif reasons := _joined(text for answer in answers for text in (answer.block, answer.for_model)):
            await _SENT_BACK.write(context, "yes")
            return f"A hook says that the work is not finished: {reasons}"
        return None

    async def _judgement(self, context: Context, hook: Hook, call: Call) -> Answer:
        if (answer := recall(context, hook, call)) is None:
            answer = await self._run(context, "PreToolUse", hook, self._facts_of(call))
            await _note_halt(context, [answer])
            if answer.for_model:
                await context.tell(f"A hook says, about your call to {call.name}: {answer.for_model}")
            await remember(context, hook, call, answer)
        return answer

    async def _run(self, context: Context, event: str, hook: Hook, facts: dict[str, Any]) -> Answer:
        common = {"session_id": context.session_id, "cwd": self._folder, "hook_event_name": event}
        variables = dict.fromkeys(("LODGER_PROJECT_DIR", "CLAUDE_PROJECT_DIR"), self._folder)
        command = Command(hook.command, self._folder, variables, context.secrets)
        stdin = to_json(common | facts) + b"\n"
        subject = f"The {event} hook `{one_line(hook.command, 60)}`"
        context.expect_silence(hook.timeout or 0)
        try:
            answer = answer_in(await run(_environment_for(context, hook), command, stdin, hook.timeout))
        except HookError as error:
            context.emit(Notice(f"{subject} {error}"))
            return Answer(block=f"{subject} {error}") if event == "PreToolUse" else Answer()
        if answer.for_person:
            context.emit(Notice(f"{subject}: {answer.for_person}"))
        return answer

    def _facts_of(self, call: Call) -> dict[str, Any]:
        return {
            "tool_name": dialect.tool_names(call)[0],
            "tool_input": dialect.tool_input(call, self._folder),
            "tool_use_id": call.id,
        }


def _environment_for(context: Context, hook: Hook) -> Environment:
    if not hook.sandboxed:
        return Local()
    if coding := context.find(Coding):
        return coding.environment_of(context)
    raise HookError("could not be run: it is sandboxed, and this agent has no Coding extension.")


async def _note_halt(context: Context, answers: Iterable[Answer]) -> None:
    if halt := _joined(answer.halt for answer in answers):
        await _HALTED.write(context, f"A hook stopped the turn: {halt}")


def _hooks_for(tables: Iterable[HookTable], call: Call) -> list[Hook]:
    return _hooks_in(table for table in tables if any(map(table.matches, dialect.tool_names(call))))


def _hooks_in(tables: Iterable[HookTable]) -> list[Hook]:
    """One that both the user and the project have runs once."""
    return list(dict.fromkeys(hook for table in tables for hook in table.listed()))


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))
