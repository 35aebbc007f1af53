"""A prompt as Responses JSON."""

from lodger.core.codec import to_json
from lodger.core.content import Call, Content, Document, Reasoning, Text, ToolSpec
from lodger.core.events import Input, Message, Reply, ToolResult
from lodger.core.render import Prompt
from lodger.models.wire.deferring import Found, found_in
from lodger.models.wire.dialogue import Dialogue, content_of, parts_of
from lodger.models.wire.roots import plain_root
from lodger.models.wire.writing import Json, data_url, wire_name


def fields_for(prompt: Prompt) -> Json:
    """What a prompt asks for, other than its input and its reasoning."""
    tools = [_tool(spec) for spec in prompt.tools]
    return {"stream": True, "store": False, "tools": tools or None, "instructions": prompt.system or None}


def encode_input(prompt: Prompt, model: str, trusted_from: int, defers: bool) -> list[bytes]:
    """The items of `input`. Reasoning is included only where `model` did it, in a reply from `trusted_from` on."""
    shown = frozenset(spec.name for spec in prompt.tools)
    return list(_Writer.of(prompt.messages, model, trusted_from, defers, shown).items)


class _Writer(Dialogue):
    def __init__(self, model: str, trusted_from: int, defers: bool, shown: frozenset[str]) -> None:
        super().__init__()
        self.items: list[bytes] = []
        self._known = set(shown)
        self._model, self._trusted_from, self._defers = model, trusted_from, defers

    def write(self, message: Message, ids: tuple[str, ...]) -> None:
        if self._defers and (found := found_in(message)):
            self.items += _loaded(found, ids[0], self._known)
        else:
            is_own = isinstance(message, Reply) and message.model == self._model
            self.items.append(_encode(ids, is_own, is_own and message.seq >= self._trusted_from, message))


def _encode(ids: tuple[str, ...], is_own: bool, is_trusted: bool, message: Message) -> bytes:
    match message:
        case Input():
            content = [_content(part) for part in content_of(message)]
            return to_json({"type": "message", "role": "user", "content": content})
        case Reply():
            return to_json(_assistant(message, ids, is_own, is_trusted))[1:-1]
        case ToolResult():
            return to_json({"type": "function_call_output", "call_id": ids[0], "output": _output(message)})


def _assistant(reply: Reply, ids: tuple[str, ...], is_own: bool, is_trusted: bool) -> list[Json]:
    """Item ids tie reasoning to what it led to, and the host refuses either half alone. So they go only with it."""
    items, call_ids, has_reasoning = [], iter(ids), False
    for part in parts_of(reply):
        native = part.native if is_own and isinstance(part.native, dict) else {}
        item_id = native.get("id") if has_reasoning else None
        match part:
            case Reasoning():
                if has_reasoning := is_trusted and _stands_alone(native):
                    items.append(native)
            case Text():
                items.append(_message(part.text, item_id, native.get("phase")))
            case Call():
                items.append(_call(part, item_id, next(call_ids)))
    return items


def _stands_alone(item: Json) -> bool:
    """An item with only an id and a summary refers to something that the host has not stored."""
    return item.get("type") == "reasoning" and bool(item.get("encrypted_content") or item.get("content"))


def _message(text: str, item_id: str | None, phase: str | None) -> Json:
    message: Json = {"type": "message", "role": "assistant", "content": text}
    if item_id:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message |= {"id": item_id, "status": "completed", "content": content}
    return message | ({"phase": phase} if phase else {})


def _call(call: Call, item_id: str | None, call_id: str) -> Json:
    function = {"name": wire_name(call.name), "arguments": to_json(call.arguments).decode()}
    return {"type": "function_call", "call_id": call_id, **function, **({"id": item_id} if item_id else {})}


def _loaded(found: Found, call_id: str, known: set[str]) -> list[bytes]:
    """A search's result, and then those of its tools that are not `known` yet."""
    text = f"You can now call: {', '.join(spec.name for spec in found.tools)}\n{found.notes}".strip()
    items: list[Json] = [{"type": "function_call_output", "call_id": call_id, "output": text}]
    if new := [_tool(spec) for spec in found.tools if spec.name not in known]:
        items.append({"type": "additional_tools", "role": "developer", "tools": new})
    known.update(spec.name for spec in found.tools)
    return list(map(to_json, items))


def _output(result: ToolResult) -> str | list[Json]:
    """Some hosts take only a string, so a list is sent only where an attachment needs one."""
    parts = content_of(result)
    texts = [part.text for part in parts if isinstance(part, Text)]
    return "\n\n".join(texts) if len(texts) == len(parts) else [_content(part) for part in parts]


def _content(part: Content) -> Json:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    if isinstance(part, Document):
        return {"type": "input_file", "filename": part.name or "document.pdf", "file_data": data_url(part)}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}


def _tool(spec: ToolSpec) -> Json:
    # Unless told otherwise, the host makes a schema strict, and so every optional argument required.
    described = {"name": spec.name, "description": spec.description, "parameters": plain_root(spec.parameters)}
    return {"type": "function", **described, "strict": False}
