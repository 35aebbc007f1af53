"""ListTasks."""

from contextlib import suppress
from typing import Any

from a2a.types import ListTasksRequest, Task
from a2a.utils import task as paging
from a2a.utils.constants import DEFAULT_LIST_TASKS_PAGE_SIZE
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError
from google.protobuf.json_format import MessageToDict

from lodger.web.a2a import receipts
from lodger.web.a2a.tasks import TaskReader
from lodger.web.callers import Caller

MAX_CONTEXTS = 200


async def list_tasks(caller: Caller, request: ListTasksRequest) -> dict[str, Any]:
    """The latest to change comes first. It is a dict since Protobuf would leave out the fields that are empty."""
    size = request.page_size if request.HasField("page_size") else DEFAULT_LIST_TASKS_PAGE_SIZE
    paging.validate_page_size(size)
    paging.validate_history_length(request)
    cursor = paging.decode_list_tasks_cursor(request.page_token)
    if request.page_token and not cursor:
        raise InvalidParamsError("That pageToken is not one that this list gave.")
    found = [each for session in await _sessions(caller, request) for each in await _tasks_in(caller, session)]
    found = [(task, reader) for task, reader in found if _is_wanted(task, request)]
    found.sort(key=lambda each: _place(each[0]).sort_key(), reverse=True)
    rest = [each for each in found if not cursor or _place(each[0]).sort_key() < cursor.sort_key()]
    page = [await reader.in_full(task, with_artifacts=request.include_artifacts) for task, reader in rest[:size]]
    return {
        "tasks": [MessageToDict(paging.apply_history_length(task, request)) for task in page],
        "nextPageToken": paging.encode_list_tasks_cursor(_place(page[-1])) if rest[size:] else "",
        "pageSize": size,
        "totalSize": len(found),
    }


async def _sessions(caller: Caller, request: ListTasksRequest) -> list[str]:
    if request.context_id:
        return [await receipts.session_for(caller, request.context_id)]
    sessions = await caller.store.log.sessions(scope=caller.scope)
    return [each.id for each in sessions if receipts.is_context(each.id)][:MAX_CONTEXTS]


async def _tasks_in(caller: Caller, session: str) -> list[tuple[Task, TaskReader]]:
    """The log is read once for them all."""
    events, found = await caller.store.log.read(session), []
    for first in (each for each in await receipts.receipts_in(caller.store, session) if each.begins_task):
        reader = TaskReader(caller, first)
        reader.take_in(events)
        with suppress(TaskNotFoundError):
            found.append((await reader.read(), reader))
    return found


def _is_wanted(task: Task, request: ListTasksRequest) -> bool:
    is_recent = task.status.timestamp.ToNanoseconds() >= request.status_timestamp_after.ToNanoseconds()
    return is_recent and (not request.status or task.status.state == request.status)


def _place(task: Task) -> paging.ListTasksCursor:
    return paging.ListTasksCursor(task.status.timestamp.ToNanoseconds(), task.id)
