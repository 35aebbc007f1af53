"""Getting a prompt done: a slash command, or a turn with all that it asks on the way."""

import asyncio
from collections.abc import Sequence

from acp import schema
from msgspec.structs import replace

from lodger.conversation.conversation import Conversation
from lodger.conversation.wording import paused
from lodger.core.deltas import Delta
from lodger.core.events import Event, Input, Logged, Saved
from lodger.protocols.acp.asking import Asking
from lodger.protocols.acp.editor import Editor
from lodger.protocols.acp.narrator import Narrator
from lodger.protocols.acp.outcomes import stop_reason, worded
from lodger.protocols.acp.panel import Panel
from lodger.protocols.acp.prompts import Block, Prompt, read_prompt
from lodger.runtime.commands import Send, Switch, is_command
from lodger.runtime.ids import new_id
from lodger.runtime.session import Session
from lodger.service.markdown import escaped


class Work:
    def __init__(self, conversation: Conversation, editor: Editor) -> None:
        self.narrator = Narrator(editor, conversation.profile.folder)
        self.panel = Panel(conversation, editor)
        self.asking = Asking(conversation, editor, self.narrator)
        self.is_abandoned = False  # the editor has gone, which is not the person's wish to stop
        self._conversation = conversation
        self._warnings = conversation.profile.warnings
        self._cursor = 0  # the last event passed on

    @property
    def _session(self) -> Session:
        return self._conversation.session

    async def open(self, replay: bool) -> None:
        path = await self._session.events()
        for event in path if replay else ():
            self.narrator.see(event)
        if not replay and (round := (await self._session.state()).round):  # its calls have cards to come
            for event in (each for each in path if each.seq >= round.reply.seq):
                self.narrator.calls.see(event)
        self._cursor = path[-1].seq if path else 0
        await self.panel.open()
        await self.panel.refresh()

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        profile = self._conversation.profile
        prompt = read_prompt(blocks, profile.folder, hears=bool(profile.settings.voice.listen))
        self.narrator.begin()
        while self._warnings:
            self.narrator.note(self._warnings.pop(0))
        await self.catch_up()
        if is_command(prompt.text):
            return await self._command(prompt)
        if await self.asking.take_as_answer(prompt.text):
            return await self.turn(replace(prompt, text="").as_input() if prompt.attachments else None)
        return await self.turn(prompt.as_input())

    async def turn(self, said: Input | None = None) -> schema.StopReason:
        """None resumes."""
        try:
            await self._drive(said)
        except asyncio.CancelledError:
            if not self.is_abandoned:
                await self.give_up_waiting()
            raise
        state = await self._session.state()
        if state.turn.status == "paused":
            self.narrator.say(escaped(paused(state.turn.reason)))
        return stop_reason(state)

    async def give_up_waiting(self) -> None:
        """Cancelling a driver ends its turn, but a turn that waits for a person has none."""
        if (await self._session.state()).pending:
            await self._session.cancel()

    async def catch_up(self) -> None:
        """Passes on what was logged with nobody listening, as by a command or another process."""
        for event in await self._conversation.agent.store.log.read(self._session.id, after=self._cursor):
            self.see(event)

    def see(self, item: Event | Delta) -> None:
        if isinstance(item, Logged):
            if item.seq <= self._cursor:
                return
            self._cursor = item.seq
        if isinstance(item, Saved):
            self.panel.see(item)
        self.narrator.see(item)

    async def _drive(self, said: Input | None) -> None:
        session = self._session
        key = self.narrator.own_key = new_id()
        result = await (session.run(said, key=key, on_event=self.see) if said else session.resume(on_event=self.see))
        while result.pending:
            await self.panel.refresh()
            match await self.asking.put(result.pending[0]):
                case "later":
                    return
                case "stop":
                    await session.cancel()
                    return
            await self.catch_up()
            result = await session.proceed(on_event=self.see)

    async def _command(self, prompt: Prompt) -> schema.StopReason:
        outcome = await self._session.command(prompt.text, on_event=self.see)
        if isinstance(outcome, Send):
            await self.catch_up()
            return await self.turn(None if outcome.prompt is None else prompt.as_input(outcome.prompt))
        if not isinstance(outcome, Switch):  # the editor knows this session by its id, so only it can move
            await self._conversation.carry_out(outcome, self.see)
        if outcome:
            self.narrator.say(worded(outcome, self._conversation))
        return "end_turn"
