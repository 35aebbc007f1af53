"""`/board`."""

from typing import cast

from lodger.core.errors import UsageError
from lodger.extensions.board.extension import Board
from lodger.extensions.board.task import Column
from lodger.extensions.board.wording import in_full, listed
from lodger.extensions.board.workspaces import repository_at
from lodger.runtime.commands import Invocation, Table

_USAGE = "Write /board, or /board with an id, add TITLE, move ID COLUMN or comment ID TEXT."


async def run(board: Board, invocation: Invocation) -> Table | str:
    scope, folder = await invocation.session.whose()
    if scope:
        raise UsageError("The board is the owner's.")
    match invocation.text.split(maxsplit=2):
        case []:
            rows = [row for _, row in listed(await board.tasks())]
            if not rows:
                return "The board is empty. /board add TITLE"
            return Table(("Task", "Column", "Title", "Remark"), rows)
        case ["add", _, *_]:
            title, _, details = invocation.text.removeprefix("add").strip().partition("\n")
            task = await board.add(title, details.strip(), repository=repository_at(folder))
            return f"It is task {task.id}. `lodger serve` or `lodger worker` does it."
        case ["move", id, column]:
            task = await board.move(id, cast(Column, column.strip().lower()))
            return f"Task {task.id} is in {task.status}."
        case ["comment", id, text]:
            await board.comment(id, text)
            return "Noted."
        case [id] if id.removeprefix("#").isdigit():
            text = in_full(await board.get(id), await board.comments(id))
            return "\n".join(f"    {line}" for line in text.splitlines())  # as code, so that it stays text
    raise UsageError(_USAGE)
