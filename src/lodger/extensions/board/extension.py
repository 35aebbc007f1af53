"""The board as a program and an agent hold it. What does its work is imported on first use."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from lodger.core.errors import UsageError
from lodger.core.text import clip
from lodger.extensions.board.tools import BoardTools
from lodger.runtime.commands import Command, Invocation, Outcome
from lodger.runtime.extension import Extension
from lodger.runtime.tools import ToolSet
from lodger.stores.store import Store

if TYPE_CHECKING:
    from lodger.extensions.board.cards import Cards
    from lodger.extensions.board.task import Column, Comment, Task
    from lodger.extensions.board.worker import AgentFor

_EDITABLE = ("title", "details", "priority", "after", "profile", "review")


class Board(Extension):
    """A queue of tasks in `store`, with hidden tools and `/board` for the owner's sessions.

    max_failures: the attempts in a row that may fail before a task is blocked.
    retry_delay: the seconds before the second attempt. They double for each later one.
    """

    for_subagents = False

    def __init__(self, store: Store, *, max_failures: int = 3, retry_delay: float = 30) -> None:
        if not isinstance(store, Store):
            raise UsageError("Board takes the agent's store, as in Board(SQLiteStore('agent.db')).")
        if not (max_failures >= 1 and retry_delay >= 0):
            raise UsageError("max_failures is at least 1, and retry_delay at least 0.")
        self._store, self._max_failures, self._retry_delay = store, max_failures, retry_delay
        self.tools = [ToolSet("board", BoardTools(self).tools, "tasks for background workers")]
        self.commands = [Command(self._board, usage="[ID | add TITLE | move ID COLUMN | comment ID TEXT]")]

    async def add(
        self,
        title: str,
        details: str = "",
        *,
        after: Iterable[str] = (),
        priority: int = 0,
        profile: str | None = None,
        repository: str | os.PathLike[str] | None = None,
        review: bool = False,
        status: Column = "todo",
        key: str = "",
        is_outside: bool = False,
    ) -> Task:
        """With the `key` of an earlier task, it gives that one and adds nothing."""
        if status not in ("backlog", "todo"):
            raise UsageError("A new task goes to backlog or todo.")
        folder = os.path.realpath(repository) if repository else None
        about = {"priority": priority, "profile": profile, "review": review, "key": key, "is_outside": is_outside}
        return await self._cards.add(
            title=_one_line(title),
            details=details,
            after=_ids(after),
            repository=folder,
            machine=folder and self._store.machine,
            status=status,
            **about,
        )

    async def tasks(self) -> list[Task]:
        """Oldest first."""
        return list((await self._cards.all()).values())

    async def get(self, id: str) -> Task:
        return await self._cards.get(id)

    async def task_of(self, session: str) -> Task | None:
        """The task that is worked on in this session."""
        return await self._cards.of_session(session)

    async def edit(self, id: str, **changes: Any) -> Task:
        """Takes title, details, priority, after, profile and review. A cycle is refused."""
        from lodger.extensions.board.task import MAX_TEXT

        if unknown := changes.keys() - set(_EDITABLE):
            raise UsageError(f"A task's {min(unknown)} can't be edited. These can: {', '.join(_EDITABLE)}.")
        tidy: dict[str, Callable[[Any], Any]] = {"after": _ids, "title": _one_line}
        changes = {name: tidy[name](value) if name in tidy else value for name, value in changes.items()}
        before, task = await self.get(id), await self._cards.change(id, lambda _: changes)
        if task.status == "running" and (task.title, task.details) != (before.title, before.details):
            await self.comment(id, clip(f"The task now reads: {task.title}\n\n{task.details}", MAX_TEXT - 100))
        return task

    async def move(self, id: str, column: Column) -> Task:
        """It stops work that is under way. In `todo`, a task that has been worked on goes on in the same session."""
        from lodger.extensions.board.steering import stop

        if column == "running":
            raise UsageError("Only a worker starts a task. Move it to todo.")
        fresh = {"status": column, "note": "", "failures": 0, "not_before": 0, "is_waiting": False}
        task = await self._cards.change(id, lambda task: {} if task.status == column else fresh)
        await stop(self._store, task)
        return task

    async def comment(self, id: str, text: str, author: str = "user", *, is_outside: bool = False) -> None:
        """The task's agent reads it at its next step."""
        from lodger.extensions.board.steering import pass_on_comments

        await pass_on_comments(self._store, await self._cards.comment(id, author, text, is_outside))

    async def comments(self, id: str) -> list[Comment]:
        return await self._cards.comments((await self.get(id)).id)

    async def remove(self, id: str) -> None:
        """Its session and its workspace stay."""
        from lodger.extensions.board.steering import stop

        await stop(self._store, await self._cards.remove(id))

    async def work(
        self, agent_for: AgentFor, *, until_idle: bool = False, on_change: Callable[[Task], None] | None = None
    ) -> None:
        """Works off tasks, one at a time. Run it in as many processes as you like.

        agent_for: makes the agent for a task. It must have this board and its store, and work in `task.workspace`.
        until_idle: return once nothing can go on without a person.
        on_change: hears of a task when it is begun and when it is put down.
        """
        from lodger.extensions.board.worker import Patience, Worker

        patience = Patience(self._max_failures, self._retry_delay)
        await Worker(self._store, agent_for, patience, on_change or (lambda _: None)).run(until_idle)

    @cached_property
    def _cards(self) -> Cards:
        from lodger.extensions.board.cards import Cards

        return Cards(self._store)

    async def _board(self, invocation: Invocation) -> Outcome | str:
        """Show the work board, or change it."""
        from lodger.extensions.board.command import run

        return await run(self, invocation)


def _ids(after: Iterable[str]) -> tuple[str, ...]:
    from lodger.extensions.board.task import plain_id

    if isinstance(after, str):
        raise UsageError(f"after takes a list of ids, even of one: write [{after!r}].")
    return tuple(dict.fromkeys(map(plain_id, after)))


def _one_line(title: Any) -> Any:
    return " ".join(title.split()) if isinstance(title, str) else title
