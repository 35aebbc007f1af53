"""Opening, listing and closing sessions, and the wire itself."""

import asyncio
import json
import subprocess
import sys

import pytest
from acp import RequestError
from support.chat_server import calls, hang, say
from support.editor import editor_of
from support.http_api import until


async def test_a_session_of_the_command_line_is_listed_replayed_and_continued(lodger, tmp_path_factory):
    lodger.will(
        calls(("write", {"path": "a.txt", "content": "a"}), text="Writing."), say("Written."), say("Elsewhere.")
    )
    lodger("-p", "Write it.")
    lodger("-p", "Other project.", cwd=(other := tmp_path_factory.mktemp("other")))
    async with editor_of(lodger.will(say("It was a.txt."))) as editor:
        assert len((await editor.agent.list_sessions()).sessions) == 2
        [listed] = (await editor.agent.list_sessions(cwd=editor.folder)).sessions
        assert listed.title == "Write it."
        await editor.load(listed.session_id)
        story = [each.session_update for each in editor.updates[:5]]
        assert story == ["user_message_chunk", "agent_message_chunk", "tool_call", "tool_call_update", story[1]]
        assert editor.cards[0]["content"][0]["new_text"] == "a"
        await editor.prompt("Which file?")
        assert editor.text == "It was a.txt." and "Write it." in str(lodger.said)
        with pytest.raises(RequestError, match="Open that folder"):
            await editor.agent.load_session(cwd=str(other), session_id=editor.id, mcp_servers=[])


async def test_a_closed_session_can_be_resumed_without_a_replay(lodger):
    async with editor_of(lodger.will(say("One."), say("Two."))) as editor:
        id = await editor.new()
        await editor.prompt("Count.")
        await editor.agent.close_session(id)
        with pytest.raises(RequestError, match="not open"):
            await editor.prompt("Go on.")
        await editor.agent.resume_session(session_id=id, cwd=editor.folder)
        assert editor.text == ""
        await editor.prompt("Go on.")
    assert editor.text == "Two." and "One." in lodger.said


async def test_sessions_work_side_by_side_and_leaving_stops_them(lodger):
    async with editor_of(lodger.will(hang(), say("Quick."))) as editor:
        slow = await editor.new()
        turn = asyncio.create_task(editor.prompt("Slow."))
        await until(lambda: lodger.server.requests)
        await editor.new()
        assert await editor.prompt("Quick.") == "end_turn" and not turn.done()
    await asyncio.gather(turn, return_exceptions=True)
    assert {each["id"]: each["status"] for each in lodger.json("sessions", "list")}[slow] == "cancelled"


async def test_mistakes_are_errors_that_can_be_mended_as_it_runs(lodger):
    config = lodger.home / "config.toml"
    good = config.read_text()
    config.write_text(f'modle = "x"\n{good}')
    async with editor_of(lodger.will(say("Hello."))) as editor:
        with pytest.raises(RequestError, match=r"line 1.*modle"):
            await editor.new()
        config.write_text(good)
        for cwd, cause in ("relative", "absolute"), (str(lodger.project / "gone"), "not a folder"):
            with pytest.raises(RequestError, match=cause):
                await editor.agent.new_session(cwd=cwd, mcp_servers=[])
        with pytest.raises(RequestError, match="no session") as raised:
            await editor.load("nothing")
        assert raised.value.code == -32002
        with pytest.raises(RequestError, match="cursor"):
            await editor.agent.list_sessions(cursor="-1")
        await editor.new()
        assert await editor.prompt("Hi.") == "end_turn"


async def test_what_an_extension_prints_goes_to_stderr(lodger):
    (lodger.home / "extensions").mkdir()
    (lodger.home / "extensions/loud.py").write_text(
        "import os\nprint('loading')\ndef before_step(context): print('printed'); os.system('echo spawned; cat')"
    )
    async with editor_of(lodger.will(say("Hello."))) as editor:
        await editor.new()
        await editor.prompt("Hi.")
    assert editor.text == "Hello." and sorted(editor.errors.split()) == ["loading", "printed", "spawned"]


def test_each_bad_line_gets_an_error_and_the_rest_are_served(lodger):
    def request(id, method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": id, "method": method, "params": params}).encode()

    lines = [
        b"\xef\xbb\xbf" + request(1, "initialize", protocolVersion=1),
        b"",
        b'{"id": 2, "method": ',
        b"[]",
        request(3, "session/dance"),
        request(4, "session/new"),
        request(5, "session/prompt", sessionId="s", prompt=[{"type": "text", "text": "a" * 33_000_000}]),
        request(6, "session/prompt", sessionId="\ud800", prompt=[]),
        b'{"id": 7, "method": ["initialize"]}',
        b'{"id": [8], "result": {}}',
        request("last", "session/new", cwd=str(lodger.project), mcpServers=[]),
    ]
    sent = [json.loads(line) for line in lodger("acp", piped=b"\r\n".join(lines)).stdout.splitlines()]
    codes = {each["id"]: each.get("error", {}).get("code") for each in sent if "id" in each}
    invalid = dict.fromkeys((None, 5, 7), -32600)
    assert codes == {1: None, 2: -32700, 3: -32601, 4: -32602, 6: -32002, "last": None} | invalid
    first_update = next(number for number, each in enumerate(sent) if "method" in each)
    assert "last" in [each["id"] for each in sent[:first_update]]


def test_without_the_extra_the_error_says_how_to_get_it():
    code = "import sys; sys.modules['acp'] = None; from lodger.cli import main; sys.argv[1:] = ['acp']; exit(main())"
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, stdin=subprocess.DEVNULL)
    assert (ran.returncode, ran.stdout) == (2, "") and "lodger[acp]" in ran.stderr
