"""The Responses API."""

from collections.abc import AsyncGenerator
from itertools import count
from typing import Annotated, Any

from msgspec import Meta, Struct

from lodger.core.content import Usage
from lodger.web.callers import Caller
from lodger.web.openai.dialogue import MAX_MESSAGES, Format, Message, ToolChoice, check_wishes, dialogue_of
from lodger.web.openai.exchange import Exchange
from lodger.web.openai.models import MODEL, check_model
from lodger.web.openai.threads import response_id
from lodger.web.refusals import HttpError, invalid
from lodger.web.sse import HEARTBEAT, EventStream, frame


class _TextOptions(Struct, frozen=True):
    format: Format | None = None


class _Conversation(Struct, frozen=True):
    id: str


class ResponseRequest(Struct, frozen=True):
    input: str | Annotated[list[Message], Meta(max_length=MAX_MESSAGES)]
    model: str = MODEL
    instructions: str | None = None
    previous_response_id: Annotated[str, Meta(max_length=200)] | None = None
    stream: bool | None = None
    tool_choice: ToolChoice | str | None = None
    text: _TextOptions | None = None
    background: bool | None = None
    conversation: _Conversation | str | None = None


async def create_response(caller: Caller, body: ResponseRequest) -> dict[str, Any] | EventStream:
    check_model(body.model)
    check_wishes(body.tool_choice, body.text.format if body.text else None)
    if body.background or body.conversation:
        raise invalid("background and conversation are not supported. Use previous_response_id, or /api/sessions.")
    said = [Message("user", body.input)] if isinstance(body.input, str) else body.input
    dialogue = dialogue_of([Message("system", body.instructions), *said], body.previous_response_id)
    exchange = await Exchange.begin(caller, dialogue)
    if body.stream:
        return EventStream(_events(exchange, body))
    await exchange.whole()
    return _response(exchange, body, "completed")


async def _events(exchange: Exchange, body: ResponseRequest) -> AsyncGenerator[bytes, None]:
    numbers, place = count(), {"item_id": f"msg_{exchange.id}", "output_index": 0, "content_index": 0}

    def event(kind: str, **fields: object) -> bytes:
        return frame({"type": kind, "sequence_number": next(numbers), **fields}, event=kind)

    yield event("response.created", response=_response(exchange, body, "in_progress"))
    yield event("response.in_progress", response=_response(exchange, body, "in_progress"))
    yield event("response.output_item.added", output_index=0, item=_message(exchange, "in_progress"))
    yield event("response.content_part.added", **place, part=_part(""))
    try:
        async for piece in exchange.pieces():
            yield event("response.output_text.delta", **place, delta=piece, logprobs=[]) if piece else HEARTBEAT
    except HttpError as refusal:  # some clients look for the one event, and some for the other
        error = {"code": "server_error", "message": str(refusal)}
        yield event("response.failed", response=_response(exchange, body, "failed") | {"error": error})
        yield event("error", **error, **refusal.as_openai())
        return
    yield event("response.output_text.done", **place, text=exchange.text, logprobs=[])
    yield event("response.content_part.done", **place, part=_part(exchange.text))
    yield event("response.output_item.done", output_index=0, item=_message(exchange, "completed"))
    yield event("response.completed", response=_response(exchange, body, "completed"))


def _response(exchange: Exchange, body: ResponseRequest, status: str) -> dict[str, Any]:
    is_complete = status == "completed"
    return {
        "id": response_id(exchange.session, exchange.id),
        "object": "response",
        "created_at": exchange.created,
        "model": MODEL,
        "status": status,
        "error": None,
        "incomplete_details": None,
        "instructions": body.instructions,
        "previous_response_id": body.previous_response_id,
        "output": [_message(exchange, status)] if is_complete else [],
        "usage": _usage(exchange.usage) if is_complete else None,
        "tools": [],
        "tool_choice": "none",
        "parallel_tool_calls": False,
    }


def _message(exchange: Exchange, status: str) -> dict[str, Any]:
    content = [_part(exchange.text)] if status == "completed" else []
    return {"id": f"msg_{exchange.id}", "type": "message", "role": "assistant", "status": status, "content": content}


def _part(text: str) -> dict[str, Any]:
    return {"type": "output_text", "text": text, "annotations": []}


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "input_tokens": usage.input,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        "output_tokens": usage.output,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": usage.input + usage.output,
    }
