"""Handing a message to the service's workers, and learning how its turn came out."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from weakref import WeakValueDictionary

from msgspec.structs import replace

from lodger.core.decide import is_due
from lodger.core.errors import LodgerError
from lodger.core.events import Asked, Input, TurnEnded
from lodger.core.state import State, Turn
from lodger.core.text import mend, one_line
from lodger.profile.anchors import anchor_session
from lodger.runtime.answers import unanswered
from lodger.runtime.result import Result
from lodger.service.audience import News, Rested
from lodger.service.seats import Seat, seat_of
from lodger.stores.store import SessionInfo
from lodger.web.callers import Caller
from lodger.web.following import Following
from lodger.web.refusals import HttpError, too_many

MAX_QUEUED = 100  # in one session
_posting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


async def create_session(caller: Caller, id: str, title: str, width: int, folder: str | None = None) -> None:
    title = one_line(caller.config.mask(title), width)  # masked first, or the cut could leave half a secret
    if folder:
        await anchor_session(caller.store, id)
    folder = mend(folder or str(caller.config.folder_of(caller.scope)))
    await caller.store.log.create(SessionInfo(id, title, folder, scope=caller.scope))


async def seat_in(caller: Caller, id: str) -> Seat:
    """The caller's, with the model that was chosen for the session."""
    if (await caller.session(id)).parent:
        raise HttpError(409, "conflict", "This is a subagent's session. Write to its parent.")
    if (task := await caller.config.profile.board().task_of(id)) and task.status != "done":
        raise HttpError(
            409, "conflict", f"The board's workers have this session. Comment on task {task.id}, or move it."
        )
    before = await seat_of(caller.store, id)
    return replace(caller.seat, model=before.model, thinking=before.thinking) if before else caller.seat


async def send(caller: Caller, id: str, said: Input | None, key: str) -> None:
    """None resumes. The session's replies no longer go to any chat that it came from, but it keeps its model."""
    async with _posting.setdefault(id, asyncio.Lock()):  # or several could count the same free place
        if said and len(await caller.store.log.inbox(id)) >= MAX_QUEUED:
            raise too_many(f"{MAX_QUEUED} messages are waiting in this session, which is the limit.", 5)
        seat = await seat_in(caller, id)
        is_follow_up = bool(said and said.delivery == "follow_up")
        try:
            await caller.service.workers.send(id, seat, said, key, follow_up=is_follow_up)
        except LodgerError as error:
            raise caller.trouble(error) from error


class AwaitedTurn:
    """The turn that answers one message. If its key was used before, that is the turn that it had then."""

    def __init__(self, caller: Caller, session: str, key: str) -> None:
        self.session = session
        self.key = key
        self.is_repeat = False
        self.result: Result[str] | None = None
        self.last_seq = 0  # of the events that the result tells of
        self._caller = caller
        self._log = caller.store.log

    async def begin(self, said: Input, *, is_retry: bool = False) -> None:
        head = (await self._caller.session(self.session)).head
        # From a key alone there is no telling whether it is new, so only the client's own, or a retry, costs a search.
        events = await self._log.read(self.session) if is_retry or self._caller.idempotency_key else []
        earlier = next((each for each in events if isinstance(each, Input) and each.key == self.key), None)
        self.is_repeat = earlier is not None
        after = min(earlier.seq - 1, head) if earlier else head
        self._following = await Following(self._caller, self.session, after).start()
        await send(self._caller, self.session, said, self.key)

    async def news(self) -> AsyncIterator[News | None]:
        """What happens once the message has been read, and None after a silence. At its end there is a `result`."""
        is_read = False
        async for news in self._following:
            match news:
                case Input(key=self.key):
                    is_read = True
                case TurnEnded() if is_read:
                    self._settle(await self._log.load(self.session, news.seq))
                case Rested() if news.error:
                    self._settle(State(turn=Turn("failed", reason=news.error)))
                case Rested() | None if state := await self._paused_state():
                    self._settle(state, await unanswered(self._log, self.session, state))
                case _ if is_read or news is None:
                    yield news
            if self.result:
                return

    async def outcome(self) -> Result[str]:
        while not self.result:
            async for _ in self.news():
                pass
        return self.result

    async def _paused_state(self) -> State | None:
        """A worker may have rested for an earlier message, and then ours, or an answer, is still to be dealt with."""
        inbox, state = await self._log.inbox(self.session), await self._log.load(self.session)
        is_final = state.head <= self._following.cursor and not any(is_due(letter, state) for letter in inbox)
        return state if state.status == "paused" and is_final else None

    def _settle(self, state: State, pending: Sequence[Asked] = ()) -> None:
        self.result, self.last_seq = Result(self.session, state, pending), state.head
