"""Tools that `find_tools` found, on hosts that can load tools in mid-conversation."""

import json

import pytest
from support import anthropic_server, responses_server
from support.anthropic_server import AnthropicServer
from support.fake_server import Answer
from support.mcp_peers import odd
from support.responses_server import ResponsesServer

from lodger import Agent, ToolSet
from lodger.extensions import Mcp
from lodger.models import AnthropicMessages, OpenAIResponses
from lodger.models.providers import resolve_model
from lodger.models.quirks import Quirks

HOSTS = pytest.mark.parametrize(
    ("host", "client", "oracle"),
    [
        (AnthropicServer, AnthropicMessages, anthropic_server.oracle),
        (ResponsesServer, OpenAIResponses, responses_server.oracle),
    ],
)
SEARCH = ("find_tools", {"query": "weather"})


def forecast(city: str) -> str:
    """Tomorrow's weather."""
    return f"Rain in {city}."


async def run(client, server, *extensions):
    model = client("big", base_url=server.url, api_key="key", quirks=Quirks(defers_tools=True))
    async with Agent(model, tools=[ToolSet("sky", [forecast])], extensions=extensions) as agent:
        assert (await agent.run("Umbrella?")).output == "Yes."


def loaded(body):
    """The tools that the host is given apart from the prompt's."""
    added = [tool for item in body.get("input", ()) if item["type"] == "additional_tools" for tool in item["tools"]]
    return added + [tool for tool in body["tools"] if tool.get("defer_loading")]


@HOSTS
async def test_a_found_tool_is_loaded_once_and_called_by_its_own_name(host, client, oracle):
    searches = Answer(calls=[SEARCH, SEARCH], reasoning="Look.")
    with host(searches, Answer(calls=[("forecast", {"city": "Graz"})], reasoning="Ask."), Answer("Yes.")) as server:
        await run(client, server, Mcp({"sad": odd("broken")}))
    first, second, third = server.requests
    for body in server.requests:
        oracle().validate(body)
        assert [tool for tool in body["tools"] if not tool.get("defer_loading")] == first["tools"]
    assert not loaded(first) and [tool["name"] for tool in loaded(second)] == ["forecast"]
    assert json.dumps(third).count("Tomorrow's weather.") == 1
    assert "No licence was found." in json.dumps(second) and "Rain in Graz." in json.dumps(third)


@HOSTS
async def test_an_array_without_items_is_given_some(host, client, oracle):
    with host(Answer(calls=[("find_tools", {"query": "mcp__odd__untyped"})]), Answer("Yes.")) as server:
        await run(client, server, Mcp({"odd": odd()}))
    (tool,) = loaded(server.requests[1])
    assert (tool.get("parameters") or tool["input_schema"])["properties"]["words"] == {"type": "array", "items": {}}


@HOSTS
async def test_if_the_host_refuses_them_they_go_as_text(host, client, oracle):
    with host(Answer(calls=[SEARCH])) as server:
        server.steps += server.refusal(400, "Invalid schema for function 'forecast'."), Answer("Yes.")
        await run(client, server)
    assert not loaded(server.requests[-1]) and "Tomorrow's weather." in json.dumps(server.requests[-1])


@pytest.mark.parametrize(
    ("name", "defers"),
    [
        ("anthropic/claude-opus-5-5", True),
        ("anthropic/claude-sonnet-4-5", True),
        ("anthropic/claude-sonnet-4-20250514", False),
        ("openai/gpt-6.2-sol", True),
        ("openai/gpt-4.1", False),
        ("minimax/MiniMax-M3", False),
    ],
)
def test_only_models_that_take_it_defer_by_default(name, defers):
    assert bool(resolve_model(name).quirks.defers_tools) == defers
