"""A Messages server on loopback that plays a script, and refuses what Anthropic's API refuses.

It keeps no state. A signature is a hash of the model, the thinking and all that came before the reply.
"""

import json
import re
from functools import cache
from hashlib import sha256
from itertools import groupby

from support.fake_server import Answer, FakeServer, Response

_ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 400: "invalid_request_error"}
_THOUGHTS = ("thinking", "redacted_thinking")
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_REFUSED_THINKING = {
    r"claude-(3|[a-z]+-4-([0-5]|20))": {"adaptive"},
    r"claude-[a-z]+-(4-[78]|5)": {"enabled"},
    r"claude-(fable|mythos)": {"disabled"},
}


@cache
def oracle():
    """Validates a request's body against the SDK's types, closed."""
    import jsonschema
    from anthropic.types.message_create_params import MessageCreateParamsStreaming
    from pydantic import TypeAdapter
    from support.model_conformance import closed

    return jsonschema.Draft202012Validator(closed(TypeAdapter(MessageCreateParamsStreaming).json_schema()))


def event(kind: str, **fields) -> bytes:
    data = json.dumps({"type": kind, **fields}, ensure_ascii=False)
    return f"event: {kind}\ndata: {data}\n\n".encode(errors="backslashreplace")


def start(**counts: int) -> bytes:
    empty = {"id": "msg_1", "type": "message", "role": "assistant", "model": "fake", "content": [], "stop_reason": None}
    return event("message_start", message={**empty, "usage": {"input_tokens": 100, "output_tokens": 1, **counts}})


def end(reason: str = "end_turn", details: dict | None = None, **counts: int) -> list[bytes]:
    delta = {"stop_reason": reason, "stop_sequence": None, "stop_details": details}
    return [event("message_delta", delta=delta, usage={"output_tokens": 10, **counts}), event("message_stop")]


def block(index: int, opening: dict, *deltas: dict) -> list[bytes]:
    return [
        event("content_block_start", index=index, content_block=opening),
        *(event("content_block_delta", index=index, delta=delta) for delta in deltas),
        event("content_block_stop", index=index),
    ]


def text(words: str) -> list[dict]:
    return [{"type": "text", "text": ""}, *_deltas("text_delta", "text", words)]


def thinking(words: str, body: dict) -> list[dict]:
    signature = {"type": "signature_delta", "signature": sign(words, body)}
    return [
        {"type": "thinking", "thinking": "", "signature": ""},
        *_deltas("thinking_delta", "thinking", words),
        signature,
    ]


def tool_use(number: int, name: str, arguments: dict | str) -> list[dict]:
    written = arguments if isinstance(arguments, str) else json.dumps(arguments) if arguments else ""
    opening = {"type": "tool_use", "id": f"toolu_{number}", "name": name, "input": {}}
    return [opening, *_deltas("input_json_delta", "partial_json", written)]


def stream(*blocks: list[dict], reason: str = "end_turn") -> Response:
    """These blocks, with a proper beginning and end."""
    return Response([start(), *_numbered(blocks), *end(reason)])


def sign(words: str, body: dict) -> str:
    """The signature of thinking in the reply to `body`. Of redacted thinking, the words are empty."""
    *_, prefix = _prefixes(body)
    return _signature(prefix, words)


class AnthropicServer(FakeServer):
    def serves(self, path):
        return path.partition("?")[0].endswith("/v1/messages")

    def answer(self, received):
        if self.serves(received.path) and "anthropic-version" not in received.headers:
            return self._fail("anthropic-version: header is required")
        return super().answer(received)

    def fault_in(self, body):
        checks = _field_faults, _order_faults, _block_faults, _signature_faults, _thinking_faults
        return next((fault for check in checks for fault in check(body)), None)

    def refusal(self, status, message):
        body = {"type": "error", "error": {"type": _ERRORS.get(status, "api_error"), "message": message}}
        return Response([json.dumps(body).encode()], status, {"Content-Type": "application/json"})

    def play(self, answer: Answer, body):
        calls = [tool_use(number, *call) for number, call in enumerate(answer.calls)]
        thoughts = [thinking(answer.reasoning, body)] if answer.reasoning else []
        blocks = _numbered([*thoughts, *([text(answer.text)] if answer.text else []), *calls])
        opening = start(input_tokens=answer.input - answer.cached, cache_read_input_tokens=answer.cached)
        reason = "max_tokens" if answer.is_cut_short else "tool_use" if calls else "end_turn"
        return Response([opening, event("ping"), *blocks, *end(reason, output_tokens=answer.output)])


