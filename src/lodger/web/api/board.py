"""The work board, which is the owner's."""

from typing import Annotated, Literal

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType
from msgspec.structs import asdict

from lodger.core.text import clip
from lodger.extensions.board import task as stored
from lodger.extensions.board.cards import NoSuchTask
from lodger.extensions.board.extension import Board
from lodger.extensions.board.task import Column, Comment
from lodger.extensions.board.workspaces import repository_at
from lodger.profile.home import find_home
from lodger.web.api.shapes import Listing, Name, PathText, Strict, existing_folder
from lodger.web.callers import Caller
from lodger.web.refusals import invalid, missing

Ids = Annotated[tuple[Name, ...], Meta(max_length=stored.MAX_AFTER)]


class NewTask(Strict, frozen=True):
    """With a `repository`, an absolute path, it is done in a worktree of that."""

    title: str
    details: str = ""
    after: Ids = ()
    priority: int = 0
    profile: Name | None = None
    repository: PathText | None = None
    review: bool = False
    status: Literal["backlog", "todo"] = "todo"


class TaskChanges(Strict, frozen=True):
    """What is left out stays. A new `status` stops work that is under way."""

    title: str | UnsetType = UNSET
    details: str | UnsetType = UNSET
    after: Ids | UnsetType = UNSET
    priority: int | UnsetType = UNSET
    profile: Name | UnsetType | None = UNSET
    review: bool | UnsetType = UNSET
    status: Literal["backlog", "todo", "blocked", "review", "done"] | UnsetType = UNSET


class NewComment(Strict, frozen=True):
    text: str


class Task(Struct, frozen=True):
    """`session` is null until it has been begun. One that `is_waiting` has an approval or a question open."""

    id: str
    title: str
    status: Column
    priority: int
    after: tuple[str, ...]
    profile: str | None
    review: bool
    parent: str | None
    note: str
    is_waiting: bool
    comments: int
    session: str | None
    created: float
    updated: float


class TaskInFull(Task, frozen=True):
    details: str
    result: str
    repository: str | None
    workspace: str | None
    branch: str | None
    machine: str | None
    thread: list[Comment]


async def list_tasks(caller: Caller) -> Listing[Task]:
    """Oldest first."""
    return Listing([_shown(task) for task in await _board(caller).tasks()])


async def add_task(caller: Caller, body: NewTask) -> Task:
    """Puts a task on the board. An Idempotency-Key counts only once."""
    board, fields = _board(caller), caller.config.mask(asdict(body))
    fields["repository"] = body.repository and repository_at(existing_folder(body.repository))
    if body.repository and not fields["repository"]:
        raise invalid(f"{body.repository!r:.200} is not in a git repository.")
    find_home(body.profile)
    return _shown(await board.add(**fields, key=caller.idempotency_key and f"api:{caller.idempotency_key}"))


async def get_task(caller: Caller, id: str) -> TaskInFull:
    """With its details, its result and its comments."""
    task = await _own(caller, id)
    more = {
        name: getattr(task, name)
        for name in ("details", "result", "repository", "workspace", "branch", "machine", "note")
    }
    return TaskInFull(**asdict(_shown(task)) | more, thread=await _board(caller).comments(id))


async def change_task(caller: Caller, id: str, body: TaskChanges) -> Task:
    """Edits a task, or moves it. A cycle of dependencies is refused."""
    await _own(caller, id)
    board, changes = _board(caller), caller.config.mask(msgspec.to_builtins(body))
    find_home(changes.get("profile"))
    column = changes.pop("status", None)
    task = await board.edit(id, **changes)
    return _shown(await board.move(id, column) if column else task)


async def comment_on_task(caller: Caller, id: str, body: NewComment) -> None:
    """Its agent reads it at its next step."""
    await _own(caller, id)
    await _board(caller).comment(id, caller.config.mask(body.text))


async def remove_task(caller: Caller, id: str) -> None:
    """Its session and its folder stay."""
    await _own(caller, id)
    await _board(caller).remove(id)


def _board(caller: Caller) -> Board:
    caller.must_be_owner("use the board")
    return caller.config.profile.board()


async def _own(caller: Caller, id: str) -> stored.Task:
    try:
        return await _board(caller).get(id)
    except NoSuchTask:
        raise missing("task") from None


def _shown(task: stored.Task) -> Task:
    brief = {"session": task.session if task.round else None, "note": clip(task.note, 300)}
    return msgspec.convert(asdict(task) | brief, Task)
