"""Which tasks could be worked on now. It reads the whole board only when that has changed."""

import time

from lodger.extensions.board.cards import Cards
from lodger.extensions.board.task import Task
from lodger.runtime.answers import unanswered
from lodger.stores.store import Store

_STALE_SECONDS = 15  # bounds how long a change that a kill left unannounced, or an expiry, goes unseen


class Outlook:
    def __init__(self, store: Store) -> None:
        self._cards, self._log = Cards(store), store.log
        self._machine = store.machine
        self._tasks: dict[str, Task] = {}
        self._version, self._read_at = -1, 0.0

    @property
    def expects_more(self) -> bool:
        """Whether a task will come due with no person's doing."""
        return any(task.status == "todo" and not task.awaited(self._tasks) for task in self._ours)

    async def due(self) -> list[Task]:
        """Work that was begun comes first. It is among them even if a living worker has it."""
        version, is_stale = await self._cards.version(), time.monotonic() - self._read_at > _STALE_SECONDS
        if is_stale or version != self._version:
            self._tasks, self._version = await self._cards.all(), version
            self._read_at = time.monotonic() if is_stale else self._read_at
        tasks, now = self._tasks, time.time()
        begun = [task for task in self._ours if task.status == "running" and await self._can_go_on(task, is_stale)]
        ready = [t for t in self._ours if t.status == "todo" and t.not_before <= now and not t.awaited(tasks)]
        return [*begun, *sorted(ready, key=lambda task: -task.priority)]

    @property
    def _ours(self) -> list[Task]:
        return [
            task
            for task in self._tasks.values()
            if None in (task.machine, self._machine) or task.machine == self._machine
        ]

    async def _can_go_on(self, task: Task, look_closely: bool) -> bool:
        if not task.is_waiting or not (info := await self._log.info(task.session)) or info.status != "paused":
            return True
        if not (look_closely or await self._log.inbox(info.id)):
            return False
        return not await unanswered(self._log, info.id, await self._log.load(info.id))
