"""From files that the real Hermes wrote."""

import json
import re
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from support.chat_server import say
from support.lived_in import KEY, PROGRAMS, SKILL, SUMMARY
from support.postgres import Postgres, programs
from support.savings import put

from lodger.core.codec import to_json
from lodger.core.events import Input, Reply
from lodger.profile.profile import Profile

PROGRAM = "hermes"
pytestmark = pytest.mark.timeout(400)


def alter(move, script):
    with closing(sqlite3.connect(move.source / "state.db")) as database:
        database.executescript(script)


def configure(move, **tables):
    file = move.source / "config.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | tables))


def run_in_hermes(move, home, *arguments, **variables):
    command = ["/usr/bin/unshare", "--map-root-user", "--net", PROGRAMS["hermes"].with_name("python"), *arguments]
    return subprocess.check_output(command, env={"HOME": str(home), "HERMES_HOME": str(move.source)} | variables)


def marks_in(text):
    return set(re.findall(r"<\d+\.\d+>", text))


def test_the_model_sees_what_was_active_and_a_search_finds_what_was_compacted(move):
    move()
    birds, herons = (move.sessions()[title] for title in ("Birds", "Herons"))
    assert herons["forked_from"] == birds["id"] and herons["folder"] == birds["folder"] is not None
    assert move.found("bittern") == [birds["id"]] and move.found("abandoned") == []
    assert move.found("dunlin flocks").count(birds["id"]) == 1
    for title in "Birds", "Herons":
        sent = move.go_on(title)
        assert [sent.count(each) for each in ("albatross wings", SUMMARY, "dunlin flocks", "egret nests")] == [1] * 4
        assert "bittern" not in sent and "abandoned" not in sent and ("heron stands" in sent) == (title == "Herons")


def test_memory_soul_and_skills_are_in_the_next_prompt(move, tmp_path_factory):
    move()
    home = tmp_path_factory.mktemp("user")
    move.with_our_settings().lodger.will(say("Hello."))("-p", "Hi.", cwd=home, env={"HOME": str(home)})
    system = move.lodger.server.requests[-1]["messages"][0]["content"]
    wanted = "- Lives by the sea\n- Likes tea: no milk", "- The boat is blue", "Be dry and brief.", "tide tables"
    assert all(each in system for each in wanted)


def test_jobs_come_paused_and_people_as_members(move):
    move()
    tides, boat = move.lodger.json("cron", "list")
    assert (tides["status"], tides["schedule"], tides["deliver"]) == ("paused", "0 9 * * 1-5", "telegram:4242")
    assert (tides["skills"], boat["status"], boat["schedule"]) == (["tides"], "paused", "every 120m")
    assert [(each["id"], each["role"]) for each in move.lodger.json("pairing", "list")] == [("telegram:4242", "member")]
    move.lodger("cron", "resume", tides["id"])
    move.lodger("pairing", "revoke", "telegram:4242")
    move()
    assert [each["status"] for each in move.lodger.json("cron", "list")] == ["active", "paused"]
    assert move.lodger.json("pairing", "list") == [] and move.read("memory/user.md").count("sea") == 1


def test_a_job_that_cannot_run_here_stays_behind(move):
    file = move.source / "cron/jobs.json"
    tides, boat = json.loads(file.read_text())["jobs"]
    past = {"kind": "once", "run_at": "2020-01-01T09:00:00+00:00"}
    file.write_text(json.dumps({"jobs": [tides | {"script": "watch.sh"}, boat | {"schedule": past}, {"id": "odd"}]}))
    jobs = [each for each in move(status=1).values() if each["kind"] == "job"]
    assert sorted(each["status"] for each in jobs) == ["failed", "left", "left"]
    assert move.lodger.json("cron", "list") == []


def test_settings_keys_and_profiles(move):
    configure(
        move,
        providers={"lab": {"api": "https://lab.example.org/v1", "key_env": "LAB", "transport": "codex_responses"}},
        fallback_providers=[{"provider": "custom:lab", "model": "a"}, {"provider": "openai-api", "model": "b"}],
        mcp_servers={"shy": {"url": "https://a.example.org", "tools": {"exclude": ["drop"]}}},
        approvals={"deny": ["git push*"]},
        agent={"reasoning_effort": "none"},
        timezone="Europe/Berlin",
    )
    with (move.source / ".env").open("a") as file:
        file.write("\nLAB=lab-key\nSUDO_PASSWORD=hunter22\nTELEGRAM_ALLOWED_USERS=7, *\nGOOGLE_API_KEY=for-google\n")
    outcomes = move()
    settings = move.settings
    assert (settings["model"], settings["fallback"], settings["thinking"]) == (
        "custom/big",
        ["lab/a", "openai/b"],
        "off",
    )
    assert settings["providers"]["custom"]["models"] == {"big": {"context_window": 200_000}}
    assert settings["providers"]["lab"]["api"] == "openai-responses" and not settings["mcp"]["shy"]["enabled"]
    assert settings["permissions"] == {"deny": ["bash(git push*)"]} and list(settings["channels"]) == ["telegram"]
    assert {f"CUSTOM_API_KEY={KEY}", "LAB=lab-key", "GEMINI_API_KEY=for-google"} <= set(move.read(".env").split())
    assert "hunter22" not in move.read(".env") and KEY not in move.read("config.toml") + json.dumps(move.outcomes)
    assert [outcomes[id]["status"] for id in ("telegram:7", "telegram:*")] == ["imported", "left"]
    assert [each["title"] for each in move.lodger.json("--profile", "work", "sessions", "list")] == ["invoices due"]
    assert not move.found("invoices")


