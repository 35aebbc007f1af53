"""From files that the real Deep Agents Code wrote."""

import shutil
import sqlite3
from contextlib import closing

import ormsgpack
import pytest
from langchain_core.messages import AIMessage, RemoveMessage
from langgraph.checkpoint.sqlite import SqliteSaver
from support.lived_in import KEY, SUMMARY
from support.savings import put

from lodger.extensions import Subagent
from lodger.testing import ScriptedModel

PROGRAM = "deepagents"
pytestmark = pytest.mark.timeout(600)


def change_latest(move, edit):
    with closing(sqlite3.connect(move.source / ".state/sessions.db")) as database, database:
        id, packed = database.execute("SELECT max(checkpoint_id), checkpoint FROM checkpoints").fetchone()
        checkpoint = ormsgpack.unpackb(packed, ext_hook=ormsgpack.Ext)
        edit(checkpoint)
        database.execute(
            "UPDATE checkpoints SET checkpoint = ? WHERE checkpoint_id = ?", (ormsgpack.packb(checkpoint), id)
        )


def test_a_thread_goes_on_from_its_summary_and_all_of_it_can_be_searched(move):
    shutil.rmtree(move.source / "agent/agents")  # its model is not among the settings that we go on with
    move()
    (session,) = move.sessions().values()
    assert set(move.found("bittern")) == {session["id"]} and session["folder"].endswith("/project")
    log = move.lodger("sessions", "export", session["id"], "--format", "jsonl").stdout
    assert log.count('"type":"tool_result"') == 29  # over 50 writes, so some are in a snapshot and some after it
    sent = move.go_on(session["id"])
    assert SUMMARY in sent and "Noted: egret" in sent and "bittern" not in sent
    assert move()[session["id"]]["status"] == "present"


def test_settings_instructions_skills_and_subagents(move):
    move()
    assert move.settings["model"] == "deepagents-openai/big"
    provider = move.settings["providers"]["deepagents-openai"]
    assert (provider["api"], provider["models"]["big"]) == ("openai-chat", {"context_window": 28_000})
    assert move.read(".env") == f"{provider['api_key_env']}={KEY}\n" and move.read("AGENTS.md") == "Prefer tabs.\n"
    assert move.settings["mcp"] == {"shop": {"command": ["shop-server", "--quiet"]}}
    assert "tides" in [each["id"] for each in move.lodger.json("skills", "list")]
    named = []
    scout = Subagent.load(move.lodger.home / "agents/scout.md", lambda name: named.append(name) or ScriptedModel())
    assert (scout.name, scout.description, scout.prompt) == ("scout", "Looks ahead", "Look ahead.")
    assert named == ["deepagents-openai/big"]


def test_another_agent_becomes_a_profile_and_what_would_break_a_start_stays_behind(move):
    shutil.copytree(move.source / "agent", move.source / "writer")
    put(move.source / "agent/agents/odd/AGENTS.md", "---\ndescription: Odd\nmodel: nowhere:big\n---\nHm.")
    assert "nowhere/big" in move()["agents/odd.md"]["note"]
    assert move.read("profiles/writer/AGENTS.md") == "Prefer tabs.\n"
    assert move.lodger.json("--profile", "writer", "sessions", "list") == [] and len(move.sessions()) == 1


def test_a_checkpoint_cannot_have_code_run(move, tmp_path):
    planted = ormsgpack.Ext(0, ormsgpack.packb(["os", "mkdir", str(tmp_path / "was-run")]))
    change_latest(move, lambda checkpoint: checkpoint["channel_values"].update(planted=planted))
    move()
    assert len(move.sessions()) == 1 and not (tmp_path / "was-run").exists()


def test_unknown_versions_are_named(move):
    change_latest(move, lambda checkpoint: checkpoint.update(v=9))
    put(move.source / ".state/auth.json", '{"version": 2, "credentials": []}')
    notes = sorted(each["note"][:18] for each in move(status=1).values() if each["status"] == "failed")
    assert notes == ["It is of version 2", "It is of version 9"]


def test_without_the_extra_the_rest_comes(move, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(put(tmp_path / "lacking/langgraph.py", "raise ImportError").parent))
    outcomes = move(status=1)
    assert "lodger[deepagents]" in outcomes["sessions.db"]["note"] and outcomes["model"]["status"] == "imported"


def test_blocks_of_other_providers_and_the_removal_of_what_is_not_there(move):
    shutil.rmtree(move.source / "agent/agents")
    blocks = [
        {"type": "thinking", "thinking": "Hm.", "signature": "sealed"},
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "sealed"},
        {"type": "text", "text": "kingfisher", "annotations": [], "id": "msg_1"},
        {"type": "tool_use", "id": "toolu_1", "name": "ls", "input": {}},
    ]
    reply = AIMessage(blocks, id="new", tool_calls=[{"id": "toolu_1", "name": "ls", "args": {}}])
    with SqliteSaver.from_conn_string(str(move.source / ".state/sessions.db")) as saver:
        latest = max(saver.list(None), key=lambda each: each.checkpoint["id"])
        saver.put_writes(latest.parent_config, [("messages", [RemoveMessage("gone"), reply])], "task")
    move()
    (session,) = move.sessions().values()
    sent = move.go_on(session["id"])
    assert "kingfisher" in sent and sent.count('"ls"') == 1 and "sealed" not in sent


def test_the_key_of_a_host_that_a_variable_names_is_for_that_host_alone(move):
    put(move.source / "config.toml", '[models]\ndefault = "openai:big"')
    put(move.source / ".env", "OPENAI_API_KEY=for-the-proxy\nOPENAI_BASE_URL=https://proxy.example.org/v1")
    (move.source / ".state/auth.json").unlink()
    move()
    assert move.settings["model"] == "deepagents-openai/big"
    assert move.settings["providers"]["deepagents-openai"]["base_url"] == "https://proxy.example.org/v1"
    assert move.read(".env") == "DEEPAGENTS_OPENAI_API_KEY=for-the-proxy\n"
