"""One request of either API as a turn of a session, and that turn as plain text."""

import time
from collections.abc import AsyncIterator
from typing import Self

from lodger.conversation.lookup import handle
from lodger.conversation.wording import in_full
from lodger.core.content import Usage
from lodger.core.deltas import TextDelta
from lodger.core.events import Asked, ModelFailed, Reply
from lodger.core.text import fenced
from lodger.runtime.inputs import as_input
from lodger.runtime.result import Result
from lodger.web.callers import Caller
from lodger.web.following import HEARTBEAT_SECONDS
from lodger.web.openai.dialogue import Dialogue
from lodger.web.openai.threads import KEY_PREFIX, Mark, Threads
from lodger.web.refusals import HttpError, stopping
from lodger.web.turns import AwaitedTurn, create_session

_BREAK = "\n\n"


class Exchange:
    """`text` is what the client has been given, and `usage` is known at the end."""

    def __init__(self, caller: Caller, threads: Threads, dialogue: Dialogue, session: str, id: str) -> None:
        self.id = id
        self.session = session
        self.created = int(time.time())
        self.text = ""
        self.usage = Usage()
        self._caller = caller
        self._threads = threads
        self._dialogue = dialogue
        self._turn = AwaitedTurn(caller, session, KEY_PREFIX + id)

    @classmethod
    async def begin(cls, caller: Caller, dialogue: Dialogue) -> Self:
        """The turn's id is also that of any session it makes."""
        threads = await Threads.of(caller)
        id = await threads.turn_for(dialogue)  # before a refusal, or its retry would pass for an older request's
        if caller.service.is_draining:
            raise stopping()
        mark = await threads.mark_before(dialogue)
        has_news = threads.digest(dialogue.instructions) != (mark.instructions if mark else threads.digest(""))
        prompt = dialogue.prompt(with_instructions=has_news, with_earlier=not mark or bool(dialogue.previous))
        said = as_input(prompt, "steer")
        known = await threads.session_of(id)
        session = known or (await threads.go_on(mark, id) if mark else None)
        if not session:
            session = id
            await create_session(caller, session, dialogue.latest[-1].text, 60)
        exchange = cls(caller, threads, dialogue, session, id)
        await exchange._turn.begin(said, is_retry=bool(known))
        caller.inbound.headers |= {"x-should-retry": "false", "x-lodger-session": session}
        caller.inbound.held.push_async_callback(exchange._cancel_if_abandoned)
        return exchange

    async def whole(self) -> str:
        """The agent's last words."""
        result = await self._turn.outcome()
        self.text = _BREAK.join(filter(None, [result.text, self._ending(result)]))
        await self._finish(result)
        return self.text

    async def pieces(self) -> AsyncIterator[str]:
        """All that the agent says on its way. An empty piece stands for a heartbeat."""
        streamed, last_sent = "", time.monotonic()  # of the present reply
        async for news in self._turn.news():
            piece = ""
            match news:
                case TextDelta() if not self._turn.is_repeat:  # a repeat has missed the first ones
                    piece, streamed = self._add(news.text, is_new=not streamed), streamed + news.text
                case Reply():
                    goes_on = bool(streamed) and news.text.startswith(streamed)
                    piece, streamed = self._add(news.text.removeprefix(streamed), is_new=not goes_on), ""
                case ModelFailed():
                    streamed = ""
            if piece or time.monotonic() - last_sent >= HEARTBEAT_SECONDS:
                last_sent = time.monotonic()
                yield piece
        result = await self._turn.outcome()
        ending = self._add(self._ending(result), is_new=True)
        await self._finish(result)
        if ending:
            yield ending

    def _add(self, text: str, *, is_new: bool) -> str:
        piece = _BREAK + text if is_new and text and self.text else text
        self.text += piece
        return piece

    def _ending(self, result: Result[str]) -> str:
        if result.status == "failed":
            raise HttpError(502, "turn_failed", f"The turn failed. {self._caller.cause(result.reason or '')}")
        if result.status == "cancelled":
            raise HttpError(409, "turn_cancelled", "The turn was cancelled.")
        if result.status == "paused" and not result.pending:
            return f"Paused. {result.reason} Any message goes on from here."
        return _BREAK.join(map(_explained, result.pending))

    async def _finish(self, result: Result[str]) -> None:
        self.usage = result.usage
        instructions = self._threads.digest(self._dialogue.instructions)
        mark = Mark(self.session, self.id, self._turn.last_seq, instructions, bool(result.pending))
        await self._threads.keep(mark, self._dialogue, self.text)

    async def _cancel_if_abandoned(self) -> None:
        """A turn that the service's end cut off goes on at its next start."""
        if not (self._turn.result or self._caller.inbound.closing.is_set()):
            await handle(self._caller.config.profile, self.session).cancel()


def _explained(asked: Asked) -> str:
    if asked.kind == "question":
        how = f'`POST /api/approvals/{asked.id}/answer` with `{{"text": "..."}}`'
        return f"{asked.reason}\n\nAnswer with {how}, or `lodger approvals answer {asked.id} TEXT`. Then write again."
    how = f"`POST /api/approvals/{asked.id}/approve` or `/deny`, or `lodger approvals approve {asked.id}`"
    call = fenced(in_full(asked.call))
    return f"This waits for approval. {asked.reason}\n\n{call}\n\nAnswer with {how}. Then write again."
