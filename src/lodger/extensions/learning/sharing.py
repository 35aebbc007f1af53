"""Memory or skills on several machines. Each keeps plain files, and the store has the copy that they agree on."""

import os
from functools import partial
from pathlib import Path

import msgspec

from lodger.core.content import Call
from lodger.core.deltas import Notice
from lodger.core.errors import LodgerError
from lodger.core.events import ToolResult
from lodger.core.paths import located
from lodger.extensions.learning.replica import File, Replica
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, NextTool
from lodger.runtime.locking import held
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import Wait
from lodger.stores.store import Store

_WRITERS = ("memory", "write_page", "skill")


class SharedFolder(Extension):
    """Keeps `folder` alike on all machines that give it this `name`. List it before `Memory` or `Skills`.

    Changes from elsewhere are fetched before each turn. Those made here are sent after the tools of these two, when a
    session is closed, and by `sync`.
    """

    for_subagents = False

    def __init__(self, store: Store, name: str, folder: str | Path) -> None:
        self._store, self._name = store, name
        self._editions, self._contents = f"shared/{name}", f"shared.files/{name}"
        self._replica = Replica(located(folder))
        self._version: int | None = None

    async def sync(self) -> None:
        """Takes in what has changed elsewhere, and sends what has changed here."""
        if self._version == await self._present_version() and not await in_thread(self._replica.has_changed):
            return
        async with held(self._store.log, f"\n{self._editions}") as lock:
            changed = await self._pull()
            await lock.confirm()
            await self._push(changed)
            self._version = await self._present_version()

    async def open(self, context: Context) -> None:
        if self._version != await self._present_version():
            await self._sync_if_possible(context)

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        result = await proceed()
        if call.name in _WRITERS:
            await self._sync_if_possible(context)
        return result

    async def close(self, context: Context) -> None:
        await self._sync_if_possible(context)

    async def _sync_if_possible(self, context: Context) -> None:
        """The files keep their changes until the next time."""
        try:
            await self.sync()
        except LodgerError as error:
            context.emit(Notice(f"This machine's {self._name} may be out of date. {error}"))

    async def _pull(self) -> dict[str, File | None]:
        """Gives what differs here after that."""
        records = self._store.records
        editions = {each.key: str(each.value) for each in await records.scan(self._editions)}
        news: dict[str, File | None] = {}
        for path in await in_thread(partial(self._replica.outdated, editions)):
            record = await records.get(self._contents, path)
            news[path] = msgspec.convert(record.value, File) if record else None
        return await in_thread(partial(self._replica.take_in, editions, news))

    async def _push(self, changed: dict[str, File | None]) -> None:
        records, editions = self._store.records, {path: os.urandom(8).hex() for path in changed}
        if changed:
            await records.put("shared", self._editions, None)  # first, so that a kill can't leave a change unannounced
            for path, file in changed.items():
                await (records.put(self._contents, path, file) if file else records.delete(self._contents, path))
                await records.put(self._editions, path, editions[path])  # one with no content marks a deletion
            await in_thread(partial(self._replica.note_sent, editions, changed))

    async def _present_version(self) -> int:
        record = await self._store.records.get("shared", self._editions)
        return record.version if record else 0