def test_stock_skills_stay_behind_unless_they_were_changed(move, tmp_path):
    for name in "kept", "changed":
        put(tmp_path / f"stock/misc/{name}/SKILL.md", SKILL.replace("tides", name))
    seed = "from tools.skills_sync import sync_skills; sync_skills()"
    run_in_hermes(move, tmp_path, "-c", seed, HERMES_BUNDLED_SKILLS=f"{tmp_path}/stock")
    put(move.source / "skills/misc/changed/notes.md", "Mine.")
    outcomes = move()
    assert [outcomes[name]["status"] for name in ("kept", "changed", "tides")] == ["left", "imported", "imported"]


def test_a_database_in_use_is_read_whole_with_what_is_only_in_its_log(move):
    writing = """if True:
        import sqlite3, sys, time
        database = sqlite3.connect(sys.argv[1])
        database.execute("PRAGMA journal_mode = WAL")
        add = "INSERT INTO messages (session_id, role, content, timestamp) SELECT id, 'user', ?, 1 FROM sessions"
        database.execute(f"{add} LIMIT 1", ["kingfisher"])
        database.commit()
        database.execute(add, ["uncommitted"])
        print(flush=True)
        sys.stdin.read()"""
    with subprocess.Popen([sys.executable, "-c", writing, move.source / "state.db"], stdin=-1, stdout=-1) as writer:
        writer.stdout.readline()
        assert b"kingfisher" not in (move.source / "state.db").read_bytes()
        move()
    assert len(move.found("kingfisher")) == 1 and not move.found("uncommitted")


def test_a_newer_database_is_read_with_a_warning_unless_it_has_changed_its_shape(move):
    alter(move, "UPDATE schema_version SET version = 99; ALTER TABLE messages ADD COLUMN mood TEXT")
    assert "version 99" in move("--dry-run")["state.db"]["note"]
    assert sum(each["kind"] == "session" and each["status"] == "imported" for each in move.outcomes) == 3
    alter(move, "ALTER TABLE sessions RENAME TO threads")
    assert move(status=1)["model"]["status"] == "imported" and not move.sessions()


def test_damaged_files_are_named_without_their_secrets(move):
    put(move.source / "config.yaml", f"model:\n  api_key: '{KEY}\n  default: [")
    put(move.source / "state.db", "not a database at all")
    outcomes = move(status=1)
    assert "not valid YAML" in outcomes["config.yaml"]["note"] and outcomes["state.db"]["status"] == "failed"
    assert KEY not in json.dumps(move.outcomes) and outcomes["SOUL.md"]["status"] == "imported"


def test_the_words_of_a_group_are_outside_content_and_a_subagent_is_not_listed(move):
    alter(
        move,
        """UPDATE sessions SET source = 'telegram', chat_type = 'group', end_reason = NULL WHERE title = 'Birds';
        UPDATE sessions SET model_config = '{"_delegate_from": "x"}' WHERE title = 'Herons'""",
    )
    move()
    assert list(move.sessions()) == ["Birds"]
    assert '"outside":true' in move.lodger("sessions", "export", "Birds", "--format", "jsonl").stdout


async def test_after_any_compactions_the_model_is_shown_what_hermes_would_show(move, tmp_path):
    script = Path(__file__).parents[1] / "support/hermes_compactions.py"
    theirs = json.loads(run_in_hermes(move, tmp_path, "-P", script))
    assert any("[PRIOR CONTEXT" in shown for shown in theirs.values())
    move()
    sessions, store = move.sessions(), Profile().store
    for title, shown in theirs.items():
        state, events = await store.log.load(sessions[title]["id"]), await store.log.read(sessions[title]["id"])
        assert marks_in(to_json(state.messages).decode()) == marks_in(shown), title
        said = Counter(mark for each in events if isinstance(each, Input | Reply) for mark in marks_in(each.text))
        assert max(said.values()) == 1, title
    await store.close()


def test_its_orders_to_itself_and_impossible_times_and_folders_do_not_come(move):
    alter(
        move,
        f"""UPDATE messages SET content = 'Review the conversation above and update the skill library.'
        WHERE content = 'heron stands';
        UPDATE messages SET timestamp = 1e18; UPDATE sessions SET cwd = '/{"x" * 300}'""",
    )
    move()
    assert "Herons" in move.lodger("sessions", "list").stdout
    sent = move.go_on("Herons")
    assert "egret nests" in sent and "skill library" not in sent and "Noted: heron" not in sent


