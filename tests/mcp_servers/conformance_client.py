"""The client that the conformance suite runs: an agent whose scripted model calls whatever the server offers."""

import asyncio
import json
import os
import sys

import httpx2

from lodger import Agent, ToolResult
from lodger.extensions import Mcp, McpServer
from lodger.testing import ScriptedModel, call

SCENARIO = os.environ["MCP_CONFORMANCE_SCENARIO"]
GIVEN = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
SAMPLES = {"number": 2, "integer": 2, "boolean": True, "object": {}, "array": []}


async def sign_in(page):
    """As a person who agrees at once."""
    async with httpx2.AsyncClient(trust_env=False) as browser:
        return (await browser.get(page)).headers["location"]


async def server():
    options = {name: GIVEN[name] for name in ("client_id", "client_secret", "issuer") if name in GIVEN}
    if SCENARIO == "auth/basic-cimd":
        options["client_id"] = "https://conformance-test.local/client-metadata.json"
    if SCENARIO == "auth/client-credentials-basic":
        async with httpx2.AsyncClient(trust_env=False) as client:
            about = await client.get(httpx2.URL(sys.argv[-1]).join("/.well-known/oauth-protected-resource/mcp"))
        options |= {"grant": "client_credentials", "issuer": about.json()["authorization_servers"][0]}
    return McpServer(url=sys.argv[-1], **options)


def use(name, arguments):
    return call("use_tool", name=f"mcp__suite__{name.removeprefix('mcp__suite__')}", arguments=arguments)


def calls(prompt):
    specs = [json.loads(line) for line in prompt.messages[-1].text.splitlines() if line.startswith("{")]
    if "toolCalls" in GIVEN:
        return [use(each["name"], each["arguments"]) for each in GIVEN["toolCalls"]]
    if SCENARIO == "json-schema-2020-12-preservation":
        echo, focal = sorted(specs, key=lambda spec: "echo" not in spec["name"])
        return use(echo["name"], {"schema": focal["parameters"]})
    return [use(spec["name"], sample(spec["parameters"])) for spec in specs] or "There is nothing to call."


def sample(schema):
    return {
        name: SAMPLES.get(schema["properties"][name].get("type"), "file:///a") for name in schema.get("required", ())
    }


async def main():
    model = ScriptedModel(call("find_tools", query="suite"), calls, then="Done.")
    mcp = Mcp({"suite": await server()}, sign_in=sign_in)
    async with Agent(model, extensions=[mcp], auto_approve=True) as agent:
        session = agent.session()
        result = await session.run("Go.")
        while result.pending:
            await session.answer(result.pending[0].id, "yes" if "yes" in result.pending[0].state["options"] else "ok")
            result = await session.resume()
        print(*(each.text for each in await session.events() if isinstance(each, ToolResult)), sep="\n")
        if SCENARIO == "http-standard-headers":
            await session.command("/mcp suite test_prompt")


asyncio.run(main())
