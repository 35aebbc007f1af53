"""state.db.

A row that is neither `active` nor `compacted` was undone. A compaction marks every row as `compacted`, and then writes
the first few again, a summary, and the last few again. We keep one of each.
"""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from msgspec import Struct

from lodger.core.content import Call, Reasoning, Text
from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.history import History, call_of, content_of, words_of
from lodger.importing.reading import copy_of_database, rows_of, shaped
from lodger.importing.sessions import ImportedSession, session_id
from lodger.stores.store import SessionInfo

_NEWEST_SCHEMA = 22
_JSON = "\0json:"  # before content that is not plain text
_SUMMARY_SIGNS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]", "[PRIOR CONTEXT")
_WRITTEN_BY_OTHERS = ("email", "webhook", "homeassistant")


class _Session(Struct):
    id: str
    source: str = ""
    user_id: str = ""
    chat_type: str = ""
    title: str = ""
    cwd: str = ""
    model: str = ""
    model_config: str = ""
    parent_session_id: str = ""
    end_reason: str = ""


class _Row(Struct):
    role: str
    timestamp: float
    content: Any = ""
    tool_calls: str = ""
    tool_call_id: str = ""
    reasoning: str = ""
    active: bool = True
    compacted: bool = False

    @property
    def is_summary(self) -> bool:
        return self.role != "tool" and str(self.content).lstrip().startswith(_SUMMARY_SIGNS)

    @property
    def likeness(self) -> tuple[str, ...]:
        """What a copy shares with it. A copy's tool results and arguments may be shortened."""
        calls = (call.id for call in _calls(self))
        return self.role, self.tool_call_id, "" if self.role == "tool" else str(self.content), *calls


class _Function(Struct):
    name: str = ""
    arguments: Any = ""


class _Call(Struct):
    function: _Function
    id: str = ""


def sessions(file: Path) -> Found:
    with copy_of_database(file) as database:
        (schema,) = database.execute("SELECT max(version) FROM schema_version").fetchone()
        if isinstance(schema, int) and schema > _NEWEST_SCHEMA:
            newer = f"It is of version {schema}, and Lodger knows up to {_NEWEST_SCHEMA}"
            yield Left("session", file.name, f"{newer}. What is new in it stays behind, so look over what came.")
        found = {each.id: each for each in rows_of(database, _Session, "SELECT * FROM sessions ORDER BY started_at")}
        people = Counter(
            source for source, _ in {(each.source, each.user_id) for each in found.values() if each.user_id}
        )
        for each in found.values():
            is_anothers = (
                each.source in _WRITTEN_BY_OTHERS or each.chat_type not in ("", "dm") or people[each.source] > 1
            )
            yield from guarded(
                "session", each.id, _session(database, each, found.get(each.parent_session_id), is_anothers)
            )


def _session(database: Connection, session: _Session, parent: _Session | None, is_anothers: bool) -> Found:
    """A child is a branch, the sequel of a compaction in an older version, or else a subagent's."""
    rows = rows_of(database, _Row, "SELECT * FROM messages WHERE session_id = ? ORDER BY id", session.id)
    teller = _Teller(session.model, is_anothers)
    teller.tell([row for row in rows if row.active or row.compacted])
    if not teller.history.events:
        return
    origin = session_id("hermes", parent.id) if parent else None
    is_fork = "_branched_from" in session.model_config or (
        parent and parent.end_reason in ("branched", "compression") and "_delegate_from" not in session.model_config
    )
    info = SessionInfo(
        session_id("hermes", session.id),
        session.title,
        session.cwd or (parent.cwd if parent else None),
        forked_from=origin if is_fork else None,
        parent=None if is_fork else origin,
    )
    yield ImportedSession(info, teller.history)


class _Teller:
    def __init__(self, model: str, is_outside: bool) -> None:
        self.history = History()
        self._model = model
        self._is_outside = is_outside
        self._in_view: list[tuple[tuple[str, ...], int]] = []  # each row that the model had, and the head before it

    def tell(self, rows: list[_Row]) -> None:
        at, likenesses = 0, [row.likeness for row in rows]
        first_active = next((number for number, row in enumerate(rows) if row.active), 0)
        cuts = [number for number, row in enumerate(rows) if row.is_summary]
        if first_active and not any(cut >= first_active for cut in cuts):  # the summariser failed
            self._add(rows[:first_active])
            self._compact("The earlier messages were left out.", 0, 0)
            at, cuts = first_active, []
        for cut in (cut for cut in cuts if cut >= at):
            earlier = [likeness for likeness, _ in self._in_view] + likenesses[at:cut]
            head = _overlap(earlier[len(earlier) // 2 :], earlier, min(cut - at, len(earlier) // 2))
            self._add(rows[at : cut - head])
            seen = [likeness for likeness, _ in self._in_view]
            tail = _overlap(seen, likenesses[cut + 1 :], len(seen))
            is_a_copy = rows[0].active  # as a branch's rows are: all that stands before its summary was kept
            self.history.time = rows[cut].timestamp
            self._compact(str(rows[cut].content), len(seen) if is_a_copy else head, 0 if is_a_copy else tail)
            at = cut + 1 + (0 if is_a_copy else tail)
        self._add(rows[at:])

    def _compact(self, summary: str, head: int, tail: int) -> None:
        first, last = self._in_view[:head], self._in_view[len(self._in_view) - tail :]
        kept_after = last[0][1] if last else self.history.state.head
        self.history.compact(summary, kept_after, [before + 1 for _, before in first])
        self._in_view = [*first, (("summary",), 0), *last]

    def _add(self, rows: Sequence[_Row]) -> None:
        history = self.history
        for row in rows:
            self._in_view.append((row.likeness, history.state.head))
            history.time, content = row.timestamp, _content(row)
            if row.role == "user":
                history.hear(content_of(content), self._is_outside)
            elif row.role == "tool":
                history.result(row.tool_call_id, content_of(content))
            elif row.role == "assistant":
                thoughts: list[Reasoning | Text | Call] = [Reasoning(row.reasoning)] if row.reasoning else []
                history.reply([*thoughts, *words_of(content), *_calls(row)], self._model)


def _overlap(before: list[Any], after: list[Any], most: int) -> int:
    """How many of the last of the one are the first of the other."""
    return next((n for n in range(most, 0, -1) if before[-n:][:1] == after[:1] and before[-n:] == after[:n]), 0)


def _content(row: _Row) -> Any:
    if isinstance(row.content, str) and row.content.startswith(_JSON):
        with suppress(ValueError):
            content = json.loads(row.content.removeprefix(_JSON))
            return content.get("content", str(content)) if isinstance(content, dict) else content
    return str(row.content)


def _calls(row: _Row) -> list[Call]:
    with suppress(ValueError):
        calls = shaped(json.loads(row.tool_calls), list[_Call])
        return [call_of(call.id, call.function.name, call.function.arguments) for call in calls]
    return []
