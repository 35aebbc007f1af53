"""`.mcp.json`, as other agents and editors write it, and the `${VARIABLE}` that a server's settings may hold."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.extensions.mcp.server import McpServer
from lodger.runtime.inputs import text_of

_VARIABLE = re.compile(r"\$\{(?:env:)?(\w+|input:[\w-]+)(?::-([^}]*))?\}")
_SPELLINGS = {"serverUrl": "url", "httpUrl": "url", "environment": "env"}
_NOT_JSON = re.compile(r'("(?:\\.|[^"\\])*"?|/\*(?!.*?\*/).*)|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)


class _Entry(Struct):
    """Other keys are some other program's."""

    type: str = ""
    command: str | list[str] = []
    args: list[str | int | float] = []
    env: dict[str, str | int | float | bool] = {}
    cwd: str = ""
    url: str | None = None
    headers: dict[str, str] = {}
    disabled: bool = False
    enabled: bool = True


def read_mcp_json(file: Path) -> dict[str, McpServer | str]:
    """Its commands start in its folder. An entry that is of no use here, being another program's, gives the reason."""
    whole = lenient_json(text_of(file), file)
    entries = whole.get("mcpServers", whole.get("servers", whole)) if isinstance(whole, dict) else None
    if not isinstance(entries, dict):
        raise UsageError(f'{file} must hold servers by name, as in {{"mcpServers": {{"NAME": {{"command": "..."}}}}}}.')
    servers: dict[str, McpServer | str] = {}
    for name, entry in entries.items():
        try:
            servers[plain_name(name)] = server_of(entry, file.absolute().parent)
        except ValueError as error:
            if not (isinstance(entry, dict) and entry.get("disabled")):
                servers[plain_name(name)] = f"Its entry in {file.name} is wrong. {error}."
    return servers


def lenient_json(text: str, file: Path) -> Any:
    try:
        return json.loads(_plain(_plain(text)).strip(" \t") or "{}")
    except json.JSONDecodeError as error:
        raise UsageError(f"{file}, line {error.lineno}: {error.msg}.") from error
    except (RecursionError, ValueError):  # nested too deeply, or a number of thousands of digits
        return None


def plain_name(name: str) -> str:
    return re.sub(r"[^a-zA-Z0-9-]+", "_", name)[:32].strip("_") or "server"


def with_variables(server: McpServer, variables: Mapping[str, str]) -> McpServer:
    """Fills in each `${NAME}` and `${NAME:-default}`."""

    def value_of(found: re.Match[str]) -> str:
        if (value := variables.get(found[1]) or found[2]) is None:
            raise UsageError(f"The variable {found[1]} is not set.")
        return value

    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: filled(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [filled(each) for each in value]
        return _VARIABLE.sub(value_of, value) if isinstance(value, str) else value

    return McpServer(**filled(msgspec.to_builtins(server))) if server.enabled else server


def _plain(text: str) -> str:
    """Without the comments and the last commas that editors allow. Lines keep their numbers."""
    return _NOT_JSON.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)


def server_of(written: Any, folder: Path | None) -> McpServer:
    """From one entry. `folder` is where its command starts, and what its own folder is relative to."""
    given = {_SPELLINGS.get(key, key): each for key, each in msgspec.convert(written, dict).items() if each is not None}
    entry = msgspec.convert(given, _Entry)
    is_enabled = entry.enabled and not entry.disabled
    if entry.url:
        return McpServer(url=entry.url, headers=entry.headers, sse=entry.type == "sse", enabled=is_enabled)
    program = [entry.command] if isinstance(entry.command, str) else entry.command
    return McpServer(
        command=[*program, *map(str, entry.args)] if program else (),
        env={name: value if isinstance(value, str) else json.dumps(value) for name, value in entry.env.items()},
        folder=str(folder / entry.cwd) if folder and not entry.cwd.startswith(("${", "~")) else entry.cwd or None,
        enabled=is_enabled,
    )
