"""The loop: admit input, decide, act, append. Running, streaming and resuming are all this one path."""

import asyncio
import time
from collections.abc import Awaitable, Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from lodger.core.decide import Action, decide
from lodger.core.errors import LodgerError, UsageError, describe
from lodger.core.events import Answered, Cancel, Event, Input, Letter, Paused, Reply, Resumed, TurnEnded
from lodger.core.tree import abandon_calls
from lodger.runtime.answers import unanswered
from lodger.runtime.calls import Calls
from lodger.runtime.claims import next_letter
from lodger.runtime.extension import Pause
from lodger.runtime.ids import new_id
from lodger.runtime.journal import Journal
from lodger.runtime.setup import Setup
from lodger.runtime.steps import Steps
from lodger.stores.store import StoreError, Unavailable

_MAX_CRASHES = 10
_MAX_NUDGES = 20
_HURRY_SECONDS = 2  # for a hook that holds up a cancellation


class Driver:
    def __init__(self, setup: Setup, journal: Journal, key: str | None = None) -> None:
        """`key` names the caller's own input, if it has one."""
        self._key = key
        self._setup = setup
        self._hooks = setup.hooks
        self._watchdog = setup.watchdog
        self._journal = journal
        self._steps = Steps(setup, journal)
        self._calls = Calls(setup, journal, self._steps.context)
        self._context = self._steps.context()
        self._acting: asyncio.Timeout | None = None

    async def drive(self, *, reopen: bool = False) -> None:
        """Works until the session rests or waits. With `reopen`, a turn that stopped short of an answer goes on."""
        watcher = asyncio.create_task(self._watch())
        try:
            self._take_over(reopen)
            await self._hooks.notify("open", self._context)
            await self._hooks.around_run(self._context, self._work)
        except asyncio.CancelledError:
            if self._journal.is_writable:
                await self._give_up()
            raise
        except Exception as error:
            if self._journal.is_writable and not isinstance(error, Unavailable):
                await self._fail(error)
            raise
        finally:
            watcher.cancel()

    async def close(self) -> None:
        await self._hooks.notify("close", self._context)

    async def admit_cancellation(self) -> None:
        """Stops what a `Cancel` in the inbox finds: the open turn, and everything that was sent before it."""
        while cancels := [n for n, letter in enumerate(self._journal.inbox) if isinstance(letter.content, Cancel)]:
            await self._cancel(self._journal.inbox[: cancels[0] + 1])

    def _take_over(self, reopen: bool) -> None:
        journal, turn = self._journal, self._journal.state.turn
        if reopen and (turn.status in ("paused", "failed") or (turn.status == "done" and turn.owes_reply)):
            journal.add(Resumed("request"))
        elif decide(journal.state) not in (Action.WAIT, Action.REST):  # only a death leaves a log like this
            journal.add(Resumed("crash"))
            if journal.state.turn.crashes >= _MAX_CRASHES:
                journal.add(Paused(f"This turn has been interrupted {_MAX_CRASHES} times."))

    async def _work(self) -> None:
        journal = self._journal
        while True:
            await self._notice_expiry()
            await self._admit()
            match decide(journal.state):
                case Action.CALL_MODEL:
                    action = self._steps.take()
                case Action.RUN_CALLS:
                    action = self._calls.run_wave()
                case Action.END_TURN:
                    action = self._end_turn()
                case Action.WAIT | Action.REST:
                    return await journal.commit()
            await self._act(action)

    async def _act(self, action: Awaitable[None]) -> None:
        """An expected failure ends the turn, but not the driver's work: other input may be waiting."""
        scope = asyncio.timeout(None)
        try:
            async with scope:
                with self._interruptible(scope):
                    await action
        except TimeoutError:
            if not scope.expired():
                raise
            await self._journal.commit()  # waits for any write that the action left under way
            if not self._journal.is_cancel_waiting:
                await self._pause(f"There was no progress for {self._watchdog:g} s.")
        except Pause as pause:
            await self._pause(str(pause), pause.is_shared)
        except LodgerError as error:
            if isinstance(error, UsageError | Unavailable) or not self._journal.is_writable:
                raise
            await self._fail(error)

    @contextmanager
    def _interruptible(self, scope: asyncio.Timeout) -> Iterator[None]:
        self._acting, self._journal.quiet_since = scope, time.monotonic()
        try:
            yield
        finally:
            self._acting = None

    async def _notice_expiry(self) -> None:
        journal = self._journal
        if any(asked.expires is not None for asked in journal.state.pending):
            await journal.commit()
            await unanswered(journal.store.log, journal.session, journal.state)
            await journal.check_inbox()

    async def _admit(self) -> None:
        journal = self._journal
        while True:
            await self.admit_cancellation()
            letter = await next_letter(journal.store.log, journal.session, journal.inbox, journal.state, self._key)
            if letter is None:
                return
            match letter.content:
                case Answered() as answer if any(asked.id == answer.id for asked in journal.state.pending):
                    await journal.admit([letter], answer)
                case Answered():  # too late: its call was cancelled
                    await journal.admit([letter])
                case Input() as said:
                    await self._act(self._admit_input(letter, said))

    async def _admit_input(self, letter: Letter, said: Input) -> None:
        journal = self._journal
        heard, error = await self._hear(letter, said)
        if journal.state.turn.status == "paused" and said.delivery == "steer" and not said.automatic:
            await journal.admit([letter], Resumed("request"), heard)
        else:
            await journal.admit([letter], heard)
        if error:
            raise error

    async def _hear(self, letter: Letter, said: Input, seconds: float | None = None) -> tuple[Input, Exception | None]:
        """If a hook raises, a note takes the input's place: it may have been meant to mask or refuse it."""
        said = replace(said, key=letter.key)
        try:
            async with asyncio.timeout(seconds):
                return await self._hooks.on_input(self._context, said), None
        except Exception as error:
            return Input.of("[An extension refused a message here.]", delivery=said.delivery, key=said.key), error

    async def _watch(self) -> None:
        """Cuts the present action short when it stalls, when the lock is lost, or when a `Cancel` arrives."""
        journal = self._journal
        while True:
            await journal.store.log.wait(journal.session)
            with suppress(StoreError):  # if it lasts, the next commit reports it
                await journal.check_inbox()
            is_stalled = time.monotonic() - journal.quiet_since > self._watchdog
            must_stop = journal.is_cancel_waiting or journal.is_lock_lost or is_stalled
            if must_stop and self._acting and not self._acting.expired():
                self._acting.reschedule(0)

    async def _end_turn(self) -> None:
        journal = self._journal
        if nudge := await self._hooks.on_stop(self._context):
            journal.add(Input.of(nudge, author="lodger", automatic=True))
        if decide(journal.state) is Action.END_TURN:  # a hook may also have appended input or a pause
            journal.add(TurnEnded("done"))
        elif journal.state.turn.nudges > _MAX_NUDGES:
            journal.add(Paused(f"Extensions have sent the model back to work {_MAX_NUDGES} times."))
        await journal.commit()

    async def _give_up(self) -> None:
        """Our caller has gone. That cancels the turn, unless it waits for a person, but no other caller's input."""
        journal = self._journal
        await journal.commit()
        if not (journal.state.pending or decide(journal.state) is Action.WAIT):
            await journal.check_inbox()
            await self._cancel([letter for letter in journal.inbox if not letter.claimed or letter.key == self._key])

    async def _cancel(self, letters: Sequence[Letter]) -> None:
        """Ends the turn, keeping what it had streamed. Inputs among the letters are logged, but not answered."""
        journal = self._journal
        inputs = [(letter, letter.content) for letter in letters if isinstance(letter.content, Input)]
        heard = [(await self._hear(letter, said, _HURRY_SECONDS))[0] for letter, said in inputs]
        events: list[Event] = [*abandon_calls(journal.state, "Cancelled.", journal.partial_output), *heard]
        if partial_reply := "".join(journal.partial_reply):
            events.insert(0, Reply.of(partial_reply, stop="cancelled", model=self._context.model.name))
        if journal.state.turn.is_open or any(said.delivery != "quiet" for said in heard):
            events.append(TurnEnded("cancelled"))
        await journal.admit(letters, *events)
        await cancel_children(self._setup, journal.session)

    async def _pause(self, reason: str, is_shared: bool = False) -> None:
        journal = self._journal
        journal.partial_reply.clear()
        if not journal.state.turn.is_open:  # it was admitting input, which would only stall again
            raise LodgerError(reason)
        await journal.commit(*abandon_calls(journal.state, reason, journal.partial_output), Paused(reason, is_shared))

    async def _fail(self, error: Exception) -> None:
        journal = self._journal
        journal.partial_reply.clear()
        if journal.state.turn.is_open:
            await journal.commit(
                *abandon_calls(journal.state, "The turn failed."), TurnEnded("failed", describe(error))
            )


async def cancel_children(setup: Setup, session: str) -> None:
    """One that is being driven hears of it by letter. For one that waits, we admit that letter ourselves."""
    log = setup.store.log
    for child in await log.sessions(parent=session):
        if child.status in ("running", "paused"):
            await log.post(child.id, Letter(new_id(), Cancel()))
            if lock := await log.lock(child.id):
                async with Journal(setup.store, child.id, lambda _: None, lock, setup.mask) as journal:
                    await Driver(setup, journal).admit_cancellation()
