"""How every surface words the same things."""

import re
import time

from lodger.core.codec import to_json
from lodger.core.content import Call
from lodger.core.deltas import Retrying
from lodger.core.events import Asked

COMPACTED = "The older history was summarised to make room."
PICKING_UP = "Picking up an interrupted turn."
BROKE_OFF = "That reply broke off, and is not kept."

_TELLING = ("command", "pattern", "path", "prompt", "plan", "url", "query", "code")


def headline(call: Call) -> str:
    """The tool's name and the argument that says most."""
    if call.name == "use_tool" and isinstance(inner := call.arguments.get("arguments", {}), dict):
        call = Call(str(call.arguments.get("name")), inner)
    if call.name == "apply_patch":
        return " ".join([call.name, *re.findall(r"(?m)^\*\*\* \w+ File: (.*)", str(call.arguments.get("input")))])
    if call.name == "task" and call.arguments.get("wait"):
        return "task (waiting for the background)"
    main = next((call.arguments[name] for name in _TELLING if name in call.arguments), None)
    return f"{call.name} {main if isinstance(main, str) else to_json(call.arguments).decode()}"


def in_full(call: Call) -> str:
    """Everything that an approval would allow."""
    is_all_said = call.arguments.keys() in ({"command"}, {"path"}, {"url"})
    return headline(call) if is_all_said else f"{call.name} {to_json(call.arguments).decode()}"


def lasting(asked: Asked) -> str:
    return f"An approval that lasts allows: {', '.join(asked.rules)}"


def options_of(asked: Asked) -> list[str]:
    """The answers that a question offers. Its `state` is the tool's own, and so may hold anything."""
    offered = asked.state.get("options") if asked.kind == "question" and isinstance(asked.state, dict) else None
    return [str(each) for each in offered] if isinstance(offered, list) else []


def retrying(retry: Retrying, failure: str) -> str:
    return f"{failure} (attempt {retry.attempt} of {retry.attempts} in {retry.seconds:.0f} s)"


def paused(reason: str | None) -> str:
    return f"Paused. {reason} /retry goes on."


def failed(reason: str | None) -> str:
    return f"{reason} /retry tries again."


def rounded(count: int) -> str:
    """Such as 950, 1.2k, 48k or 1.5M."""
    for size, unit in (1_000_000, "M"), (1_000, "k"):
        if count >= size:
            decimals = 1 if count < 10 * size else 0
            return f"{count / size:.{decimals}f}".removesuffix(".0") + unit
    return str(count)


def duration(seconds: float) -> str:
    minutes, whole = divmod(int(seconds), 60)
    return f"{minutes}m {whole}s" if minutes else f"{whole}s"


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
