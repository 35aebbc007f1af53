"""config.yaml."""

import re
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.reading import shaped, text_in, variables_of
from lodger.importing.settings import Providers, Setting, mcp_server, thinking, unused
from lodger.models.providers.tables import Api, ModelSettings, Provider

_APIS: dict[str, Api] = {
    "": "openai-chat",
    "chat_completions": "openai-chat",
    "codex_responses": "openai-responses",
    "anthropic_messages": "anthropic",
    "bedrock_converse": "bedrock",
}
_SPELLINGS = {"default": "model", "default_model": "model", "url": "base_url", "api": "base_url"}
_SPELLINGS |= {"api_key_env": "key_env", "transport": "api_mode"}
_KEYS = {"gemini": ("GOOGLE_API_KEY",), "zai": ("GLM_API_KEY", "Z_AI_API_KEY"), "lmstudio": ("LM_API_KEY",)}
_LIMITS = {"memory_char_limit": "notes_limit", "user_char_limit": "user_limit"}


class _Route(Struct):
    """A model and the way to it, as the main model, a fallback and a provider of the user's all give them."""

    name: str = ""
    provider: str = ""
    model: str = ""
    base_url: str = ""
    api_key: str = ""
    key_env: str = ""
    api_mode: str = ""
    context_length: int | None = None


class _Agent(Struct):
    reasoning_effort: str | bool = ""


class _Approvals(Struct):
    deny: list[str] = []


class _Skills(Struct):
    external_dirs: list[str] = []


class _Tools(Struct):
    include: list[str] | str = []
    exclude: list[str] | str = []


class _Table(Struct):
    model: dict[str, Any] | str = ""
    providers: dict[str, dict[str, Any]] = {}
    custom_providers: list[dict[str, Any]] = []
    fallback_providers: list[dict[str, Any]] = []
    fallback_model: list[dict[str, Any]] | dict[str, Any] = []
    mcp_servers: dict[str, Any] = {}
    timezone: str = ""
    memory: dict[str, Any] = {}
    agent: _Agent | None = None
    approvals: _Approvals | None = None
    skills: _Skills | None = None


class Config:
    """Its attributes are filled in as it is read."""

    def __init__(self, home: Path) -> None:
        self.providers = Providers("hermes")
        self.provider = ""  # of the main model
        self.timezone: str | None = None
        self.skill_folders: list[str] = []
        self._home = home

    def read(self) -> Found:
        table = shaped(written := _parsed(self._home / "config.yaml"), _Table)
        self.timezone = table.timezone or None
        self.skill_folders = table.skills.external_dirs if table.skills else []
        yield from guarded("setting", "model", self._models(table))
        yield from thinking(table.agent and table.agent.reasoning_effort)
        if self.timezone:
            yield Setting(("service", "timezone"), self.timezone)
        yield from (
            Setting(("memory", ours), table.memory[key]) for key, ours in _LIMITS.items() if key in table.memory
        )
        if table.approvals and table.approvals.deny:
            yield Setting(("permissions", "deny"), [f"bash({pattern})" for pattern in table.approvals.deny])
        for name, entry in table.mcp_servers.items():
            yield from guarded("setting", f"mcp.{name}", _mcp_server(name, entry))
        yield from unused("config.yaml", written or {}, _Table.__struct_fields__)

    def model(self, provider: str, name: str) -> str:
        return self.providers.model((provider or self.provider).removeprefix("custom:"), name)

    def _models(self, table: _Table) -> Found:
        variables = variables_of(self._home / ".env")
        for provider, names in _KEYS.items():
            yield from [self.providers.key(provider, variables[name]) for name in names if variables.get(name)][:1]
        own = {route.name.lower().replace(" ", "-"): route for route in map(_route, table.custom_providers)}
        own |= {name: _route(each) for name, each in table.providers.items()}
        yield from (self._host(name, route) for name, route in own.items() if route.base_url)
        main = _route(table.model if isinstance(table.model, dict) else {"model": table.model})
        others = table.fallback_model if isinstance(table.fallback_model, list) else [table.fallback_model]
        models = []
        for number, route in enumerate([main, *map(_route, (*table.fallback_providers, *others))]):
            provider = route.provider.removeprefix("custom:")
            if provider in ("", "auto"):
                provider = "custom" if route.base_url and "openrouter.ai" not in route.base_url else "openrouter"
            if provider == "custom" and route.base_url:
                provider += f"-{number}" * bool(number)
                yield self._host(provider, route, variables.get("OPENAI_API_KEY"))
            self.provider = self.provider or provider
            models.append(route.model and self.model(provider, route.model))
        if models[0]:
            yield Setting(("model",), models[0])
        if fallback := list(filter(None, models[1:])):
            yield Setting(("fallback",), fallback)

    def _host(self, name: str, route: _Route, usual_key: str | None = None) -> Setting | Left:
        if route.api_mode not in _APIS:
            return Left("setting", f"providers.{self.providers.set_apart(name)}", f"Lodger has no {route.api_mode}.")
        named = re.fullmatch(r"\$\{(\w+)\}", route.api_key)
        variable = route.key_env or (named[1] if named else None)
        models = {route.model: ModelSettings(route.context_length)} if route.model and route.context_length else None
        provider = Provider(route.base_url, variable, api=_APIS[route.api_mode], models=models)
        return self.providers.host(name, provider, None if variable else route.api_key or usual_key or None)


def _parsed(file: Path) -> Any:
    try:
        return yaml.safe_load(text_in(file))
    except yaml.YAMLError as error:  # whose own text quotes the line, and so maybe a key
        mark = getattr(error, "problem_mark", None)
        raise UsageError(f"{file}{f', line {mark.line + 1}' if mark else ''}: this is not valid YAML.") from None


def _route(table: dict[str, Any]) -> _Route:
    return shaped({_SPELLINGS.get(key, key): value for key, value in table.items() if value != ""}, _Route)


def _mcp_server(name: str, entry: Any) -> Found:
    entry = shaped(entry, dict[str, Any])
    tools = shaped(entry.get("tools"), _Tools)
    only = [tools.include] if isinstance(tools.include, str) else tools.include
    yield from mcp_server(name, entry, only, hides_tools=bool(tools.exclude and not only))
