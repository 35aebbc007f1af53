"""One session that is open in the editor. Its jobs are done one at a time, and each can be cancelled."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from acp import schema

from lodger.conversation.conversation import Conversation
from lodger.core.errors import LodgerError, describe
from lodger.core.events import Asked
from lodger.protocols.acp.editor import Editor
from lodger.protocols.acp.prompts import Block
from lodger.protocols.acp.work import Work

T = TypeVar("T")
_MAX_JOBS = 100


class Thread:
    def __init__(self, conversation: Conversation, editor: Editor) -> None:
        self.id = conversation.session.id
        self._conversation = conversation
        self._work = Work(conversation, editor)
        self.panel = self._work.panel
        self._jobs: set[asyncio.Task[object]] = set()
        self._one_at_a_time = asyncio.Lock()
        self._reminder: asyncio.Task[None] | None = None

    @property
    def is_at_work(self) -> bool:
        return bool(self._jobs)

    async def open(self, *, replay: bool) -> None:
        await self._conversation.approve_waiting()
        await self._work.open(replay)
        session = self._conversation.session
        is_open, pending = (await session.state()).turn.is_open, await session.pending()
        if pending:
            self._reminder = asyncio.create_task(self._remind(pending[0]))
        elif is_open:
            self._work.narrator.note("The last turn is not finished. /retry goes on with it.")

    async def prompt(self, blocks: Sequence[Block]) -> schema.StopReason:
        if len(self._jobs) >= _MAX_JOBS:
            raise LodgerError(f"{_MAX_JOBS} prompts are waiting in this session.")
        self._end_reminder()  # an editor may have dropped a request that came outside a turn, and the turn asks anew
        job = self._start(partial(self._work.prompt, blocks))
        try:
            await asyncio.wait([job])
        finally:
            _cancel(job)
        return "cancelled" if job.cancelled() else job.result()

    async def choose(self, option: str, value: str) -> None:
        if self.is_at_work:
            raise LodgerError(f"The {option} can't change during a turn. Wait for it, or stop it first.")
        await self._in_order(partial(self.panel.choose, option, value, self._work.see))

    async def cancel(self) -> None:
        jobs = list(self._jobs)
        for job in jobs:
            _cancel(job)
        if self._end_reminder():
            jobs.append(self._start(self._work.give_up_waiting))
        if jobs:
            await asyncio.wait(jobs)

    def let_go(self) -> None:
        """Stops the work. What waits for a person stays, for whoever opens the session next."""
        self._work.is_abandoned = True
        self._end_reminder()
        for job in self._jobs:
            _cancel(job)

    async def close(self) -> None:
        self.let_go()
        async with self._one_at_a_time:
            await self._conversation.agent.close()

    def _start(self, work: Callable[[], Awaitable[T]]) -> asyncio.Task[T]:
        job = asyncio.create_task(self._in_order(work))
        self._jobs.add(job)
        job.add_done_callback(self._jobs.discard)
        return job

    async def _in_order(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self._one_at_a_time:
            try:
                return await work()
            finally:
                await self._work.catch_up()
                await self.panel.refresh()

    async def _remind(self, asked: Asked) -> None:
        """Asks what an earlier process left open. With an answer the turn goes on, though no prompt waits for it."""
        try:
            if await self._work.asking.put(asked) == "answered":
                self._start(self._go_on)
        except LodgerError as error:
            self._work.narrator.note(str(error))

    async def _go_on(self) -> None:
        try:
            await self._work.catch_up()
            await self._work.turn()
        except Exception as error:  # there is no response to carry it
            self._work.narrator.note(describe(error))

    def _end_reminder(self) -> bool:
        return bool(self._reminder and _cancel(self._reminder))


def _cancel(task: asyncio.Task[object]) -> bool:
    """Only once, or the second would cut short the clearing up after the first."""
    return not task.cancelling() and task.cancel()
