"""How a call looks in an editor: when it begins, when it waits for approval, and with its result."""

from pathlib import Path
from typing import Any

from acp import schema

from lodger.conversation.wording import headline, in_full, lasting
from lodger.core.content import Call, Media
from lodger.core.events import Asked, ToolResult
from lodger.core.text import clip, fenced, harmless, one_line
from lodger.protocols.acp.diffs import absolute, changes_made, changes_proposed
from lodger.protocols.acp.prompts import block_of, text_block
from lodger.service.markdown import escaped

Fields = dict[str, Any]  # of a tool call, as the protocol has it
_MAX_TITLE_CHARACTERS = 200
_MAX_RESULT_CHARACTERS = 20_000
_KINDS = {
    "read": "read",
    **dict.fromkeys(("write", "edit", "apply_patch"), "edit"),
    "delete": "delete",
    **dict.fromkeys(("ls", "glob", "grep", "find_tools", "find_skills", "web_search"), "search"),
    "bash": "execute",
    "web_fetch": "fetch",
    "todo": "think",
    "submit_plan": "switch_mode",
}


def heading(call: Call, folder: Path) -> Fields:
    kind = _KINDS.get(call.name, "other")
    path, offset = call.arguments.get("path"), call.arguments.get("offset")
    line = offset if isinstance(offset, int) and offset > 0 else None
    is_file = kind != "other" and isinstance(path, str)  # another tool's path may be anything
    return {
        "title": harmless(one_line(headline(call), _MAX_TITLE_CHARACTERS)),
        "name": call.name,
        "kind": kind,
        "raw_input": call.arguments,
        "locations": [schema.ToolCallLocation(path=absolute(str(path), folder), line=line)] if is_file else [],
    }


def proposal(asked: Asked, folder: Path) -> Fields:
    """Everything that approving would allow, with nothing cut. It may read a file."""
    match asked.call.name, asked.call.arguments:
        case "submit_plan", {"plan": str(plan)}:
            body: list[object] = [_markdown(plan)]
        case ("apply_patch", {"input": str(text), **others}) | ("bash", {"command": str(text), **others}) if not others:
            body = [verbatim(text)]
        case _:
            body = [each.content for each in changes_proposed(asked.call, folder)] or [verbatim(in_full(asked.call))]
    why = [asked.reason, *([lasting(asked)] if asked.rules else [])]
    return heading(asked.call, folder) | {"content": [*(_markdown(escaped(harmless(each))) for each in why), *body]}


def outcome(result: ToolResult, folder: Path) -> Fields:
    status = "failed" if result.is_error else "completed"
    match result.details:
        case {"diff": str(diff)} if changes := changes_made(diff, folder):
            locations = [each.location for each in changes]
            return {"status": status, "content": [each.content for each in changes], "locations": locations}
        case {"display": str(display)}:
            return {"status": status, "content": [_markdown(display)]}
    words = [verbatim(clip(result.text, _MAX_RESULT_CHARACTERS))] if result.text else []
    media = [schema.ContentToolCallContent(content=block_of(part)) for part in result.parts if isinstance(part, Media)]
    return {"status": status, "content": [*words, *media]}


def verbatim(text: str) -> schema.ContentToolCallContent:
    """Editors take text for Markdown, in which a tool's output could load an image or hide a line."""
    return _markdown(fenced(harmless(text).rstrip("\n")))


def _markdown(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text_block(text))
