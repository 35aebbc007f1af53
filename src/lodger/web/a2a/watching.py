"""A task's changes, as they happen."""

import time
from collections.abc import AsyncIterator

from a2a.types import StreamResponse, Task, TaskArtifactUpdateEvent, TaskState, TaskStatusUpdateEvent
from a2a.utils.constants import TERMINAL_TASK_STATES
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

    async def changes(self, reader: TaskReader, task: Task) -> AsyncIterator[Task | None]:
        """Until it ends or needs input. An approval comes from elsewhere, so that is waited for."""
        await self._following.start()
        last_given = time.monotonic()
        while task.status.state not in (*TERMINAL_TASK_STATES, TaskState.TASK_STATE_INPUT_REQUIRED):
            news = await anext(self._following)
            if isinstance(news, Logged | Rested | None) and (now := await reader.read()) != task:
                last_given, task = time.monotonic(), now
                yield task
            elif isinstance(news, Rested) and news.error:  # no event tells of it, and the message is still queued
                raise InternalError(f"That failed. {self._caller.cause(news.error)}")
            elif time.monotonic() - last_given >= HEARTBEAT_SECONDS:
                last_given = time.monotonic()
                yield None

    async def updates(self, reader: TaskReader, task: Task, shown: Task) -> Updates:
        """First the task as it is `shown`. Its artifacts come before the status that ends it."""
        yield StreamResponse(task=shown)
        async for now in self.changes(reader, task):
            if now is None:
                yield None
                continue
            for artifact in await reader.artifacts():
                made = TaskArtifactUpdateEvent(task_id=now.id, context_id=now.context_id, artifact=artifact, last_chunk=True)
                yield StreamResponse(artifact_update=made)
            change = TaskStatusUpdateEvent(task_id=now.id, context_id=now.context_id, status=now.status)
            yield StreamResponse(status_update=change)
