"""Chat Completions."""

from collections.abc import AsyncGenerator
from typing import Annotated, Any

from msgspec import Meta, Struct

from lodger.core.content import Usage
from lodger.web.callers import Caller
from lodger.web.openai.dialogue import MAX_MESSAGES, Format, Message, ToolChoice, check_wishes, dialogue_of
from lodger.web.openai.exchange import Exchange
from lodger.web.openai.models import MODEL, check_model
from lodger.web.refusals import HttpError, invalid
from lodger.web.sse import HEARTBEAT, EventStream, frame


class _StreamOptions(Struct, frozen=True):
    include_usage: bool | None = None


class ChatRequest(Struct, frozen=True):
    messages: Annotated[list[Message], Meta(max_length=MAX_MESSAGES)]
    model: str = MODEL
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    n: int | None = None
    tool_choice: ToolChoice | str | None = None
    function_call: ToolChoice | str | None = None  # the older name
    response_format: Format | None = None


async def complete_chat(caller: Caller, body: ChatRequest) -> dict[str, Any] | EventStream:
    check_model(body.model)
    check_wishes(body.tool_choice or body.function_call, body.response_format)
    if body.n not in (None, 1):
        raise invalid("n must be 1, since each answer would do the work again.")
    exchange = await Exchange.begin(caller, dialogue_of(body.messages))
    if body.stream:
        return EventStream(_chunks(exchange, bool(body.stream_options and body.stream_options.include_usage)))
    message = {"role": "assistant", "content": await exchange.whole(), "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}
    return _head(exchange, "chat.completion") | {"choices": [choice], "usage": _usage(exchange.usage)}


async def _chunks(exchange: Exchange, with_usage: bool) -> AsyncGenerator[bytes, None]:
    head = _head(exchange, "chat.completion.chunk")

    def chunk(finish: str | None = None, **delta: str) -> bytes:
        return frame(head | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})

    yield chunk(role="assistant", content="")
    try:
        async for piece in exchange.pieces():
            yield chunk(content=piece) if piece else HEARTBEAT
    except HttpError as refusal:
        yield frame(refusal.as_openai())
        return
    yield chunk("stop")
    if with_usage:  # only then, as some clients stumble over a chunk with no choice
        yield frame(head | {"choices": [], "usage": _usage(exchange.usage)})
    yield b"data: [DONE]\n\n"


def _head(exchange: Exchange, kind: str) -> dict[str, Any]:
    return {"id": f"chatcmpl-{exchange.id}", "object": kind, "created": exchange.created, "model": MODEL}


def _usage(usage: Usage) -> dict[str, Any]:
    return {
        "prompt_tokens": usage.input,
        "completion_tokens": usage.output,
        "total_tokens": usage.input + usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read},
    }
