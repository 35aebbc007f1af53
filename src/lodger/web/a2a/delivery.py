"""A message's way into a session: as a new task, or as the input that one waits for. Each step may be repeated."""

import time
from contextlib import suppress
from typing import Self

from a2a.types import Message, Role, TaskState
from a2a.utils.errors import InvalidParamsError, TaskNotFoundError, UnsupportedOperationError

from lodger.conversation.lookup import handle
from lodger.core.content import Content, media_in
from lodger.core.errors import UsageError
from lodger.core.events import Delivery, Input
from lodger.extensions.remote_agent.parts import part_as_text
from lodger.runtime.inputs import MAX_INPUT_BYTES, as_input
from lodger.service.asking import answerable
from lodger.service.channels.channel import Attachment
from lodger.service.chat.files import keep
from lodger.web.a2a import receipts
from lodger.web.a2a.receipts import MAX_ID_CHARACTERS, Receipt
from lodger.web.a2a.tasks import TaskReader
from lodger.web.callers import Caller
from lodger.web.turns import create_session, send

MAX_PARTS = 100


class Arrival:
    def __init__(self, caller: Caller, message: Message, session: str, head: int) -> None:
        self.session = session
        self.head = head
        self._caller = caller
        self._message = message

    @classmethod
    async def of(cls, caller: Caller, message: Message) -> Self:
        """Checks the message, and stores nothing."""
        _check(message)
        if message.task_id:
            first = (await TaskReader.of(caller, message.task_id)).first
            if message.context_id not in ("", first.context_id):
                raise InvalidParamsError("That task belongs to another context.")
            session = first.session
        else:
            session = await receipts.session_for(caller, message.context_id, message.message_id)
        info = await caller.find_session(session)
        return cls(caller, message, session, info.head if info else 0)

    async def deliver(self) -> TaskReader:
        return await (self._go_on() if self._message.task_id else self._begin())

    async def _begin(self) -> TaskReader:
        caller, message = self._caller, self._message
        task_id = receipts.task_for(self.session, message.message_id)
        if not await receipts.receipts_in(caller.store, self.session, task_id):
            await self._check_nothing_waits()
        await create_session(caller, self.session, next((part.text for part in message.parts if part.text), ""), 60)
        reader = TaskReader(caller, await self._file(task_id, message.context_id or self.session))
        with suppress(TaskNotFoundError):
            await reader.read()
            if await caller.store.log.inbox(self.session):  # a kill may have come before the workers were woken
                await send(caller, self.session, await self._said(reader.first, "follow_up"), reader.first.key)
            return reader
        await send(caller, self.session, await self._said(reader.first, "follow_up"), reader.first.key)
        return reader
