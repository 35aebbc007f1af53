"""The terminal: it joins the screen, the editor and the session, and acts on what the person enters."""

import asyncio
import signal
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import closing, redirect_stderr, redirect_stdout, suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar

from lodger.conversation.attachments import mentioned
from lodger.conversation.conversation import Conversation
from lodger.core.content import Media
from lodger.core.errors import LodgerError, describe
from lodger.core.events import Delivery, Input
from lodger.core.text import mend, one_line
from lodger.extensions.permissions.needs import here, reads_outside
from lodger.runtime import commands
from lodger.runtime.threads import in_thread
from lodger.terminal.dialogs import Dialogs
from lodger.terminal.editor import Editor, as_message, is_message
from lodger.terminal.history import load_history, save_history
from lodger.terminal.keys import key_bindings
from lodger.terminal.layout import layout
from lodger.terminal.markdown import markdown
from lodger.terminal.outcomes import KEYS, greeting, loaded, tabulated
from lodger.terminal.paint import plain
from lodger.terminal.screen import Screen, StrayOutput
from lodger.terminal.shell import run_for_user
from lodger.terminal.status import git_branch, rule
from lodger.terminal.transcript import Transcript
from lodger.terminal.work import Work

T = TypeVar("T")
_TWICE_SECONDS = 0.7
_TICK_SECONDS = 0.1


async def converse(conversation: Conversation, prompt: list[str | Media], *, pick_session: bool = False) -> None:
    await Terminal(conversation).run(prompt, pick_session)


