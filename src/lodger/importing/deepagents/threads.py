"""LangGraph's checkpoints. A thread's messages are spread over its writes, so LangGraph itself puts them together."""

from collections.abc import Callable, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph.message import REMOVE_ALL_MESSAGES, add_messages

from lodger.core.errors import UsageError, describe
from lodger.importing.belonging import Found, guarded
from lodger.importing.history import History, call_of, content_of, words_of
from lodger.importing.reading import copy_of_database, moment_of
from lodger.importing.sessions import ImportedSession, session_id
from lodger.stores.store import SessionInfo

_NEWEST_VERSION = 4
_THREADS = """
    SELECT thread_id, max(json_extract(about, '$.agent_name')), max(json_extract(about, '$.cwd'))
    FROM (SELECT *, CAST(metadata AS TEXT) AS about FROM checkpoints WHERE checkpoint_ns = '')
    GROUP BY thread_id ORDER BY min(checkpoint_id)"""


def threads(file: Path, is_wanted: Callable[[str | None], bool]) -> Found:
    """`is_wanted` is given the name of a thread's agent."""
    with copy_of_database(file) as database:
        # By default a checkpoint may name any class, which is then imported and called.
        saver = SqliteSaver(database, serde=JsonPlusSerializer(allowed_msgpack_modules=None, allowed_json_modules=None))
        saver.setup()
        names = _names(database)
        for id, agent, folder in database.execute(_THREADS).fetchall():
            if is_wanted(agent):
                yield from guarded("session", id, _thread(saver, id, names.get(id), folder))


def _names(database: Connection) -> dict[str, str]:
    if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'dcode_thread_names'").fetchone():
        return {}
    return dict(database.execute("SELECT thread_id, name FROM dcode_thread_names").fetchall())


def _thread(saver: SqliteSaver, id: str, name: str | None, folder: str | None) -> Found:
    try:
        latest = saver.get_tuple({"configurable": {"thread_id": id, "checkpoint_ns": ""}})
        assert latest
        version = latest.checkpoint["v"]
        messages = _messages(saver, latest) if version <= _NEWEST_VERSION else None
    except Exception as error:
        raise UsageError(f"LangGraph can't read it: {describe(error)}") from error
    if messages is None:
        raise UsageError(f"It is of version {version}, and Lodger reads up to {_NEWEST_VERSION}. Upgrade Lodger.")
    history, heads = History(), []
    history.time = moment_of(latest.checkpoint["ts"])  # messages have no times of their own
    for message in messages:
        heads.append(history.state.head)
        _enter(message, history)
    match latest.checkpoint["channel_values"].get("_summarization_event"):
        case {"cutoff_index": int(cutoff), "summary_message": BaseMessage() as summary}:
            history.compact(summary.text, heads[cutoff] if 0 <= cutoff < len(heads) else history.state.head)
    if history.events:
        title = name or str(dict(latest.metadata).get("thread_name") or "")
        yield ImportedSession(SessionInfo(session_id("deepagents", id), title, folder), history)


def _messages(saver: SqliteSaver, latest: CheckpointTuple) -> list[Any]:
    channel: DeltaChannel[Any] = DeltaChannel(_added, list)
    if "messages" in (values := latest.checkpoint["channel_values"]):
        return list(channel.from_checkpoint(values["messages"]).get())
    past = saver.get_delta_channel_history(config=latest.config, channels=["messages"])["messages"]
    channel = channel.from_checkpoint(past.get("seed") or [])
    channel.replay_writes(past["writes"])
    return list(channel.get())


def _added(messages: Any, writes: Sequence[Any]) -> Any:
    """Unlike LangGraph, Deep Agents bears the removal of a message that is not there."""
    messages = messages or []
    for write in writes:
        news = convert_to_messages(write if isinstance(write, list) else [write])
        known = {REMOVE_ALL_MESSAGES, *(each.id for each in messages)}
        bearable: list[Any] = [each for each in news if each.id in known or each.type != "remove"]
        messages = add_messages(messages, bearable)
    return messages


def _enter(message: object, history: History) -> None:
    match message:
        case HumanMessage() if message.additional_kwargs.get("lc_source") or message.text.startswith("[SYSTEM]"):
            history.tell(*content_of(message.content))
        case HumanMessage():
            history.hear(content_of(message.content))
        case AIMessage():
            calls = [call_of(call["id"], call["name"], call["args"]) for call in message.tool_calls]
            history.reply([*words_of(message.content), *calls], message.response_metadata.get("model_name", ""))
        case ToolMessage():
            history.result(message.tool_call_id, content_of(message.content), message.status == "error")
