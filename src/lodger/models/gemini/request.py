"""A prompt as generateContent JSON."""

import re

from msgspec import Struct

from lodger.core.codec import to_json
from lodger.core.content import Call, Content, Media, Reasoning, Text, ToolSpec
from lodger.core.events import Message, Reply, ToolResult
from lodger.core.render import Prompt
from lodger.models.wire.dialogue import Dialogue, content_of
from lodger.models.wire.writing import Json, wire_name

_NOT_SIGNED = "skip_thought_signature_validator"  # what Google documents for a call that another model made


class _Callee(Struct, frozen=True):
    """What a call and its result have in common."""

    name: str
    id: str


class _Answer(Struct, frozen=True):
    part: bytes
    media: bytes  # a turn with what the part can't hold


def fields_for(prompt: Prompt) -> Json:
    fields: Json = {}
    if prompt.system.strip():
        fields["systemInstruction"] = {"parts": [{"text": prompt.system}]}
    if prompt.tools:
        fields["tools"] = [{"functionDeclarations": [_declaration(spec) for spec in prompt.tools]}]
    return fields


def function_name(name: str) -> str:
    """It must begin with a letter or an underscore."""
    return re.sub(r"^(?=[\d-])", "_", wire_name(name))


def encode_contents(prompt: Prompt, model: str, trusted_from: int, is_early: bool) -> list[bytes]:
    """The items of `contents`. Thoughts and signatures go back to `model` alone, in replies from `trusted_from` on."""
    return list(_Writer.of(prompt.messages, model, trusted_from, is_early).items)


class _Writer(Dialogue):
    def __init__(self, model: str, trusted_from: int, is_early: bool) -> None:
        super().__init__()
        self.items: list[bytes] = []
        self._callees: list[_Callee] = []
        self._answers: list[_Answer] = []
        self._model, self._trusted_from, self._is_early = model, trusted_from, is_early

    def write(self, message: Message, ids: tuple[str, ...]) -> None:
        answers = self._answers
        if isinstance(message, Reply):
            is_own = message.model == self._model and message.seq >= self._trusted_from
            turn, self._callees = _model_turn(ids, is_own, self._is_early, message)
            self.items.append(turn)
        elif isinstance(message, ToolResult):
            answers.append(_answer(self._callees[len(answers)], self._is_early, message))
            if len(answers) == len(self._callees):  # their turn must have exactly one part for each call
                self.items.append(b'{"role":"user","parts":[%b]}' % b",".join(each.part for each in answers))
                self.items += [each.media for each in answers if each.media]
                answers.clear()
        else:
            self.items.append(_user_turn(*content_of(message)))


def _user_turn(*parts: Content) -> bytes:
    caption = [] if any(isinstance(part, Text) for part in parts) else [Text("(attached)")]  # Vertex wants words
    return to_json({"role": "user", "parts": [_part(part) for part in (*parts, *caption)]})


def _model_turn(ids: tuple[str, ...], is_own: bool, is_early: bool, reply: Reply) -> tuple[bytes, list[_Callee]]:
    parts: list[Json] = []
    callees: list[_Callee] = []
    for part in reply.parts:
        native = part.native if is_own and isinstance(part.native, dict) else {}
        if isinstance(part, Call):
            needs_signature = not callees and not is_early  # of parallel calls, only the first has one
            signature = native.get("signature", _NOT_SIGNED if needs_signature else None)
            callees.append(_Callee(function_name(part.name), native.get("id", "" if is_early else ids[len(callees)])))
            parts.append(_signed({"functionCall": _named(callees[-1]) | {"args": part.arguments}}, signature))
        elif is_own or isinstance(part, Text):
            parts += _as_it_came(part, native)
    return to_json({"role": "model", "parts": parts}), callees


def _answer(callee: _Callee, is_early: bool, result: ToolResult) -> _Answer:
    media = [part for part in result.parts if isinstance(part, Media)]
    text = result.text or ("(attached)" if media else "(no output)")
    response = _named(callee) | {"response": {"error" if result.is_error else "output": text}}
    if media and not is_early:
        response["parts"] = [_part(each) for each in media]
    after = _user_turn(Text(f"From the call to {callee.name}:"), *media) if media and is_early else b""
    return _Answer(to_json({"functionResponse": response}), after)


def _part(part: Content) -> Json:
    if isinstance(part, Text):
        return {"text": part.text}
    return {"inlineData": {"mimeType": part.media_type, "data": part.data}}


def _as_it_came(part: Text | Reasoning, native: Json) -> list[Json]:
    """Splits the text again where the reader joined it, so that each signature is on the part that brought it."""
    if "part" in native:
        return [native["part"]]
    kind = {"thought": True} if isinstance(part, Reasoning) else {}
    pieces, done = [], 0
    for start, end, signature in native.get("signed", ()):
        pieces += [(part.text[done:start], None), (part.text[start:end], signature)]
        done = end
    pieces.append((part.text[done:], None))
    return [_signed({"text": text, **kind}, signature) for text, signature in pieces if text.strip() or signature]


def _signed(part: Json, signature: str | None) -> Json:
    return part | {"thoughtSignature": signature} if signature else part


def _named(callee: _Callee) -> Json:
    return {"name": callee.name} | ({"id": callee.id} if callee.id else {})


def _declaration(spec: ToolSpec) -> Json:
    # The older field, `parameters`, takes only a part of JSON Schema.
    return {"name": function_name(spec.name), "description": spec.description, "parametersJsonSchema": spec.parameters}