class Terminal:
    def __init__(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self.branch = git_branch(conversation.profile.folder)
        self.editor = Editor(conversation, self._spawn)
        self.dialogs = Dialogs(self.editor)
        self.transcript = Transcript(lambda blocks: self.screen.print(blocks))
        self.work = Work(
            conversation, self.transcript, self.editor, self.dialogs, self._spawn, lambda: self.screen.invalidate()
        )
        self.screen: Screen = Screen(self.transcript.catch_up, layout=layout(self), key_bindings=key_bindings(self))
        self.editor.buffer.on_text_changed += self._note_typing
        self._tasks: set[asyncio.Task[None]] = set()
        self._in_order = asyncio.Lock()
        self._errand: asyncio.Task[Any] | None = None  # the slash or shell command that is running
        self._entered: deque[tuple[str, Delivery]] = deque()  # as typed, and not yet acted on
        self._escaped = self._interrupted = 0.0
        self._unsaved: list[str] = []

    @property
    def is_active(self) -> bool:
        return self.work.is_busy or self._errand is not None

    @property
    def queued(self) -> list[Input]:
        held_up = [Input.of(typed, delivery="follow_up") for typed, _ in self._entered] if self._errand else []
        return [*self.work.tracker.queued, *held_up]

    @property
    def is_about_to_quit(self) -> bool:
        return time.monotonic() - self._interrupted < 2 * _TWICE_SECONDS

    async def run(self, prompt: list[str | Media], pick_session: bool) -> None:
        def begin() -> None:
            self.screen.print(greeting(self.conversation))
            self._queue(self._start(prompt, pick_session))
            self._spawn(self._tick())

        stray = StrayOutput(self.screen)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self._die)
        with redirect_stdout(stray), redirect_stderr(stray), suppress(EOFError):
            try:
                await self.screen.run_async(begin, set_exception_handler=False, handle_sigint=False)
            finally:
                for task in self._tasks:
                    task.cancel()
                await asyncio.gather(*self._tasks, return_exceptions=True)
                await self._save_history()
                self.transcript.say([])
                self.screen.print_the_rest()

    def submit(self, delivery: Delivery = "steer") -> None:
        typed = self.editor.take()
        self.work.last_typed = 0
        if self.editor.unfolded(typed).strip():
            self._entered.append((typed, delivery))
            self._queue(self._enter_next())
        else:
            self.work.put_off = None

    def escape(self) -> None:
        is_twice, self._escaped = time.monotonic() - self._escaped < _TWICE_SECONDS, 0
        if self._errand:
            self._return_entered()
            self._errand.cancel()
        elif self.work.is_busy or self.work.tracker.pending:
            self._queue(self.work.stop())
        elif is_twice and not self.editor.buffer.text:
            self._queue(self._command("/tree"))
        else:
            self._escaped = time.monotonic()

    def interrupt(self) -> None:
        if self.editor.buffer.text:
            self.editor.take()
        elif self.is_about_to_quit:
            self.quit()
        elif self.is_active:
            self.escape()
        else:
            self._interrupted = time.monotonic()

    def take_back(self) -> None:
        self._return_entered()
        (self._spawn if self._errand else self._queue)(self.work.take_back())  # an errand may take long

    def search_history(self) -> None:
        async def search() -> None:
            entries = reversed(self.editor.history)
            choices = [commands.Choice(one_line(self.editor.unfolded(entry), 500), entry) for entry in entries]
            if entry := await self.dialogs.pick("History", choices):
                self.editor.put(entry)

        self._spawn(search())

    def edit_outside(self) -> None:
        self._spawn(self.editor.edit_outside())

    def quit(self) -> None:
        if self.screen.is_running and not self.screen.is_done:
            self.screen.exit()

    async def _start(self, prompt: list[str | Media], pick_session: bool) -> None:
        profile = self.conversation.profile
        await self.work.open_session()
        self._spawn(self.work.keep_watch())
        self.editor.history[:0] = await load_history(profile.store, mend(str(profile.folder)))
        if profile.should_ask_trust:
            await self._command("/trust")
        if pick_session:
            await self._command("/resume")
        if len(prompt) == 1 and isinstance(prompt[0], str) and commands.is_command(prompt[0]):
            await self._command(prompt[0])
        elif prompt:
            await self.work.send(prompt)

    async def _enter_next(self) -> None:
        if not self._entered:  # it was taken back
            return
        typed, delivery = self._entered.popleft()
        text = mend(self.editor.unfolded(typed))
        self._unsaved.append(mend(self.editor.spelt_out(typed)))
        try:
            if is_message(typed):
                profile = self.conversation.profile
                hears = bool(profile.settings.voice.listen)
                warn = partial(self.transcript.note, style="yellow")
                files = mentioned(typed, profile.folder, profile.store.files, hears, warn)
                await self.work.send([text, *files], delivery, typed)
            elif commands.is_command(typed):
                await self._command(text, delivery)
            else:
                await self._shell(text)
        except LodgerError:
            if not (self.editor.buffer.text or self.editor.is_lent or commands.is_command(typed)):
                self.editor.put(typed)
            raise

    def _return_entered(self) -> None:
        self.editor.put_back([typed for typed, _ in self._entered])
        self._entered.clear()

    async def _command(self, line: str | None, delivery: Delivery = "steer") -> None:
        while line:
            await self.work.attend()
            await self._save_history()
            outcome = await self._as_errand(self.conversation.execute(line, self.work.tracker.see))
            if isinstance(outcome, commands.Choose):
                line = await self.dialogs.pick(outcome.title, outcome.choices)
                continue
            await self._carry_out(outcome, delivery)
            if line.strip() == "/help":
                self.transcript.say(tabulated(KEYS))
            return

    async def _carry_out(self, outcome: commands.Outcome | None, delivery: Delivery) -> None:
        conversation, transcript = self.conversation, self.transcript
        match outcome:
            case commands.Show(text):
                transcript.say(markdown(text))
            case commands.Table():
                transcript.say(tabulated(outcome))
            case commands.Send(prompt):
                await self.work.send(prompt, delivery)
            case commands.Draft(text):
                self.editor.put_back([text])
            case commands.Switch(id, draft, text):
                info = await conversation.agent.store.log.info(id or "")
                transcript.say(
                    [rule(min(self.screen.width, 60), (info.title or info.id) if info else "New session", "bold")]
                )
                await self.work.open_session()
                if text:
                    transcript.note(text, "yellow")
                self.editor.put_back([as_message(draft)])
            case commands.Configure(reload=True):
                transcript.say([plain("Reloaded.", "dim"), *loaded(conversation)])
            case commands.Configure():
                transcript.note(
                    f"Now using {conversation.agent.model.name} {conversation.thinking or ''}".strip() + "."
                )
            case commands.Copy(text):
                await self._copy(text)
            case commands.Quit():
                self.quit()

    async def _shell(self, line: str) -> None:
        if script := line.lstrip("!").strip():
            folder, secrets = str(self.conversation.profile.folder), self.conversation.agent.secrets
            report = await self._as_errand(run_for_user(script, folder, secrets, self.work.show))
            if not line.startswith("!!"):
                await self.conversation.session.tell(Input.of(report, outside=reads_outside(here().steps(script))))

    async def _copy(self, text: str) -> None:
        from lodger.terminal.clipboard import copy_with_a_program, copying_sequence

        if await in_thread(lambda: copy_with_a_program(text)):
            self.transcript.note("Copied.")
        else:
            self.screen.send(copying_sequence(text))
            self.transcript.note("Sent to the terminal's clipboard, if it allows that.")

    async def _save_history(self) -> None:
        """Not before the session exists, or nothing would ever erase it."""
        store, session = self.conversation.agent.store, self.conversation.session.id
        if self._unsaved and await store.log.info(session):
            entries, self._unsaved = self._unsaved, []
            await save_history(store, session, entries)

    async def _tick(self) -> None:
        """An idle screen is not redrawn."""
        was_moving = False
        for ticks in count():
            await asyncio.sleep(_TICK_SECONDS)
            branch = self.branch if ticks % 10 else git_branch(self.conversation.profile.folder)
            is_moving = self.is_active or self.is_about_to_quit
            if is_moving or was_moving or branch != self.branch:
                self.screen.invalidate()
            was_moving, self.branch = is_moving, branch
            if self._unsaved and not ticks % 10:
                await self._save_history()

    async def _as_errand(self, work: Coroutine[Any, Any, T]) -> T:
        """Shown as activity, and stopped by Esc."""
        if not self.work.is_busy:
            self.work.activity.begin()
        self._errand = asyncio.current_task()
        try:
            return await work
        finally:
            self._errand = None

    def _queue(self, work: Coroutine[Any, Any, None]) -> None:
        """What the person enters takes effect in the order that they entered it."""

        async def in_order() -> None:
            with closing(work):
                async with self._in_order:
                    await work

        self._spawn(in_order())

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """A failure is shown, and the terminal lives on."""

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.transcript.note(describe(error), "red")
            self.screen.invalidate()

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(ended)
        return task

    def _note_typing(self, _: object) -> None:
        if not self.editor.is_lent:
            self.work.last_typed = time.monotonic()

    def _die(self) -> None:
        """As any other death does, this leaves the turn open to be resumed. It only restores the terminal first."""
        self.screen.renderer.erase()
        with self.screen.input.cooked_mode():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
