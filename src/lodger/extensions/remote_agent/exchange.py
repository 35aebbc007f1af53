"""One entry into the tool: send or take up, follow the task, and say how it came out."""

import asyncio
import time
from contextlib import suppress
from hashlib import sha256
from uuid import uuid4

from a2a.client import Client, ClientCallContext
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    ListTasksRequest,
    Message,
    Part,
    Role,
    SendMessageRequest,
    Task,
    TaskState,
)
from a2a.utils.constants import MAX_LIST_TASKS_PAGE_SIZE, TERMINAL_TASK_STATES
from a2a.utils.errors import A2AError, TaskNotCancelableError, TaskNotFoundError
from google.protobuf.json_format import ParseError
from msgspec.structs import replace

from lodger.core.deltas import Notice
from lodger.core.errors import UsageError
from lodger.core.events import Input, ToolResult
from lodger.core.text import clip, harmless, one_line
from lodger.extensions.remote_agent.address import Address
from lodger.extensions.remote_agent.connection import RemoteError, Unavailable, connected
from lodger.extensions.remote_agent.link import TOPIC, Link, link_of
from lodger.extensions.remote_agent.parts import text_of
from lodger.runtime.context import Context
from lodger.runtime.tools import Wait

MAX_QUESTION_CHARACTERS = 4_000
_MAX_ERROR_CHARACTERS = 2_000
_OUTAGE_SECONDS = 60
_CANCEL_SECONDS = 4
_FAILURES = RemoteError, A2AError, ParseError, ValueError  # the SDK raises the last two for what is not A2A
_ENDINGS = {
    TaskState.TASK_STATE_FAILED: "Its task failed.",
    TaskState.TASK_STATE_CANCELED: "Its task was cancelled.",
    TaskState.TASK_STATE_REJECTED: "It rejected the task.",
}


