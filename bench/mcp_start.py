"""What ten MCP servers, one of which hangs, add to the time until the first request: `python bench/mcp_start.py`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harnesses import Harness, install, lodger
from launches import turn
from standin import StandIn

SERVERS, TOOLS, STARTS = 10, 40, 31
TARGET = 0.10
_SERVER = f"""
from mcp.server.mcpserver import MCPServer

def work(path: str, depth: int = 1, exact: bool = False) -> str: ...

server = MCPServer("bench")
server.prompt(name="review")(work)
for number in range({TOOLS}):
    server.add_tool(work, name=f"work_{{number}}", description="A sentence about what it does. " * 20)
server.run()
"""


def add_servers(harness: Harness) -> None:
    """And lists them, which fills the cache."""
    commands = [["sleep", "600"], *[[sys.executable, "-c", _SERVER]] * (SERVERS - 1)]
    with Path(harness.variables["LODGER_HOME"], "config.toml").open("a") as config:
        config.writelines(
            f"[mcp.s{n}]\ncommand = {json.dumps(each)}\ntimeout = 20\n" for n, each in enumerate(commands)
        )
    listed = subprocess.check_output([*harness.command, "mcp", "list", "--json"], env=harness.variables)
    assert [row["status"] for row in json.loads(listed)] == ["failed", *["ok"] * (SERVERS - 1)], listed


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, StandIn() as model:
        homes = [install(lodger, Path(scratch, name), model.url) for name in ("none", "ten")]
        add_servers(homes[1])
        _, *pairs = [
            [turn(each, model)[0] for each in homes] for _ in range(1 + STARTS)
        ]  # by turns, as noise hits both
    none, ten = map(median, zip(*pairs, strict=True))
    added = median(with_ten / with_none - 1 for with_none, with_ten in pairs)
    print(f"no servers: {none:.0f} ms; {SERVERS} servers: {ten:.0f} ms")
    print(f"added: {added:.1%}{'  over target' * (added > TARGET)}")
    sys.exit(added > TARGET)


if __name__ == "__main__":
    main()
