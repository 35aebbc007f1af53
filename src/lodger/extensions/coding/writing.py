"""The `write`, `edit` and `delete` tools."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Annotated
from weakref import WeakValueDictionary

from msgspec import Meta

from lodger.core.events import ToolResult
from lodger.core.masking import MASK
from lodger.core.text import decode, encoding_of, is_binary, mend
from lodger.extensions.coding.access import Access
from lodger.extensions.coding.place import Place
from lodger.extensions.coding.splicing import Edit, splice
from lodger.extensions.coding.workspace import Workspace
from lodger.runtime.context import Context
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import ToolError, tool

_MAX_BYTES = 10_000_000  # of a file that is edited or compared, since that is done in memory


class Writer:
    def __init__(self, workspace: Workspace, access: Access) -> None:
        self._access = access
        self._workspace = workspace
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        # Not even `write` is repeatable: between a crash and the resume, a person may have changed the file.
        self.tools = [tool(each, paths=workspace.paths, needs=access.to_write) for each in (self.write, self.edit)]

    async def write(self, context: Context, path: str, content: str) -> ToolResult:
        """Create a file, with any missing folders, or replace all that it holds."""
        if path.endswith("/"):
            raise ToolError(f"{path} names a folder. Write a file in it, and the folder is made too.")
        after = mend(content).encode()
        async with self.alone_with(context, path) as (place,):
            before = await place.read(_MAX_BYTES + 1) if place.stat else b""
            await place.write(unmasked(before, after))
        report = f"{'Replaced' if place.stat else 'Created'} {path} ({len(after):,} bytes)."
        if len(before) > _MAX_BYTES or is_binary(before):
            return await _result(report, path, b"", after)
        if b"\n" in after and (form := _unusual_form(before)) not in ("", _unusual_form(after)):
            report += f" It is now UTF-8, exactly as given; before, it had {form}."
        return await _result(report, path, before, after)

    async def edit(self, context: Context, path: str, edits: Annotated[list[Edit], Meta(min_length=1)]) -> ToolResult:
        """Replace text in a file. Each old_text must be unique, unless replace_all. Applied in order, all or none."""
        async with self.alone_with(context, path) as (place,):
            before = await editable(place)
            after, report = await in_thread(lambda: splice(before, edits))
            await place.write(unmasked(before, after))
        return await _result(f"Edited {path}: {report}", path, before, after)

    async def delete(self, context: Context, path: str) -> ToolResult:
        """Delete one file."""
        async with self.alone_with(context, path) as (place,):
            if (await place.must_exist()).kind == "folder":
                raise ToolError(f"{path} is a folder. Delete each of its files.")
            if await place.is_link():
                raise ToolError(f"{path} is a link, and only files can be deleted.")
            before = await place.read(_MAX_BYTES + 1)
            await place.remove()
        return await _result(
            f"Deleted {path}.", path, b"" if len(before) > _MAX_BYTES or is_binary(before) else before, b""
        )

    @asynccontextmanager
    async def alone_with(self, context: Context, *paths: str) -> AsyncIterator[list[Place]]:
        """The driver keeps one session's calls apart. This does the same for sessions that share the project."""
        places = [self._access.way_to(context, await self._workspace.locate(context, path)) for path in paths]
        async with AsyncExitStack() as held:
            for path in sorted({place.path for place in places}):
                await held.enter_async_context(self._locks.setdefault(path, asyncio.Lock()))
            yield places


async def editable(place: Place) -> bytes:
    await place.must_exist()
    data = await place.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise ToolError(f"{place.name} is too large to edit: the limit is {_MAX_BYTES:,} bytes.")
    if is_binary(data):
        raise ToolError(f"{place.name} is not text, so it can't be edited.")
    return data


def unmasked(before: bytes, after: bytes) -> bytes:
    """The model has read the mask in place of a secret, and writing that back would destroy the secret."""
    if (masks := decode(after).count(MASK)) and masks > decode(before).count(MASK):
        raise ToolError(f"Nothing was written: {MASK} stands for a value that you can't see. Edit around it.")
    return after


def _unusual_form(data: bytes) -> str:
    """What `read` hides, so that the model would not know it had changed."""
    codec, mark = encoding_of(data)
    traits = {
        f"the encoding {codec}": codec != "utf-8",
        "a byte order mark": bool(mark),
        "CRLF line ends": "\r\n".encode(codec) in data,
    }
    return " and ".join(trait for trait, applies in traits.items() if applies)


async def _result(report: str, path: str, before: bytes, after: bytes) -> ToolResult:
    from lodger.extensions.coding.diff import unified_diff

    diff = await in_thread(lambda: unified_diff(path, decode(before), decode(after)))
    return ToolResult.of(report, details={"diff": diff})
