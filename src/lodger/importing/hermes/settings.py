"""config.yaml."""

from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.hermes.models import Models, ModelTables
from lodger.importing.reading import readable_variables, shaped, text_in
from lodger.importing.settings import Setting, mcp_server, thinking, unused

_LIMITS = {"memory_char_limit": "notes_limit", "user_char_limit": "user_limit"}


class _Agent(Struct):
    reasoning_effort: str | bool = ""


class _Approvals(Struct):
    deny: list[str] = []


class _Skills(Struct):
    external_dirs: list[str] | str = []
    disabled: list[str] | str = []


class _Tools(Struct):
    include: list[str] | str = []
    exclude: list[str] | str = []


class _Table(ModelTables):
    mcp_servers: dict[str, Any] = {}
    timezone: str = ""
    memory: dict[str, Any] = {}
    agent: _Agent | None = None
    approvals: _Approvals | None = None
    skills: _Skills | None = None
    terminal: dict[str, Any] = {}


class Config:
    """Its attributes are filled in as it is read."""

    def __init__(self, home: Path) -> None:
        self.models = Models(readable_variables(home / ".env"))
        self.timezone: str | None = None
        self.skill_folders: list[str] = []
        self.disabled_skills: list[str] = []
        self._home = home

    def read(self) -> Found:
        table = shaped(written := _parsed(self._home / "config.yaml"), _Table)
        self.timezone = table.timezone or None
        if table.skills:
            self.skill_folders, self.disabled_skills = map(_listed, (table.skills.external_dirs, table.skills.disabled))
        yield from guarded("setting", "model", self.models.read(table))
        if (backend := table.terminal.get("backend", "local")) != "local":
            yield Left(
                "setting",
                "terminal",
                f"Commands ran in {backend}. Here they run on this machine until you set `environment`.",
            )
        yield from thinking(table.agent and table.agent.reasoning_effort)
        if self.timezone:
            yield Setting(("service", "timezone"), self.timezone)
        yield from (
            Setting(("memory", ours), table.memory[key]) for key, ours in _LIMITS.items() if key in table.memory
        )
        if table.approvals and table.approvals.deny:
            yield Setting(
                ("permissions", "deny"), [f"bash({pattern})" for pattern in table.approvals.deny if pattern.strip()]
            )
        for name, entry in table.mcp_servers.items():
            yield from guarded("setting", f"mcp.{name}", _mcp_server(name, entry))
        yield from unused("config.yaml", written, _Table.__struct_fields__)


def _parsed(file: Path) -> Any:
    try:
        return yaml.safe_load(text_in(file))
    except yaml.YAMLError as error:  # whose own text quotes the line, and so maybe a key
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{file}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML.") from None


def _listed(names: list[str] | str) -> list[str]:
    if isinstance(names, list):
        return names
    return [names] if names else []


def _mcp_server(name: str, entry: Any) -> Found:
    entry = shaped(entry, dict[str, Any])
    tools = shaped(entry.get("tools"), _Tools)
    only = _listed(tools.include)
    yield from mcp_server(name, entry, only, hides_tools=bool(tools.exclude and not only))
