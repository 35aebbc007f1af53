"""A conversation, as a program holds it. The handle keeps no history: the store does."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar, overload

from msgspec.structs import replace

from lodger.core.content import Text
from lodger.core.deltas import Delta
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Answered, Asked, Cancel, Event, Input, Letter, Remember
from lodger.core.state import State
from lodger.core.text import mend, one_line
from lodger.core.tree import path_to
from lodger.runtime.answers import record_answer, relay_answer, unanswered
from lodger.runtime.commands import Invocation, Outcome, find_command
from lodger.runtime.context import Context
from lodger.runtime.driver import Driver, cancel_children
from lodger.runtime.feed import feed, guarded
from lodger.runtime.ids import new_id
from lodger.runtime.inputs import Said, as_input, checked_name
from lodger.runtime.journal import Journal, Listener
from lodger.runtime.output import TypedOutput
from lodger.runtime.result import Result
from lodger.runtime.run import Run
from lodger.runtime.setup import Setup
from lodger.runtime.steps import Steps
from lodger.runtime.threads import run_sync
from lodger.stores.store import Lock, SessionInfo, Store, records_of

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")
_TITLE_CHARACTERS = 60
_CANCEL_SECONDS = 10


class Session:
    """Get one from `Agent.session`. Any number of handles, in any number of processes, may share an id."""

    def __init__(self, setup: Setup, id: str, folder: str | None = None, scope: str = "") -> None:
        self.id = checked_name("session id", id)
        self._setup = setup
        self.store: Store = setup.store
        self._log = setup.store.log
        self._folder = folder
        self._scope = scope and checked_name("scope", scope)

    @overload
    async def run(
        self, prompt: Said, *, key: str | None = None, deps: Any = None, on_event: Listener | None = None
    ) -> Result[str]: ...
    @overload
    async def run(
        self,
        prompt: Said,
        *,
        output: TypeForm[T],
        key: str | None = None,
        deps: Any = None,
        on_event: Listener | None = None,
    ) -> Result[T]: ...
    async def run(
        self,
        prompt: Said,
        *,
        output: Any = None,
        key: str | None = None,
        deps: Any = None,
        on_event: Listener | None = None,
    ) -> Result[Any]:
        """Says something, and works until that turn ends or pauses. If the session is busy, it waits its turn.

        A prompt whose `key` was used before is not said again, and gives the result that it had.
        `deps` is for tools and hooks to find in `context.deps`.
        """
        said, key = self._setup.mask(as_input(prompt, "steer")), checked_name("key", key or new_id())
        await self._create(said)
        typed = TypedOutput(output, key) if output not in (None, str) else None
        if typed:
            said = replace(said, parts=(*said.parts, Text(typed.request)))
        return await self._result(await self._run(typed, on_event, key, deps).say(replace(said, key=key)), typed)

    @overload
    def run_sync(self, prompt: Said, *, deps: Any = None) -> Result[str]: ...
    @overload
    def run_sync(self, prompt: Said, *, output: TypeForm[T], deps: Any = None) -> Result[T]: ...
    def run_sync(self, prompt: Said, *, output: Any = None, deps: Any = None) -> Result[Any]:
        return run_sync(self.run(prompt, output=output, deps=deps))

    @overload
    async def resume(self, *, deps: Any = None, on_event: Listener | None = None) -> Result[str]: ...
    @overload
    async def resume(self, *, output: TypeForm[T], deps: Any = None, on_event: Listener | None = None) -> Result[T]: ...
    async def resume(self, *, output: Any = None, deps: Any = None, on_event: Listener | None = None) -> Result[Any]:
        """Goes on after an answer, a crash, a limit or a failure. With nothing to do, gives the last result."""
        await self.info()
        typed = TypedOutput(output, None) if output not in (None, str) else None
        return await self._result(await self._run(typed, on_event, None, deps).resume(), typed)

    async def proceed(self, *, deps: Any = None, on_event: Listener | None = None) -> Result[str]:
        """For a worker: deals with queued input, answers and a crash. Unlike `resume`, it lifts no pause or failure."""
        await self.info()
        return await self._result(await self._run(None, on_event, None, deps).proceed(), None)

    def stream(
        self, prompt: Said | None = None, *, key: str | None = None, deps: Any = None
    ) -> AsyncGenerator[Event | Delta, None]:
        """Like `run`, or `resume` if there is no prompt, but yields what happens. Closing it cancels the turn."""
        if prompt is None:
            return feed(lambda listener: self.resume(deps=deps, on_event=listener))
        return feed(lambda listener: self.run(prompt, key=key, deps=deps, on_event=listener))

    async def steer(self, prompt: Said, *, key: str | None = None) -> str:
        """Queues input for the next step, after the running calls. Returns its key."""
        return await self._send(as_input(prompt, "steer"), key)

    async def follow_up(self, prompt: Said, *, key: str | None = None) -> str:
        """Queues input for when the turn has ended. Returns its key."""
        return await self._send(as_input(prompt, "follow_up"), key)

    async def tell(self, prompt: Said, *, key: str | None = None) -> str:
        """Queues something for the model to know, without asking for a reply. Returns its key."""
        return await self._send(as_input(prompt, "quiet"), key)

    async def command(self, line: str, *, on_event: Listener | None = None) -> Outcome | None:
        """Runs an extension's slash command, such as "/compact". Acting on the outcome is up to the caller."""
        command, text = find_command(line, self._setup.commands)
        return await command.run(Invocation(text, self, self._setup.commands, guarded(on_event)))

    @asynccontextmanager
    async def hold(self, on_event: Listener | None = None, *, create: bool = False) -> AsyncIterator[Context]:
        """Takes the session between turns, to append, save or consult as a hook would. It must not be at work.

        With `create`, nothing need have been said in it yet.
        """
        await (self._log.create(await self._new_info()) if create else self.info())
        self._note_opened()
        async with self._journal(await self._exclusive(), on_event) as journal:
            yield Steps(self._setup, journal).context()

    async def refresh(self, on_event: Listener | None = None) -> None:
        """Has the system prompt written afresh, as a compaction would."""
        if await self._log.info(self.id):
            self._note_opened()
            async with self._journal(await self._exclusive(), on_event) as journal:
                await Steps(self._setup, journal).refresh()

    async def rename(self, title: str) -> None:
        await self._log.create(await self._new_info())
        await self._log.rename(self.id, checked_name("title", title))

    async def queued(self) -> list[Input]:
        letters = await self._log.inbox(self.id)
        return [replace(each.content, key=each.key) for each in letters if isinstance(each.content, Input)]

    async def withdraw(self, key: str) -> bool:
        """Takes queued input back. False if it is too late."""
        return await self._log.withdraw(self.id, key)

    async def cancel(self) -> None:
        """Stops the open turn, whoever drives it, and waits for that. Queued input is logged but not answered."""
        if not await self._log.info(self.id):
            return
        letter, deadline = Letter(new_id(), Cancel()), time.monotonic() + _CANCEL_SECONDS
        await self._log.post(self.id, letter)
        while not (lock := await self._log.lock(self.id)):
            is_admitted = letter not in await self._log.inbox(self.id)
            await self._log.wait(self.id)
            if is_admitted or time.monotonic() > deadline:
                return
        async with self._journal(lock) as journal:
            await Driver(self._setup, journal).admit_cancellation()

    async def pending(self) -> list[Asked]:
        """The approvals and questions that nobody has answered."""
        return await unanswered(self._log, self.id, await self.state())

    async def approve(
        self, id: str, *, arguments: dict[str, Any] | None = None, remember: Remember | None = None
    ) -> None:
        """Lets a call run, with other `arguments` if given. Like `deny` and `answer`, it only records that.

        `remember` also allows its `rules` from now on: in this "session", or "always" in this session's folder.
        """
        await record_answer(self._setup, self.id, Answered(id, "approve", arguments=arguments, remember=remember))

    async def deny(self, id: str, reason: str = "") -> None:
        await record_answer(self._setup, self.id, Answered(id, "deny", reason))

    async def answer(self, id: str, text: str) -> None:
        """Answers a question. Given for an approval, the text stands as the result and the call does not run."""
        await record_answer(self._setup, self.id, Answered(id, "answer", text))

    async def relay(self, answer: Answered) -> bool:
        """Passes on an answer that was given in its parent. False if the question is not this session's."""
        return await relay_answer(self._log, self.id, answer)

    async def info(self) -> SessionInfo:
        """Its title, folder, status and parent."""
        if info := await self._log.info(self.id):
            return info
        raise UsageError(f"Nothing has been said in session {self.id} yet.")

    async def whose(self) -> tuple[str, str | None]:
        """Its scope and its folder, also before anything has been said in it."""
        info = await self._log.info(self.id) or await self._new_info()
        return info.scope, info.folder

    async def children(self) -> list[Session]:
        """Its subagents' sessions, oldest first."""
        children = sorted(await self._log.sessions(parent=self.id), key=lambda child: child.created)
        return [Session(self._setup, child.id) for child in children]

    async def state(self) -> State:
        return await self._log.load(self.id)

    async def events(self, *, all_branches: bool = False) -> list[Event]:
        """The log from its root to the present, oldest first."""
        events = await self._log.read(self.id)
        return events if all_branches or not events else path_to(events[-1].seq, events)

    async def branch(self, at: int) -> None:
        """Makes the conversation go on from the event with this `seq`, or from its start for 0. Nothing is lost."""
        await self._path_to(at)
        async with self._journal(await self._exclusive()) as journal:
            journal.branch(await self._log.load(self.id, at))
            await journal.commit()
        await cancel_children(self._setup, self.id)

    async def fork(self, at: int | None = None, *, id: str | None = None) -> Session:
        """A new session with this one's history, up to the event `at`."""
        info = await self.info()
        at = info.head if at is None else at
        fork, path = Session(self._setup, id or new_id(), info.folder), await self._path_to(at)
        draft = fork._journal(None)
        draft.branch(await self._log.load(self.id, at))
        copy = replace(info, id=fork.id, forked_from=self.id, status="done", parent=None, created=0, updated=0)
        if not await self._log.create(copy, path + draft.uncommitted):
            raise UsageError(f"There is already a session {fork.id}.")
        return fork

    async def delete(self) -> None:
        """Erases the session from the disk, with its subagents'."""
        await self.close()
        await cancel_children(self._setup, self.id)
        for child in await self.children():
            await child.delete()
        lock = await self._exclusive()
        try:
            async with self._journal(None) as journal:
                await self._setup.hooks.notify("on_delete", Steps(self._setup, journal).context())
            records = self._setup.store.records
            for record in await records.scan(records_of(self.id)):
                await records.delete(records_of(self.id), record.key)
            await self._log.delete(self.id)
        finally:
            await lock.release()

    async def close(self) -> None:
        """Ends what this process keeps running for the session, such as background commands."""
        if self.id in self._setup.opened:
            self._setup.opened.discard(self.id)
            async with self._journal(await self._log.lock(self.id)) as journal:
                await Driver(self._setup, journal).close()

    def _run(self, typed: TypedOutput | None, on_event: Listener | None, key: str | None, deps: Any) -> Run:
        setup = self._setup
        self._note_opened()
        if typed:
            setup = replace(setup, extensions=(*setup.extensions, typed))
        return Run(setup, self.id, guarded(on_event), key, deps)

    def _note_opened(self) -> None:
        if self._setup.hooks.has("close"):
            self._setup.opened.add(self.id)

    def _journal(self, lock: Lock | None, on_event: Listener | None = None) -> Journal:
        return Journal(self._setup.store, self.id, guarded(on_event), lock, self._setup.mask)

    async def _result(self, state: State, typed: TypedOutput | None) -> Result[Any]:
        return Result(self.id, state, await unanswered(self._log, self.id, state), typed.parse if typed else None)

    async def _create(self, first: Input) -> None:
        title = "" if first.delivery == "quiet" else mend(one_line(first.text, _TITLE_CHARACTERS))
        is_new = await self._log.create(await self._new_info(title))
        info = None if is_new else await self.info()
        if info and self._scope and info.scope != self._scope:
            raise UsageError(f"Session {self.id} belongs to another scope.")
        if title and info and not info.title:
            await self._log.rename(self.id, title)

    async def _new_info(self, title: str = "") -> SessionInfo:
        if parent := self._setup.parent and await self._setup.parent.info():
            return SessionInfo(self.id, title, parent.folder, parent=parent.id, scope=parent.scope)
        return SessionInfo(self.id, title, self._folder, scope=self._scope)

    async def _send(self, said: Input, key: str | None) -> str:
        said, key = self._setup.mask(said), checked_name("key", key or new_id())
        await self._create(said)
        await self._log.post(self.id, Letter(key, said))
        return key

    async def _path_to(self, seq: int) -> list[Event]:
        await self.info()
        path = path_to(seq, await self._log.read(self.id))
        if seq and not path:
            raise UsageError(f"Session {self.id} has no event {seq!r}.")
        return path

    async def _exclusive(self) -> Lock:
        if lock := await self._log.lock(self.id):
            return lock
        raise LodgerError(f"Session {self.id} is at work. Wait for it, or cancel it first.")
