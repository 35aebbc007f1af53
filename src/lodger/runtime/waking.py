"""Asking the resident service, from any process, to go on with a session that it serves."""

from msgspec import Struct

from lodger.runtime.ids import new_id
from lodger.stores.store import Store, records_of

SEAT = "service.seat"  # the key of a record that only a served session has
WORK = "service.work"


class Wake(Struct, frozen=True):
    session: str
    after: int
    resume: bool


async def is_served(store: Store, session: str) -> bool:
    return await store.records.get(records_of(session), SEAT) is not None


async def wake(store: Store, session: str, after: int, *, delay: float = 0, resume: bool = False) -> None:
    """Whatever is logged after the event `after` is news for the session's chat. `resume` lifts a pause."""
    await store.queue.put(WORK, new_id(), Wake(session, after, resume), delay=delay, lane=session)
