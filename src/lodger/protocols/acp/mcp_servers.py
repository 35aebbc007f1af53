"""The MCP servers that an editor passes with a session."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from acp import schema
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.extensions.mcp.server import McpServer, checked_name
from lodger.profile.profile import Profile
from lodger.profile.settings import Settings
from lodger.stores import Store

GivenServer = schema.McpServerStdio | schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer
_MAX_NAME_CHARACTERS = 32


class WithServers(Profile):
    """They count as settings, so they outlast a reload. The user's own win, with whatever they restrict."""

    def __init__(
        self, name: str | None, folder: Path | None, store: Store | None, given: Sequence[GivenServer]
    ) -> None:
        super().__init__(name, folder, store)
        self._given = given
        self._servers: dict[str, McpServer] = {}
        self._skipped: list[str] = []
        for each in given:
            try:
                self._add(each)
            except UsageError as error:
                self._skipped.append(f"Skipped the editor's MCP server {each.name!r:.80}: {error}")

    def reloaded(self, folder: Path | None = None) -> Profile:
        return WithServers(self.name, folder or self.folder, self.store, self._given)

    @cached_property
    def settings(self) -> Settings:
        own = super().settings
        return replace(own, mcp=self._servers | own.mcp)

    @property
    def warnings(self) -> list[str]:
        return [*super().warnings, *self._skipped]

    def _add(self, given: GivenServer) -> None:
        name = checked_name(re.sub(r"[^a-zA-Z0-9_-]+|__+", "-", given.name)[:_MAX_NAME_CHARACTERS].strip("_"))
        if name in self._servers:
            raise UsageError(f"Another is called {name} too.")
        self._servers[name] = _as_ours(given)


def _as_ours(given: GivenServer) -> McpServer:
    match given:
        case schema.McpServerStdio():
            return McpServer(command=[given.command, *given.args], env={each.name: each.value for each in given.env})
        case schema.HttpMcpServer() | schema.SseMcpServer():
            headers = {each.name: each.value for each in given.headers}
            return McpServer(url=given.url, headers=headers, sse=isinstance(given, schema.SseMcpServer))
    raise UsageError("It must be a command, or have a URL.")
