"""What an agent can do with the board.

Completing, blocking and splitting only note a verdict. The worker acts on that once the turn has ended, so that no task
begins while one that it waits for is still changing files.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from lodger.core.events import ToolResult
from lodger.runtime.context import Context
from lodger.runtime.tools import Tool, ToolError

if TYPE_CHECKING:
    from lodger.extensions.board.extension import Board
    from lodger.extensions.board.task import Task

VERDICT = "board.verdict"
_MAX_PARTS = 50  # of one task, with the parts of its parts
Title = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"\S")]
Words = Annotated[str, Meta(max_length=50_000)]


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    title: Title
    details: Words = ""
    after: Annotated[tuple[int, ...], Meta(description="The numbers, from 1, of earlier parts that it needs")] = ()


class Verdict(Struct, frozen=True):
    round: int
    kind: Literal["complete", "block", "split"]
    text: str = ""
    parts: tuple[Part, ...] = ()


class BoardTools:
    def __init__(self, board: Board) -> None:
        self._board = board
        self.tools = [
            Tool(self.list_tasks, read_only=True, repeatable=True),
            Tool(self.comment_on_task, outward=False),
            *(Tool(each, repeatable=True, outward=False) for each in (self.complete_task, self.block_task)),
            *(Tool(each, repeatable=True) for each in (self.add_task, self.split_task)),  # they act later, unwatched
        ]

    async def add_task(
        self,
        context: Context,
        title: Title,
        details: Annotated[Words, "A worker has nothing else, so it must stand alone"] = "",
        after: Annotated[tuple[str, ...], "The ids of tasks that must be done first"] = (),
        priority: int = 0,
        review: Annotated[bool, "A person checks the result"] = False,
    ) -> str:
        """Put a task on the work board, for an agent to do in the background, in a workspace of its own."""
        from lodger.extensions.board.workspaces import repository_at

        await _must_be_owners(context)
        if await self._board.task_of(context.session_id):
            raise ToolError("Within a task, use split_task.")
        task = await self._board.add(
            title,
            details,
            after=after,
            priority=priority,
            review=review,
            repository=repository_at((await context.info()).folder),
            key=f"{context.session_id}/{context.call_id}",
            is_outside=context.has_read_outside,
        )
        return f"It is task {task.id}. `lodger serve` or `lodger worker` does it."

    async def list_tasks(self, context: Context, id: Annotated[str, "For one in full"] = "") -> ToolResult:
        """Show the work board's tasks, or one with its result and comments."""
        from lodger.extensions.board.wording import in_full, listed

        await _must_be_owners(context)
        if id:
            task = await self._board.get(id)
            return ToolResult.of(in_full(task, await self._board.comments(id)), outside=task.is_outside)
        shown = listed(await self._board.tasks())
        lines = "\n".join(" | ".join(row) for _, row in shown)
        return ToolResult.of(lines or "The board is empty.", outside=any(task.is_outside for task, _ in shown))

    async def comment_on_task(self, context: Context, id: str, text: Words) -> None:
        """Leave a comment on a task of the work board."""
        await _must_be_owners(context)
        await self._board.comment(id, text, context.session_id, is_outside=context.has_read_outside)

    async def complete_task(self, context: Context, result: Words) -> str:
        """Say that your task on the board is done, with what a person or a later task needs to know."""
        return await self._decide(context, "complete", result)

    async def block_task(self, context: Context, reason: Words) -> str:
        """Say that your task on the board can't go on without a person, and why."""
        return await self._decide(context, "block", reason)

    async def split_task(
        self, context: Context, parts: Annotated[list[Part], Meta(min_length=1, max_length=20)]
    ) -> str:
        """Split your task on the board into parts for other workers. You go on with their results."""
        if any(not 0 < each < number for number, part in enumerate(parts, 1) for each in part.after):
            raise ToolError("A part can come only after parts that are listed before it.")
        task = await self._board.task_of(context.session_id)
        if task and _count_parts(task, await self._board.tasks()) + len(parts) > _MAX_PARTS:
            raise ToolError(f"That would make over {_MAX_PARTS} parts of one task. Do it, or block it.")
        return await self._decide(context, "split", parts=tuple(parts))

    async def _decide(
        self,
        context: Context,
        kind: Literal["complete", "block", "split"],
        text: str = "",
        parts: tuple[Part, ...] = (),
    ) -> str:
        if not (task := await self._board.task_of(context.session_id)) or task.status != "running":
            raise ToolError("This session is not at work on a task of the board.")
        await context.save(VERDICT, Verdict(task.round, kind, text, parts))
        return "That takes effect when you end your turn. End it now."


def _count_parts(task: Task, oldest_first: list[Task]) -> int:
    """Of the whole that this task is, or is a part of."""
    whole_of: dict[str, str] = {}
    for each in oldest_first:
        whole_of[each.id] = whole_of.get(each.parent, each.parent) if each.parent else each.id
    return list(whole_of.values()).count(whole_of[task.id]) - 1


async def _must_be_owners(context: Context) -> None:
    if (await context.info()).scope:
        raise ToolError("The board is the owner's, since its tasks run with the owner's rights.")
