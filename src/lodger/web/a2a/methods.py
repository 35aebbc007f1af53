"""The methods that concern one task."""

from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    SendMessageResponse,
    SubscribeToTaskRequest,
    Task,
    TaskState,
)
from a2a.utils.constants import TERMINAL_TASK_STATES
from a2a.utils.errors import PushNotificationNotSupportedError, TaskNotCancelableError, UnsupportedOperationError
from a2a.utils.task import apply_history_length, validate_history_length

from lodger.conversation.lookup import handle
from lodger.web.a2a import receipts
from lodger.web.a2a.delivery import Submission
from lodger.web.a2a.tasks import TaskReader
from lodger.web.a2a.watching import Updates, Watch
from lodger.web.callers import Caller


async def send_message(caller: Caller, request: SendMessageRequest) -> SendMessageResponse:
    submission = await _submission(caller, request)
    watch = None if request.configuration.return_immediately else Watch(caller, submission.session, submission.head)
    reader = await submission.deliver()
    task = await (watch.until_it_rests(reader) if watch else reader.read())
    return SendMessageResponse(task=apply_history_length(await reader.in_full(task), request.configuration))


async def stream_message(caller: Caller, request: SendMessageRequest) -> Updates:
    submission = await _submission(caller, request)
    watch = Watch(caller, submission.session, submission.head)
    reader = await submission.deliver()
    task = await reader.in_full(await reader.read())
    return watch.updates(reader, apply_history_length(task, request.configuration))


async def subscribe(caller: Caller, request: SubscribeToTaskRequest) -> Updates:
    reader = await TaskReader.of(caller, request.id)
    watch = Watch(caller, reader.first.session, (await caller.session(reader.first.session)).head)
    task = await reader.read()
    if task.status.state in TERMINAL_TASK_STATES:
        raise UnsupportedOperationError("That task has ended. GetTask says how.")
    return watch.updates(reader, await reader.in_full(task))


async def get_task(caller: Caller, request: GetTaskRequest) -> Task:
    validate_history_length(request)
    reader = await TaskReader.of(caller, request.id)
    return apply_history_length(await reader.in_full(await reader.read()), request)


async def cancel_task(caller: Caller, request: CancelTaskRequest) -> Task:
    """One that has not begun is taken back, which leaves the task at work alone."""
    reader = await TaskReader.of(caller, request.id)
    session = handle(caller.config.profile, reader.first.session)
    if await session.withdraw(reader.first.key):
        await receipts.note_withdrawal(caller.store, reader.first)
    elif (await reader.read()).status.state not in TERMINAL_TASK_STATES:
        await session.cancel()
    task = await reader.read()
    if task.status.state in (TaskState.TASK_STATE_COMPLETED, TaskState.TASK_STATE_FAILED):
        raise TaskNotCancelableError("That task has ended already.")
    return await reader.in_full(task)


async def _submission(caller: Caller, request: SendMessageRequest) -> Submission:
    if request.configuration.HasField("task_push_notification_config"):
        raise PushNotificationNotSupportedError
    validate_history_length(request.configuration)
    return await Submission.of(caller, request.message)
