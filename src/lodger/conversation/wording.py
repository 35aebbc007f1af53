"""How every surface words the same things."""

import re
import time

from lodger.core.codec import to_json
from lodger.core.content import Call
from lodger.core.events import Asked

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


def rounded(count: int) -> str:
    """Such as 950, 1.2k, 48k or 1.5M."""
    for size, unit in (1_000_000, "M"), (1_000, "k"):
        if count >= size:
            return f"{count / size:.{int(count < 10 * size)}f}".removesuffix(".0") + unit
    return str(count)


def duration(seconds: float) -> str:
    minutes, whole = divmod(int(seconds), 60)
    return f"{minutes}m {whole}s" if minutes else f"{whole}s"


def when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
