"""A task, as it is stored. Add fields with defaults, and change none."""

from collections.abc import Mapping
from typing import Literal, get_args

from msgspec import Struct

from lodger.core.errors import UsageError

Column = Literal["backlog", "todo", "running", "blocked", "review", "done"]
COLUMNS: tuple[Column, ...] = get_args(Column)
MAX_TITLE, MAX_TEXT, MAX_AFTER = 200, 50_000, 200


class Task(Struct, frozen=True, kw_only=True):
    """Workers take those in `todo` whose `after` are all done, highest `priority` first.

    profile: whose settings its agent has. By default those of the worker.
    repository: a folder in a git repository, of which it gets a worktree. Without one it gets an empty folder.
    review: when it is finished it goes to `review`, for a person to move on.
    note: why it is blocked, what it waits for, or how its last attempt failed.
    """

    id: str
    title: str
    details: str = ""
    status: Column = "todo"
    priority: int = 0
    after: tuple[str, ...] = ()
    profile: str | None = None
    repository: str | None = None
    review: bool = False
    parent: str | None = None  # the task that it was split from
    key: str = ""
    is_outside: bool = False  # some of its text was written after reading outside content
    created: float = 0
    updated: float = 0
    note: str = ""
    result: str = ""
    comments: int = 0
    # What its workers keep.
    session: str = ""
    workspace: str | None = None
    branch: str | None = None
    machine: str | None = None  # that has its repository or its workspace, where several share the board
    round: int = 0  # each is one turn of its session
    failures: int = 0  # in a row
    not_before: float = 0
    is_waiting: bool = False  # for a person's answer

    def __post_init__(self) -> None:
        if not (isinstance(self.title, str) and self.title.strip() and len(self.title) <= MAX_TITLE):
            raise UsageError(f"A task needs a title of up to {MAX_TITLE} characters. Put the rest in its details.")
        if not isinstance(self.details, str) or len(self.details) > MAX_TEXT:
            raise UsageError(f"A task's details are text of up to {MAX_TEXT:,} characters.")
        if not (isinstance(self.priority, int) and abs(self.priority) <= 1_000):
            raise UsageError(f"A priority is a whole number from -1,000 to 1,000, not {self.priority!r:.40}.")
        if len(self.after) > MAX_AFTER:
            raise UsageError(f"A task can wait for at most {MAX_AFTER} others.")
        if self.status not in COLUMNS:
            raise UsageError(f"There is no column {self.status!r:.40}. There are: {', '.join(COLUMNS)}.")

    def awaited(self, tasks: Mapping[str, "Task"]) -> list[str]:
        """Those of `after` that are not done."""
        return [id for id in self.after if id in tasks and tasks[id].status != "done"]


class Comment(Struct, frozen=True):
    author: str
    text: str
    time: float


def plain_id(id: object) -> str:
    """People write #12."""
    return str(id).strip().removeprefix("#")


def cycle_through(task: Task, tasks: Mapping[str, Task]) -> list[str] | None:
    """The ids on a way from the task back to itself, if there is one."""
    came_from, front = dict[str, str](), [task.id]
    while front:
        id = front.pop()
        for earlier in task.after if id == task.id else tasks[id].after:
            if earlier == task.id:
                way = [id]
                while way[-1] != task.id:
                    way.append(came_from[way[-1]])
                return [*way[::-1], task.id]
            if earlier in tasks and earlier not in came_from:
                came_from[earlier] = id
                front.append(earlier)
    return None
