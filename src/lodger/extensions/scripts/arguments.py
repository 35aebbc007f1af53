"""From a function call in a script to a tool's arguments."""

from typing import Any

import msgspec

from lodger.core.codec import to_json
from lodger.runtime.context import Context

_MAX_BYTES = 2_000_000


def named(context: Context, name: str, positional: tuple[Any, ...], keywords: dict[str, Any]) -> dict[str, Any]:
    """Raises what Python would: `NameError` or `TypeError`."""
    if "__" in name:  # another program's, which this process may not have heard of yet
        order = []
    elif tool := context.tool_named(name):
        order = list(tool.spec.parameters.get("properties", ()))
    else:
        raise NameError(f"name {name!r} is not defined")
    if len(positional) > len(order) or keywords.keys() & order[: len(positional)]:
        raise TypeError(f"Give {name} its arguments by name, each once.")
    try:
        data = to_json(dict(zip(order, positional, strict=False)) | keywords)
    except (TypeError, ValueError, RecursionError) as error:
        raise TypeError(f"The arguments of {name} must be JSON: {error}") from error
    if len(data) > _MAX_BYTES:
        raise TypeError(f"The arguments of {name} are over the limit of {_MAX_BYTES:,} bytes.")
    return msgspec.json.decode(data, type=dict[str, Any])
