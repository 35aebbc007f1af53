"""Calls as models write them. What has one reading is repaired; the rest is answered with a fault, never guessed."""

import json
import re
from collections.abc import Container
from typing import Any, NoReturn

from lodger._lazy import pattern
from lodger.core.codec import as_stored
from lodger.core.content import Call
from lodger.core.text import clip, mend

_ESCAPE = pattern(r'\\(?:(?P<quote>")|(?P<valid>[\\/bfnrt\']|u[0-9a-fA-F]{4}))?')
_FENCE_OR_CALL = pattern(r"^ {0,3}(?:(?P<fence>`{3,}|~{3,})|<tool_call>)", re.MULTILINE)
_BETWEEN_CALLS = pattern(r"</tool_call>\s*<tool_call>")


def parse_call(name: str, arguments: str, native: Any = None) -> Call:
    """A call from its arguments' JSON. If that is broken the call has a `fault`, and no arguments to replay."""
    try:
        return Call(mend(name), _object_in(arguments), native=native)
    except ValueError as error:
        fault = (
            f"This call did not run, because its arguments are not a whole JSON object ({error}). "
            f"Send it again, with every backslash doubled. You sent: {clip(mend(arguments), 300)}"
        )
        return Call(mend(name), fault=fault, native=native)


def recover_calls(text: str, tools: Container[str]) -> tuple[str, list[Call]]:
    """Splits off the `<tool_call>` blocks that a server failed to parse, and returns the text before them.

    They count only if they begin a line outside any code block, end the reply and name known tools.
    Anything else may be a quotation, and a quotation must not run.
    """
    opening = _first_unfenced_call(text) if "<tool_call>" in text else None
    if opening is None or not text.rstrip().endswith("</tool_call>"):
        return text, []
    blocks = _BETWEEN_CALLS.split(text[opening.end() :].rstrip().removesuffix("</tool_call>"))
    try:
        calls = [_call_in(block) for block in blocks]
    except ValueError:
        return text, []
    return (text[: opening.start()].rstrip(), calls) if all(call.name in tools for call in calls) else (text, [])


def _first_unfenced_call(text: str) -> re.Match[str] | None:
    open_fence = None
    for mark in _FENCE_OR_CALL.finditer(text):
        fence = mark["fence"]
        if not fence and not open_fence:
            return mark
        if not open_fence:
            open_fence = fence
        elif fence and fence.startswith(open_fence):
            open_fence = None
    return None


def _call_in(block: str) -> Call:
    written = _object_in(block)
    return parse_call(str(written.get("name")), json.dumps(written.get("arguments", written.get("parameters"))))


def _object_in(text: str) -> dict[str, Any]:
    try:
        value = _decode(text)
        if isinstance(value, str):  # encoded twice
            value = _decode(value)
        if not isinstance(value, dict | None):
            raise ValueError("it is JSON of another kind")
        return as_stored(value or {})
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _decode(text: str) -> Any:
    # Not strict, so that a raw line break or tab in a string stands for itself.
    return json.loads(_escape_backslashes(text.strip()) or "null", strict=False, parse_constant=_refuse)


def _escape_backslashes(text: str) -> str:
    r"""Doubles the backslashes of a model that escaped none, as in `\usepackage` or `\d+`.

    Beside those, a valid escape has two readings: `C:\Users\new` holds a folder or a line break. Such
    text is left to fail.
    """
    if "\\" not in text or any(escape["valid"] for escape in _ESCAPE.finditer(text)):
        return text
    return _ESCAPE.sub(lambda escape: escape[0] if escape["quote"] else "\\\\", text)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"JSON has no {constant}")
