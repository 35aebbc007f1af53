"""A prompt's messages as Chat Completions JSON."""

from binascii import crc32

import msgspec

from lodger.core.codec import to_json
from lodger.core.content import Call, Content, Document, Media, Reasoning, Text
from lodger.core.events import Input, Message, Reply, ToolResult
from lodger.core.render import Prompt
from lodger.models.following import Follower, following
from lodger.models.openai_chat.chunks import REASONING_FIELDS
from lodger.models.quirks import Quirks
from lodger.models.wire.writing import Json, data_url, wire_name

_FILLER = b'{"role":"assistant","content":"OK."}'


def encode_messages(prompt: Prompt, model: str, quirks: Quirks) -> list[bytes]:
    """The items of `messages`. Reasoning and signatures are included only where `model` made them."""
    system = [to_json({"role": quirks.system_role or "system", "content": prompt.system})] if prompt.system else []
    history = following(prompt.messages, _Writer, model, quirks)
    items = [*system, *history.items, *history.after_results(is_input_next=False)]
    if quirks.cache_marks and prompt.cache_key:  # writing to the cache costs extra, so something must follow
        for at in {*range(len(system)), len(items) - 1} if items else ():
            items[at] = _marked(items[at])
    return items


class _Writer(Follower):
    def __init__(self, model: str, quirks: Quirks) -> None:
        self.items: list[bytes] = []
        self._model = model
        self._quirks = quirks
        self._images: list[bytes] = []  # a tool message can't hold any, and nothing may come between results
        self._is_after_result = False

    def add(self, message: Message) -> None:
        if isinstance(message, ToolResult):
            self._add_result(message)
        else:
            self.items += self.after_results(is_input_next=isinstance(message, Input))
            self._images.clear()
            if isinstance(message, Input):
                self.items.append(_user(*message.parts))
            else:
                self.items.append(to_json(_assistant(message, message.model == self._model, self._quirks)))
        self._is_after_result = isinstance(message, ToolResult)

    def after_results(self, is_input_next: bool) -> list[bytes]:
        is_user_next = self._is_after_result and (self._images or is_input_next)
        return [_FILLER, *self._images] if is_user_next and self._quirks.reply_after_results else self._images

    def _add_result(self, result: ToolResult) -> None:
        call_id = _call_id(result.call_id, self._quirks)
        images = [part for part in result.parts if isinstance(part, Media)]
        text = result.text or ("The image follows." if images else "(no output)")
        self.items.append(to_json({"role": "tool", "tool_call_id": call_id, "content": text}))
        if images:
            self._images.append(_user(Text(f"From the call {call_id}:"), *images))


def _user(*parts: Content) -> bytes:
    texts = [part.text for part in parts if isinstance(part, Text)]
    # Some hosts take only a string, so a list is sent only where an image needs one.
    content = "\n\n".join(texts) if len(texts) == len(parts) else [_part(part) for part in parts if part != Text("")]
    return to_json({"role": "user", "content": content or "(empty)"})


def _part(part: Content) -> Json:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    if isinstance(part, Document):
        return {"type": "file", "file": {"filename": part.name, "file_data": data_url(part)}}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}


def _assistant(reply: Reply, is_own: bool, quirks: Quirks) -> Json:
    words, calls = reply.text, reply.calls
    text = words if words.strip() else None if calls else "(empty)"
    message: Json = {"role": "assistant", "content": text}
    if calls:
        message["tool_calls"] = [_call(call, is_own, quirks) for call in calls]
        message |= {"reasoning_content": ""} if quirks.reasoning_with_calls else {}
    for part in reply.parts:
        if is_own and isinstance(part, Reasoning) and isinstance(part.native, dict):
            message |= _reasoning(part, text)
    return message


def _reasoning(part: Reasoning, text: str | None) -> Json:
    """In the field that it came in. A model of this name may once have spoken another protocol, with other fields."""
    field, details = part.native.get("field"), part.native.get("details")
    if field == "content":
        thought = {"type": "thinking", "thinking": [_part(Text(part.text))]}
        return {"content": [thought, _part(Text(text))] if text else [thought]}
    return ({field: part.text} if field in REASONING_FIELDS else {}) | (
        {"reasoning_details": details} if details else {}
    )


def _call(call: Call, is_own: bool, quirks: Quirks) -> Json:
    function = {"name": wire_name(call.name), "arguments": to_json(call.arguments).decode()}
    is_signed = is_own and isinstance(call.native, dict) and "google" in call.native
    signature = {"extra_content": call.native} if is_signed else {}
    return {"id": _call_id(call.id, quirks), "type": "function", "function": function, **signature}


def _call_id(ours: str, quirks: Quirks) -> str:
    return f"c{crc32(ours.encode()):08x}" if quirks.short_call_ids else ours


def _marked(item: bytes) -> bytes:
    """With a mark on its last text, up to which the host caches the prompt."""
    message = msgspec.json.decode(item)
    if isinstance(message["content"], str):
        message["content"] = [_part(Text(message["content"]))]
    for part in [part for part in message["content"] or () if part["type"] == "text"][-1:]:
        part["cache_control"] = {"type": "ephemeral"}
    return to_json(message)
