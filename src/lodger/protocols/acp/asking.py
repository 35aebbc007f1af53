"""Putting an approval or a question to the person."""

import asyncio
from functools import partial
from typing import Literal

from acp import RequestError, schema
from pydantic import ValidationError

from lodger.conversation.conversation import Conversation
from lodger.conversation.wording import options_of
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Answered, Asked
from lodger.protocols.acp import cards
from lodger.protocols.acp.editor import Editor
from lodger.protocols.acp.narrator import Narrator
from lodger.runtime.answers import unanswered
from lodger.runtime.threads import in_thread
from lodger.service.markdown import escaped

Response = Literal["answered", "later", "stop"]
_ONCE = schema.PermissionOption(option_id="once", name="Allow once", kind="allow_once")
_SESSION = schema.PermissionOption(option_id="session", name="Allow for this session", kind="allow_always")
_DENY = schema.PermissionOption(option_id="deny", name="Deny", kind="reject_once")
_NO_RESPONSE = RequestError, ValidationError, ConnectionError


class Asking:
    def __init__(self, conversation: Conversation, editor: Editor, narrator: Narrator) -> None:
        self._conversation = conversation
        self._editor = editor
        self._narrator = narrator
        self._put_in_words: str | None = None  # the id of the question that the next prompt answers

    async def put(self, asked: Asked) -> Response:
        """The request is withdrawn if it expires, or is answered from somewhere else."""
        request = asyncio.create_task(self._approval(asked) if asked.kind == "approval" else self._question(asked))
        elsewhere = asyncio.create_task(self._until_settled(asked))
        try:
            await asyncio.wait([request, elsewhere], return_when=asyncio.FIRST_COMPLETED)
        finally:
            request.cancel()
            elsewhere.cancel()
        if not request.done():
            elsewhere.result()
            return "answered"
        answer = request.result()
        return await self._record(answer) if isinstance(answer, Answered) else answer

    async def take_as_answer(self, text: str) -> bool:
        """Whether a question was waiting for this prompt."""
        id, session = self._put_in_words, self._conversation.session
        if not (id and text.strip() and any(asked.id == id for asked in await session.pending())):
            return False
        await session.answer(id, text)
        return True

    async def _approval(self, asked: Asked) -> Answered | Response:
        fields = await in_thread(partial(cards.proposal, asked, self._conversation.profile.folder))
        card = schema.ToolCallUpdate(tool_call_id=self._narrator.calls.card_of(asked), status="pending", **fields)
        options = [_ONCE, _SESSION, _DENY] if asked.rules else [_ONCE, _DENY]
        try:
            response = await self._editor.connection.request_permission(self._editor.session_id, card, options)
        except _NO_RESPONSE as error:
            raise _still_waiting(asked, error if isinstance(error, RequestError) else "no valid response") from error
        if isinstance(response.outcome, schema.DeniedOutcome):
            return "stop"
        picked = response.outcome.option_id
        if picked not in [each.option_id for each in options]:
            raise _still_waiting(asked, f"{picked!r:.80} was not offered")
        if picked == _DENY.option_id:
            return Answered(asked.id, "deny")
        return Answered(asked.id, "approve", remember="session" if picked == _SESSION.option_id else None)

    async def _question(self, asked: Asked) -> Answered | Response:
        options = options_of(asked)
        if not self._editor.has_forms:
            return self._in_words(asked, options)
        form = schema.ElicitationFormSessionMode(
            session_id=self._editor.session_id,
            tool_call_id=self._narrator.calls.card_of(asked),
            requested_schema=_form(options),
        )
        try:
            response = await self._editor.connection.create_elicitation(asked.reason, form)
        except _NO_RESPONSE:
            return self._in_words(asked, options)
        if isinstance(response, schema.CancelElicitationResponse):
            return "stop"
        filled = response.content if isinstance(response, schema.AcceptElicitationResponse) else None
        text = "\n".join(str(each) for each in (filled or {}).values() if str(each).strip())
        return Answered(asked.id, "answer" if text else "deny", text)

    def _in_words(self, asked: Asked, options: list[str]) -> Response:
        self._narrator.say(escaped(asked.reason))
        self._narrator.say("\n".join(f"- {escaped(each)}" for each in options))
        self._put_in_words = asked.id
        return "later"

    async def _record(self, answer: Answered) -> Response:
        session = self._conversation.session
        try:
            if answer.verdict == "approve":
                await session.approve(answer.id, remember=answer.remember)
            elif answer.verdict == "answer":
                await session.answer(answer.id, answer.text)
            else:
                await session.deny(answer.id, answer.text)
        except UsageError as error:  # it came too late
            self._narrator.note(str(error))
        return "answered"

    async def _until_settled(self, asked: Asked) -> None:
        log, session = self._conversation.agent.store.log, self._conversation.session
        state = await session.state()
        while any(each.id == asked.id for each in await unanswered(log, session.id, state)):
            await log.wait(session.id)
            if (await session.info()).head != state.head:
                state = await session.state()


def _form(options: list[str]) -> schema.ElicitationSchema:
    """The options are only offers, so there is always a field for other words."""
    words = schema.ElicitationStringPropertySchema(title="Or in your own words" if options else "Answer")
    if not options:
        return schema.ElicitationSchema(type="object", properties={"answer": words}, required=["answer"])
    choice = schema.ElicitationStringPropertySchema(title="Answer", enum=options)
    return schema.ElicitationSchema(type="object", properties={"choice": choice, "answer": words})


def _still_waiting(asked: Asked, cause: object) -> LodgerError:
    return LodgerError(
        f"The editor did not answer a request for permission ({cause}), so the call still waits. "
        f"/retry asks again. Or run: lodger approvals approve {asked.id}"
    )
