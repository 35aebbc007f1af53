"""The tools of real MCP servers. Their descriptions are others' work, so they are fetched and not kept here."""

import asyncio
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import msgspec
from mcp import ClientSession, StdioServerParameters, stdio_client

from lodger.core.content import ToolSpec

_SECONDS = 120
_WITHOUT_NETWORK = ["--map-root-user", "--net"]


class Server(msgspec.Struct, forbid_unknown_fields=True):
    command: list[str]
    npm: str = ""
    pypi: str = ""
    variables: dict[str, str] = {}


def real_tools(cache: Path) -> dict[str, list[ToolSpec]]:
    """By server. Each is installed and asked once, and then its list is in `cache`."""
    servers = msgspec.convert(tomllib.loads(Path(__file__).with_name("servers.toml").read_text()), dict[str, Server])
    return {name: _tools_of(server, cache / name) for name, server in servers.items()}


def _tools_of(server: Server, home: Path) -> list[ToolSpec]:
    kept = home / f"{(server.npm or server.pypi).replace('/', '-')}.json"
    if not kept.exists():
        print(f"Installing {server.npm or server.pypi} in {home}", file=sys.stderr)
        home.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(msgspec.json.encode(asyncio.run(_listed(server, _installed(server, home), home))))
    return msgspec.json.decode(kept.read_bytes(), type=list[ToolSpec])


def _installed(server: Server, home: Path) -> Path:
    """Gives the folder of its programs."""
    if server.npm:
        subprocess.run(["npm", "install", "--silent", "--ignore-scripts", "--prefix", home, server.npm], check=True)
        return home / "node_modules/.bin"
    subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
    subprocess.run([home / "venv/bin/pip", "install", "--quiet", server.pypi], check=True)
    return home / "venv/bin"


async def _listed(server: Server, programs: Path, home: Path) -> list[ToolSpec]:
    variables = {"PATH": f"{programs}:{os.environ['PATH']}", "HOME": str(home)} | server.variables
    how = StdioServerParameters(command="unshare", args=_WITHOUT_NETWORK + server.command, env=variables, cwd=home)
    with (home / "stderr").open("w") as log:
        async with asyncio.timeout(_SECONDS), stdio_client(how, log) as pipes, ClientSession(*pipes) as session:
            await session.initialize()
            listed = await session.list_tools()
    return [ToolSpec(tool.name, tool.description or "", tool.input_schema) for tool in listed.tools]
