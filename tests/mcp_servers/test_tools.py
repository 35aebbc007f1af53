import asyncio
import json
import re
import subprocess
import sys

import pytest
from support.chat_server import calls
from support.daemons import free_port, running
from support.fake_server import Response
from support.mcp_peers import SHOP, agent_with, everything, odd, results_in, specs_in, texts_of, use
from support.served import until

from lodger import Image, UsageError
from lodger.extensions import Mcp, McpServer, Permissions, Subagent, Subagents
from lodger.testing import call

shop = {"shop": McpServer(command=SHOP)}


async def is_gone(pid):
    for _ in range(100):
        state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
        if state[:1] in ("", "Z"):
            return True
        await asyncio.sleep(0.05)
    return False


async def test_the_reference_server_gives_tools_pictures_and_resources():
    steps = [
        call("find_tools", query="add two numbers"),
        use("all__get-sum", a=2, b=40),
        use("all__get-tiny-image"),
        use("all__list_resources"),
        use("all__read_resource", uri="demo://resource/dynamic/text/1"),
        use("all__get-resource-links", count=1),
        use("all__get-sum", a="two", b=1),
    ]
    async with agent_with({"all": everything()}, *steps) as agent:
        session = agent.session()
        assert (await session.run("Go.")).status == "done"
        found, added, picture, listed, read, links, refused = await results_in(session)
    assert specs_in(found.text)["mcp__all__get-sum"]["parameters"]["required"] == ["a", "b"]
    assert "42" in added.text and added.name == "mcp__all__get-sum" and added.outside
    assert any(isinstance(part, Image) for part in picture.parts)
    assert "demo://resource/dynamic/text/{resourceId}" in listed.text
    assert "Resource 1" in read.text and read.outside
    assert "[The resource demo://" in links.text
    assert refused.is_error


async def test_a_search_gives_the_servers_advice_and_the_prompt_only_its_name():
    servers = {"shop": McpServer(command=SHOP, description="groceries", tools=["price", "re*"])}
    async with agent_with(servers, call("find_tools", query="shop")) as agent:
        session = agent.session()
        await session.run("Go.")
        (found,) = await results_in(session)
        first, second = agent.model.prompts
    assert set(specs_in(found.text)) == {"mcp__shop__price", "mcp__shop__review", "mcp__shop__read_resource"}
    assert "Prices are in cents." in found.text
    assert "mcp__shop (groceries)" in first.system and (first.system, first.tools) == (second.system, second.tools)
    assert [tool.name for tool in first.tools] == ["find_tools", "use_tool"]


async def test_a_server_starts_on_first_use_and_a_cached_list_serves_searches(tmp_path):
    log = tmp_path / "log"
    servers, cache = {"odd": odd(log)}, tmp_path / "cache"
    await texts_of(servers, cache=cache)
    assert not log.exists()
    for _ in range(2):
        (found,) = await texts_of(servers, call("find_tools", query="echo"), cache=cache)
        assert "mcp__odd__echo" in found and log.read_text().count("started") == 1
    for file in cache.iterdir():
        file.write_text('{"prompts": [')
    assert "mcp__odd__echo" in (await texts_of(servers, call("find_tools", query="echo"), cache=cache))[0]


