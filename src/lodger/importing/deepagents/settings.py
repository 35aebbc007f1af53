"""config.toml, the stored keys and .mcp.json."""

import tomllib
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.providers import Providers
from lodger.importing.reading import json_in, shaped, text_in
from lodger.importing.settings import Setting, mcp_server, unused
from lodger.models.providers.tables import ModelSettings, Provider

_AUTH_VERSION = 1


class _Host(Struct):
    base_url: str = ""
    api_key_env: str | None = None
    class_path: str = ""
    models: list[str] = []
    params: dict[str, Any] = {}
    profile: dict[str, Any] = {}


class _Models(Struct):
    default: str = ""
    recent: str = ""
    summarization_default: str = ""
    providers: dict[str, _Host] = {}


class _Mcp(Struct):
    disabled_servers: list[str] = []


class Config(Struct):
    models: _Models = field(default_factory=_Models)
    mcp: _Mcp = field(default_factory=_Mcp)
    agents: dict[str, str] = {}


class _Credential(Struct):
    key: str = ""
    base_url: str = ""


class _Auth(Struct):
    version: Any = _AUTH_VERSION
    credentials: Any = None


def read_config(home: Path) -> Config:
    return shaped(tomllib.loads(text_in(home / "config.toml")), Config)


def settings(home: Path, providers: Providers) -> Found:
    credentials: dict[str, _Credential] = {}
    yield from guarded("key", "auth.json", _read_credentials(home, credentials))
    yield from guarded("setting", "config.toml", _models(home, credentials, providers))
    yield from guarded("setting", ".mcp.json", _mcp_servers(home))


def model_name(theirs: str, providers: Providers) -> str:
    provider, _, model = theirs.partition(":")
    return providers.model(provider, model) if model else theirs


def _read_credentials(home: Path, credentials: dict[str, _Credential]) -> Found:
    auth = shaped(json_in(home / ".state/auth.json"), _Auth)
    if auth.version != _AUTH_VERSION:
        raise UsageError(f"It is of version {auth.version!r:.20}, and Lodger reads {_AUTH_VERSION}. Upgrade Lodger.")
    for name, credential in shaped(auth.credentials, dict[str, _Credential]).items():
        if credential.key:
            credentials[name] = credential
        else:
            yield Left("key", name, "It is a sign-in, which belongs to Deep Agents Code. Run: lodger setup")


def _models(home: Path, credentials: dict[str, _Credential], providers: Providers) -> Found:
    models = read_config(home).models
    moved = dict(providers.moved_by_variables())
    for name in dict.fromkeys([*models.providers, *credentials, *moved]):
        host, credential = models.providers.get(name, _Host()), credentials.get(name, _Credential())
        url = host.base_url or credential.base_url or moved.get(name, "")
        yield from _host(name, replace(host, base_url=url), credential.key, providers)
    for setting, model in ("model", models.default or models.recent), ("side_model", models.summarization_default):
        if model:
            yield Setting((setting,), model_name(model, providers))
    yield from unused("config.toml", tomllib.loads(text_in(home / "config.toml")), Config.__struct_fields__)


def _host(name: str, host: _Host, key: str, providers: Providers) -> Found:
    if not (url := host.base_url):
        yield from [providers.key(name, key)] if key else ()
        return
    api = "openai-chat" if host.class_path.endswith(":ChatOpenAI") else providers.api_of(name)
    if not api or (host.class_path and api != "openai-chat"):
        yield Left(
            "setting", f"providers.{providers.set_apart(name)}", "It is a class of LangChain's. Run: lodger setup"
        )
        return
    if api.startswith("openai"):
        api = "openai-responses" if host.params.get("use_responses_api", api == "openai-responses") else "openai-chat"
    if name == "ollama" and not url.rstrip("/").endswith("/v1"):
        url = f"{url.rstrip('/')}/v1"
    profiles = {each: host.profile | shaped(host.profile.get(each), dict[str, Any]) for each in host.models}
    models = {each: ModelSettings(profile.get("max_input_tokens")) for each, profile in profiles.items()}
    variable = host.api_key_env or providers.variable_of(name)
    yield providers.host(name, Provider(url, variable, api=api, models=models or None), key or None)


def _mcp_servers(home: Path) -> Found:
    entries = shaped(json_in(home / ".mcp.json"), dict[str, Any]).get("mcpServers")
    disabled = read_config(home).mcp.disabled_servers if entries else []
    for name, entry in shaped(entries, dict[str, dict[str, Any]]).items():
        only, hides_tools = entry.get("allowedTools"), bool(entry.get("disabledTools"))
        entry |= {"disabled": True} if name in disabled else {}
        yield from guarded("setting", f"mcp.{name}", mcp_server(name, entry, only, hides_tools))
