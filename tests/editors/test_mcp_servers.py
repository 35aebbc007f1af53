"""The MCP servers that an editor passes."""

import json

import pytest
from acp import schema
from support.chat_server import calls, say
from support.daemons import free_port, running
from support.editor import editor_of
from support.mcp_peers import SHOP


def shop(name, branch):
    env = [schema.EnvVariable(name="BRANCH", value=branch)]
    return schema.McpServerStdio(name=name, command=SHOP[0], args=SHOP[1:], env=env)


def using(name, **arguments):
    return calls(("use_tool", {"name": f"mcp__{name}", "arguments": arguments}))


async def test_they_join_the_users_own_for_that_session_and_outlast_a_reload(lodger):
    lodger.configure(f'[mcp.own]\ncommand = {json.dumps(SHOP)}\nenv = {{ BRANCH = "from-settings" }}')
    lodger.will(using("My-Shop__whoami"), using("own__whoami"), say("Both."), say("One."))
    async with editor_of(lodger, "--yes") as editor:
        await editor.new(shop("My Shop", "from-editor"), shop("own", "overruled"))
        await editor.prompt("/reload")
        await editor.prompt("Ask both.")
        assert "from-editor" in lodger.said[-3] and "from-settings" in lodger.said[-1]
        await editor.new()
        await editor.prompt("Hi.")
    assert "My-Shop" in str(lodger.server.requests[0]) and "My-Shop" not in str(lodger.server.requests[-1])


async def test_a_servers_question_reaches_the_person(lodger):
    async with editor_of(lodger.will(using("shop__order", item="tea"), say("Ordered.")), "--yes") as editor:
        await editor.new(shop("shop", "main"))
        await editor.prompt("Order tea.")
        assert "Where to?" in editor.text
        await editor.prompt('{"street": "Elm Street"}')
    assert editor.text == "Ordered." and "tea goes to Elm Street" in lodger.said[-1]


async def test_one_that_cannot_be_used_is_skipped_with_a_note(lodger):
    async with editor_of(lodger.will(say("Hello."))) as editor:
        odd = schema.HttpMcpServer(name="odd", url="ftp://127.0.0.1", headers=[])
        await editor.new(odd, shop("a b", "one"), shop("a.b", "two"))
        await editor.prompt("Hi.")
    assert editor.text.count("Skipped") == 2 and "http://" in editor.text and editor.text.endswith("Hello.")


@pytest.mark.parametrize(
    ("kind", "transport", "path"),
    [(schema.HttpMcpServer, "streamable-http", "mcp"), (schema.SseMcpServer, "sse", "sse")],
)
async def test_one_at_a_url_gets_the_editors_headers(lodger, tmp_path, kind, transport, path):
    port, headers = free_port(), [schema.HttpHeader(name="X-Team", value="blue-team")]
    with running([*SHOP, str(port), transport], port, tmp_path / "log"):
        async with editor_of(lodger.will(using("shop__whoami"), say("Asked."))) as editor:
            await editor.new(kind(name="shop", url=f"http://127.0.0.1:{port}/{path}", headers=headers))
            await editor.prompt("Ask.")
    assert "blue-team" in lodger.said[-1]
