"""From files that the real Pi wrote. What is common to all imports is tested here too."""

import json
import re
import shutil

import pytest
from support.anthropic_server import AnthropicServer
from support.chat_server import say
from support.dialogue import Dialogue
from support.fake_server import Answer
from support.gemini_server import GeminiServer
from support.importing import snapshot
from support.lived_in import KEY, PNG, SUMMARY
from support.responses_server import ResponsesServer
from support.savings import SAVINGS, put

from lodger import load_agent
from lodger.conversation.conversation import Conversation, Options
from lodger.importing.moving import move_in
from lodger.importing.programs import PROGRAMS
from lodger.profile.profile import Profile

PROGRAM = "pi"
pytestmark = pytest.mark.timeout(400)


def birds(move):
    return min(move.source.glob("sessions/*/*.jsonl"))


def add(file, *entries):
    lines = file.read_text().splitlines()
    for number, entry in enumerate(entries):
        place = {
            "id": f"n{len(lines)}-{number}",
            "parentId": json.loads(lines[-1])["id"],
            "timestamp": "2030-01-01T00:00Z",
        }
        lines.append(json.dumps(place | ({"type": "message", "message": entry} if "role" in entry else entry)))
    file.write_text("\n".join(lines) + "\n")


def change(file, edit):
    table = json.loads(file.read_text())
    edit(table)
    file.write_text(json.dumps(table))


def test_a_session_goes_on_from_its_compaction_and_all_of_it_can_be_searched(move):
    move()
    id = move.sessions()["Birds"]["id"]
    assert [move.found(word) for word in ("albatross wings", "abandoned idea", "bittern")] == [[id]] * 3
    sent = move.go_on("Birds")
    assert all(each in sent for each in (SUMMARY, "Noted: dunlin", "by hand", "egret photo", PNG))
    assert "albatross" not in sent and "cormorant" not in sent


async def test_the_tree_has_its_branches_and_labels(move):
    move()
    move.with_our_settings()
    async with Conversation(Profile(), Options()) as conversation:
        await conversation.execute("/resume Birds")
        lines = [choice.label for choice in (await conversation.execute("/tree")).choices]
    assert lines[0] == "[the start] > albatross wings"
    assert {"├ > abandoned idea", "└ > cormorant dives"} <= set(lines)


def test_settings_prompts_and_skills_work_here(move):
    move.source.joinpath("models.json").write_text(
        re.sub(r"http://[^\"]+", move.lodger.server.url, move.source.joinpath("models.json").read_text())
    )
    outcomes = move()
    settings = move.settings
    assert (settings["model"], settings["thinking"], settings["compaction"]) == ("work/big", "max", {"keep": 1})
    assert settings["providers"]["work"]["models"]["big"]["price"] == {"input": 3, "output": 15, "cache_read": 0.3}
    assert settings["mcp"]["shop"] == {"command": ["shop-server", "--quiet"], "env": {"SHOP_TOKEN": f"{KEY}-shop"}}
    assert settings["mcp"]["docs"]["headers"] == {"Authorization": "Bearer ${DOCS_TOKEN}"}
    assert outcomes["greet.ts"]["status"] == "left" and "theme" in outcomes["settings.json"]["note"]
    move.lodger("config", "unset", "mcp")
    move.lodger.will(say("Fine."))("-p", "/review a.py")
    system = move.lodger.server.requests[-1]["messages"][0]["content"]
    assert move.lodger.said == ["Review a.py for bugs."] and "Prefer tabs." in system and "tide tables" in system
    assert move.lodger.server.received[-1].headers["authorization"] == f"Bearer {KEY}"


def test_no_command_is_run(move, tmp_path):
    command = f"!touch {tmp_path}/was-run"
    change(move.source / "models.json", lambda table: table["providers"]["vault"].update(apiKey=command))
    change(move.source / "mcp.json", lambda table: table["mcpServers"]["shop"]["env"].update(SHOP_TOKEN=command))
    put(move.source / "auth.json", json.dumps({"anthropic": {"type": "api_key", "key": command}}))
    put(move.source / "skills/tides/tools.py", f"open('{tmp_path}/was-run', 'w')")
    outcomes = move()
    assert "VAULT_API_KEY" in outcomes["providers.vault"]["note"]
    assert [outcomes[id]["status"] for id in ("mcp.shop", "anthropic", "tides")] == ["left"] * 3
    assert not (tmp_path / "was-run").exists() and "touch" not in move.read("config.toml") + move.read(".env")


