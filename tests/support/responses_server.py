"""A Responses server on loopback that plays a script, and refuses what OpenAI's API refuses with `store` off.

It keeps no state. Encrypted reasoning is a hash of the model and the item's id, and one of what came before it.
"""

import json
import re
from functools import cache
from hashlib import sha256
from itertools import pairwise

from support.chat_server import refuse
from support.fake_server import Answer, FakeServer, Response

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_PREFIXES = {"reasoning": "rs_", "message": "msg_", "function_call": "fc_"}


@cache
def oracle():
    """Validates a request's body against the SDK's types, closed."""
    import jsonschema
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
    from pydantic import TypeAdapter
    from support.model_conformance import closed

    return jsonschema.Draft202012Validator(closed(TypeAdapter(ResponseCreateParamsStreaming).json_schema()))


def event(kind: str, **fields) -> bytes:
    data = json.dumps({"type": kind, "sequence_number": 0, **fields}, ensure_ascii=False)
    return f"event: {kind}\ndata: {data}\n\n".encode(errors="backslashreplace")


def whole(status: str, output=(), **fields) -> dict:
    fixed = {"id": "resp_1", "object": "response", "created_at": 1, "model": "fake", "tools": [], "tool_choice": "auto"}
    return {**fixed, "parallel_tool_calls": True, "status": status, "output": list(output), **fields}


def usage(sent: int = 100, written: int = 10, cached: int = 0, cache_write: int = 0) -> dict:
    details = {"cached_tokens": cached, "cache_write_tokens": cache_write}
    counts = {"input_tokens": sent, "output_tokens": written, "total_tokens": sent + written}
    return {**counts, "input_tokens_details": details, "output_tokens_details": {"reasoning_tokens": 0}}


