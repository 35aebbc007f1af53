"""One server, as an agent knows it: what it offers, and each session's connection to it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from lodger.extensions.mcp.listing import Listing, ListingCache
from lodger.extensions.mcp.server import McpServer
from lodger.runtime.context import Context
from lodger.runtime.threads import in_thread
from lodger.runtime.toolbox import GrowingSet
from lodger.runtime.tools import Tool, ToolError
from lodger.stores.store import Store

if TYPE_CHECKING:
    from lodger.extensions.mcp.connection import Connection

SignIn = Callable[[str], Awaitable[str]]
_SEARCH_SECONDS = 10  # for which a server that is starting may hold up a search
_REST_SECONDS = 60


class Peer:
    def __init__(self, name: str, server: McpServer, cache: Path | None, sign_in: SignIn | None = None) -> None:
        self.name = name
        self.server = server
        self.cache = ListingCache(cache, name, server)
        self.tool_set = GrowingSet(f"mcp__{name}", [], server.description, lambda _: self.tools, self._fetch)
        self._sign_in = sign_in
        self._connections: dict[str, Connection] = {}  # by session

    @cached_property
    def listing(self) -> Listing | None:
        return self.cache.read(Listing)

    @cached_property
    def tools(self) -> list[Tool]:
        if not self.listing:
            return []
        from lodger.extensions.mcp.tools import tools_of

        self.tool_set.advice = self.listing.instructions
        return tools_of(self, self.listing)

    @property
    def summary(self) -> str:
        prompts = ", ".join(each.name for each in self.listing.prompts) if self.listing else ""
        return f"tools: {len(self.tools)}; prompts: {prompts}" if prompts else f"tools: {len(self.tools)}"

    @asynccontextmanager
    async def visit(self, store: Store) -> AsyncIterator[Connection]:
        """A connection that is no session's."""
        await import_sdk()
        connection = self._connection(store)
        try:
            await connection.opened()
            yield connection
        finally:
            await connection.close()

    async def check(self, store: Store) -> str | None:
        """Gets its listing afresh, or gives the reason why not."""
        try:
            async with self.visit(store):
                return None
        except ToolError as error:
            return str(error)

    async def connection_of(self, context: Context) -> Connection:
        """The session's own. One that has ended is replaced."""
        await import_sdk()
        session = context.root.session_id
        if session not in self._connections or self._connections[session].has_ended:
            self._connections[session] = self._connection(context.store)
        return self._connections[session]

    async def disconnect(self, session_id: str) -> None:
        if connection := self._connections.pop(session_id, None):
            await connection.close()

    def decline_questions(self, context: Context) -> None:
        """Before a step no call is open, so a question that still waits was refused, or its turn was cancelled."""
        if connection := self._connections.get(context.root.session_id):
            connection.flights.decline(context.session_id)

    def is_asking(self, session_id: str) -> bool:
        return session_id in self._connections and self._connections[session_id].flights.is_asking

    def _connection(self, store: Store) -> Connection:
        from lodger.extensions.mcp.connection import Connection
        from lodger.extensions.mcp.logins import Login

        return Connection(self.name, self.server, Login(self.name, self.server, store, self._sign_in), self._learn)

    def _learn(self, listing: Listing) -> None:
        self.listing = listing
        vars(self).pop("tools", None)
        self.cache.write(listing)

    async def _fetch(self, context: Context) -> None:
        """An old listing serves better than none, so only a server that has never given one is a trouble."""
        earlier = self._connections.get(context.root.session_id)
        if self.listing and earlier and earlier.is_open:
            await earlier.refresh()
        elif not self.listing:
            await self._await_listing(context, earlier)
        elif not self.listing.is_fresh:
            with suppress(ToolError):
                await self._await_listing(context, earlier)

    async def _await_listing(self, context: Context, earlier: Connection | None) -> None:
        """A call waits for the server. Searches give each attempt a few seconds in all, and let a slow one rest."""
        if context.tool is None:  # it is about to be one of ours
            await (await self.connection_of(context)).opened()
            return
        rests = earlier and earlier.has_timed_out and time.monotonic() < earlier.began + earlier.seconds + _REST_SECONDS
        connection = earlier if earlier and rests else await self.connection_of(context)
        try:
            async with asyncio.timeout(connection.began + _SEARCH_SECONDS - time.monotonic()):
                await connection.opened()
        except TimeoutError:
            raise ToolError(f"The MCP server {self.name} is still starting. Try again later.") from None


async def import_sdk() -> None:
    """In a thread, so that other sessions go on meanwhile."""
    if not find_spec("mcp"):
        raise ToolError("MCP takes an extra: pip install 'lodger[mcp]'")
    await in_thread(lambda: import_module("lodger.extensions.mcp.connection"))
