"""The A2A SDK's own client, with the few words that a test needs."""

from uuid import uuid4

from a2a.client import ClientConfig, create_client
from a2a.helpers import get_message_text
from a2a.types import CancelTaskRequest, GetTaskRequest, Message, Part, Role, SendMessageRequest, TaskState
from support.http_api import until


class Peer:
    def __init__(self, blocking, streaming):
        self.sdk, self.streaming = blocking, streaming

    @classmethod
    async def of(cls, http):
        url = str(http.base_url)
        return cls(*[await create_client(url, ClientConfig(httpx_client=http, streaming=way)) for way in (False, True)])

    async def send(self, *parts, wait=True, **fields):
        request = request_of(*parts, **fields)
        request.configuration.return_immediately = not wait
        [response] = [each async for each in self.sdk.send_message(request)]
        return response.task

    def stream(self, *parts, **fields):
        return self.streaming.send_message(request_of(*parts, **fields))

    async def get(self, task):
        return await self.sdk.get_task(GetTaskRequest(id=task.id))

    async def cancel(self, task):
        return await self.sdk.cancel_task(CancelTaskRequest(id=task.id))

    async def comes_to(self, task, wanted):
        async def look():
            return now if state(now := await self.get(task)) == wanted else None

        return await until(look)


def request_of(*parts, **fields):
    parts = [Part(text=part) if isinstance(part, str) else part for part in parts]
    fields = {"message_id": str(uuid4()), "role": Role.ROLE_USER} | fields
    return SendMessageRequest(message=Message(parts=parts, **fields))


def state(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_").lower()


def status_text(task):
    return get_message_text(task.status.message)


def answer(task):
    assert state(task) == "completed", task
    return task.artifacts[0].parts[0].text
