"""The calls under way on a connection, whose server may put a question without saying which call it is for.

A call whose server waits for an answer can't finish. So once there are as many questions as calls, each call gets one.
"""

import asyncio
from typing import Any, NamedTuple

from lodger.extensions.mcp.forms import CANCELLED, DECLINED, Filled, Form

_ANSWER_SECONDS = 600
CallKey = tuple[str, str]  # the ids of the session and of the call


class _Question(NamedTuple):
    form: Form
    answer: asyncio.Future[Filled]


class Flights:
    def __init__(self) -> None:
        self._listening: list[asyncio.Future[_Question]] = []  # one for each call that is being followed
        self._deadlines: dict[CallKey, tuple[asyncio.Timeout, float]] = {}
        self._unclaimed: list[_Question] = []
        self._parked: dict[CallKey, tuple[asyncio.Task[Any], _Question]] = {}

    async def ask(self, form: Form) -> Filled:
        """For the server."""
        question = _Question(form, asyncio.get_running_loop().create_future())
        self._unclaimed.append(question)
        self._hand_out()
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await question.answer
        except TimeoutError:
            return CANCELLED

    async def follow(self, key: CallKey, request: asyncio.Task[Any], seconds: float) -> Any:
        """Gives the request's result, or else a `Form`, and then keeps the request for `resume`.

        It raises `TimeoutError` after `seconds` without progress.
        """
        asked = asyncio.get_running_loop().create_future()
        self._listening.append(asked)
        try:
            await self._wait(key, request, asked, seconds)
        except (asyncio.CancelledError, TimeoutError):
            request.cancel()
            raise
        finally:
            del self._deadlines[key]
            self._listening = [each for each in self._listening if each is not asked]
            self._hand_out()
        if request.done():
            return request.result()
        request.add_done_callback(lambda _: request.cancelled() or request.exception())  # nobody may come back for it
        self._parked[key] = request, asked.result()
        return asked.result().form

    @property
    def is_asking(self) -> bool:
        return any(not question.answer.done() for _, question in self._parked.values())

    def note_progress(self, key: CallKey) -> None:
        if key in self._deadlines and not self._deadlines[key][0].expired():
            silence, seconds = self._deadlines[key]
            silence.reschedule(asyncio.get_running_loop().time() + seconds)

    def resume(self, key: CallKey, filled: Filled) -> asyncio.Task[Any] | None:
        """Gives the server its answer, and the request to follow again. None if the server no longer waits."""
        if key not in self._parked:
            return None
        request, question = self._parked.pop(key)
        if question.answer.done():
            return None
        question.answer.set_result(filled)
        return request

    def decline(self, session_id: str) -> None:
        for key in [key for key in self._parked if key[0] == session_id]:
            self.resume(key, DECLINED)

    def abandon(self) -> None:
        while self._parked:
            _, (request, _question) = self._parked.popitem()
            request.cancel()

    async def _wait(
        self, key: CallKey, request: asyncio.Task[Any], asked: asyncio.Future[_Question], seconds: float
    ) -> None:
        try:
            async with asyncio.timeout(seconds) as silence:
                self._deadlines[key] = silence, seconds
                await asyncio.wait([request, asked], return_when=asyncio.FIRST_COMPLETED)
        except TimeoutError:
            if not (asked.done() or self._unclaimed):
                raise
            if not asked.done():  # the call that is silent is the likeliest to have asked
                asked.set_result(self._unclaimed.pop(0))

    def _hand_out(self) -> None:
        self._unclaimed = [each for each in self._unclaimed if not each.answer.done()]
        if len(self._unclaimed) < len(self._listening):
            return
        if not self._listening and not self._parked:  # no call could be waiting for it
            for question in self._unclaimed:
                question.answer.set_result(CANCELLED)
        while self._listening:
            self._listening.pop(0).set_result(self._unclaimed.pop(0))
