"""Ids, and the little that the log can't tell of a message: what its sender called it, and whether a repeat is one.

Every id follows from the caller's scope and the caller's own ids. So a message that is sent again finds its task, and
no id leads to another's session.
"""

import re
from hashlib import sha256

import msgspec
from a2a.types import Message
from a2a.utils.errors import InvalidParamsError
from msgspec import Struct
from msgspec.structs import replace

from lodger.core.codec import to_json
from lodger.stores.store import Store, records_of
from lodger.web.callers import Caller
from lodger.web.records import kept

_SESSION = re.compile(r"a2a-[0-9a-f]{20}")
_PREFIX = "a2a.message/"


class Receipt(Struct, frozen=True):
    task_id: str
    context_id: str
    message_id: str
    digest: str  # of its parts, which masks and hooks may rewrite on their way into the log
    after: int  # the session's last event when it came
    time: float
    answers: str = ""  # the id of the question or approval that was waiting
    is_withdrawn: bool = False  # it was cancelled before it was read

    @property
    def session(self) -> str:
        return session_of_task(self.task_id)

    @property
    def key(self) -> str:
        """Of its letter, and so of its `Input`."""
        return f"a2a:{_digest(self.task_id, self.message_id)}"

    @property
    def begins_task(self) -> bool:
        return self.task_id == task_for(self.session, self.message_id)


def is_context(session: str) -> bool:
    return bool(_SESSION.fullmatch(session))


async def session_for(caller: Caller, context_id: str, message_id: str = "") -> str:
    """A context has the id of its session, unless the caller made up a name for it."""
    if is_context(context_id) and await caller.find_session(context_id):
        return context_id
    return f"a2a-{_digest(caller.scope, context_id, '' if context_id else message_id)}"


def task_for(session: str, message_id: str) -> str:
    return f"{session}-{_digest(message_id)}"


def session_of_task(task_id: str) -> str:
    return task_id.rpartition("-")[0]


def digest_of(message: Message) -> str:
    return sha256(Message(parts=message.parts).SerializeToString(deterministic=True)).hexdigest()


async def receipts_in(store: Store, session: str, task_id: str = "") -> list[Receipt]:
    """Oldest first."""
    records = await store.records.scan(records_of(session), _PREFIX + (task_id and f"{task_id}/"))
    return sorted((msgspec.convert(each.value, Receipt) for each in records), key=lambda each: each.time)


async def file(store: Store, offer: Receipt) -> Receipt:
    """Gives the first that was filed for this message."""
    first = msgspec.convert(await kept(store, records_of(offer.session), _record_key(offer), offer), Receipt)
    if first.digest != offer.digest:
        raise InvalidParamsError("This messageId was used for another message. Send a new one.")
    return first


async def note_withdrawal(store: Store, receipt: Receipt) -> None:
    await store.records.put(records_of(receipt.session), _record_key(receipt), replace(receipt, is_withdrawn=True))


def _record_key(receipt: Receipt) -> str:
    return f"{_PREFIX}{receipt.task_id}/{receipt.key}"


def _digest(*parts: str) -> str:
    return sha256(to_json(parts)).hexdigest()[:20]
