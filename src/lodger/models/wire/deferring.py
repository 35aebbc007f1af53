"""Handing the tools that `find_tools` found to a host that can take tools in mid-conversation.

The model then calls them as it was trained to, with their schemas enforced, and the cached prompt stays as it is.
"""

import re
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from lodger.core.content import Text, ToolSpec
from lodger.core.events import Message, ToolResult
from lodger.core.render import Prompt
from lodger.models.following import Follower, following
from lodger.models.model import ModelError
from lodger.models.refusals import Refusal
from lodger.models.wire.signed import SigningModel

_REFUSED = re.compile(r"defer_loading|tool.reference|additional_tools|input_schema|invalid schema", re.IGNORECASE)


class Found(NamedTuple):
    tools: list[ToolSpec]
    notes: str


class DeferringModel(SigningModel):
    def _defers(self, prompt: Prompt) -> bool:
        return bool(self.quirks.defers_tools and prompt.tools)

    def _explain(self, refusal: Refusal, prompt: Prompt, signature: dict[str, str]) -> ModelError:
        """A server's schema may be one that the host won't take. As text, every schema will do."""
        has_deferred = self._defers(prompt) and all_found(prompt)
        if not (has_deferred and refusal.status == 400 and _REFUSED.search(refusal.message)):
            return super()._explain(refusal, prompt, signature)
        self.quirks = replace(self.quirks, defers_tools=False)
        return ModelError("retry", f"{self.name} refused the tools that were found, so they go as text.", retry_after=0)


class _Searches(Follower):
    def __init__(self) -> None:
        self.found: list[Found] = []

    def add(self, message: Message) -> None:
        self.found += filter(None, [found_in(message)])


def all_found(prompt: Prompt) -> list[Found]:
    return following(prompt.messages, _Searches).found


def found_in(message: Message) -> Found | None:
    """None unless it is a search's result that still has its tools: an old one may have been cut short."""
    if isinstance(message, ToolResult) and message.name == "find_tools":
        lines, *notes = [part.text for part in message.parts if isinstance(part, Text)] or [""]
        with suppress(msgspec.DecodeError):
            tools = [msgspec.json.decode(line, type=ToolSpec) for line in lines.split("\n")]
            return Found([replace(each, parameters=_with_items(each.parameters)) for each in tools], "\n".join(notes))
    return None


def _with_items(schema: Any) -> Any:
    """Hosts refuse an array that does not say what it holds."""
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    is_array = kind == "array" or (isinstance(kind, list) and "array" in kind)
    return ({"items": {}} if is_array else {}) | {key: _with_items(each) for key, each in schema.items()}