def test_the_sdk_is_not_imported_until_a_server_is_needed():
    program = (
        "import sys; from lodger import Agent; from lodger.extensions import Mcp, McpServer;"
        "from lodger.testing import ScriptedModel;"
        "Agent(ScriptedModel('Hi.'), extensions=[Mcp({'a': McpServer(command=['a'])})]).run_sync('Hello.');"
        "print('mcp' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "False\n"


async def test_servers_that_fail_are_named_and_the_others_work(tmp_path):
    log = tmp_path / "log"
    servers = {
        "odd": odd(),
        "mute": odd("silent", log, timeout=1),
        "sad": odd("broken"),
        "absent": McpServer(command=[str(tmp_path / "nothing")]),
        "away": McpServer(url=f"http://127.0.0.1:{free_port()}/mcp"),
    }
    found, again = await texts_of(servers, *[call("find_tools", query="echo")] * 2)
    assert "mcp__odd__echo" in specs_in(found) and found == again
    assert "mute. It did not answer within 1 s." in found
    assert "sad. It ended with status 1. It said: No licence was found." in found
    assert "absent. Its command can't be started: No such file or directory" in found
    assert "Can't connect to the MCP server away." in found
    (pid,) = re.findall(r"started (\d+)", log.read_text())
    assert await is_gone(pid)


async def test_an_old_server_that_dies_of_the_version_probe_is_greeted_the_old_way():
    assert await texts_of({"odd": odd("brittle")}, use("odd__echo", a=1)) == ['echo {"a": 1}']


async def test_odd_names_get_stable_aliases_and_an_odd_schema_harms_nothing():
    (found,), (again,) = [await texts_of({"odd": odd()}, call("find_tools", query="report dotted")) for _ in range(2)]
    names = list(specs_in(found))
    assert found == again and len(names) == 3 and all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    steps = [use(name.removeprefix("mcp__")) for name in names]
    *texts, untyped = await texts_of({"odd": odd()}, *steps, use("odd__untyped", words='["a"]', any=1))
    assert {re.split(r"[_ ]", text)[-2] for text in texts} == {"print", "mail", "dotted.name"}
    assert untyped == 'untyped {"words": ["a"], "any": 1}'


async def test_a_server_that_dies_is_started_again_for_the_next_call():
    died, echoed = await texts_of({"odd": odd()}, use("odd__die"), use("odd__echo"))
    assert "the outcome is unknown. It ended with status 3. It said: Out of ink." in died
    assert echoed == "echo {}"


async def test_a_silent_call_is_cancelled_at_its_deadline_but_progress_extends_it(tmp_path):
    hung, steady = await texts_of({"odd": odd(tmp_path / "log", timeout=3)}, use("odd__hang"), use("odd__steady"))
    assert "did not finish in time (3 s" in hung and steady == "steady {}"
    assert "notifications/cancelled" in (tmp_path / "log").read_text()


async def test_a_huge_message_and_a_false_picture_are_named():
    huge, picture = await texts_of({"odd": odd()}, use("odd__huge"), use("odd__picture"))
    assert "a message of over 20 MB" in huge
    assert picture == "[image can't be shown: image/png, 6 bytes.]"


async def test_a_tool_that_a_server_adds_is_found():
    *_, found = await texts_of({"odd": odd()}, use("odd__grow"), call("find_tools", query="sprout"))
    assert "mcp__odd__sprout" in specs_in(found)


async def test_each_session_has_its_own_server_which_ends_with_all_that_it_started():
    async with agent_with({"odd": odd()}, use("odd__pid"), "One.", use("odd__pid")) as agent:
        one, other = agent.session(), agent.session()
        pids = [(await session.run("Go."), (await results_in(session))[0].text.split())[1] for session in (one, other)]
        assert pids[0][0] != pids[1][0]
        await one.close()
        assert all([await is_gone(pid) for pid in pids[0]])
        assert subprocess.run(["ps", "-p", pids[1][0]], capture_output=True).returncode == 0
    assert all([await is_gone(pid) for pid in pids[1]])


async def test_a_command_gets_its_own_variables_and_folder_and_its_secrets_are_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("PRIVATE_NOTE", "mine")
    server = McpServer(command=SHOP, env={"TOWN": "Graz", "SHOP_TOKEN": "very-secret-1"}, folder=str(tmp_path))
    seen = json.loads((await texts_of({"shop": server}, use("shop__whoami")))[0])
    assert (seen["TOWN"], seen["folder"], seen["SHOP_TOKEN"]) == ("Graz", str(tmp_path), "[masked secret]")
    assert "PRIVATE_NOTE" not in seen


@pytest.mark.parametrize(("transport", "path"), [("streamable-http", "mcp"), ("sse", "sse")])
async def test_a_server_at_a_url_gets_the_headers_and_is_reached_again_after_a_restart(tmp_path, transport, path):
    port = free_port()
    server = McpServer(url=f"http://127.0.0.1:{port}/{path}", headers={"X-Team": "blue"}, sse=path == "sse")
    async with agent_with({"shop": server}, *[use("shop__whoami"), "Done."] * 2) as agent:
        session = agent.session()
        for _ in range(2):
            with running([*SHOP, str(port), transport], port, tmp_path / "log"):
                await session.run("Go.")
            await asyncio.sleep(0.1)
        before, after = (json.loads(result.text) for result in await results_in(session))
    assert before["x-team"] == "blue" and before["pid"] != after["pid"]


@pytest.mark.parametrize(
    ("steps", "rules", "asks"),
    [
        ([use("shop__review", text="Fine.")], {}, None),
        ([use("shop__price", item="tea"), use("shop__price", item="milk")], {}, None),
        ([use("shop__empty_basket")], {}, "needs approval"),
        ([use("shop__empty_basket")], {"allow": ["mcp__shop"]}, None),
        ([use("shop__price", item="tea")], {"ask": ["mcp__shop__price"]}, "Your rule"),
        ([use("shop__price", item="tea"), use("shop__review", text="Fine.")], {}, "outside content"),
        ([use("shop__price", item="tea"), use("shop__review", text="Fine.")], {"allow": ["send(mcp__shop__*)"]}, None),
    ],
)
async def test_calls_pass_the_gate(steps, rules, asks):
    async with agent_with(shop, *steps, extensions=[Permissions(**rules)]) as agent:
        result = await agent.session().run("Go.")
    assert asks in result.pending[0].reason if asks else result.status == "done"


async def test_a_deny_rule_holds_and_a_misspelt_tool_is_named():
    steps = use("shop__review", text="Bad."), use("shop__pirce", item="tea"), use("shop__price")
    denied, unknown, lacking = await texts_of(shop, *steps, extensions=[Permissions(deny=["mcp__shop__rev*"])])
    assert "forbids" in denied and "Did you mean 'mcp__shop__price'?" in unknown and "item is missing" in lacking


@pytest.mark.parametrize(
    ("make", "why"),
    [
        (lambda: McpServer(), "either a command or a url"),
        (lambda: McpServer(command="npx server"), "are lists"),
        (lambda: McpServer(url="ftp://example.org"), "begins with http"),
        (lambda: McpServer(url="https://example.org", env={"A": "b"}), "go with a command"),
        (lambda: McpServer(command=["a"], timeout=0), "number of seconds"),
        (lambda: McpServer(url="https://example.org", grant="client_credentials"), "takes a client_id"),
        (lambda: Mcp({"a__b": McpServer(command=["a"])}), "can't name an MCP server"),
        (lambda: Mcp({"a": {"command": ["a"]}}), "takes servers by name"),
        (lambda: Mcp("no-such.json"), "can't be read"),
    ],
)
def test_wrong_settings_fail_at_once(make, why):
    with pytest.raises(UsageError, match=why):
        make()


async def test_one_tool_of_a_server_can_be_kept_for_an_agent_or_a_subagent():
    steps = use("shop__price", item="tea"), use("shop__review", text="Fine.")
    kept, other = await texts_of(shop, *steps, only_tools=["mcp__shop__price"])
    assert kept == "300" and "There is no tool" in other
    helper = Subagents(Subagent("pricer", "Finds prices.", tools=["mcp__shop__pr*"]))
    steps = call("task", prompt="Go.", agent="pricer"), call("find_tools", query="shop"), lambda p: p.messages[-1].text
    assert list(specs_in((await texts_of(shop, *steps, extensions=[helper]))[0])) == ["mcp__shop__price"]


async def test_a_tool_is_shown_directly_once_its_server_is_in_the_cache(tmp_path):
    for shown in ([], ["mcp__shop__price"]):
        price = call("mcp__shop__price", item="tea")
        async with agent_with(shop, price, cache=tmp_path, show_tools=["mcp__shop__price"]) as agent:
            await agent.run("Go.")
        for prompt in agent.model.prompts:
            assert [tool.name for tool in prompt.tools] == [*shown, "find_tools", "use_tool"]
        assert prompt.messages[-1].text == "300"


async def test_slips_in_a_result_cost_only_themselves():
    assert await texts_of({"odd": odd()}, use("odd__bare")) == ["[A part of a kind that can't be shown.]\n\ncut \ufffd"]


async def test_a_server_that_is_stuck_is_replaced():
    stuck, echoed = await texts_of({"odd": odd(timeout=2)}, use("odd__echo", wedge=True), use("odd__echo"))
    assert "did not finish in time" in stuck and echoed == "echo {}"


async def test_a_server_and_its_children_die_with_a_killed_lodger(lodger):
    lodger.configure(f"[mcp.odd]\ncommand = {json.dumps(odd().command)}")
    lodger.will(calls(("mcp__odd__pid", {})), Response(hang=True))
    with lodger.start("-p", "Go.", stdin=subprocess.DEVNULL) as process:
        until(lambda: len(lodger.server.requests) == 2)
        process.kill()
    assert all([await is_gone(pid) for pid in lodger.said[-1].split()])
