"""Starting and stopping a session's work. The workers do it, so a dropped connection loses none."""

from hashlib import sha256
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from msgspec import Meta, Struct

from lodger.conversation.lookup import handle
from lodger.core.codec import to_json
from lodger.core.content import Media, Usage, media_in
from lodger.core.events import Asked, Input
from lodger.core.state import Status
from lodger.runtime.ids import new_id
from lodger.runtime.inputs import as_input
from lodger.service.channels.channel import Attachment
from lodger.service.chat.files import keep, keep_for_worker
from lodger.stores.store import SessionInfo, records_of
from lodger.web.api.shapes import Name, Strict
from lodger.web.callers import Caller
from lodger.web.records import kept
from lodger.web.refusals import HttpError, invalid
from lodger.web.turns import AwaitedTurn, send


class Picture(Strict, frozen=True):
    """A PNG, JPEG, GIF, WebP or PDF file."""

    data: bytes

    def as_media(self) -> Media:
        if media := media_in(self.data, "document.pdf"):
            return media
        raise invalid("An image's data must be a PNG, JPEG, GIF, WebP or PDF file in base64.")


class Upload(Strict, frozen=True):
    """It is saved in the session's folder, for the agent to open. A picture or a PDF is also shown to the model."""

    name: Name
    data: bytes


class NewMessage(Strict, frozen=True):
    """In a session at work, a steer is read after the running calls, and a follow-up once the turn has ended."""

    text: str = ""
    images: tuple[Picture, ...] = ()
    files: Annotated[tuple[Upload, ...], Meta(max_length=20)] = ()
    delivery: Literal["steer", "follow_up"] = "steer"
    wait: bool = False


class Accepted(Struct, frozen=True):
    """The message is on the disk. Its `input` event will have this `key`."""

    http_status: ClassVar[int] = 202
    key: str


class Result(Struct, frozen=True, tag="result"):
    """`reason` says why the turn failed, or which limit paused it."""

    session_id: str
    status: Status
    output: str
    reason: str | None
    pending: list[Asked]
    usage: Usage


async def post_message(caller: Caller, id: str, body: NewMessage) -> Result | Accepted:
    """Says something. With `wait`, answers when its turn ends or pauses. An Idempotency-Key counts only once."""
    info = await caller.session(id)
    files = [part for each in body.files for part in await _received(caller, info, each)]
    said = as_input([*(each.as_media() for each in body.images), body.text, *files], body.delivery)
    key = f"api:{caller.idempotency_key or new_id()}"  # the prefix keeps it apart from the service's own keys
    if caller.idempotency_key:
        await _bind_key(caller, id, key, said)
    if not body.wait:
        await send(caller, id, said, key)
        return Accepted(key)
    turn = AwaitedTurn(caller, id, key)
    await turn.begin(said)
    result = await turn.outcome()
    reason = caller.cause(result.reason or "") if result.status == "failed" else result.reason
    return Result(id, result.status, result.text, reason, result.pending, result.usage)


async def cancel_turn(caller: Caller, id: str) -> None:
    """Stops the work under way. Messages that wait are logged, but not answered."""
    await caller.session(id)
    await handle(caller.config.profile, id).cancel()


async def resume_turn(caller: Caller, id: str) -> None:
    """Has a turn go on that failed, or was paused by a limit."""
    await send(caller, id, None, "")


async def _received(caller: Caller, info: SessionInfo, file: Upload) -> list[str | Media]:
    """Its name comes of its content, so that a message which is sent again is the same."""
    tag, attachment = sha256(file.data).hexdigest()[:6], Attachment(file.name, "", file.data)
    if caller.store.machine:
        where = await keep_for_worker(caller.store, info.id, tag, attachment)
    else:
        folder = Path(info.folder) if info.folder and caller.is_owner else caller.config.folder_of(caller.scope)
        folder.mkdir(0o700, parents=True, exist_ok=True)
        where = await keep(folder, tag, attachment)
    return [f"[A file came with this. {where}]", *filter(None, [media_in(file.data, file.name)])]


async def _bind_key(caller: Caller, id: str, key: str, said: Input) -> None:
    """The log can't tell whether a message is the same, since masks and hooks rewrite what it holds."""
    digest = sha256(to_json(said.parts)).hexdigest()
    if await kept(caller.store, records_of(id), f"web.key/{key}", digest) != digest:
        raise HttpError(409, "conflict", "This Idempotency-Key was used for another message. Send a new one.")