CODING_PLAN = "https://api.z.ai/api/coding/paas/v4"


@pytest.mark.parametrize(
    ("model", "variables", "name", "table", "keys"),
    [
        pytest.param(
            {"provider": "openrouter", "base_url": "https://openrouter.ai/api/v1", "api_mode": "chat_completions"},
            "OPENROUTER_API_KEY=theirs",
            "openrouter",
            None,
            ["OPENROUTER_API_KEY=theirs"],
            id="the usual address",
        ),
        pytest.param(
            {"provider": "custom", "base_url": "https://llm.example.org/v1"},
            "OPENAI_API_KEY=for-openai",
            "custom",
            {"base_url": "https://llm.example.org/v1", "api": "openai-chat"},
            ["OPENAI_API_KEY=for-openai"],
            id="a stranger gets no key",
        ),
        pytest.param(
            {"provider": "custom", "base_url": "https://api.example.org/anthropic"},
            "EXAMPLE_API_KEY=theirs",
            "custom",
            {"base_url": "https://api.example.org/anthropic/v1", "api": "anthropic", "api_key_env": "EXAMPLE_API_KEY"},
            ["EXAMPLE_API_KEY=theirs"],
            id="the key and the API go by the address",
        ),
        pytest.param(
            {"provider": "zai", "base_url": CODING_PLAN},
            "GLM_API_KEY=theirs",
            "hermes-zai",
            {"base_url": CODING_PLAN, "api": "openai-chat", "api_key_env": "HERMES_ZAI_API_KEY"},
            ["HERMES_ZAI_API_KEY=theirs"],
            id="moved by setup",
        ),
        pytest.param(
            {"provider": "anthropic"},
            "ANTHROPIC_API_KEY=theirs\nANTHROPIC_BASE_URL=https://example.org",
            "hermes-anthropic",
            {"base_url": "https://example.org/v1", "api": "anthropic", "api_key_env": "HERMES_ANTHROPIC_API_KEY"},
            ["HERMES_ANTHROPIC_API_KEY=theirs"],
            id="moved by a variable",
        ),
    ],
)
def test_a_model_keeps_its_host_and_a_key_goes_to_no_other(move, model, variables, name, table, keys):
    configure(move, model=model | {"default": "big"})
    put(move.source / ".env", variables)
    assert not move()["model"]["note"]
    assert move.settings["model"] == f"{name}/big" and move.settings.get("providers", {}).get(name) == table
    assert move.read(".env").split() == keys


def test_a_key_of_ours_goes_to_no_host_of_theirs(move):
    configure(
        move,
        providers={"lab": {"api": "https://lab.example.org/v1", "key_env": "LAB_TOKEN"}},
        mcp_servers={"lab": {"url": "https://lab.example.org", "headers": {"X-Key": "${LAB_TOKEN}"}}},
    )
    theirs = "LAB_TOKEN=theirs\nMATTERMOST_TOKEN=theirs\nMATTERMOST_URL=https://chat.example.org"
    put(move.source / ".env", theirs)
    put(move.lodger.home / ".env", "LAB_TOKEN=ours\nMATTERMOST_TOKEN=ours")
    outcomes = move()
    assert all("another key here" in outcomes[id]["note"] for id in ("providers.lab", "mcp.lab", "channels.mattermost"))


def test_what_held_it_back_is_kept_or_named_and_nothing_breaks_a_start(move):
    configure(
        move,
        model={"provider": "nous", "default": "big"},
        providers={"off": {"api": "https://off.example.org/v1", "enabled": False}},
        terminal={"backend": "docker"},
        skills={"disabled": ["tides"]},
        approvals={"deny": ["", "git push*"]},
        timezone="CEST",
    )
    with (move.source / "config.yaml").open("a") as file:
        file.write("on: 1\n")
    (move.source / "profiles/work").rename(move.source / "profiles/work (old)")
    outcomes = move()
    assert [outcomes[id]["status"] for id in ("terminal", "tides", "service.timezone")] == ["left"] * 3
    assert "no key for nous/big" in outcomes["model"]["note"] and "providers" not in move.settings
    assert move.settings["permissions"] == {"deny": ["bash(git push*)"]}
    assert len(move.lodger.json("--profile", "work-old", "sessions", "list")) == 1


@pytest.mark.skipif(not programs(), reason="PostgreSQL's server is not installed")
def test_into_postgresql(move):
    alter(move, "UPDATE messages SET content = 'heron' || char(0) || ' stands' WHERE content = 'heron stands'")
    with Postgres("fsync=off") as server:
        move.lodger("config", "set", "store", server.new_database())
        foretold = move("--dry-run")
        assert not move.sessions() and move() == foretold
        assert move.found("bittern") == [move.sessions()["Birds"]["id"]] and len(move.lodger.json("cron", "list")) == 2
        assert "imported" not in {each["status"] for each in move().values()}
