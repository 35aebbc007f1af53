"""The SDK's transport, on our own standard streams: lines have a limit, and sending never waits."""

import asyncio
import json
import re
from codecs import BOM_UTF8
from collections.abc import AsyncIterator
from typing import Any, TypeGuard

from acp import CLIENT_METHODS, RequestError
from acp.utils import serialize_params
from pydantic import BaseModel

from lodger.core.codec import json_line
from lodger.protocols.rpc_requests import MAX_LINE_BYTES
from lodger.protocols.stdio import Outlet

Message = dict[str, Any]
_PARSE_ERROR, _INVALID_REQUEST = -32700, -32600
_LEADING_ID = rb'[^{]*\{[^{]*?"id"\s*:\s*(?:(\d+)|"([\w-]*)")\s*,'


class Wire:
    def __init__(self, lines: AsyncIterator[bytes], outlet: Outlet) -> None:
        self._lines = lines
        self._outlet = outlet
        self._held: dict[str, list[bytes]] = {}
        self._owed = 0  # responses
        self._has_responded = asyncio.Event()

    async def receive(self) -> Message | None:
        async for line in self._lines:
            if not line.removeprefix(BOM_UTF8).strip():
                continue
            try:
                message = _decoded(line)
            except RequestError as error:
                self._outlet.send(json_line({"jsonrpc": "2.0", "id": _id_in(line), "error": error.to_error_obj()}))
            else:
                if "id" in message and "method" in message:
                    self._owed += 1
                return message
        return None

    async def send(self, message: Message) -> None:
        self._outlet.send(json_line(message))
        if "method" not in message:
            self._owed -= 1
            self._has_responded.set()
            for line in self._held.pop((message.get("result") or {}).get("sessionId", ""), ()):
                self._outlet.send(line)

    async def close(self) -> None:
        self._outlet.finish()

    def update(self, session_id: str, update: BaseModel) -> None:
        """Unlike the SDK's it is not async, so a listener can call it, and updates keep their order."""
        params = {"sessionId": session_id, "update": serialize_params(update)}
        line = json_line({"jsonrpc": "2.0", "method": CLIENT_METHODS["session_update"], "params": params})
        if session_id in self._held:
            self._held[session_id].append(line)
        else:
            self._outlet.send(line)

    def hold(self, session_id: str) -> None:
        """Keeps a new session's updates back until a response has told the editor its id."""
        self._held[session_id] = []

    async def all_answered(self) -> None:
        while self._owed:
            self._has_responded.clear()
            await self._has_responded.wait()


def _decoded(line: bytes) -> Message:
    if len(line) > MAX_LINE_BYTES:
        raise RequestError(_INVALID_REQUEST, f"The message is over the limit of {MAX_LINE_BYTES:,} bytes.")
    try:
        message = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise RequestError(_PARSE_ERROR, f"The line is not JSON: {error}") from None
    if not _is_message(message):
        raise RequestError(_INVALID_REQUEST, "A line must hold one JSON-RPC message.")
    return message


def _is_message(value: object) -> TypeGuard[Message]:
    """The SDK takes the types of the id and the method on trust."""
    if not (isinstance(value, dict) and isinstance(value.get("id"), int | str | None)):
        return False
    return isinstance(value["method"], str) if "method" in value else bool(value.keys() & {"result", "error"})


def _id_in(line: bytes) -> int | str | None:
    """Of a request that can't be read, so that its sender doesn't wait for ever."""
    found = re.match(_LEADING_ID, line[:200])
    return found and (int(found[1]) if found[1] else found[2].decode())
