"""Fetching the files that a message names by a key, with neither an address nor a type."""

import asyncio
import mimetypes
from collections.abc import Awaitable, Callable, Sequence
from pathlib import PurePosixPath

from msgspec import Struct, structs

from lodger.core.content import image_type
from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment, ChannelError, Host, Incoming

_DEADLINE_SECONDS = 60  # for one message's files together


class KeyedFile(Struct, frozen=True):
    key: str
    name: str
    is_voice: bool = False


Fetch = Callable[[str, int], Awaitable[bytes]]  # given a key, and the most bytes that there is room for


async def with_files(host: Host, message: Incoming, files: Sequence[KeyedFile], fetch: Fetch) -> Incoming:
    """A file that can't be had becomes a note in the text."""
    if not (files and message.is_addressed and await host.knows(message.sender)):
        return message
    deadline = asyncio.get_running_loop().time() + _DEADLINE_SECONDS
    notes, attachments, room = list[str](), list[Attachment](), MAX_ATTACHMENT_BYTES
    for file in files:
        try:
            async with asyncio.timeout_at(deadline):
                data = await _with_second_try(fetch, file.key, room)
        except (ChannelError, TimeoutError) as error:
            notes.append(f"[The file {file.name} could not be fetched. {str(error) or 'It took too long.'}]")
        else:
            attachments.append(_typed(file, data))
            room -= len(data)
    return structs.replace(message, text="\n".join([message.text, *notes]).strip(), attachments=tuple(attachments))


async def _with_second_try(fetch: Fetch, key: str, room: int) -> bytes:
    """The first may have met an expired token."""
    try:
        return await fetch(key, room)
    except ChannelError as error:
        if error.kind == "fatal":
            raise
    return await fetch(key, room)


def _typed(file: KeyedFile, data: bytes) -> Attachment:
    name, found = file.name, "audio/ogg" if file.is_voice and data.startswith(b"OggS") else image_type(data)
    if found and not PurePosixPath(name).suffix:
        name += f".{found.partition('/')[2]}"
    return Attachment(name, found or mimetypes.guess_type(name)[0] or "application/octet-stream", data, file.is_voice)
