"""Mending what servers send, before the SDK would refuse a whole answer for one slip in it."""

from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_TOOL = TypeAdapter(types.Tool)
_OTHERS: dict[str, tuple[str, TypeAdapter[Any]]] = {
    "prompts/list": ("prompts", TypeAdapter(types.Prompt)),
    "resources/list": ("resources", TypeAdapter(types.Resource)),
}


async def mend_result(message: Any, send: Callable[[Any], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
    """A middleware of the SDK's."""
    result = await send(message)
    if message.method == "tools/list":
        tools = [_with_schema(each) for each in _list(result.get("tools")) if isinstance(each, dict)]
        return result | {"tools": [each for each in tools if _fits(_TOOL, each)]}
    if message.method == "tools/call" and result.get("resultType", "complete") == "complete":
        unknown = {"type": "text", "text": "[A part of a kind that can't be shown.]"}
        return result | {"content": [each if _fits(_BLOCK, each) else unknown for each in _list(result.get("content"))]}
    if message.method in _OTHERS:
        field, kind = _OTHERS[message.method]
        return result | {field: [each for each in _list(result.get(field)) if _fits(kind, each)]}
    return result


def _with_schema(tool: dict[str, Any]) -> dict[str, Any]:
    """Its result's schema is of no use to us, so a slip there is dropped with it."""
    given = tool.get("inputSchema")
    kinds = {"properties": dict, "required": list, "$schema": str}
    schema = {
        k: v for k, v in (given if isinstance(given, dict) else {}).items() if isinstance(v, kinds.get(k, object))
    }
    if "required" in schema:
        schema["required"] = [name for name in _list(schema["required"]) if isinstance(name, str)]
    return {k: v for k, v in tool.items() if k != "outputSchema"} | {"inputSchema": schema | {"type": "object"}}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _fits(kind: TypeAdapter[Any], value: Any) -> bool:
    try:
        kind.validate_python(value)
    except ValidationError:
        return False
    return True
