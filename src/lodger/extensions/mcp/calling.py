"""One entry into a server's tool, up to its result or its question.

A newer server ends the request with its questions, and is sent it again with the answers, by any process.
An older one asks while the request stays open, so the answer must come to this process, and in time.
"""

import asyncio
from contextlib import suppress
from functools import partial
from hashlib import sha256
from typing import Any, cast

import msgspec
from mcp import Client, MCPError, types
from msgspec import Struct
from msgspec.structs import replace

from lodger.core.events import ToolResult
from lodger.core.text import one_line
from lodger.extensions.mcp.connection import Connection, Forgotten, Lost
from lodger.extensions.mcp.forms import Filled, Form, Unfit
from lodger.extensions.mcp.listing import ListedTool
from lodger.extensions.mcp.peer import Peer
from lodger.extensions.mcp.tools import LIST_RESOURCES, READ_RESOURCE
from lodger.extensions.mcp.translating import elicit_result, every, form_of, result_of
from lodger.runtime.context import Context
from lodger.runtime.tools import ToolError, Wait

_MAX_ROUNDS = 20
_MAX_SECONDS = 3_600  # however much progress it reports
_KEPT = "mcp.answers"
_AGAIN = "If it is safe to, make the same call again: the user's answer is kept for it."


class _Inquiry(Struct, frozen=True):
    """What the server has asked in its latest round. It is the state of a wait."""

    forms: dict[str, Form] = {}
    answers: dict[str, Filled] = {}
    request_state: str | None = None
    is_live: bool = False  # the request is still open
    round: int = 0

    @property
    def unanswered(self) -> list[str]:
        return [key for key in self.forms if key not in self.answers]

    def answered(self, answer: str) -> "_Inquiry":
        key = self.unanswered[0]
        return replace(self, answers=self.answers | {key: self.forms[key].filled(answer)})


class Calling:
    def __init__(self, peer: Peer, tool: ListedTool, arguments: dict[str, Any], context: Context) -> None:
        self._peer, self._tool, self._arguments, self._context = peer, tool, arguments, context
        self._key = context.session_id, context.call_id or ""

    async def outcome(self) -> ToolResult | Wait:
        context = self._context
        inquiry = msgspec.convert(context.wait_state or {}, _Inquiry)
        try:
            inquiry = inquiry if context.answer is None else inquiry.answered(context.answer)
        except Unfit as error:
            return self._wait(inquiry, f"{error}\n")
        context.expect_silence(_MAX_SECONDS)
        try:
            async with asyncio.timeout(_MAX_SECONDS):
                return await self._go_on(inquiry)
        except TimeoutError:
            raise ToolError(
                f"The MCP server {self._peer.name} did not finish in time ({self._peer.server.timeout:g} s without "
                "progress), and was told to stop. The outcome is unknown."
            ) from None
        except ToolError as error:  # which may quote the server
            lines = [f"Error: {error}"]
            if inquiry.answers:
                lines.append(_AGAIN)
                await context.save(_KEPT, {self._occasion(inquiry.forms[k]): v for k, v in inquiry.answers.items()})
            return ToolResult.of(*lines, is_error=True, outside=True)

    async def _go_on(self, inquiry: _Inquiry) -> ToolResult | Wait:
        while not inquiry.unanswered:
            if inquiry.round == _MAX_ROUNDS:
                raise ToolError(f"The MCP server {self._peer.name} asked for more {_MAX_ROUNDS} times.")
            try:
                outcome = await self._exchange(inquiry)
            except Lost as error:
                if not (isinstance(error, Forgotten) or self._tool.is_read_only):
                    raise
                outcome = await self._exchange(inquiry)
            if isinstance(outcome, ToolResult):
                return outcome
            inquiry = replace(outcome, answers=await self._kept_answers(outcome.forms), round=inquiry.round + 1)
        return self._wait(inquiry)

    async def _exchange(self, inquiry: _Inquiry) -> ToolResult | _Inquiry:
        connection = await self._peer.connection_of(self._context)
        if inquiry.is_live:
            if not (request := connection.flights.resume(self._key, inquiry.answers[""])):
                raise ToolError("By the time that the user answered, the server had stopped waiting.")
        else:
            await connection.opened()
            request = asyncio.create_task(connection.request(partial(self._send, connection, inquiry)))
        try:
            outcome = await connection.flights.follow(self._key, request, connection.seconds)
        except TimeoutError:
            await connection.close_if_stuck()
            raise
        match outcome:
            case Form() as form:
                return _Inquiry({"": form}, is_live=True)
            case types.InputRequiredResult() as asking:
                return _Inquiry(_forms(asking), request_state=asking.request_state)
        return cast(ToolResult, outcome)

    async def _send(
        self, connection: Connection, inquiry: _Inquiry, client: Client
    ) -> ToolResult | types.InputRequiredResult:
        if self._tool is LIST_RESOURCES:
            return await _resources(client)
        more: dict[str, Any] = {
            "input_responses": {key: elicit_result(each) for key, each in inquiry.answers.items()} or None,
            "request_state": inquiry.request_state,
            "allow_input_required": True,
        }
        if self._tool is READ_RESOURCE:
            result = await client.session.read_resource(str(self._arguments["uri"]), **more)
        else:
            progress = partial(self._progress, connection)
            result = await client.session.call_tool(self._tool.name, self._arguments, None, progress, **more)
        return result if isinstance(result, types.InputRequiredResult) else result_of(result)

    async def _progress(
        self, connection: Connection, progress: float, total: float | None, message: str | None
    ) -> None:
        connection.flights.note_progress(self._key)
        count = f"{progress:g} of {total:g}" if total else f"{progress:g}"
        self._context.progress(f"{one_line(message or count)}\n")

    async def _kept_answers(self, forms: dict[str, Form]) -> dict[str, Filled]:
        """Those that came too late for this very call. Each serves once."""
        kept = self._context.state.saved.get(_KEPT) or {}
        answers = {key: kept[occasion] for key, form in forms.items() if (occasion := self._occasion(form)) in kept}
        if answers:
            await self._context.save(_KEPT, None)
        return msgspec.convert(answers, dict[str, Filled])

    def _occasion(self, form: Form) -> str:
        whole = self._peer.name, self._tool.name, self._arguments, form
        return sha256(msgspec.json.encode(whole, order="sorted")).hexdigest()

    def _wait(self, inquiry: _Inquiry, preface: str = "") -> Wait:
        form = inquiry.forms[inquiry.unanswered[0]]
        return Wait(preface + form.wording(self._peer.name), msgspec.to_builtins(inquiry) | {"options": form.options})


def _forms(result: types.InputRequiredResult) -> dict[str, Form]:
    requests = result.input_requests or {}
    forms = {key: form_of(each.params) for key, each in requests.items() if isinstance(each, types.ElicitRequest)}
    if len(forms) < len(requests):
        raise ToolError("The server asks for a model or for folders of its own, which Lodger does not offer.")
    return forms


async def _resources(client: Client) -> ToolResult:
    items = [(each.uri, each) for each in await every(client.list_resources, "resources")]
    with suppress(MCPError):  # many have no templates, and say so with an error
        items += [
            (each.uri_template, each) for each in await every(client.list_resource_templates, "resource_templates")
        ]
    lines = [f"{uri}: {one_line(each.description or each.name, 200)}" for uri, each in items]
    return ToolResult.of("\n".join(lines) or "It has no resources.", outside=True)