def test_no_key_is_paired_with_a_host_that_it_was_not_meant_for(move):
    proxy = {"baseUrl": "https://proxy.example.org", "apiKey": "for-the-$$proxy"}
    change(move.source / "models.json", lambda table: table["providers"].update(anthropic=proxy))
    keys = {"google": {"type": "api_key", "key": "for-google"}, "openai": {"type": "oauth", "access": "a-token"}}
    put(move.source / "auth.json", json.dumps(keys))
    put(move.lodger.home / ".env", "WORK_API_KEY=my-own-key\n")
    outcomes = move()
    assert "WORK_API_KEY" in outcomes["providers.work"]["note"] and outcomes["model"]["status"] == "left"
    assert move.settings["providers"].keys() == {"vault", "pi-anthropic"}
    assert move.settings["providers"]["pi-anthropic"]["base_url"] == "https://proxy.example.org/v1"
    assert move.read(".env").split() == [
        "WORK_API_KEY=my-own-key",
        'PI_ANTHROPIC_API_KEY="for-the-\\$proxy"',
        "GEMINI_API_KEY=for-google",
    ]


def test_a_dry_run_changes_nothing_and_says_what_a_real_one_does(move):
    before = snapshot(move.lodger.home)
    foretold = move("--dry-run")
    assert snapshot(move.lodger.home) == before
    assert foretold == move()
    text = move.lodger("import", "pi", str(move.source.parents[1]), "--dry-run").stdout
    assert "Here already:" in text and "  2 sessions\n" in text and "extension greet.ts: It is TypeScript" in text


def test_a_second_import_brings_only_what_is_new(move):
    first = move()
    assert {id for id, each in move().items() if each["status"] != "present"} == {"greet.ts", "settings.json"}
    titles = move.sessions()
    move.go_on("second session")
    put(move.lodger.home / "AGENTS.md", "Prefer spaces.")
    shutil.rmtree(move.lodger.home / "skills/tides")
    assert move()[titles["second session"]["id"]]["status"] == "present"
    for file in move.source.glob("sessions/*/*.jsonl"):
        add(file, {"role": "user", "content": "kingfisher"})
    outcomes = move()
    assert "gone on both" in outcomes[titles["second session"]["id"]]["note"]
    assert move.found("kingfisher") == move.found("albatross wings") == [titles["Birds"]["id"]]
    assert "removed here" in outcomes["tides"]["note"] and move.read("AGENTS.md") == "Prefer spaces."
    assert outcomes.keys() == first.keys() and move.sessions().keys() == titles.keys()


def test_a_torn_last_line_costs_only_that_line(move):
    birds(move).write_bytes(birds(move).read_bytes()[:-20])
    (note,) = [each["note"] for each in move().values() if each["kind"] == "session" and each["note"]]
    assert "1 line that can't be read" in note
    assert "Noted: egret" in move.go_on("albatross wings")


def test_what_is_newer_or_damaged_is_named_and_the_rest_comes(move):
    newer = birds(move)
    newer.write_text(newer.read_text().replace('"version":3', '"version":4', 1))
    put(newer.with_name("z.jsonl"), "not a session")
    put(move.source / "mcp.json", '{\n"mcpServers": {oops}}')
    outcomes = move(status=1)
    assert "version 4" in outcomes[str(newer)]["note"] and "line 2" in outcomes["mcp.json"]["note"]
    assert sum(each["status"] == "failed" for each in outcomes.values()) == 3
    assert list(move.sessions()) == ["second session"]


def test_a_history_with_gaps_becomes_one_that_a_provider_takes(move):
    def calling(id, name, stop="toolUse"):
        call = {"type": "toolCall", "id": id, "name": name, "arguments": {}}
        return {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, call], "stopReason": stop}

    add(
        birds(move),
        {"role": "user", "content": f"half a pair \ud83d and {KEY}"},
        calling("a", "never.answered"),
        {"role": "user", "content": "Hello?"},
        {"role": "toolResult", "toolCallId": "nobody", "content": []},
        calling("a", "cut_off", "aborted"),
        {"type": "from_the_future"},
        calling("a", "mcp__shop__list"),
        {"role": "toolResult", "toolCallId": "a", "content": []},
        calling("b", "last"),
    )
    move()
    id = move.sessions()["Birds"]["id"]
    for api, kind in ("anthropic", AnthropicServer), ("openai-responses", ResponsesServer), ("gemini", GeminiServer):
        with kind(Answer("Going on.")) as server:
            move.with_our_settings().lodger.configure(f'[providers.other]\napi = "{api}"\nbase_url = "{server.url}"')
            assert move.lodger("-r", id, "--model", "other/big", "-p", "Well?").stdout == "Going on.\n"
            assert all(each in json.dumps(server.requests) for each in (SUMMARY, PNG, "never_answered"))
    sent = move.go_on(id, "--model", "work/big")
    assert sent.count("No result was recorded") == 2 and "cut_off" not in sent and KEY not in sent
    assert move.lodger("sessions", "export", "Birds", "--format", "jsonl").stdout.count('"outside":true') == 1


def test_a_session_of_the_first_version_is_a_list(move):
    file = max(move.source.glob("sessions/*/*.jsonl"))
    header, *entries = map(json.loads, file.read_text().splitlines())
    entries = [{key: each[key] for key in each.keys() - {"id", "parentId"}} for each in entries]
    entries.append({"type": "compaction", "summary": "Old times.", "firstKeptEntryIndex": len(entries)})
    del header["version"]
    file.write_text("\n".join(map(json.dumps, [header, *entries])))
    move()
    sent = move.go_on("second session")
    assert "Old times." in sent and "Noted: second" in sent and "second session" not in sent


