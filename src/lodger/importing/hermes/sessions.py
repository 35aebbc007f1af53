"""state.db."""

from collections import Counter
from pathlib import Path
from sqlite3 import Connection

from msgspec import Struct

from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.hermes.messages import Row, history_of
from lodger.importing.reading import copy_of_database, rows_of
from lodger.importing.sessions import ImportedSession, session_id
from lodger.stores.store import SessionInfo

_NEWEST_SCHEMA = 22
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
    rows = rows_of(database, Row, "SELECT * FROM messages WHERE session_id = ? ORDER BY id", session.id)
    history = history_of(rows, session.model, is_anothers)
    if not history.events:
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
    yield ImportedSession(info, history)
