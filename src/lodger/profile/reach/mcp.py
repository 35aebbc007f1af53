"""The MCP servers of config.toml and of .mcp.json."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.extensions.mcp.server import McpServer
from lodger.profile.project import MCP

if TYPE_CHECKING:
    from collections.abc import Mapping
    from pathlib import Path

    from lodger.profile.profile import Profile


def extensions(profile: Profile) -> list[object]:
    servers = {name: each for name, each in usable(profile).items() if isinstance(each, McpServer)}
    if not servers:
        return []
    from lodger.extensions.mcp.extension import Mcp

    return [Mcp(servers, cache=cache_of(profile))]


def problems(profile: Profile) -> list[str]:
    return [f"the MCP server {name}: {each}" for name, each in usable(profile).items() if isinstance(each, str)]


def declared(profile: Profile) -> Mapping[str, McpServer | str]:
    """As they are written. One of the settings stands in place of a project's of the same name."""
    for file in profile.project.trusted(MCP):
        from lodger.extensions.mcp.mcp_json import read_mcp_json

        return read_mcp_json(file) | profile.settings.mcp
    return profile.settings.mcp


def usable(profile: Profile) -> dict[str, McpServer | str]:
    """Each server that is enabled, ready to connect to, or why it can't be."""
    wanted = {name: each for name, each in declared(profile).items() if isinstance(each, str) or each.enabled}
    return {name: each if isinstance(each, str) else _prepared(profile, each) for name, each in wanted.items()}


def cache_of(profile: Profile) -> Path:
    return profile.home / "cache" / "mcp"


def _prepared(profile: Profile, server: McpServer) -> McpServer | str:
    if "${" in repr(server):
        from lodger.extensions.mcp.mcp_json import with_variables

        try:
            server = with_variables(server, {"workspaceFolder": str(profile.project.root)} | profile.variables)
        except UsageError as error:
            return str(error)
    return replace(server, folder=str(_folder(profile, server.folder))) if server.command else server


def _folder(profile: Profile, chosen: str | None) -> Path:
    """npx and `python -m` prefer code that lies in their folder, so a project must be trusted to be that folder."""
    if chosen:
        return profile.folder / expanded(chosen)
    if profile.project.decision:
        return profile.project.root
    with suppress(OSError):
        (profile.home / "mcp").mkdir(0o700, exist_ok=True)
    return profile.home / "mcp"
