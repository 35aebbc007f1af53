"""Finding the session that a stateless request goes on from, so that the agent still knows what its tools did."""

import hmac
import secrets
import time
from contextlib import suppress
from typing import Self

import msgspec
from msgspec import Struct

from lodger.conversation.lookup import handle
from lodger.core.codec import to_json
from lodger.core.errors import UsageError
from lodger.core.events import Input
from lodger.runtime.ids import new_id
from lodger.stores.store import records_of
from lodger.web.callers import Caller
from lodger.web.openai.dialogue import Dialogue, Line
from lodger.web.records import kept
from lodger.web.refusals import HttpError

KEY_PREFIX = "v1:"  # of the inputs that come by these routes
_SECRET = "web", "secret"
_HISTORIES = "web.histories"  # from the digest of a history that we gave, to its last turn
_AMBIGUOUS = "", ""  # in place of that turn, once two sessions have given the history
_REQUESTS = "web.requests"  # from the digest of a request with no key, to its latest turn and the time
_TURNS = "web.turns"  # from a turn to its session, if that has another id
_RETRY_SECONDS = 3_600


class Mark(Struct, frozen=True):
    """Where a turn ended, and the digest of the instructions that it had."""

    session: str
    turn: str
    seq: int
    instructions: str
    awaits_answer: bool = False


def response_id(session: str, turn: str) -> str:
    return f"resp_{session}_{turn}"


class Threads:
    def __init__(self, caller: Caller, secret: str) -> None:
        self._caller = caller
        self._records = caller.store.records
        self._secret = secret.encode()

    @classmethod
    async def of(cls, caller: Caller) -> Self:
        return cls(caller, await kept(caller.store, *_SECRET, secrets.token_hex(32)))

    def digest(self, *values: object) -> str:
        """Nobody can compute one, and no two people get the same."""
        return hmac.digest(self._secret, to_json((self._caller.scope, *values)), "sha256").hex()[:24]

    async def turn_for(self, dialogue: Dialogue) -> str:
        """A repeat gets the same id. OpenAI's clients send no key, but they do count their retries."""
        if key := self._caller.idempotency_key:
            return self.digest(key, dialogue)
        request = self.digest(dialogue)
        is_retry = self._caller.inbound.request.headers.get("x-stainless-retry-count", "0") != "0"
        record = await self._records.get(_REQUESTS, request) if is_retry else None
        if record and time.time() - record.value[1] < _RETRY_SECONDS:
            return str(record.value[0])
        turn = self.digest(new_id())
        await self._records.put(_REQUESTS, request, (turn, time.time()))
        return turn

    async def session_of(self, turn: str) -> str | None:
        """Where a repeat's turn is. By now its history may lead elsewhere."""
        record = await self._records.get(_TURNS, turn)
        info = await self._caller.find_session(record.value if record else turn)
        return info.id if info else None

    async def keep(self, mark: Mark, dialogue: Dialogue, answer: str) -> None:
        await self._records.put(records_of(mark.session), f"web.mark/{mark.turn}", mark)
        if not dialogue.previous:  # or its messages are only the end of a history
            lines = *dialogue.earlier, *dialogue.latest, Line("assistant", answer.strip())
            history = self.digest(dialogue.instructions, lines)
            session, _ = await kept(self._caller.store, _HISTORIES, history, (mark.session, mark.turn))
            if session != mark.session:
                await self._records.put(_HISTORIES, history, _AMBIGUOUS)

    async def mark_before(self, dialogue: Dialogue) -> Mark | None:
        if not dialogue.previous:
            record = await self._records.get(_HISTORIES, self.digest(dialogue.instructions, dialogue.earlier))
            return await self._mark(*record.value) if record else None
        session, _, turn = dialogue.previous.removeprefix("resp_").partition("_")
        if mark := await self._mark(session, turn):
            return mark
        raise HttpError(404, "previous_response_not_found", "There is no such previous response.")

    async def go_on(self, mark: Mark, turn: str) -> str:
        """The session for this turn: the mark's own, or a fork of it if something else has come after the mark.

        Where an answer was awaited there is no fork, as it would not know that the call has run since.
        """
        if mark.awaits_answer or await self._successor(mark, turn) == turn:
            await self._records.put(_TURNS, turn, mark.session)
            return mark.session
        with suppress(UsageError):  # a repeat of this request has made it already
            await handle(self._caller.config.profile, mark.session).fork(mark.seq, id=turn)
        return turn

    async def _successor(self, mark: Mark, turn: str) -> str:
        store = self._caller.store
        later = [each for each in await store.log.read(mark.session, after=mark.seq) if isinstance(each, Input)]
        is_untouched = all(each.automatic or each.key.startswith(KEY_PREFIX) for each in later)
        return str(await kept(store, records_of(mark.session), f"web.next/{mark.turn}", turn if is_untouched else ""))

    async def _mark(self, session: str, turn: str) -> Mark | None:
        is_theirs = await self._caller.find_session(session)
        record = await self._records.get(records_of(session), f"web.mark/{turn}") if is_theirs else None
        return msgspec.convert(record.value, Mark) if record else None
