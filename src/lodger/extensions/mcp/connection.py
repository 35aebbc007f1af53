"""One connection to a server. A task of its own keeps it, since the SDK must be left by the task that entered it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.metadata import version
from typing import TypeVar

from mcp import Client, MCPError, types
from mcp.client.session import ClientRequestContext, IncomingMessage
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from lodger.core.errors import LodgerError
from lodger.core.text import one_line
from lodger.extensions.mcp.flights import Flights
from lodger.extensions.mcp.listing import Listing
from lodger.extensions.mcp.logins import Login
from lodger.extensions.mcp.mending import mend_result
from lodger.extensions.mcp.over_http import OverHttp
from lodger.extensions.mcp.over_pipes import OverPipes
from lodger.extensions.mcp.server import McpServer
from lodger.extensions.mcp.translating import elicit_result, form_of, listed
from lodger.runtime.tools import ToolError

T = TypeVar("T")
_RELIST_SECONDS = 60  # newer servers announce changes only to a subscriber
_PROBE_SECONDS = 3
_CLOSING_SECONDS = 8

for _name in ("mcp", "client"):  # or Python would print the SDK's tracebacks across the screen
    logging.getLogger(_name).addHandler(logging.NullHandler())


class Lost(ToolError):
    """The connection ended before the answer came."""


class Forgotten(Lost):
    """The server no longer knows this connection, so it did nothing."""


class Connection:
    def __init__(self, name: str, server: McpServer, login: Login, on_listing: Callable[[Listing], None]) -> None:
        self.began = time.monotonic()
        self.flights = Flights()
        self.seconds = server.timeout + login.seconds
        self._name = name
        self._on_listing = on_listing
        self._is_settled, self._is_over = asyncio.Event(), asyncio.Event()
        self._way = OverHttp(server, login) if server.url else OverPipes(server, self._is_over.set)
        self._client: Client | None = None
        self._failure: BaseException | None = None
        self._relist_at = 0.0
        self._keeper = asyncio.create_task(self._keep())

    @property
    def has_ended(self) -> bool:
        return self._keeper.done() or bool(self._client and self._is_over.is_set())

    @property
    def is_open(self) -> bool:
        return bool(self._client) and not self.has_ended

    @property
    def has_timed_out(self) -> bool:
        return isinstance(self._failure, TimeoutError)

    async def opened(self) -> Client:
        if not self._is_settled.is_set():
            await self._is_settled.wait()
        if self._client is None:
            why = f"It did not answer within {self.seconds:g} s." if self.has_timed_out else self._why(self._failure)
            raise ToolError(f"Can't connect to the MCP server {self._name}. {why}")
        return self._client

    async def request(self, send: Callable[[Client], Awaitable[T]]) -> T:
        """Whatever goes wrong is a `ToolError`. The deadline is the caller's."""
        client = await self.opened()
        try:
            return await send(client)
        except SessionNotFoundError:
            await self.close()
            raise Forgotten(f"The MCP server {self._name} has dropped the connection.") from None
        except ConnectionClosedError as error:
            await self.close()
            why = self._why(self._failure or error.__cause__)
            lost = f"The connection to the MCP server {self._name} was lost, so the outcome is unknown. {why}"
            raise (ToolError(why) if isinstance(self._failure, LodgerError) else Lost(lost)) from None
        except (MCPError, RuntimeError, ValueError) as error:
            raise ToolError(f"The MCP server {self._name} failed: {self._why(error)}") from None

    async def refresh(self) -> None:
        if time.monotonic() >= self._relist_at:
            with suppress(ToolError, TimeoutError):
                async with asyncio.timeout(self.seconds):
                    await self.request(self._list)

    async def close_if_stuck(self) -> None:
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                await self.request(self._list)
        except (ToolError, TimeoutError):
            await self.close()

    async def close(self) -> None:
        self._is_over.set()
        self.flights.abandon()
        if self._client is None:
            self._keeper.cancel()
        await asyncio.wait([self._keeper], timeout=_CLOSING_SECONDS)
        self._keeper.cancel()

    async def _keep(self) -> None:
        try:
            async with asyncio.timeout(self.seconds) as start:
                try:
                    await self._hold("auto", start)
                except Exception:
                    if self._client or not self._way.may_have_choked:
                        raise
                    self._is_over.clear()
                    await self._hold("legacy", start)
        except Exception as error:
            self._failure = _first_cause(error)
        finally:
            self._is_settled.set()

    async def _hold(self, mode: str, start: asyncio.Timeout) -> None:
        us = types.Implementation(name="lodger", version=version("lodger"))
        async with Client(
            self._way.open(),
            mode=mode,
            client_info=us,
            cache=None,
            middleware=[mend_result],
            validate_tool_results=False,  # a model can use a result that a schema would refuse
            elicitation_callback=self._elicit,
            message_handler=self._hear,
        ) as client:
            await self._list(client)
            start.reschedule(None)
            self._client = client
            self._is_settled.set()
            await self._is_over.wait()

    async def _list(self, client: Client) -> None:
        self._relist_at = time.monotonic() + _RELIST_SECONDS
        self._on_listing(await listed(client))

    async def _elicit(self, context: ClientRequestContext, params: types.ElicitRequestParams) -> types.ElicitResult:
        return elicit_result(await self.flights.ask(form_of(params)))

    async def _hear(self, message: IncomingMessage) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.PromptListChangedNotification):
            self._relist_at = 0

    def _why(self, error: BaseException | None) -> str:
        if isinstance(error, LodgerError):
            return str(error)
        return self._way.trouble() or one_line(str(error or "") or "The connection was closed.", 1_000)


def _first_cause(error: BaseException) -> BaseException:
    if isinstance(error, BaseExceptionGroup):
        return _first_cause(error.exceptions[0])
    return error.__cause__ if isinstance(error, ConnectionClosedError) and error.__cause__ else error