class Exchange:
    _client: Client

    def __init__(self, address: Address, context: Context) -> None:
        self._address = address
        self._context = context
        self._link = link_of(context.state)
        self._awaited = ""  # what the task last said that it needs permission for

    async def carry(self, prompt: str, seconds: float) -> ToolResult | Wait:
        try:
            async with asyncio.timeout(seconds), connected(self._address) as self._client:
                task = await (self._take_up() if self._link.is_open else self._begin(prompt, seconds))
                if self._context.answer is not None and self._is_as_asked(task):
                    task = await self._answer(task, self._context.answer, seconds)
                return await self._outcome(await self._follow(task))
        except TimeoutError:
            return self._failure(f"It gave no answer within {seconds:g} s. {self._awaited}")
        except _FAILURES as error:
            return self._failure(str(error))

    async def cancel(self) -> None:
        try:
            async with asyncio.timeout(_CANCEL_SECONDS), connected(self._address) as self._client:
                with suppress(TaskNotCancelableError, TaskNotFoundError):
                    await self._client.cancel_task(CancelTaskRequest(id=self._link.task_id or (await self._find()).id))
        except (TimeoutError, *_FAILURES):
            self._context.emit(Notice(f"The remote agent {self._address.name} could not be told to stop."))
        with suppress(UsageError):  # another process has the session
            await self._save(replace(self._link, is_open=False))

    async def _begin(self, prompt: str, seconds: float) -> Task:
        await self._save(Link(str(uuid4()), context_id=self._link.context_id, is_open=True))
        return await self._send(self._link.message_id, prompt, seconds)

    async def _take_up(self) -> Task:
        return await self._get() if self._link.task_id else await self._note(await self._find())

    async def _find(self) -> Task:
        """For a message whose response never came. Few agents drop a repeat, so it is not sent again."""
        request = ListTasksRequest(page_size=MAX_LIST_TASKS_PAGE_SIZE, include_artifacts=True)
        with suppress(A2AError, NotImplementedError):
            for task in (await self._client.list_tasks(request)).tasks:
                if any(each.message_id == self._link.message_id for each in task.history):
                    return task
        raise RemoteError("Lodger was interrupted while it sent the task, which may or may not have arrived.")

    async def _answer(self, task: Task, text: str, seconds: float) -> Task:
        """The same answer to the same question has the same id, in case a crash has it sent twice."""
        return await self._send(sha256(f"{task.id} {_stamp(task)}".encode()).hexdigest()[:32], text, seconds)

    async def _send(self, id: str, text: str, seconds: float) -> Task:
        link = self._link
        message = Message(
            message_id=id,
            role=Role.ROLE_USER,
            parts=[Part(text=text)],
            task_id=link.task_id,
            context_id=link.context_id,
        )
        patience = ClientCallContext(timeout=seconds)  # some agents respond only once they have finished
        [response] = [
            each async for each in self._client.send_message(SendMessageRequest(message=message), context=patience)
        ]
        if response.HasField("task"):
            return await self._note(response.task)
        task = Task(id=link.task_id, context_id=response.message.context_id, history=[response.message])
        task.status.state = TaskState.TASK_STATE_COMPLETED  # it had no need of a task
        task.status.message.CopyFrom(response.message)
        return await self._note(task)

    async def _follow(self, task: Task) -> Task:
        """Looks less often as time goes by, so that the wait adds about a tenth, and at most two seconds."""
        began = time.monotonic()
        while task.status.state not in TERMINAL_TASK_STATES:
            if task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED and not self._is_as_asked(task):
                break
            if task.status.state == TaskState.TASK_STATE_AUTH_REQUIRED:
                self._mention(one_line(harmless(text_of(task.status.message.parts)), 300))
            await asyncio.sleep(min(0.05 + (time.monotonic() - began) / 10, 2))
            task = await self._get()
        return task

    async def _get(self) -> Task:
        """Outlasts a restart of the other side."""
        give_up = time.monotonic() + _OUTAGE_SECONDS
        while True:
            try:
                return await self._client.get_task(GetTaskRequest(id=self._link.task_id, history_length=1))
            except Unavailable:
                if time.monotonic() > give_up:
                    raise
            await asyncio.sleep(1)

    async def _outcome(self, task: Task) -> ToolResult | Wait:
        said = text_of(task.status.message.parts)
        if task.status.state == TaskState.TASK_STATE_INPUT_REQUIRED:
            question = clip(said or _work_of(task) or "It needs more input.", MAX_QUESTION_CHARACTERS)
            # An unanswered question is quoted to the parent's model, so it counts as read from here on.
            await self._context.append(Input.of(question, delivery="quiet", author=self._address.name, outside=True))
            return Wait(question, {"asked": _stamp(task)})
        await self._save(replace(self._link, is_open=False, task_id=task.id))
        if ending := _ENDINGS.get(task.status.state):
            return self._failure(f"{ending} {said}")
        answer = "\n\n".join(dict.fromkeys(filter(None, [_work_of(task), said]))) or _last_words(task)
        return ToolResult.of(answer, outside=True)

    def _is_as_asked(self, task: Task) -> bool:
        """Whether it still stands where it stood when its question was passed on."""
        return bool(self._context.wait_state) and self._context.wait_state["asked"] == _stamp(task)

    def _mention(self, need: str) -> None:
        if (awaited := f"It waits for permission over there. {need}".strip()) != self._awaited:
            self._awaited = awaited
            self._context.emit(Notice(f"The remote agent {self._address.name}: {awaited}"))

    def _failure(self, cause: str) -> ToolResult:
        text = clip(self._context.mask(cause.strip()), _MAX_ERROR_CHARACTERS)
        return ToolResult.of(f"The remote agent {self._address.name}: {text}", is_error=True, outside=True)

    async def _note(self, task: Task) -> Task:
        await self._save(replace(self._link, task_id=task.id, context_id=task.context_id))
        return task

    async def _save(self, link: Link) -> None:
        if link != self._link:
            await self._context.save(TOPIC, link)
            self._link = link


def _stamp(task: Task) -> str:
    return sha256(task.status.SerializeToString(deterministic=True)).hexdigest()[:16]


def _work_of(task: Task) -> str:
    return "\n\n".join(text_of(each.parts) for each in task.artifacts)


def _last_words(task: Task) -> str:
    return next((text_of(each.parts) for each in reversed(task.history) if each.role == Role.ROLE_AGENT), "")