def reasoning(item_id: str, body: dict, *summaries: str) -> dict:
    summary = [{"type": "summary_text", "text": each} for each in summaries]
    secret = f"{_seal(body['model'], item_id)}.{_prefix(body, body['input'])}"
    return {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": secret}


def message(item_id: str, text: str, phase: str = "final_answer") -> dict:
    said = {"role": "assistant", "content": [{"type": "output_text", "text": text, "annotations": []}]}
    return {"type": "message", "id": item_id, "status": "completed", "phase": phase, **said}


def call(item_id: str, name: str, arguments: dict | str) -> dict:
    written = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
    return {"type": "function_call", "id": item_id, "call_id": f"call_{item_id[-8:]}", "status": "completed", **written}


def stream(*items: dict, status: str = "completed", **fields) -> Response:
    """These items in pieces, with a proper beginning and end. `fields` are those of the last event's response."""
    pieces = [piece for index, item in enumerate(items) for piece in _streamed(index, item)]
    last = event(f"response.{status}", response=whole(status, items, **{"usage": usage()} | fields))
    return Response([event("response.created", response=whole("in_progress")), *pieces, last])


def dropped_reasoning(body: dict) -> list[str]:
    """The ids of the reasoning that a newer model would ignore, without an error, because its prefix has changed."""
    dropped, reply_start = [], 0
    for index, item in enumerate(body["input"]):
        if not _is_output(item):
            reply_start = index + 1
        elif item["type"] == "reasoning":
            is_bound = item["encrypted_content"].endswith(_prefix(body, body["input"][:reply_start]))
            dropped += [] if is_bound else [item["id"]]
    return dropped


class ResponsesServer(FakeServer):
    def serves(self, path):
        return path.partition("?")[0].endswith("/v1/responses")

    def fault_in(self, body):
        checks = _field_faults, _call_faults, _item_faults, _reasoning_faults
        return next((fault for check in checks for fault in check(body)), None)

    def refusal(self, status, message):
        return refuse(status, message)

    def play(self, answer: Answer, body):
        calls = list(answer.calls)
        tag = _digest(body, repr(answer))[:12] + ("r" if answer.reasoning else "")  # ids say if reasoning led to them
        items = [reasoning(f"rs_{tag}", body, answer.reasoning)] if answer.reasoning else []
        items += [message(f"msg_{tag}", answer.text, "commentary" if calls else "final_answer")] if answer.text else []
        items += [call(f"fc_{tag}_{number}", *each) for number, each in enumerate(calls)]
        counts = usage(answer.input, answer.output, answer.cached)
        if answer.is_cut_short:
            return stream(*items, status="incomplete", incomplete_details={"reason": "max_output_tokens"}, usage=counts)
        return stream(*items, usage=counts)


def _streamed(index, item):
    at = {"output_index": index, "item_id": item["id"]}
    emptied = {
        "content": [],
        "summary": [],
        "arguments": "",
        "encrypted_content": "unfinished",
        "status": "in_progress",
    }
    opening = {name: emptied.get(name, value) for name, value in item.items()}
    yield event("response.output_item.added", output_index=index, item=opening)
    for number, part in enumerate(item.get("summary", ())):
        yield event("response.reasoning_summary_part.added", **at, summary_index=number, part=part | {"text": ""})
        yield from _deltas("reasoning_summary_text", part["text"], **at, summary_index=number)
    for number, part in enumerate(item.get("content", ())):
        field = "refusal" if part["type"] == "refusal" else "text"
        yield event("response.content_part.added", **at, content_index=number, part=part | {field: ""})
        yield from _deltas(part["type"], part[field], **at, content_index=number, logprobs=[])
    if "arguments" in item:
        yield from _deltas("function_call_arguments", item["arguments"], **at)
    yield event("response.output_item.done", output_index=index, item=item)


def _deltas(kind, text, **fields):
    halves = text[: len(text) // 2], text[len(text) // 2 :]
    return [event(f"response.{kind}.delta", delta=half, **fields) for half in halves]


def _digest(*values):
    return sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


def _seal(model, item_id):
    return _digest("responses", model, item_id)


def _prefix(body, items):
    return _digest(body.get("instructions"), body.get("tools"), items)


def _is_output(item):
    return item.get("type") in ("reasoning", "function_call") or item.get("role") == "assistant"


def _field_faults(body):
    if not body.get("input"):
        yield "input is required"
    if body.get("max_output_tokens", 16) < 16 or len(body.get("prompt_cache_key", "")) > 64:
        yield "max_output_tokens is too low, or prompt_cache_key too long"
    if re.match(r"gpt-[34]", body["model"]) and body.keys() & {"reasoning", "include"}:
        yield "reasoning is not supported with this model"
    for tool in body.get("tools", ()):
        schema = tool["parameters"]
        if not _NAME.fullmatch(tool["name"]) or schema.get("type") != "object" or "properties" not in schema:
            yield "a tool needs a valid name, and a schema of the type object with properties"
        if schema.keys() & {"anyOf", "oneOf", "allOf", "enum", "not"}:
            yield "a schema must not have oneOf, anyOf, allOf, enum or not at the top level"


def _call_faults(body):
    used, unanswered = set(), set()
    for item in body["input"]:
        if item.get("type") == "function_call":
            if not 0 < len(item["call_id"]) <= 64 or item["call_id"] in used or not _NAME.fullmatch(item["name"]):
                yield "a call's id is empty, too long or repeated, or its name is not valid"
            used.add(item["call_id"])
            unanswered.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            if item["call_id"] not in unanswered:
                yield f"No tool call found for function call output with call_id {item['call_id']}"
            unanswered.discard(item["call_id"])
    if unanswered:
        yield f"No tool output found for function call {min(unanswered)}"


def _item_faults(body):
    ids = [item["id"] for item in body["input"] if "id" in item]
    if len(set(ids)) < len(ids):
        yield "Duplicate item found"
    for item in body["input"]:
        if "id" in item and not item["id"].startswith(_PREFIXES.get(item["type"], "")):
            yield f"Invalid id {item['id']}. Expected one that begins with {_PREFIXES[item['type']]}"
        if (led_to := re.match(r"(?:msg|fc)_([0-9a-f]{12}r)", item.get("id", ""))) and f"rs_{led_to[1]}" not in ids:
            yield f"Item {item['id']} was provided without its required reasoning item"
        if "role" in item and not (item.get("content") or item.get("tools")):
            yield "a message is empty"
        parts = item["content"] if isinstance(item.get("content"), list) else ()
        if item.get("role") == "assistant" and any(part["type"] not in ("output_text", "refusal") for part in parts):
            yield "an assistant's content must be output_text or refusal"


def _reasoning_faults(body):
    for item, following in pairwise([*body["input"], {}]):
        if item.get("type") != "reasoning":
            continue
        if not item.get("encrypted_content"):
            yield f"Item with id {item['id']} not found. Items are not persisted when `store` is set to false"
        elif not item["encrypted_content"].startswith(_seal(body["model"], item["id"])):
            yield f"The encrypted content for item {item['id']} could not be verified"
        if not (_is_output(following) and "id" in following):
            yield f"Item {item['id']} of type 'reasoning' was provided without its required following item"
