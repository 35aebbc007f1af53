"""JSON-RPC: from a body to a method, and from its outcome to a response."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Literal, TypeVar

import msgspec
from a2a.types import CancelTaskRequest, GetTaskRequest, ListTasksRequest, SendMessageRequest, SubscribeToTaskRequest
from a2a.utils import errors
from a2a.utils.constants import PROTOCOL_VERSION_1_0, VERSION_HEADER
from a2a.utils.error_handlers import build_error_details
from a2a.utils.proto_utils import parse_lenient, validate_proto_required_fields
from google.protobuf.json_format import MessageToDict, ParseError
from google.protobuf.message import Message
from msgspec import Raw, Struct

from lodger.core.errors import UsageError
from lodger.runtime.threads import in_thread
from lodger.web.a2a import methods
from lodger.web.a2a.listing import list_tasks
from lodger.web.a2a.watching import Updates
from lodger.web.bodies import decoded
from lodger.web.callers import Caller
from lodger.web.refusals import HttpError
from lodger.web.sse import HEARTBEAT, EventStream, frame

MAX_VALUES = 50_000
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"')
_METHODS: dict[str, tuple[type[Message], Callable[[Caller, Any], Awaitable[Message | dict[str, Any] | Updates]]]] = {
    "SendMessage": (SendMessageRequest, methods.send_message),
    "SendStreamingMessage": (SendMessageRequest, methods.stream_message),
    "GetTask": (GetTaskRequest, methods.get_task),
    "ListTasks": (ListTasksRequest, list_tasks),
    "CancelTask": (CancelTaskRequest, methods.cancel_task),
    "SubscribeToTask": (SubscribeToTaskRequest, methods.subscribe),
}

Id = int | str | None
Params = TypeVar("Params", bound=Message)


class _Request(Struct, frozen=True):
    jsonrpc: Literal["2.0"]
    method: str
    id: Id = None
    params: Raw = Raw(b"{}")


async def respond(caller: Caller, body: bytes) -> EventStream | dict[str, Any]:
    """What concerns HTTP, such as a limit, keeps its status. All else is an error of A2A's, with a 200."""
    id: Id = None
    try:
        request = _read(body)
        id = request.id
        _check_version(request.method, caller.inbound.request.headers.get(VERSION_HEADER, ""))
        if request.method not in _METHODS:
            raise _unsupported(request.method)
        kind, method = _METHODS[request.method]
        outcome = await method(caller, await in_thread(lambda: _params(request.params, kind)))
    except errors.A2AError as error:
        return _failure(id, error)
    except UsageError as error:
        return _failure(id, errors.InvalidParamsError(str(error)))
    return _success(id, outcome) if isinstance(outcome, Message | dict) else EventStream(_frames(id, outcome))


def _read(body: bytes) -> _Request:
    try:
        request: _Request = decoded(bytearray(body), _Request)
    except HttpError as refusal:
        if refusal.status != 400:
            raise
        is_json = isinstance(refusal.__cause__, msgspec.ValidationError)
        raise (errors.InvalidRequestError if is_json else errors.JSONParseError)(str(refusal)) from refusal
    return request


def _check_version(method: str, version: str) -> None:
    """A client of 0.3 names no version, but its methods have a slash."""
    if "/" in method or version.partition(".")[0] not in ("", "1"):
        raise errors.VersionNotSupportedError(f"This agent speaks A2A {PROTOCOL_VERSION_1_0} only.")


def _unsupported(method: str) -> errors.A2AError:
    if "PushNotification" in method:
        return errors.PushNotificationNotSupportedError()
    if method == "GetExtendedAgentCard":
        return errors.UnsupportedOperationError("There is no extended card.")
    return errors.MethodNotFoundError(f"There is no method {method!r:.80}. There are: {', '.join(_METHODS)}.")


def _params(raw: Raw, kind: type[Params]) -> Params:
    """Data parts may have any shape, so the values are counted before they are built."""
    shape = _STRING.sub(b"", raw)
    if sum(map(shape.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise UsageError(f"The params hold over {MAX_VALUES:,} values, which is the limit. Send them as a file.")
    try:
        params = parse_lenient(msgspec.json.decode(raw), kind())
        validate_proto_required_fields(params)
    except errors.InvalidParamsError as error:
        missing = ", ".join(each["field"] for each in (error.data or {})["errors"])
        raise errors.InvalidParamsError(f"The params lack {missing:.300}.", error.data) from error
    except (ParseError, ValueError, RecursionError, msgspec.DecodeError) as error:
        raise UsageError(f"The params are wrong: {error!s:.300}") from error
    return params


async def _frames(id: Id, updates: Updates) -> AsyncGenerator[bytes, None]:
    try:
        async for update in updates:
            yield frame(_success(id, update)) if update else HEARTBEAT
    except errors.A2AError as error:
        yield frame(_failure(id, error), event="error")


def _success(id: Id, result: Message | dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "result": result if isinstance(result, dict) else MessageToDict(result)}


def _failure(id: Id, error: errors.A2AError) -> dict[str, Any]:
    code = errors.JSON_RPC_ERROR_CODE_MAP[type(error)]
    return {
        "jsonrpc": "2.0",
        "id": id,
        "error": {"code": code, "message": str(error), "data": build_error_details(error)},
    }