@pytest.mark.parametrize("saving", ["bom and crlf", "utf-16"])
def test_files_as_people_save_them(move, saving):
    clean = move("--dry-run")
    for file in (file for file in move.source.rglob("*") if file.suffix in (".json", ".jsonl", ".md")):
        file.write_bytes(SAVINGS[saving](file.read_text()))
    assert move() == clean and move.read("AGENTS.md") == "Prefer tabs.\n"


async def test_our_own_compaction_starts_from_their_summary(move):
    move()
    move.with_our_settings().lodger.configure("[compaction]\nkeep = 1").will(
        say("Long. " * 900), say("Hm."), say("Notes.")
    )
    session = load_agent().session(move.sessions()["Birds"]["id"])
    await session.run("More.")
    await session.run("And more.")
    await session.command("/compact")
    assert len(move.lodger.server.requests) == 3 and SUMMARY in str(move.lodger.server.requests[-1])


def test_a_folder_that_is_no_home_of_it_is_refused(lodger, tmp_path):
    assert "is no home of Pi" in lodger("import", "pi", str(tmp_path), status=2).stderr


def test_setup_offers_it(move):
    with Dialogue(
        [*move.lodger.program, "setup"], move.lodger.project, {"PI_CODING_AGENT_DIR": str(move.source)}
    ) as talk:
        talk.answer("from Pi now?").expect("2 sessions").expect("another model than work/big")
        assert talk.end() == 0
    assert move.settings["model"] == "work/big"


def test_setup_goes_on_if_the_model_came_without_a_key(move):
    change(move.source / "settings.json", lambda table: table.update(defaultProvider="vault"))
    with Dialogue(
        [*move.lodger.program, "setup"], move.lodger.project, {"PI_CODING_AGENT_DIR": str(move.source)}
    ) as talk:
        talk.answer("from Pi now?").expect("no key for vault/big").expect("Provider [vault]")


@pytest.mark.parametrize(("model", "ours"), [("gpt", "openai/gpt"), ("mine", "openai-2/mine")])
def test_a_model_with_an_address_of_its_own_takes_no_others_with_it(move, model, ours):
    mine = {"id": "mine", "baseUrl": "https://lab.example.org/v1", "api": "openai-completions"}
    proxy = {"baseUrl": "https://proxy.example.org", "models": "unreadable"}
    put(move.source / "models.json", json.dumps({"providers": {"openai": {"models": [mine]}, "anthropic": proxy}}))
    put(move.source / "auth.json", json.dumps({"anthropic": {"type": "api_key", "key": "for-the-proxy"}}))
    put(move.source / "settings.json", json.dumps({"defaultProvider": "openai", "defaultModel": model}))
    move(status=1)
    assert move.settings["model"] == ours and move.settings["providers"].keys() == {"openai-2"}
    assert not (move.lodger.home / ".env").exists()


def test_of_two_with_one_name_the_first_counts_at_every_import(move):
    copy = put(move.source / "sessions/zz/nested/copy.jsonl", birds(move).read_text())
    add(copy, {"role": "user", "content": "kingfisher"})
    put(move.source / "more/review.md", "Another.")
    change(move.source / "settings.json", lambda table: table.update(prompts=["more"]))
    move("--dry-run")
    foretold = move.outcomes
    move()
    assert move.outcomes == foretold and sum("two of this name" in each["note"] for each in foretold) == 2
    move()
    assert "imported" not in {each["status"] for each in move.outcomes}


async def test_a_session_is_not_lost_by_a_kill_while_it_is_brought_up_to_date(move, monkeypatch):
    async def killed(*_):
        raise SystemError

    move()
    add(birds(move), {"role": "user", "content": "kingfisher"})
    with monkeypatch.context() as patch, pytest.raises(SystemError):
        patch.setattr(type(Profile().store.log), "create", killed)
        [each async for each in move_in(PROGRAMS["pi"], move.source, None, is_dry=False)]
    move()
    assert move.found("kingfisher") == [move.sessions()["Birds"]["id"]]


def test_a_branch_far_down_and_an_edit_of_the_context(move):
    file = birds(move)
    add(file, *({"role": "user", "content": f"line-{number}."} for number in range(250)))
    ids = [json.loads(line)["id"] for line in file.read_text().splitlines()[-250:]]
    add(
        file,
        {"type": "context_edit", "parentId": ids[220], "targetId": ids[5], "replacement": None},
        {"type": "context_edit", "targetId": ids[6], "replacement": {"content": "edited"}},
    )
    move()
    sent = move.go_on("Birds")
    assert re.findall(r"line-(\d+)", sent) == [str(n) for n in range(221) if n not in (5, 6)] and "edited" in sent
