"""Files as parts of a prompt."""

import os
import re
from collections.abc import Callable, Container, Iterator
from pathlib import Path
from typing import BinaryIO

from lodger.core.content import Media, media_in
from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.core.text import decode
from lodger.extensions.voice.formats import format_of, recording
from lodger.runtime.inputs import MAX_INPUT_BYTES, tagged_file

_MAX_MENTIONED_TEXT = 100_000
_MAX_MENTIONS = 20
_IMAGES = ".png", ".jpg", ".jpeg", ".gif", ".webp"
_RECORDINGS = ".ogg", ".oga", ".opus", ".wav", ".flac", ".mp3", ".aac", ".m4a", ".amr"
# A terminal quotes or escapes the path of a file that is dropped on it.
_WORD = r"""(?<!\S)(@?)(?:"([^"\n]+)"|'([^'\n]+)'|((?:\\.|[^\s\\])+))"""


def mentioned(
    typed: str, folder: Path, never: Container[Path], hears: bool, warn: Callable[[str], None]
) -> list[str | Media]:
    """The files that a message names: any with an @, and images without.

    A name that is no file is just a word. A file that can't be attached is left for the model to open.
    """
    parts: list[str | Media] = []
    for name in dict.fromkeys(_file_names(typed, folder)):
        try:
            if len(parts) == _MAX_MENTIONS:
                raise UsageError(f"@{name} is past the limit of {_MAX_MENTIONS} files a message.")
            _check_mention(name, folder / expanded(name), never)
            parts.append(attached(name, hears, folder))
        except UsageError as error:
            warn(f"{error} Only its name is sent.")
    return parts


def _file_names(typed: str, folder: Path) -> Iterator[str]:
    for at, double, single, bare in re.findall(_WORD, typed):
        name = double or single or re.sub(r"\\(.)", r"\1", bare).rstrip(".,;:!?)")
        is_named = at or name.lower().endswith(_IMAGES)
        if is_named and os.path.isfile(folder / expanded(name)):  # noqa: PTH113 - never raises
            yield name


def _check_mention(name: str, file: Path, never: Container[Path]) -> None:
    if file.resolve() in never:
        raise UsageError(f"@{name} is part of Lodger's store.")
    is_media = name.lower().endswith((*_IMAGES, ".pdf", *_RECORDINGS))
    if not is_media and file.stat().st_size > _MAX_MENTIONED_TEXT:
        raise UsageError(f"@{name} is over {_MAX_MENTIONED_TEXT:,} bytes, so the model must read it in parts.")


def attached(name: str, hears: bool, folder: Path = Path()) -> str | Media:
    try:
        with (folder / expanded(name)).open("rb") as stream:
            content = content_of(stream, f"@{name}", hears)
    except OSError as error:
        raise UsageError(f"@{name} can't be read: {error.strerror}.") from error
    return content if isinstance(content, Media) else tagged_file(name, content)


def content_of(stream: BinaryIO, name: str, hears: bool = False) -> str | Media:
    data = stream.read(MAX_INPUT_BYTES + 1)
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(f"{name} is over the limit of {MAX_INPUT_BYTES:,} bytes. Name a file for Lodger to read.")
    if media := media_in(data, name.removeprefix("@")):
        return media
    if b"\0" in data and format_of(data):  # text may begin as a recording does
        if not hears:
            raise UsageError(f"{name} is a recording, and no model is set to listen. See listen in docs/voice.md.")
        return recording(data, name.removeprefix("@"))
    if "\0" in (text := decode(data)):
        raise UsageError(f"{name} is neither text nor a PDF, PNG, JPEG, GIF or WebP file, nor a recording.")
    return text.rstrip("\n")
