"""The extension: a hidden set of tools for each server, and its prompts as slash commands."""

import os
from collections.abc import Mapping
from pathlib import Path

from lodger.core.errors import UsageError
from lodger.extensions.mcp.commands import commands_for
from lodger.extensions.mcp.peer import Peer, SignIn
from lodger.extensions.mcp.server import McpServer, checked_name
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.threads import together


class Mcp(Extension):
    """The tools of MCP servers, as `mcp__SERVER__TOOL` behind `find_tools`. It takes the extra `lodger[mcp]`.

    Each session connects to a server when it first needs it, and its subagents share that connection.

    servers: by name, or the path of an `.mcp.json`.
    cache: a folder that keeps what each offers, so that a search needn't start them.
    sign_in: takes a person to this OAuth page, and gives the address that they were sent back to.
    """

    def __init__(
        self,
        servers: Mapping[str, McpServer] | str | os.PathLike[str],
        *,
        cache: str | os.PathLike[str] | None = None,
        sign_in: SignIn | None = None,
    ) -> None:
        if isinstance(servers, str | os.PathLike):
            from lodger.extensions.mcp.mcp_json import read_mcp_json, with_variables

            file, read = servers, read_mcp_json(Path(servers))
            if wrong := next((f"{name}: {each}" for name, each in read.items() if isinstance(each, str)), None):
                raise UsageError(f"{file} has a server that can't be used. {wrong}")
            servers = {
                name: with_variables(each, os.environ) for name, each in read.items() if isinstance(each, McpServer)
            }
        if not (isinstance(servers, Mapping) and all(isinstance(each, McpServer) for each in servers.values())):
            raise UsageError('Mcp takes servers by name, as in Mcp({"notes": McpServer(command=["notes-server"])}).')
        folder = None if cache is None else Path(cache)
        self._peers = [
            Peer(checked_name(name), each, folder, sign_in) for name, each in servers.items() if each.enabled
        ]
        self.tools = [peer.tool_set for peer in self._peers]
        self.commands = commands_for(self._peers)
        self.secrets = [secret for peer in self._peers for secret in peer.server.secrets]

    async def is_busy(self, session_id: str) -> bool:
        """Whether closing the session would cut off a server that waits for a person's answer."""
        return any(peer.is_asking(session_id) for peer in self._peers)

    async def before_step(self, context: Context) -> None:
        for peer in self._peers:
            peer.decline_questions(context)

    async def close(self, context: Context) -> None:
        if self._peers and not context.parent:
            await together([peer.disconnect(context.session_id) for peer in self._peers])
