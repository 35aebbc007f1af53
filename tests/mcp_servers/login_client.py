"""A client for the conformance suite that goes the way a person does: add, be refused, sign in, call."""

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
from support.chat_server import ChatServer, calls, say
from support.command import Lodger

home = Path("home").absolute()
home.mkdir()
os.environ |= {"LODGER_HOME": str(home), "BROWSER": "curl --silent --location --noproxy * --output /dev/null %s"}


def result_of_a_call(lodger):
    lodger.will(calls(("use_tool", {"name": "mcp__suite__test-tool"})), say("Done."))("-p", "Go.")
    return lodger.said[-1]


with ChatServer() as server:
    lodger = Lodger(home, Path.cwd(), server)
    assert "lodger mcp login suite" in lodger("mcp", "add", "suite", sys.argv[-1]).stderr
    assert "Signed in to suite. It offers tools: 1." in lodger("mcp", "login", "suite").stderr
    if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/scope-step-up":
        assert "lodger mcp login suite" in result_of_a_call(lodger)
        lodger("mcp", "login", "suite")
    assert result_of_a_call(lodger) == "test"
    lodger("mcp", "remove", "suite")
    assert "lodger mcp login suite" in lodger("mcp", "add", "suite", sys.argv[-1]).stderr