def _deltas(kind, field, whole):
    return [{"type": kind, field: half} for half in (whole[: len(whole) // 2], whole[len(whole) // 2 :])]


def _numbered(blocks):
    return [piece for index, each in enumerate(blocks) for piece in block(index, *each)]


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _turns(body):
    """Roles and blocks. The API joins consecutive messages of one role."""
    runs = groupby(body["messages"], lambda message: message["role"])
    return [(role, [each for message in run for each in _blocks(message["content"])]) for role, run in runs]


def _every_block(body):
    blocks = [*_blocks(body.get("system", [])), *(each for _, turn in _turns(body) for each in turn)]
    return blocks + [inner for each in blocks for inner in _blocks(each.get("content", []))]


def _prefixes(body):
    """A hash of what comes before each turn, and before the reply. Marks and earlier thinking are no part of it."""
    digest = sha256(f"anthropic {body['model']}".encode())
    tools = [each for each in body.get("tools", []) if not each.get("defer_loading")]
    for blocks in (tools + _blocks(body.get("system", [])), *(turn for _, turn in _turns(body))):
        bound = [each | {"cache_control": None} for each in blocks if each.get("type") not in _THOUGHTS]
        digest.update(json.dumps(bound, sort_keys=True).encode())
        yield digest.hexdigest()


def _signature(prefix, words):
    return sha256(json.dumps([prefix, words]).encode()).hexdigest()


def _field_faults(body):
    if body.get("max_tokens", 0) < 1:
        yield "max_tokens: Field required"
    for tool in body.get("tools", ()):
        if not _NAME.fullmatch(tool["name"]) or tool["input_schema"].get("type") != "object":
            yield "a tool needs a valid name, and a schema of the type object"
        if tool["input_schema"].keys() & {"anyOf", "oneOf", "allOf"}:
            yield "input_schema does not support oneOf, allOf, or anyOf at the top level"
    if sum("cache_control" in each for each in (body, *body.get("tools", ()), *_every_block(body))) > 4:
        yield "A maximum of 4 blocks with cache_control may be provided"


def _order_faults(body):
    turns, used, unanswered = _turns(body), [], []
    if not turns or turns[0][0] != "user" or turns[-1][0] != "user":
        yield "the conversation must begin and end with a user message"
    if not all(message["content"] for message in body["messages"]):
        yield "all messages must have non-empty content"
    for role, blocks in turns:
        answered = [each["tool_use_id"] for each in blocks if each["type"] == "tool_result"]
        if sorted(answered) != sorted(unanswered):
            yield "each tool_use must have one tool_result in the next message, and each tool_result a tool_use"
        if any(each["type"] != "tool_result" for each in blocks[: len(answered)]):
            yield "tool_result blocks must come first"
        unanswered = [each["id"] for each in blocks if each["type"] == "tool_use"]
        used += unanswered
        if role == "assistant" and blocks[-1]["type"] in _THOUGHTS:
            yield "The final block in an assistant message cannot be thinking"
    if len(set(used)) < len(used):
        yield "tool_use ids must be unique"
    if used and not body.get("tools"):
        yield "requests with tool_use blocks must define tools"


def _block_faults(body):
    for each in _every_block(body):
        if each["type"] == "text" and not each["text"].strip():
            yield "text content blocks must contain non-whitespace text"
        if each["type"] == "tool_use" and not (_NAME.fullmatch(each["id"]) and _NAME.fullmatch(each["name"])):
            yield "a tool_use's id or name is not valid"
        kinds = [part["type"] for part in _blocks(each.get("content", []))] if each["type"] == "tool_result" else []
        if "tool_reference" in kinds and len(set(kinds)) > 1:
            yield "tool references cannot be mixed with other content"
        if each["type"] == "tool_reference" and each["tool_name"] not in [tool["name"] for tool in body["tools"]]:
            yield "a tool reference names no tool"
        if each.get("is_error") and not each.get("content"):
            yield "content cannot be empty if is_error is true"
        if each["type"] in _THOUGHTS and "cache_control" in each:
            yield "cache_control cannot be set on thinking"


def _signature_faults(body):
    for prefix, (_, blocks) in zip(_prefixes(body), _turns(body), strict=False):
        for each in (each for each in blocks if each["type"] in _THOUGHTS):
            if each.get("signature", each.get("data")) != _signature(prefix, each.get("thinking", "")):
                yield "Invalid `signature` in `thinking` block. It is another model's, or bound to another conversation"


def _thinking_faults(body):
    kind = body.get("thinking", {}).get("type")
    if any(kind in kinds and re.search(models, body["model"]) for models, kinds in _REFUSED_THINKING.items()):
        yield f'"thinking.type.{kind}" is not supported for this model'
    if kind in ("adaptive", "enabled") and body.get("temperature", 1) != 1:
        yield "temperature may only be 1 when thinking is enabled"
    if kind != "enabled":
        return
    if not 1_024 <= body["thinking"]["budget_tokens"] < body["max_tokens"]:
        yield "budget_tokens must be at least 1024, and less than max_tokens"
    opening = None  # of the tool loop that this request continues
    for role, blocks in _turns(body):
        if role == "assistant":
            opening = opening or blocks[0]["type"]
        elif blocks[0]["type"] != "tool_result":
            opening = None
    if opening and opening not in _THOUGHTS:
        yield "When thinking is enabled, a final assistant turn must start with a thinking block"
