"""A person's place: the session that they are in, and the agent for its folder and model."""

from collections.abc import Collection
from pathlib import Path
from typing import Self

from msgspec import Struct

from lodger.agent import Agent
from lodger.conversation.commands import BuiltInCommands
from lodger.core.content import Thinking
from lodger.core.errors import LodgerError, UsageError
from lodger.core.text import mend
from lodger.profile.anchors import must_be_here
from lodger.profile.assemble import assemble
from lodger.profile.environments import kept_environment
from lodger.profile.profile import Profile
from lodger.runtime.commands import Configure, Outcome, Switch
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.journal import Listener
from lodger.runtime.session import Session
from lodger.runtime.waking import SEAT, is_served
from lodger.stores.store import SessionInfo, records_of

_AT_WORK = "The session is at work. Wait for it, or stop it first."


class Options(Struct, frozen=True):
    """What the person asked for at launch, which outranks the settings."""

    model: str | None = None
    thinking: Thinking | None = None
    only_tools: Collection[str] | None = None
    max_steps: int | None = None
    auto_approve: bool = False
    environment: str | None = None
    is_unattended: bool = False
    max_cost: float | None = None


class _TakeOver(Extension):
    """A session that came from a chat is this surface's from now on, until the person writes from there again."""

    for_subagents = False

    async def open(self, context: Context) -> None:
        if await is_served(context.store, context.session_id):
            await context.store.records.delete(records_of(context.session_id), SEAT)


class Conversation:
    """A change that fails, such as a reload of broken settings, leaves everything as it was."""

    def __init__(
        self, profile: Profile, options: Options, earlier: SessionInfo | None = None, environment: str | None = None
    ) -> None:
        """For an earlier session, use `open`, which finds the `environment` that it keeps."""
        self.environment = options.environment or environment
        self.options = options
        self.is_working = False  # set by the surface while it drives a turn
        self.profile = _profile_for(profile, earlier)
        model = options.model or (earlier.model if earlier else None) or self.profile.model_name or "local"
        self.thinking = options.thinking or (earlier.thinking if earlier else None) or self.profile.settings.thinking
        self.agent = self._assemble(self.profile, model, self.thinking, self.environment)
        self.session = self._session(earlier.id if earlier else None)

    @classmethod
    async def open(cls, profile: Profile, options: Options, earlier: SessionInfo | None) -> Self:
        """An earlier session goes on only on its own machine, and in the environment that it had."""
        await must_be_here(profile.store, earlier)
        return cls(profile, options, earlier, await kept_environment(profile.store, earlier))

    async def execute(self, line: str, on_event: Listener | None = None) -> Outcome | None:
        """Runs a slash command and carries out a `Switch` or `Configure`. The rest is for the surface to do."""
        return await self.carry_out(await self.session.command(line, on_event=on_event), on_event)

    async def carry_out(self, outcome: Outcome | None, on_event: Listener | None = None) -> Outcome | None:
        if isinstance(outcome, Switch):
            await self._switch(outcome.session_id)
            return Switch(self.session.id, outcome.draft, outcome.text)
        if isinstance(outcome, Configure):
            await self._configure(outcome, on_event)
        return outcome

    async def approve_waiting(self) -> None:
        """With `--yes`, what was asked earlier is approved too."""
        for asked in await self.session.pending() if self.options.auto_approve else ():
            if asked.kind == "approval" and not asked.firm:
                await self.session.approve(asked.id)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.agent.close()

    async def _switch(self, id: str | None) -> None:
        if self.is_working:
            raise LodgerError(_AT_WORK)
        info = await self.agent.store.log.info(id) if id else None
        await must_be_here(self.agent.store, info)
        model, thinking = self.agent.model.name, self.thinking
        if info and info.model and id != self.session.id:  # going back in this one keeps the person's latest choice
            model, thinking = info.model, info.thinking
        environment = await kept_environment(self.agent.store, info) or self.options.environment
        if (profile := _profile_for(self.profile, info)) is not self.profile or environment != self.environment:
            await self._reassemble(profile, model, thinking, environment)
        else:
            await self._change_model(model, thinking)
        if id != self.session.id:
            await self.session.close()
        self.session = self._session(id)

    async def _configure(self, change: Configure, on_event: Listener | None) -> None:
        if await self.agent.store.log.is_locked(self.session.id):
            raise LodgerError(_AT_WORK)
        model, thinking = change.model or self.agent.model.name, change.thinking or self.thinking
        if change.reload:
            await self._reassemble(self.profile.reloaded(), model, thinking, self.environment)
        else:
            await self._change_model(model, thinking, check=on_event or (lambda _: None))
        self.session = self._session(self.session.id)
        await self.session.refresh(on_event)

    async def _change_model(self, name: str, thinking: Thinking | None, check: Listener | None = None) -> None:
        old = self.agent.model
        new = old if name == old.name else self.profile.model(name)
        if new is not old:
            if check:
                await new.open(check)  # a missing key is better met now than in the next turn
            await old.close()
        self.agent, self.thinking = self.agent.with_model(new, thinking), thinking

    async def _reassemble(
        self, profile: Profile, model: str, thinking: Thinking | None, environment: str | None
    ) -> None:
        old, self.agent = self.agent, self._assemble(profile, model, thinking, environment)
        self.profile, self.thinking, self.environment = profile, thinking, environment
        self.session = self._session(self.session.id)
        await old.close()

    def _assemble(self, profile: Profile, model: str, thinking: Thinking | None, environment: str | None) -> Agent:
        return assemble(
            profile,
            profile.model(model),
            extensions=[BuiltInCommands(self), _TakeOver()],
            thinking=thinking,
            only_tools=self.options.only_tools,
            max_steps=self.options.max_steps,
            max_cost=self.options.max_cost,
            auto_approve=self.options.auto_approve,
            environment=environment,
            is_unattended=self.options.is_unattended,
        )

    def _session(self, id: str | None) -> Session:
        return self.agent.session(id, folder=mend(str(self.profile.folder)))


def _profile_for(profile: Profile, session: SessionInfo | None) -> Profile:
    """A session works in the folder where it began."""
    folder = session.folder if session else None
    found = profile if folder is None or folder == mend(str(profile.folder)) else profile.reloaded(Path(folder))
    if session and session.scope and found.is_visitors:
        raise UsageError(
            f"Session {session.id} is that of {session.scope}, whose words would have your tools here. "
            f"To read it: lodger sessions show {session.id}"
        )
    return found
