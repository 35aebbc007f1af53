"""Changing the model in mid-session. Each fake refuses a history that its real API would."""

import json
from contextlib import ExitStack

from support.anthropic_server import AnthropicServer
from support.chat_server import say
from support.fake_server import Answer
from support.gemini_server import GeminiServer
from support.mcp_peers import PEERS_PATH, program
from support.responses_server import ResponsesServer
from support.terminal import ENTER, Terminal

SERVERS = {"anthropic": AnthropicServer, "gemini": GeminiServer, "openai-responses": ResponsesServer}


def use(tool, /, **arguments):
    return Answer(calls=[("use_tool", {"name": f"mcp__everything__{tool}", "arguments": arguments})], reasoning="Hm.")


def test_mcp_tools_and_their_results_go_along_through_every_protocol(lodger):
    command = json.dumps([program("mcp-server-everything"), "stdio"])
    lodger.configure(f"[mcp.everything]\ncommand = {command}")
    with ExitStack() as stack:
        servers = {f"by-{api}": stack.enter_context(kind()) for api, kind in SERVERS.items()}
        for api, (name, server) in zip(SERVERS, servers.items(), strict=True):
            lodger.configure(f'[providers.{name}]\napi = "{api}"\nbase_url = "{server.url}"')
        terminal = stack.enter_context(Terminal(lodger, env={"PATH": PEERS_PATH}))
        lodger.will(Answer(calls=[("find_tools", {"query": "sum"})]), use("get-tiny-image"), Answer("Found."))
        terminal.type("Look around", ENTER).wait_for("Found.").idle()

        for turn, (name, server) in enumerate({**servers, "work": lodger.server}.items(), 1):
            server.steps.extend([use("get-sum", a=turn, b=10), Answer(f"Added {turn}.")])
            terminal.type(f"/model {name}/big", ENTER).wait_for(f"Now using {name}/big")
            terminal.type("Add", ENTER).wait_for(f"Added {turn}.").idle()
            request = json.dumps(server.requests[-1])
            assert "MCP logo" in request
            assert all(f"{each} and 10 is {each + 10}" in request for each in range(1, turn + 1))


def test_undo_keeps_the_model_that_was_chosen_to_try_again(lodger):
    with Terminal(lodger.will(say("Hello."), say("No idea."), say("Because."))) as terminal:
        terminal.type("Hi", ENTER).wait_for("Hello.").idle()
        terminal.type("Why?", ENTER).wait_for("No idea.").idle()
        terminal.type("/model work/better", ENTER).wait_for("Now using")
        terminal.type("/undo", ENTER).wait_for("Undid")
        terminal.type(ENTER).wait_for("Because.")
    assert lodger.server.requests[-1]["model"] == "better" and lodger.said == ["Hi", "Hello.", "Why?"]
