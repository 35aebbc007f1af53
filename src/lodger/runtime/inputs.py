"""What a caller hands to a session: its checks, and the tags that set attachments apart from what was typed."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lodger._lazy import pattern
from lodger.core.codec import to_json
from lodger.core.content import Content, Media
from lodger.core.errors import UsageError, did_you_mean
from lodger.core.events import Delivery, Input
from lodger.core.text import decode

Said = str | Content | Sequence[str | Content] | Input
MAX_INPUT_BYTES = 20_000_000
_MAX_FILE_BYTES = 1_000_000
_MAX_NAME_CHARACTERS = 200
TRANSCRIPT_TAG = "<transcript of="
_ATTACHMENT_TAGS = ("<file path=", "<file name=", "<stdin>\n", "<command>\n")
_FILE_TAG = pattern(r'<file path="(.*)">\n')


def as_input(prompt: Said, delivery: Delivery) -> Input:
    if isinstance(prompt, Input):  # which says who wrote it
        return replace(prompt, parts=as_input(prompt.parts, delivery).parts, delivery=delivery)
    items: list[Any] = list(prompt) if isinstance(prompt, list | tuple) else [prompt]
    for item in items:
        if not isinstance(item, str | Content):
            raise UsageError(f"A prompt is made of text, images and documents, not {type(item).__name__}.")
    said = Input.of(*items, delivery=delivery)
    size = sum(len(part.data if isinstance(part, Media) else part.text) for part in said.parts)
    if size > MAX_INPUT_BYTES:
        raise UsageError(f"The prompt is {size:,} long, and the limit is {MAX_INPUT_BYTES:,} characters and bytes.")
    parts = tuple(part for part in said.parts if isinstance(part, Media) or part.text.strip())
    if not parts:
        raise UsageError("The prompt is empty.")
    return replace(said, parts=parts)


def checked_name(what: str, name: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= _MAX_NAME_CHARACTERS and name.isprintable()):
        raise UsageError(f"A {what} is 1 to {_MAX_NAME_CHARACTERS} printable characters, not {name!r:.80}.")
    return name


def text_of(file: Path) -> str:
    """A file that the caller named, and so one that must be there."""
    try:
        with file.open("rb") as stream:
            data = stream.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        others = [] if os.path.lexists(file) else [each.name for each in file.parent.glob(f"*{file.suffix}")]
        raise UsageError(f"{file} can't be read: {error.strerror}.{did_you_mean(file.name, others)}") from error
    if len(data) > _MAX_FILE_BYTES:
        raise UsageError(f"{file} is over the limit of {_MAX_FILE_BYTES:,} bytes.")
    return decode(data)


def tagged_file(name: str, text: str, *, is_path: bool = True) -> str:
    return f"<file {'path' if is_path else 'name'}={to_json(name).decode()}>\n{text}\n</file>"


def tagged_stdin(text: str) -> str:
    return f"<stdin>\n{text}\n</stdin>"


def tagged_command(script: str, output: str) -> str:
    return f"<command>\nThe user ran: {script}\n\n{output}\n</command>"


def tagged_transcript(name: str, words: str) -> str:
    return f"{TRANSCRIPT_TAG}{to_json(name).decode()}>\n{words}\n</transcript>"


def is_attachment(text: str) -> bool:
    """Whether a part of an input holds a file or a program's output, and so not the user's own words."""
    return text.startswith(_ATTACHMENT_TAGS)


def attached_path(text: str) -> str | None:
    """The path in a file's tag, with JSON's escapes left in."""
    found = _FILE_TAG.match(text)
    return found[1] if found else None
