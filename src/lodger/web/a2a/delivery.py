"""A message's way into a session: as a new task, or as the input that one waits for. Each step may be repeated."""

import re
import time
from typing import Self

from a2a.types import Message, Part, Role
from a2a.utils.constants import INTERRUPTED_TASK_STATES
from a2a.utils.errors import ContentTypeNotSupportedError, InvalidParamsError, UnsupportedOperationError

from lodger.conversation.lookup import handle
from lodger.core.content import media_in
from lodger.core.events import Asked, Input
from lodger.extensions.remote_agent.parts import is_readable, text_of
from lodger.runtime.inputs import as_input, checked_name
from lodger.web.a2a import receipts
from lodger.web.a2a.receipts import Receipt
from lodger.web.a2a.tasks import TaskReader
from lodger.web.a2a.waiting import may_be_approved
from lodger.web.callers import Caller
from lodger.web.turns import create_session, send

MAX_PARTS = 100
_TITLE_CHARACTERS = 60
_VERDICT = r"(?is)\s*/?(approve|deny)\s+(\S+)\s*(.*)"


class Submission:
    def __init__(self, caller: Caller, message: Message, said: Input, session: str, head: int) -> None:
        self.session = session
        self.head = head
        self._caller = caller
        self._message = message
        self._said = said

    @classmethod
    async def of(cls, caller: Caller, message: Message) -> Self:
        """Checks the message, and stores nothing."""
        said = _as_input(message)
        if message.task_id:
            first = (await TaskReader.of(caller, message.task_id)).first
            if message.context_id not in ("", first.context_id):
                raise InvalidParamsError("That task belongs to another context.")
            session = first.session
        else:
            session = await receipts.session_for(caller, message.context_id, message.message_id)
        info = await caller.find_session(session)
        return cls(caller, message, said, session, info.head if info else 0)

    async def deliver(self) -> TaskReader:
        return await (self._go_on() if self._message.task_id else self._begin())

    async def _begin(self) -> TaskReader:
        caller, task_id = self._caller, receipts.task_for(self.session, self._message.message_id)
        info = await caller.find_session(self.session)
        if info and info.status == "paused" and not await self._is_repeat(task_id):
            raise UnsupportedOperationError(
                "A task in this context waits for input. Send that its taskId, or cancel it."
            )
        await create_session(caller, self.session, self._said.text, _TITLE_CHARACTERS)
        receipt = await self._file(task_id, self._message.context_id or self.session)
        if not receipt.is_withdrawn:
            await send(caller, self.session, as_input(self._said, "follow_up"), receipt.key)
        return TaskReader(caller, receipt)

    async def _go_on(self) -> TaskReader:
        reader = await TaskReader.of(self._caller, self._message.task_id)
        task = await reader.read()
        is_waiting, asked = task.status.state in INTERRUPTED_TASK_STATES, reader.asked
        if not (is_waiting or await self._is_repeat(task.id)):
            raise UnsupportedOperationError("That task waits for no input. For a new one, send only the contextId.")
        awaited = asked.id if asked else ""
        receipt = await self._file(task.id, task.context_id, awaited)
        if not is_waiting or receipt.answers != awaited:  # a repeat must not answer the next question too
            return reader
        if asked and await self._answer(asked):
            self._caller.service.workers.lanes.ring()
        else:  # it lifts a pause, or is read once the approval has been dealt with
            await send(self._caller, self.session, self._said, receipt.key)
        return reader

    async def _answer(self, asked: Asked) -> bool:
        """False if the message is no answer to that."""
        session, text = handle(self._caller.config.profile, self.session), self._caller.config.mask(self._said.text)
        verdict = re.fullmatch(_VERDICT, text)
        if asked.kind == "question":
            if len(self._said.parts) > 1 or not text:
                raise ContentTypeNotSupportedError("The answer to a question can't hold pictures or PDF files.")
            await session.answer(asked.id, text)
        elif not verdict or verdict[2] != asked.id:
            return False
        elif verdict[1].lower() == "deny":
            await session.deny(asked.id, verdict[3])
        elif verdict[3]:  # it may be a condition, or a question
            return False
        elif may_be_approved(self._caller, asked):
            await session.approve(asked.id)
        else:
            raise UnsupportedOperationError("No message of yours can approve this. It waits for a person.")
        return True

    async def _is_repeat(self, task_id: str) -> bool:
        filed = await receipts.receipts_in(self._caller.store, self.session, task_id)
        return any(each.message_id == self._message.message_id for each in filed)

    async def _file(self, task_id: str, context_id: str, answers: str = "") -> Receipt:
        id, digest = self._message.message_id, receipts.digest_of(self._message)
        offer = Receipt(task_id, context_id, id, digest, self.head, time.time(), answers)
        return await receipts.file(self._caller.store, offer)


def _as_input(message: Message) -> Input:
    checked_name("messageId", message.message_id)
    if message.context_id:
        checked_name("contextId", message.context_id)
    if message.role != Role.ROLE_USER:
        raise InvalidParamsError("A message to this agent has the role ROLE_USER.")
    if len(message.parts) > MAX_PARTS:
        raise InvalidParamsError(f"A message may have {MAX_PARTS} parts.")
    media, others = [], list[Part]()
    for part in message.parts:
        if found := media_in(part.raw, part.filename or "document.pdf"):
            media.append(found)
        elif is_readable(part):
            others.append(part)
        else:
            raise ContentTypeNotSupportedError("A file must be text, or a PNG, JPEG, GIF, WebP or PDF file.")
    return as_input([text_of(others), *media], "steer")
