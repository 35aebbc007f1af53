"""MCP servers to test against: the reference one, one on the official SDK, and one that misbehaves."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from lodger import Agent, ToolResult
from lodger.extensions import Mcp, McpServer
from lodger.testing import ScriptedModel, call

PEERS_PATH = f"/opt/mcp-peers/bin:{os.environ['PATH']}"  # where .ci/mcp puts them
SHOP = [sys.executable, str(Path(__file__).with_name("mcp_shop.py"))]
ODD = [sys.executable, "-S", str(Path(__file__).with_name("mcp_odd.py"))]


def program(name):
    if not (found := shutil.which(name, path=PEERS_PATH)):
        pytest.skip(f"{name} is not installed. Run .ci/mcp")
    return found


def everything(**options):
    return McpServer(command=[program("mcp-server-everything"), "stdio"], env={"PATH": PEERS_PATH}, **options)


def odd(*flaws, **options):
    return McpServer(command=[*ODD, *map(str, flaws)], **options)


def use(name, /, **arguments):
    return call("use_tool", name=f"mcp__{name}", arguments=arguments)


def agent_with(servers, *steps, extensions=(), cache=None, **options):
    return Agent(ScriptedModel(*steps, then="Done."), extensions=[Mcp(servers, cache=cache), *extensions], **options)


async def results_in(session):
    return [event for event in await session.events() if isinstance(event, ToolResult)]


async def texts_of(servers, *steps, **options):
    """Of the results of a turn in which whatever is asked is approved."""
    async with agent_with(servers, *steps, auto_approve=True, **options) as agent:
        session = agent.session()
        assert (await session.run("Go.")).status == "done"
        return [result.text for result in await results_in(session)]


def specs_in(text):
    return {spec["name"]: spec for spec in (json.loads(line) for line in text.splitlines() if line.startswith("{"))}
