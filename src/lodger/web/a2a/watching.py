"""A task's changes, as they happen."""

import time
from collections.abc import AsyncIterator, Collection

from a2a.types import StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent
from a2a.utils.constants import INTERRUPTED_TASK_STATES, TERMINAL_TASK_STATES
from a2a.utils.errors import InternalError

from lodger.core.events import Logged
from lodger.service.audience import Rested
from lodger.web.a2a.tasks import TaskReader
from lodger.web.callers import Caller
from lodger.web.following import HEARTBEAT_SECONDS, Following

Updates = AsyncIterator[StreamResponse | None]  # None asks for a heartbeat


class Watch:
    """Make it before a message is sent: it counts as a stream, and so may be refused."""

    def __init__(self, caller: Caller, session: str, head: int) -> None:
        self._caller = caller
        self._following = Following(caller, session, head)

    async def until_it_rests(self, reader: TaskReader) -> Task:
        task = await reader.read()
        async for now in self._changes(reader, task, TERMINAL_TASK_STATES | INTERRUPTED_TASK_STATES):
            task = now or task
        return task

    async def updates(self, reader: TaskReader, task: Task) -> Updates:
        """Until it ends or needs the caller. A person's approval comes from elsewhere, so that is waited for."""
        yield StreamResponse(task=task)
        async for now in self._changes(reader, task, TERMINAL_TASK_STATES | {TaskState.TASK_STATE_INPUT_REQUIRED}):
            if now is None:
                yield None
                continue
            for artifact in await reader.artifacts():
                made = TaskArtifactUpdateEvent(
                    task_id=now.id, context_id=now.context_id, artifact=artifact, last_chunk=True
                )
                yield StreamResponse(artifact_update=made)
            change = TaskStatusUpdateEvent(task_id=now.id, context_id=now.context_id, status=now.status)
            yield StreamResponse(status_update=change)

    async def _changes(self, reader: TaskReader, task: Task, last: Collection[int]) -> AsyncIterator[Task | None]:
        await self._following.start()
        last_given = time.monotonic()
        while task.status.state not in last:
            news = await anext(self._following)
            if isinstance(news, Logged | Rested | None) and (now := await reader.read()).status != task.status:
                last_given, task = time.monotonic(), now
                yield task
            elif isinstance(news, Rested) and news.error:  # no event tells of it, and the message is still queued
                raise InternalError(f"That failed. {self._caller.cause(news.error)}")
            elif time.monotonic() - last_given >= HEARTBEAT_SECONDS:
                last_given = time.monotonic()
                yield None
