import json
import os
import sys

import pytest
from mcp import Client, StdioServerParameters
from support.chat_server import calls, say
from support.mcp_peers import ODD, SHOP, agent_with

from lodger import Agent, UsageError
from lodger.extensions import Mcp, McpServer
from lodger.testing import ScriptedModel


def whoami(lodger):
    lodger.will(calls(("use_tool", {"name": "mcp__shop__whoami"})), say("Done."))("-p", "Go.")
    return json.loads(lodger.said[-1])


def test_a_server_is_added_listed_used_and_removed(lodger):
    added = lodger("mcp", "add", "shop", "-e", "TOWN=Graz", "-e", "SHOP_TOKEN=very-secret-1", "--", *SHOP)
    assert "It offers tools: 7; prompts: complain." in added.stderr
    assert "very-secret-1" not in (lodger.home / "config.toml").read_text()
    assert "already" in lodger("mcp", "add", "shop", "--", *SHOP, status=2).stderr
    (row,) = lodger.json("mcp", "list")
    assert (row["id"], row["status"], row["prompts"]) == ("shop", "ok", ["complain"])
    seen = whoami(lodger)
    assert (seen["TOWN"], seen["SHOP_TOKEN"]) == ("Graz", "[masked secret]") and "WORK_API_KEY" not in seen
    lodger("mcp", "remove", "shop")
    assert "MCP_" not in (lodger.home / ".env").read_text()
    assert lodger.json("mcp", "list") == [] and "no MCP server" in lodger("mcp", "remove", "shop", status=2).stderr


def test_an_option_of_the_command_is_not_taken_for_ours(lodger):
    assert "Put -- before" in lodger("mcp", "add", "shop", "npx", "shop", "-y", status=2).stderr


def test_a_server_starts_in_the_project_only_once_that_is_trusted(lodger):
    lodger.configure(f"[mcp.shop]\ncommand = {json.dumps(SHOP)}")
    assert whoami(lodger)["folder"] == str(lodger.home / "mcp")
    lodger("trust")
    assert whoami(lodger)["folder"] == str(lodger.project)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_projects_mcp_json_loads_once_it_is_trusted(lodger, encoding):
    shop = {
        "command": SHOP[0],
        "args": SHOP[1:],
        "env": {"TOWN": "${TOWN:-Linz}", "N": 1},
        "alwaysAllow": [],
        "headers": None,
        "cwd": "${workspaceFolder}",
    }
    text = json.dumps(
        {"mcpServers": {"shop": shop, "my.old one": {"url": "http://a//b", "disabled": True}, "ws": {"url": "ws://a"}}},
        indent=1,
    )
    (lodger.project / ".mcp.json").write_text(f"// ours\n{text[:-1]}, }}", encoding, newline="\r\n")
    listed = lodger("mcp", "list", "--json")
    assert listed.stdout == "[]\n" and "lodger trust" in listed.stderr
    lodger("trust")
    assert {row["id"]: row["status"] for row in lodger.json("mcp", "list")} == {
        "shop": "ok",
        "my_old_one": "disabled",
        "ws": "failed",
    }
    assert (whoami(lodger)["TOWN"], whoami(lodger)["N"]) == ("Linz", "1")


@pytest.mark.parametrize(
    ("text", "why"),
    [('{\n"mcpServers": {\n oops', "line 3"), ("[]", "servers by name")],
)
def test_a_broken_mcp_json_is_named(lodger, text, why):
    (lodger.project / ".mcp.json").write_text(text)
    lodger("trust")
    assert why in lodger("-p", "Go.", status=2).stderr


def test_a_server_whose_variable_is_unset_is_skipped_with_a_word(lodger):
    lodger.configure('[mcp.far]\nurl = "http://127.0.0.1:1/${FAR_PATH}"').will(say("Hi."))
    assert "Skipped the MCP server far: The variable FAR_PATH is not set." in lodger("-p", "Go.").stderr


def test_wrong_settings_name_their_line(lodger):
    assert "line 11: mcp.a is wrong" in lodger.configure("[mcp.a]\ntimeout = 1")("-p", "Go.", status=2).stderr


def test_no_server_is_started_by_a_turn_that_needs_none(lodger):
    log = lodger.project / "log"
    lodger.configure(f"[mcp.mute]\ncommand = {json.dumps([*ODD, 'silent', str(log)])}").will(say("Hi."))
    assert lodger("-p", "Go.").stdout == "Hi.\n" and not log.exists()


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("tea", "<tea> because <no reason>"),
        ('"green tea" it\'s far too cold', "<green tea> because <it's far too cold>"),
        ("reason='a=b c' item=tea", "<tea> because <a=b c>"),
    ],
)
async def test_a_prompt_is_a_slash_command(tmp_path, typed, said):
    servers = {"shop": McpServer(command=SHOP)}
    sent = await agent_with(servers, cache=tmp_path).session().command(f"/mcp shop complain {typed}")
    assert said in sent.prompt.text and sent.prompt.outside
    later = agent_with(servers, cache=tmp_path)
    assert later.commands["shop:complain"].usage == "ITEM [REASON]"
    assert await later.session().command(f"/shop:complain {typed}") == sent


async def test_the_slash_command_lists_the_servers_and_names_mistakes(tmp_path):
    (tmp_path / ".mcp.json").write_text(json.dumps({"servers": {"shop": {"command": SHOP}}}))
    session = Agent(ScriptedModel(), extensions=[Mcp(tmp_path / ".mcp.json")]).session()
    assert (await session.command("/mcp")).rows == [("shop", "tools: 7; prompts: complain")]
    for typed, why in [("shpo", "Did you mean 'shop'"), ("shop", "It has: complain"), ("shop complain", "needs item")]:
        with pytest.raises(UsageError, match=why):
            await session.command(f"/mcp {typed}")


def served(lodger):
    arguments = ["-m", "lodger", "mcp", "serve"]
    return Client(
        StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ), cwd=lodger.project)
    )


async def test_another_program_asks_the_agent_and_searches_its_sessions(lodger):
    lodger.will(say("A heron."), say("Grey."))
    async with served(lodger) as client:
        first = (await client.call_tool("ask", {"prompt": "Which bird?"})).structured_content
        second = await client.call_tool("ask", {"prompt": "Its colour?", "session": first["session"]})
        found = await client.call_tool("search_sessions", {"query": "heron"})
        read = await client.call_tool("read_session", {"session": first["session"]})
        empty, unknown = await client.call_tool("ask"), await client.call_tool("ask", {"session": "nobody's"})
    assert (first["status"], first["text"], second.structured_content["text"]) == ("done", "A heron.", "Grey.")
    assert lodger.said == ["Which bird?", "A heron.", "Its colour?"]
    assert first["session"] in found.content[0].text and "Which bird?" in read.content[0].text
    assert "prompt is empty" in empty.content[0].text and "no session" in unknown.content[0].text


async def test_only_a_person_can_approve_what_the_served_agent_asks(lodger):
    lodger.asking().will(calls(("write", {"path": "a.txt", "content": "a"})), say("Written."))
    async with served(lodger) as client:
        paused = (await client.call_tool("ask", {"prompt": "Write it."})).structured_content
        again = (await client.call_tool("ask", {"session": paused["session"]})).structured_content
        assert paused["status"] == again["status"] == "paused" and not (lodger.project / "a.txt").exists()
        lodger("approvals", "approve", paused["text"].split()[-1])
        done = (await client.call_tool("ask", {"session": paused["session"]})).structured_content
    assert done["text"] == "Written." and (lodger.project / "a.txt").exists()
