"""A session as a file: a page or Markdown of its present branch, or JSON lines of everything."""

import os
from functools import partial
from pathlib import Path

from lodger.conversation.export.transcript import transcript_of
from lodger.core.codec import json_line
from lodger.core.errors import UsageError
from lodger.core.events import Event
from lodger.runtime.ids import new_id
from lodger.runtime.threads import in_thread
from lodger.stores import SessionInfo, Store

FORMATS = ("html", "md", "jsonl")
_JSONL_VERSION = 1


class FileInTheWay(UsageError):
    """The file exists, and nobody asked for it to be replaced."""


async def export(store: Store, session_id: str, format: str) -> bytes:
    """UTF-8 in one of the `FORMATS`, with nothing in it that a terminal obeys."""
    info = await store.log.info(session_id)
    if info is None:
        raise UsageError("Nothing has been said in this session yet, so there is nothing to export.")
    return await in_thread(partial(_encoded, info, await store.log.read(session_id), format))


async def export_to_file(
    store: Store, session_id: str, file: Path, *, format: str | None = None, overwrite: bool = False
) -> None:
    """By default in the format that its suffix names. The file appears whole or not at all."""
    format = format or file.suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise UsageError(f"{file} must end in .html, .md or .jsonl, which chooses the format.")
    content = await export(store, session_id, format)
    try:
        await in_thread(partial(_save, file, content, overwrite))
    except FileExistsError as error:
        raise FileInTheWay(f"{file} already exists. Choose another name.") from error
    except OSError as error:
        raise UsageError(f"{file} can't be written: {error.strerror}.") from error


def _encoded(info: SessionInfo, events: list[Event], format: str) -> bytes:
    if format == "jsonl":
        header = {"type": "export", "version": _JSONL_VERSION, "session": info}
        return b"".join(map(json_line, [header, *events]))
    if format == "md":
        from lodger.conversation.export.markdown import as_markdown

        return as_markdown(transcript_of(info, events)).encode()
    from lodger.conversation.export.page import as_page

    return as_page(transcript_of(info, events)).encode()


def _save(file: Path, content: bytes, overwrite: bool) -> None:
    if file.exists() and not file.is_file():
        raise UsageError(f"{file} is not an ordinary file. Choose another name.")
    target = file.resolve() if overwrite and file.exists() else file  # a link stays a link
    draft = target.with_name(f".lodger-{new_id()}.tmp")
    try:
        with draft.open("xb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        if not overwrite:
            target.touch(exist_ok=False)  # claims the name, even where there are no hard links
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
