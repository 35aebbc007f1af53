"""A JSONL file whose entries form a tree, as ours do."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from msgspec import Struct

from lodger.conversation.commands.tree import LABEL, nearest_point
from lodger.core.content import Call, Reasoning, Text
from lodger.core.errors import UsageError
from lodger.core.events import Saved
from lodger.core.text import decode, one_line
from lodger.importing.belonging import Found
from lodger.importing.history import History, call_of, content_of, words_of
from lodger.importing.reading import moment_of
from lodger.importing.sessions import ImportedSession, session_id
from lodger.runtime.inputs import tagged_command
from lodger.stores.store import SessionInfo

_NEWEST_VERSION = 3
_MAX_BYTES = 500_000_000


class _Header(Struct, rename="camel"):
    type: Literal["session"]
    id: str
    version: int = 1
    cwd: str | None = None
    parent_session: str | None = None


class _Message(Struct, rename="camel"):
    role: str
    content: Any = None
    model: str = ""
    stop_reason: str = ""
    tool_call_id: str = ""
    is_error: bool = False
    command: str = ""
    output: str = ""
    exclude_from_context: bool = False


class _Entry(Struct, rename="camel"):
    type: str
    id: str
    parent_id: str | None = None
    timestamp: str = ""
    message: _Message | None = None
    content: Any = None
    summary: str = ""
    first_kept_entry_id: str = ""
    target_id: str = ""
    label: str | None = None
    name: str | None = None
    replacement: dict[str, Any] | None = None


def session_in(file: Path) -> Found:
    if not file.is_file() or file.stat().st_size > _MAX_BYTES:
        raise UsageError(f"It is no file of at most {_MAX_BYTES:,} bytes.")
    if not (lines := [line for line in decode(file.read_bytes()).split("\n") if line.strip()]):
        return
    header = _header(lines[0])
    entries = list(_entries(lines, header.version))
    history = History()
    places: dict[str | None, tuple[int, int]] = {None: (0, 0)}  # the heads before and after each entry
    edits = _edits(entries)
    for entry in entries:
        history.time = moment_of(entry.timestamp) or history.time
        if entry.parent_id in places:  # after a damaged line, the entry before that stands in
            history.go_to(places[entry.parent_id][1])
        before = history.state.head
        if entry.type == "compaction":
            history.compact(entry.summary, places.get(entry.first_kept_entry_id, (len(history.events),))[0])
        else:
            _enter(entry, edits, history)
        places[entry.id] = before, history.state.head
    if not history.events:
        return
    for target, label in {each.target_id: each.label for each in entries if each.type == "label"}.items():
        if label and target in places:
            history.add(Saved(LABEL, [nearest_point(places[target][1], history.events), one_line(label, 60)]))
    title = next((each.name for each in reversed(entries) if each.type == "session_info"), None)
    origin = header.parent_session and session_id("pi", Path(header.parent_session).stem.partition("_")[2])
    damaged = len(lines) - 1 - len(entries)
    unread = "1 line" if damaged == 1 else f"{damaged} lines"
    note = f"{file.name} has {unread} that can't be read. The rest came." if damaged else ""
    yield ImportedSession(SessionInfo(session_id("pi", header.id), title or "", header.cwd, origin), history, note)


def _header(line: str) -> _Header:
    try:
        header = msgspec.json.decode(line, type=_Header)
    except msgspec.DecodeError:
        raise UsageError("Its first line is not the header of a session.") from None
    if header.version > _NEWEST_VERSION:
        raise UsageError(
            f"It is of version {header.version}, and Lodger reads up to {_NEWEST_VERSION}. Upgrade Lodger."
        )
    return header


def _entries(lines: list[str], version: int) -> Iterator[_Entry]:
    for number, line in enumerate(lines[1:], 1):
        with suppress(ValueError, TypeError, AttributeError):
            fields = json.loads(line)
            if version == 1:  # a plain list, whose entries go by their numbers
                kept = str(fields.get("firstKeptEntryIndex"))
                fields |= {"id": str(number), "parentId": str(number - 1), "firstKeptEntryId": kept}
            yield msgspec.convert(fields, _Entry)


def _edits(entries: list[_Entry]) -> dict[str, Any]:
    """What the model is shown in place of an entry's content, on the branch that is current. None is nothing."""
    edits: dict[str, Any] = {}
    on_path = entries[-1].id if entries else None
    for entry in reversed(entries):
        if entry.id == on_path:
            on_path = entry.parent_id
            if entry.type == "context_edit":
                edits.setdefault(entry.target_id, (entry.replacement or {}).get("content"))
    return edits


def _enter(entry: _Entry, edits: dict[str, Any], history: History) -> None:
    message = entry.message or _Message(entry.type, entry.content)
    content = edits.get(entry.id, message.content)
    match message.role:
        case "user":
            history.hear(content_of(content))
        case "assistant":
            history.reply(list(_reply(content, message.stop_reason in ("error", "aborted"))), message.model)
        case "toolResult":
            history.result(message.tool_call_id, content_of(content), message.is_error)
        case "bashExecution" if not message.exclude_from_context:
            history.tell(tagged_command(message.command, message.output))
        case "custom_message" | "custom" | "hookMessage":
            history.tell(*content_of(content))
        case "branch_summary":
            history.tell(f"[For reference: notes on a course that the user left.]\n\n{entry.summary}")


def _reply(content: Any, is_cut_off: bool) -> Iterator[Text | Reasoning | Call]:
    for block in content if isinstance(content, list) else [content]:
        match block:
            case {"type": "thinking", "thinking": str(text)} if text:
                yield Reasoning(text)
            case {"type": "toolCall", "id": id, "name": name} if not is_cut_off:
                yield call_of(id, name, block.get("arguments", {}))
            case _:
                yield from words_of([block])
