"""The models of config.yaml, and the providers that they come from."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from lodger.importing.belonging import Found, Left
from lodger.importing.providers import Providers
from lodger.importing.reading import shaped
from lodger.importing.settings import Secret, Setting
from lodger.models.providers.tables import Api, ModelSettings, Provider

_APIS: dict[str, Api] = {
    "chat_completions": "openai-chat",
    "codex_responses": "openai-responses",
    "anthropic_messages": "anthropic",
    "bedrock_converse": "bedrock",
}
_SPELLINGS = {"default": "model", "default_model": "model", "url": "base_url", "api": "base_url"}
_SPELLINGS |= {"api_key_env": "key_env", "transport": "api_mode"}
_OUR_VARIABLES = {
    "GOOGLE_API_KEY": "GEMINI_API_KEY",
    "GLM_API_KEY": "ZAI_API_KEY",
    "Z_AI_API_KEY": "ZAI_API_KEY",
    "GLM_BASE_URL": "ZAI_BASE_URL",
    "LM_API_KEY": "LM_STUDIO_API_KEY",
    "LM_BASE_URL": "LM_STUDIO_BASE_URL",
}


class ModelTables(Struct):
    model: dict[str, Any] | str = ""
    providers: dict[str, dict[str, Any]] = {}
    custom_providers: list[dict[str, Any]] = []
    fallback_providers: list[dict[str, Any]] = []
    fallback_model: list[dict[str, Any]] | dict[str, Any] = []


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
    enabled: bool = True


class Models:
    def __init__(self, variables: dict[str, str]) -> None:
        self._renamed = {ours: variables[theirs] for theirs, ours in _OUR_VARIABLES.items() if theirs in variables}
        self.providers = Providers("hermes", self._renamed | variables)
        self._main_provider = ""

    def name(self, provider: str, model: str) -> str:
        """Ours for a model, once the tables are read."""
        return self.providers.model((provider or self._main_provider).removeprefix("custom:"), model)

    def read(self, tables: ModelTables) -> Found:
        main, *fallbacks = routes = [_placed(route, number) for number, route in enumerate(_routes(tables))]
        self._main_provider = main.provider
        yield from (self._host(name, route) for name, route in self._hosts(tables, routes).items())
        yield from self._renamed_keys()
        if main.model:
            yield Setting(("model",), self.name(main.provider, main.model))
        if names := [self.name(each.provider, each.model) for each in fallbacks if each.model]:
            yield Setting(("fallback",), names)

    def _hosts(self, tables: ModelTables, routes: list[_Route]) -> dict[str, _Route]:
        """The providers that need a table, by Hermes's names. A later way to give an address outranks an earlier."""
        moved = self.providers.moved_by_variables()
        hosts = {"openai-api" if name == "openai" else name: _Route(base_url=url) for name, url in moved}
        hosts |= {route.name.lower().replace(" ", "-"): route for route in map(_route, tables.custom_providers)}
        hosts |= {name: _route(table) for name, table in tables.providers.items() if _route(table).base_url}
        for route in reversed(routes):
            is_custom = re.fullmatch(r"custom(-\d+)?", route.provider) and route.base_url
            if is_custom or self.providers.is_moved(route.provider, route.base_url):
                hosts[route.provider] = route
        return {name: route for name, route in hosts.items() if route.base_url and route.enabled}

    def _host(self, name: str, route: _Route) -> Setting | Left:
        if not (api := _APIS.get(route.api_mode) if route.api_mode else self._usual_api(name, route.base_url)):
            return Left("setting", f"providers.{self.providers.set_apart(name)}", f"Lodger has no {route.api_mode}.")
        named = re.fullmatch(r"\$\{(\w+)\}", route.api_key)
        variable = route.key_env or (named[1] if named else None)
        key = None if variable else route.api_key or None
        if not (variable or key):
            variable = self._usual_variable(name, route.base_url)
        models = {route.model: ModelSettings(route.context_length)} if route.model and route.context_length else None
        return self.providers.host(name, Provider(route.base_url, variable, api=api, models=models), key)

    def _usual_api(self, name: str, url: str) -> Api:
        if re.search(r"//api\.anthropic\.com(/|$)|/anthropic(/v1)?/?$", url):
            return "anthropic"
        return "anthropic" if name == "anthropic" else "gemini" if name == "gemini" else "openai-chat"

    def _usual_variable(self, name: str, url: str) -> str | None:
        """Like Hermes, it gives a host of the user's only the key that is named after its domain."""
        domain = (urlsplit(url).hostname or "").split(".")[-2:-1]
        variable = self.providers.variable_of(name) or f"{''.join(domain).upper().replace('-', '_')}_API_KEY"
        if variable == "OPENAI_API_KEY" and name != "openai-api" and urlsplit(url).hostname != "api.openai.com":
            return None
        return variable if variable in self.providers.variables else None

    def _renamed_keys(self) -> Found:
        """One whose provider has been moved has gone with that, under either name."""
        taken = self.providers.taken
        taken |= {theirs for theirs, ours in _OUR_VARIABLES.items() if ours in taken}
        for name, value in self._renamed.items():
            if name.endswith("_KEY") and name not in taken and self.providers.variables[name] == value:
                taken.add(name)
                yield Secret(name, value)


def _routes(tables: ModelTables) -> Iterator[_Route]:
    """The main model's, and then the fallbacks'."""
    yield _route(tables.model if isinstance(tables.model, dict) else {"model": tables.model})
    yield from map(_route, tables.fallback_providers)
    yield from map(
        _route, tables.fallback_model if isinstance(tables.fallback_model, list) else [tables.fallback_model]
    )


def _route(table: dict[str, Any]) -> _Route:
    return shaped({_SPELLINGS.get(key, key): value for key, value in table.items() if value != ""}, _Route)


def _placed(route: _Route, number: int) -> _Route:
    """With a provider that has a name."""
    provider = route.provider.removeprefix("custom:")
    if provider in ("", "auto"):
        provider = "custom" if route.base_url and "openrouter.ai" not in route.base_url else "openrouter"
    return replace(
        route, provider=f"custom-{number}" if provider == "custom" and route.base_url and number else provider
    )
