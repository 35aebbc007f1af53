"""What a request asks for, other than its messages."""

from typing import Any

from lodger.core.content import Thinking, ToolSpec
from lodger.core.render import Prompt
from lodger.models.quirks import Quirks
from lodger.models.wire.writing import Json


def fields_for(prompt: Prompt, quirks: Quirks) -> Json:
    fields: Json = {"stream": True}
    if quirks.stream_options is not False:
        fields["stream_options"] = {"include_usage": True}
    if quirks.cache_key and prompt.cache_key:
        fields["prompt_cache_key"] = prompt.cache_key
    if prompt.tools:
        fields["tools"] = [_tool(spec) for spec in prompt.tools]
    if prompt.thinking and quirks.reasons is not False:
        fields |= _thinking(prompt.thinking, quirks)
    return fields


def _thinking(level: Thinking, quirks: Quirks) -> Json:
    """A host's field takes a level, or else is a switch. A level goes beside a switch if the model takes one."""
    field, effort = quirks.thinking_field or "reasoning_effort", quirks.effort(level)
    if field.endswith("effort"):
        return _nested(field, effort) if effort else {}
    is_on = effort != "none"
    switch = _nested(field, ("enabled" if is_on else "disabled") if field == "thinking.type" else is_on)
    return switch | ({"reasoning_effort": effort} if is_on and effort and quirks.efforts else {})


def _nested(path: str, value: Any) -> Json:
    name, _, rest = path.partition(".")
    return {name: _nested(rest, value) if rest else value}


def _tool(spec: ToolSpec) -> Json:
    function = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return {"type": "function", "function": function}
