"""A prompt as Messages JSON.

There are three cache marks of the four allowed: after the system prompt, where the last request ended, and at the
end. The host looks only 20 blocks back from a mark, so without the second a round of many calls would miss the cache.
"""

from base64 import b64encode

from lodger.core.codec import to_json
from lodger.core.content import Call, Content, Document, Reasoning, Text, ToolSpec
from lodger.core.events import Input, Message, Reply, ToolResult
from lodger.core.render import Prompt
from lodger.models.following import Follower, following
from lodger.models.wire.deferring import Found, all_found, found_in
from lodger.models.wire.dialogue import Dialogue, content_of, parts_of
from lodger.models.wire.roots import plain_root
from lodger.models.wire.writing import Json, wire_name

_MARK = {"cache_control": {"type": "ephemeral"}}
_LONGEST_TITLE = 200


def fields_for(prompt: Prompt, marks_cache: bool, defers: bool) -> Json:
    """What a prompt asks for, other than its messages and its thinking."""
    tools = [_tool(spec) for spec in prompt.tools]
    system = [_content(Text(prompt.system))] if prompt.system.strip() else []
    if marks_cache and (preamble := tools + system):
        preamble[-1].update(_MARK)
    tools += _deferred(prompt) if defers else []
    return {"stream": True, "tools": tools or None, "system": system or None}


def encode_messages(prompt: Prompt, model: str, trusted_from: int, marks_cache: bool, defers: bool) -> list[bytes]:
    """The items of `messages`. Thinking is included only where `model` did it, in a reply from `trusted_from` on."""
    writer = _Writer.of(prompt.messages, model, trusted_from, bool(prompt.tools), defers)
    items = [*writer.items, _user_turn(writer.blocks, is_marked=marks_cache)]
    if marks_cache and writer.earlier_blocks:
        items[-3] = _user_turn(writer.earlier_blocks, is_marked=True)
    return items


def is_in_turn_without_thinking(prompt: Prompt, model: str, trusted_from: int) -> bool:
    """Under a budget, the replies of a tool loop count as one, which has to begin with thinking or do without."""
    return following(prompt.messages, _ToolLoop, model, trusted_from).began_thinking is False


class _Writer(Dialogue):
    """`blocks` are of the user's turn that is still open, in which results come first and together."""

    def __init__(self, model: str, trusted_from: int, has_tools: bool, defers: bool) -> None:
        super().__init__()
        self.items: list[bytes] = []
        self.blocks: list[bytes] = []
        self.earlier_blocks: list[bytes] = []
        self._results = 0
        self._model, self._trusted_from, self._has_tools, self._defers = model, trusted_from, has_tools, defers

    def write(self, message: Message, ids: tuple[str, ...]) -> None:
        blocks = _encode(ids, _is_own(message, self._model, self._trusted_from), self._has_tools, message)
        if isinstance(message, Reply):
            self.items += _user_turn(self.blocks), b'{"role":"assistant","content":[%b]}' % blocks
            self.earlier_blocks, self.blocks, self._results = self.blocks, [], 0
        elif isinstance(message, ToolResult):
            found = found_in(message) if self._defers else None
            self.blocks.insert(self._results, _references(found, ids[0]) if found else blocks)
            self.blocks += [to_json(_content(Text(found.notes)))] if found and found.notes else []
            self._results += 1
        else:
            self.blocks.append(blocks)


class _ToolLoop(Follower):
    def __init__(self, model: str, trusted_from: int) -> None:
        self.began_thinking: bool | None = None  # None outside one
        self._model, self._trusted_from = model, trusted_from

    def add(self, message: Message) -> None:
        if not (isinstance(message, Reply) and (parts := parts_of(message))):
            return
        if not message.calls:
            self.began_thinking = None
        elif self.began_thinking is None:
            self.began_thinking = _is_own(message, self._model, self._trusted_from) and _is_thinking(parts[0])


def _user_turn(blocks: list[bytes], is_marked: bool = False) -> bytes:
    content = b",".join(blocks)
    if is_marked:
        content = content.removesuffix(b"}") + b"," + to_json(_MARK).removeprefix(b"{")
    return b'{"role":"user","content":[%b]}' % content


def _is_own(message: Message, model: str, trusted_from: int) -> bool:
    return isinstance(message, Reply) and message.model == model and message.seq >= trusted_from


def _is_thinking(part: Text | Reasoning | Call) -> bool:
    """The same name may once have stood for a model behind another protocol."""
    return isinstance(part.native, dict) and part.native.get("type") in ("thinking", "redacted_thinking")


def _encode(ids: tuple[str, ...], is_own: bool, has_tools: bool, message: Message) -> bytes:
    """A message's blocks, without the brackets. Hosts refuse calls if no tools are on offer, so then they are told."""
    match message:
        case Input():
            blocks = [_content(part) for part in content_of(message)]
        case Reply():
            blocks = _assistant(message, ids, is_own, has_tools)
        case ToolResult():
            blocks = _result(message, ids[0], has_tools)
    return to_json(blocks)[1:-1]


def _assistant(reply: Reply, ids: tuple[str, ...], is_own: bool, has_tools: bool) -> list[Json]:
    blocks, unused_ids = [], iter(ids)
    for part in parts_of(reply):
        match part:
            case Text():
                blocks.append(_content(part))
            case Reasoning() if is_own and _is_thinking(part):
                blocks.append(part.native)
            case Call(name, arguments) if has_tools:
                blocks.append({"type": "tool_use", "id": next(unused_ids), "name": wire_name(name), "input": arguments})
            case Call(name, arguments):
                blocks.append(_content(Text(f"(I called {name} with {to_json(arguments).decode()}.)")))
    return blocks


def _result(result: ToolResult, call_id: str, has_tools: bool) -> list[Json]:
    content = [_content(part) for part in content_of(result)]
    if not has_tools:
        return [_content(Text(f"The {'error' if result.is_error else 'result'} from {result.name}:")), *content]
    failure = {"is_error": True} if result.is_error else {}
    return [{"type": "tool_result", "tool_use_id": call_id, "content": content, **failure}]


def _references(found: Found, call_id: str) -> bytes:
    """A result that has these can hold nothing else."""
    references = [{"type": "tool_reference", "tool_name": spec.name} for spec in found.tools]
    return to_json({"type": "tool_result", "tool_use_id": call_id, "content": references})


def _deferred(prompt: Prompt) -> list[Json]:
    """The host keeps them out of the prompt but where they are referred to, so a longer list spoils no cache."""
    specs: dict[str, ToolSpec] = {}
    for found in all_found(prompt):
        specs |= {spec.name: spec for spec in found.tools if spec.name not in specs}
    shown = {spec.name for spec in prompt.tools}
    return [_tool(spec) | {"defer_loading": True} for name, spec in specs.items() if name not in shown]


def _content(part: Content) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    source = {"type": "base64", "media_type": part.media_type, "data": b64encode(part.data).decode()}
    if isinstance(part, Document):
        return {"type": "document", "source": source, "title": part.name[:_LONGEST_TITLE] or None}
    return {"type": "image", "source": source}


def _tool(spec: ToolSpec) -> Json:
    return {"name": spec.name, "description": spec.description, "input_schema": plain_root(spec.parameters)}
