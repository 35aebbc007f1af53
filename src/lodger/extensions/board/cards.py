"""The tasks in the store. Each change is one write, made under a lock that dies with its process."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import msgspec
from msgspec.structs import asdict, replace

from lodger.core.errors import LodgerError, UsageError
from lodger.core.text import mend
from lodger.extensions.board.task import MAX_TEXT, Comment, Task, cycle_through, plain_id
from lodger.stores.store import Lock, Store

_TASKS, _COMMENTS, _BOARD = "board.tasks", "board.comments", "board"
_MAX_TASKS, _MAX_COMMENTS = 10_000, 500
_LOCK_SECONDS = 30


class NoSuchTask(UsageError):
    def __init__(self, id: str) -> None:
        super().__init__(f"There is no task {id!r:.40} on the board.")


class Cards:
    def __init__(self, store: Store) -> None:
        self._log, self._records = store.log, store.records

    async def all(self) -> dict[str, Task]:
        """Oldest first."""
        tasks = msgspec.convert([record.value for record in await self._records.scan(_TASKS)], list[Task])
        return {task.id: task for task in sorted(tasks, key=lambda task: int(task.id))}

    async def find(self, id: str) -> Task | None:
        record = await self._records.get(_TASKS, mend(plain_id(id)))
        return msgspec.convert(record.value, Task) if record else None

    async def get(self, id: str) -> Task:
        if task := await self.find(id):
            return task
        raise NoSuchTask(id)

    async def of_session(self, session: str) -> Task | None:
        found = re.fullmatch(r"task-(\d+)-\w+", session)
        task = await self.find(found[1]) if found else None
        return task if task and task.session == session else None

    async def version(self) -> int:
        """It grows with every change, unless a kill came between the two. Asking is cheaper than `all`."""
        record = await self._records.get(_BOARD, "changed")
        return record.version if record else 0

    async def add(self, **fields: Any) -> Task:
        """With the `key` of an earlier task, it gives that one."""
        async with self._locked():
            tasks, now = await self.all(), time.time()
            if earlier := next((each for each in tasks.values() if each.key and each.key == fields.get("key")), None):
                return earlier
            if len(tasks) >= _MAX_TASKS:
                raise UsageError(
                    f"The board holds {_MAX_TASKS:,} tasks, which is the limit. Remove some that are done."
                )
            _check_after(Task(id="", **fields), tasks)
            id = str(await self._records.put(_BOARD, "numbered", None))  # no version is ever given twice
            return await self._put(Task(id=id, created=now, session=f"task-{id}-{os.urandom(3).hex()}", **fields))

    async def change(self, id: str, changes: Callable[[Task], dict[str, Any]]) -> Task:
        """`changes` sees the task as it is under the lock."""
        async with self._locked():
            before = await self.get(id)
            if (after := Task(**asdict(before) | changes(before))) == before:
                return before
            if after.after != before.after:
                _check_after(after, await self.all())
            return await self._put(after)

    async def remove(self, id: str) -> Task:
        async with self._locked():
            task = await self.get(id)
            unfinished = [each for each in (await self.all()).values() if each.status != "done"]
            if later := [each.id for each in unfinished if task.id in each.after]:
                raise UsageError(f"Task {later[0]} waits for task {task.id}. Change or remove that first.")
            for record in await self._records.scan(_COMMENTS, f"{task.id}/"):
                await self._records.delete(_COMMENTS, record.key)
            await self._records.delete(_TASKS, task.id)
            await self._records.put(_BOARD, "changed", None)
            return task

    async def comments(self, id: str) -> list[Comment]:
        return [msgspec.convert(record.value, Comment) for record in await self._records.scan(_COMMENTS, f"{id}/")]

    async def comment(self, id: str, author: str, text: str, is_outside: bool) -> Task:
        if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TEXT):
            raise UsageError(f"A comment is text of up to {MAX_TEXT:,} characters.")
        async with self._locked():
            task = await self.get(id)
            if (count := len(await self.comments(task.id))) >= _MAX_COMMENTS:
                raise UsageError(f"Task {task.id} has {_MAX_COMMENTS} comments, which is the limit.")
            task = await self._put(replace(task, comments=count + 1, is_outside=task.is_outside or is_outside))
            await self._records.put(_COMMENTS, f"{task.id}/{count:04}", Comment(author, text, time.time()))
            return task

    async def claim(self, id: str) -> Lock | None:
        """The right to work on a task. None while a living worker has it."""
        return await self._log.lock(f"\nboard/{id}")

    async def _put(self, task: Task) -> Task:
        task = replace(task, updated=time.time())
        await self._records.put(_TASKS, task.id, task)
        await self._records.put(_BOARD, "changed", None)
        return task

    @asynccontextmanager
    async def _locked(self) -> AsyncIterator[None]:
        deadline = time.monotonic() + _LOCK_SECONDS
        while not (lock := await self._log.lock("\nboard")):
            if time.monotonic() > deadline:
                raise LodgerError(f"Another process has held the board for {_LOCK_SECONDS} s. It may be stopped.")
            await asyncio.sleep(0.005)
        try:
            yield
        finally:
            await lock.release()


def _check_after(task: Task, tasks: dict[str, Task]) -> None:
    known = tasks[task.id].after if task.id in tasks else ()  # one that was done may have been removed since
    if unknown := [id for id in task.after if id not in tasks and id not in known]:
        raise NoSuchTask(unknown[0])
    if way := cycle_through(task, tasks):
        raise UsageError(f"That would make a cycle, in which each task waits for the next: {' → '.join(way)}.")
