"""What an editor shows beside the transcript: mode, model, thinking, commands, to-dos, usage and title."""

from collections.abc import Mapping
from typing import Any, get_args

import msgspec
from acp import schema
from pydantic import BaseModel

from lodger.conversation.conversation import Conversation
from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.core.events import Saved
from lodger.core.state import READ_ONLY
from lodger.extensions import todos
from lodger.profile.profile import download_notice
from lodger.protocols.acp.editor import Editor
from lodger.runtime.commands import Command, Configure
from lodger.runtime.journal import Listener

_MODES = [
    schema.SessionMode(id="default", name="Default", description="Work on the task, and ask where the rules say so."),
    schema.SessionMode(id="plan", name="Plan", description="Change nothing until you have approved a plan."),
]
_LEFT_TO_THE_EDITOR = ("new", "resume", "quit", "copy")
_PLAN_STATUSES: Mapping[str, schema.PlanEntryStatus] = {"open": "pending", "doing": "in_progress", "done": "completed"}
_UNSET = "default"  # as a thinking level
Option = schema.SessionConfigOptionSelect | schema.SessionConfigOptionBoolean


class Panel:
    """Each part is sent whole, and only when it has changed."""

    def __init__(self, conversation: Conversation, editor: Editor) -> None:
        self._conversation = conversation
        self._editor = editor
        self._saved: dict[str, Any] = {}
        self._sent: dict[type, BaseModel] = {schema.AgentPlanUpdate: schema.AgentPlanUpdate(entries=[])}
        self._has_local_model = not download_notice()  # a picker has no way to ask before a download

    @property
    def modes(self) -> schema.SessionModeState:
        return schema.SessionModeState(current_mode_id=self._mode, available_modes=_MODES)

    @property
    def options(self) -> list[Option]:
        """The mode is among them, as an editor that takes options ignores `modes`."""
        model, thinking = self._conversation.agent.model.name, self._conversation.thinking
        models = [name for name in self._conversation.profile.model_names if name != "local" or self._has_local_model]
        levels = [*([] if thinking else [_UNSET]), *get_args(Thinking)]
        return [
            _select("mode", "mode", self._mode, {each.id: each.name for each in _MODES}),
            _select("model", "model", model, {name: name for name in (*models, model)}),
            _select("thinking", "thought_level", thinking or _UNSET, {level: level.title() for level in levels}),
        ]

    async def choose(self, option: str, value: str, on_event: Listener) -> None:
        offered = next((each for each in self.options if each.id == option), None)
        if not isinstance(offered, schema.SessionConfigOptionSelect):
            raise UsageError(f"There is no option {option!r:.80}. There are mode, model and thinking.")
        values = [each.value for each in offered.options if isinstance(each, schema.SessionConfigSelectOption)]
        if value not in values and not (option == "model" and "/" in value):
            raise UsageError(f"The {option} is one of {', '.join(values)}, not {value!r:.80}.")
        if value == offered.current_value:
            return
        if option == "mode":
            await self._conversation.execute("/plan" if value == "plan" else "/plan off", on_event)
        else:
            await self._conversation.carry_out(msgspec.convert({option: value}, Configure), on_event)

    async def open(self) -> None:
        """The modes and options go with the response, so they count as sent."""
        self._saved = (await self._conversation.session.state()).saved
        self._sent |= {type(each): each for each in self._choices()}

    def see(self, saved: Saved) -> None:
        if saved.topic in (READ_ONLY, todos.TOPIC):
            self._saved = self._saved | {saved.topic: saved.data}
            self._send(*self._choices(), self._plan())

    async def refresh(self) -> None:
        agent, session = self._conversation.agent, self._conversation.session
        state, info = await session.state(), await agent.store.log.info(session.id)
        self._saved = state.saved
        commands = [_command(each) for each in agent.commands.values() if each.name not in _LEFT_TO_THE_EDITOR]
        self._send(*self._choices(), self._plan(), schema.AvailableCommandsUpdate(available_commands=commands))
        if state.briefing:
            cost = None if state.usage.cost is None else schema.Cost(amount=state.usage.cost, currency="USD")
            self._send(schema.UsageUpdate(used=state.tokens, size=agent.model.context_window, cost=cost))
        if info and info.title:
            self._send(schema.SessionInfoUpdate(title=info.title))

    @property
    def _mode(self) -> str:
        return "plan" if self._saved.get(READ_ONLY) else "default"

    def _choices(self) -> list[BaseModel]:
        mode = schema.CurrentModeUpdate(current_mode_id=self._mode)
        return [mode, schema.ConfigOptionUpdate(config_options=self.options)]

    def _plan(self) -> schema.AgentPlanUpdate:
        items = msgspec.convert(self._saved.get(todos.TOPIC, ()), list[todos.Todo])
        entries = [schema.PlanEntry(content=t.text, priority="medium", status=_PLAN_STATUSES[t.status]) for t in items]
        return schema.AgentPlanUpdate(entries=entries)

    def _send(self, *updates: BaseModel) -> None:
        for update in updates:
            if update != self._sent.get(type(update)):
                self._sent[type(update)] = update
                self._editor.show(update)


def _select(id: str, category: str, current: str, names: Mapping[str, str]) -> schema.SessionConfigOptionSelect:
    options = [schema.SessionConfigSelectOption(value=value, name=name) for value, name in names.items()]
    return schema.SessionConfigOptionSelect(
        id=id, name=id.title(), category=category, current_value=current, options=options
    )


def _command(command: Command) -> schema.AvailableCommand:
    hint = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=command.usage)) if command.usage else None
    return schema.AvailableCommand(name=command.name, description=command.description, input=hint)
