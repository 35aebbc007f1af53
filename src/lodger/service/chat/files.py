"""Files that people send, kept in the session's folder."""

import os
import re
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import msgspec

from lodger.runtime.threads import in_thread
from lodger.service.channels.channel import Attachment
from lodger.stores.store import Store, records_of

_FOLDER = "received"
_MAX_FOLDER_BYTES = 1_000_000_000


async def keep(folder: Path, tag: str, file: Attachment) -> str:
    """Says where it is, or why it is not. `tag` tells it from others of its name."""
    name = _name(tag, file)
    try:
        await in_thread(partial(_write, folder / _FOLDER, name, file.data))
    except OSError as error:
        return f"It could not be saved in {_FOLDER}/: {error.strerror or error}."
    return f"It is saved as {_FOLDER}/{name}."


async def keep_for_worker(store: Store, session: str, tag: str, file: Attachment) -> str:
    """Where the session's folder may be on another machine, the file goes there through the store."""
    await store.records.put(records_of(session), f"{_FOLDER}/{_name(tag, file)}", (tag, file))
    return f"It is saved as {_FOLDER}/{_name(tag, file)}."


async def unpack_uploads(store: Store, session: str, folder: Path) -> None:
    for record in await store.records.scan(records_of(session), f"{_FOLDER}/") if store.machine else ():
        await keep(folder, *msgspec.convert(record.value, tuple[str, Attachment]))
        await store.records.delete(records_of(session), record.key)


def _name(tag: str, file: Attachment) -> str:
    return f"{tag}-" + re.sub(r"[^\w.-]+", "_", file.name)[-60:]


def _write(folder: Path, name: str, data: bytes) -> None:
    """The session's commands can write here too, so no link is followed and no file is written into."""
    folder.mkdir(exist_ok=True)
    with ExitStack() as stack:
        stack.callback(os.close, within := os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW))
        if sum(each.stat(follow_symlinks=False).st_size for each in os.scandir(within)) > _MAX_FOLDER_BYTES:
            raise OSError(f"it holds over {_MAX_FOLDER_BYTES:,} bytes")
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=within)
        descriptor = os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=within)
        stack.enter_context(os.fdopen(descriptor, "wb")).write(data)
