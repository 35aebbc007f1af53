"""The `read` tool. It holds one chunk and one page in memory, however large the file or its lines."""

import codecs
import io
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from lodger.core.content import MAX_IMAGE_BYTES, Document, Media, media_in
from lodger.core.events import ToolResult
from lodger.core.text import encoding_of, is_binary
from lodger.extensions.coding.access import Access
from lodger.extensions.coding.limits import Limits, start_of
from lodger.extensions.coding.place import MAX_NAMES, Place, explained
from lodger.extensions.coding.workspace import Workspace
from lodger.runtime.context import Context
from lodger.runtime.tools import ToolError, tool

_FIRST_CHUNK = 64 * 1024
_LATER_CHUNKS = 1024 * 1024
_MAX_PDF = 4_500_000  # the least that providers accept


class Reader:
    def __init__(self, workspace: Workspace, access: Access, limits: Limits) -> None:
        self._access = access
        self._limits = limits
        self.tools = [tool(self.read, read_only=True, repeatable=True, paths=workspace.paths, needs=access.to_read)]

    async def read(
        self,
        context: Context,
        path: str,
        offset: Annotated[int, Meta(ge=0), "First line, from 1"] = 1,
        limit: Annotated[int, Meta(ge=0), "Most lines; 0 for a full page"] = 0,
    ) -> ToolResult | str:
        """Read a text file a page at a time, look at an image or PDF, or list a folder."""
        place = await self._access.place_to_read(context, path)
        stat = await place.must_exist()
        if stat.kind == "folder":
            pieces = _listing(place)
        else:
            await place.note_seen()
            start = await place.read(_FIRST_CHUNK)
            if media := media_in(start, path):
                return await _whole(place, media)
            if is_binary(start):
                raise ToolError(f"{path} is neither text nor a PDF, PNG, JPEG, GIF or WebP ({stat.size:,} bytes).")
            pieces = _text(place, start)
        limits, first = self._limits.within(context), max(offset, 1)
        text = await _from_line(pieces, first, limits.size)
        if not text:
            return f"[The {stat.kind} is empty.]"
        return _page(text, first, min(limit or limits.lines, limits.lines), limits.size)


async def _whole(place: Place, start: Media) -> ToolResult:
    kind, limit = ("a PDF", _MAX_PDF) if isinstance(start, Document) else ("an image", MAX_IMAGE_BYTES)
    data = await place.read(limit + 1)
    if len(data) > limit:
        raise ToolError(f"{place.name} is {kind} of over {limit:,} bytes. Make a smaller copy and read that.")
    return ToolResult.of(f"{place.name} ({start.media_type}, {len(data):,} bytes)", replace(start, data=data))


async def _listing(place: Place) -> AsyncGenerator[str]:
    with explained(place.name):
        names = await place.environment.list(place.path, MAX_NAMES + 1)
    yield "".join(f"{name}\n" for name in names[:MAX_NAMES])
    if len(names) > MAX_NAMES:
        yield f"[The folder holds more than these {MAX_NAMES:,} names.]\n"


async def _chunks(place: Place, start: bytes) -> AsyncGenerator[bytes]:
    yield start
    offset, has_more = len(start), len(start) == _FIRST_CHUNK
    while has_more:
        yield (chunk := await place.read(_LATER_CHUNKS, offset))
        offset, has_more = offset + len(chunk), len(chunk) == _LATER_CHUNKS


async def _text(place: Place, start: bytes) -> AsyncGenerator[str]:
    """What `decode` would give for the whole file, in pieces."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder: codecs.IncrementalDecoder = codecs.getincrementaldecoder("utf-8")()
    is_settled = False
    async with aclosing(_chunks(place, start)) as chunks:
        async for chunk in chunks:
            if not is_settled:  # plain ASCII says nothing about the encoding of what follows
                chunk = decoder.getstate()[0] + chunk  # with the start of a character that the last chunk cut
                codec, mark = encoding_of(chunk, is_whole=len(chunk) < _FIRST_CHUNK)
                decoder, chunk = codecs.getincrementaldecoder(codec)("replace"), chunk.removeprefix(mark)
            text = decoder.decode(chunk)
            is_settled = is_settled or codec != "utf-8" or not text.isascii()
            yield newlines.decode(text)
    yield newlines.decode(decoder.decode(b"", final=True), final=True)


async def _from_line(pieces: AsyncGenerator[str], first: int, size: int) -> str:
    """The text from a line on: all of it, or else more than `size` characters."""
    text, line, is_mid_line = "", 1, False
    async with aclosing(pieces):
        async for piece in pieces:
            if piece and line < first:
                *skipped, piece = piece.split("\n", min(first - line, len(piece)))
                line, is_mid_line = line + len(skipped), bool(piece)
            if line == first:
                text += piece
            if len(text) > size:
                break
    if not text and first > 1:
        raise ToolError(f"There is no line {first}: the last is line {line if is_mid_line else line - 1}.")
    return text


def _page(text: str, first: int, lines: int, size: int) -> str:
    page = start_of(text, lines, size)
    if len(page) == len(text):
        return page
    if not page.endswith("\n"):
        return f"{page}\n[Line {first} is cut at {size:,} bytes. For any lines after it, use offset={first + 1}.]"
    last = first + page.count("\n") - 1
    return f"{page}[Lines {first}-{last}. For more, use offset={last + 1}.]"
