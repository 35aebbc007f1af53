"""settings.json, models.json, auth.json and mcp.json."""

import re
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.providers import Providers
from lodger.importing.reading import json_in, shaped
from lodger.importing.settings import Setting, mcp_server, thinking, unused
from lodger.models.model import Price
from lodger.models.providers.tables import Api, ModelSettings, Provider
from lodger.models.quirks import Quirks

_APIS: dict[str, Api] = {
    "openai-completions": "openai-chat",
    "openai-responses": "openai-responses",
    "anthropic-messages": "anthropic",
    "google-generative-ai": "gemini",
    "bedrock-converse-stream": "bedrock",
}
_REFERENCE = r"\$(?:([$!])|\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))"  # an escape, or a variable in either spelling
_IS_A_COMMAND = "Its key is a command, which was not run."


class _Compaction(Struct, rename="camel"):
    reserve_tokens: int | None = None
    keep_recent_tokens: int | None = None


class Preferences(Struct, rename="camel"):
    default_provider: str = ""
    default_model: str = ""
    default_thinking_level: str = ""
    compaction: _Compaction | None = None
    session_dir: str = ""
    extensions: list[str] = []
    prompts: list[str] = []
    skills: list[str] = []
    packages: list[Any] = []


class _Cost(Struct, rename="camel"):
    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0


class _Compat(Struct, rename="camel"):
    max_tokens_field: Any = None
    supports_usage_in_streaming: bool | None = None
    requires_assistant_after_tool_result: bool | None = None
    requires_reasoning_content_on_assistant_messages: bool | None = None


class _Model(Struct, rename="camel"):
    id: str
    api: str = ""
    base_url: str = ""
    context_window: int | None = None
    max_tokens: int | None = None
    cost: _Cost | None = None
    sampling_params: dict[str, Any] | None = None
    compat: _Compat | None = None


class _Host(Struct, rename="camel"):
    base_url: str = ""
    api: str = ""
    api_key: str = ""
    headers: dict[str, str] = {}
    compat: _Compat | None = None
    models: list[_Model] = []


class _Credential(Struct):
    type: str = ""
    key: str = ""


def preferences(home: Path, providers: Providers) -> Found:
    chosen = shaped(table := json_in(home / "settings.json"), Preferences)
    if chosen.default_provider and chosen.default_model:
        yield Setting(("model",), providers.model(chosen.default_provider, chosen.default_model))
    yield from thinking(chosen.default_thinking_level)
    compaction = chosen.compaction or _Compaction()
    for name, tokens in ("reserve", compaction.reserve_tokens), ("keep", compaction.keep_recent_tokens):
        if tokens is not None:
            yield Setting(("compaction", name), tokens)
    for package in chosen.packages:
        name = package.get("source", "") if isinstance(package, dict) else package
        yield Left("extension", str(name), "It is a package for Pi. For its skills, use: lodger skills install")
    yield from unused("settings.json", table, (*Preferences.__struct_encode_fields__, "lastChangelogVersion"))


def hosts(home: Path, providers: Providers) -> Found:
    tables = shaped(json_in(home / "models.json"), dict[str, Any]).get("providers")
    for name, table in shaped(tables, dict[str, Any]).items():
        yield from guarded("setting", f"providers.{name}", _provider(name, table, home, providers))


def keys(home: Path, providers: Providers) -> Found:
    for name, credential in _credentials(home).items():
        if credential.type != "api_key":
            yield Left("key", name, "It is a sign-in, which belongs to Pi. Run: lodger setup")
        elif not providers.is_own(name):
            yield from _key(name, credential.key, providers)


def mcp_servers(home: Path) -> Found:
    entries = shaped(json_in(home / "mcp.json"), dict[str, Any]).get("mcpServers")
    for name, entry in shaped(entries, dict[str, Any]).items():
        yield from guarded("setting", f"mcp.{name}", _mcp_server(name, entry))


def _credentials(home: Path) -> dict[str, _Credential]:
    return shaped(json_in(home / "auth.json"), dict[str, _Credential])


def _key(name: str, value: str, providers: Providers) -> Found:
    if (key := _literal(value)) is not None:
        yield providers.key(name, key)
    else:
        reason = _IS_A_COMMAND if value.startswith("!") else "Its key is read from a variable."
        yield Left("key", name, f"{reason} Run: lodger setup")


def _provider(name: str, table: Any, home: Path, providers: Providers) -> Found:
    """Each of its models may have an address and an API of its own. For us, that is another provider."""
    if isinstance(table, dict) and table.get("baseUrl"):
        providers.set_apart(name)  # first, so that its key goes to no other host if the rest can't be read
    host, credential = shaped(table, _Host), _credentials(home).get(name)
    ways: dict[tuple[str, str], list[_Model]] = {}
    for model in host.models:
        ways.setdefault((model.base_url or host.base_url, model.api or host.api), []).append(model)
    if not ways or (providers.api_of(name) and not host.base_url):  # the way of the models that Pi knows by itself
        ways = {(host.base_url, host.api): []} | ways
    for number, ((url, api), models) in enumerate(ways.items(), 1):
        if url:
            ours = name if number == 1 else f"{name}-{number}"
            providers.elsewhere |= {(name, model.id): ours for model in models}
            key = (credential.key if credential else "") or host.api_key
            way = replace(host, base_url=url, api=api, api_key=key, models=models)
            yield _host(ours, way, _APIS.get(api) if api else providers.api_of(name), providers)
        else:
            yield from _key(name, host.api_key, providers) if host.api_key and not credential else ()
            yield from unused(f"providers.{name}", table, ["apiKey"] if models else ["apiKey", "models"])


def _host(name: str, host: _Host, api: Api | None, providers: Providers) -> Setting | Left:
    if not api:
        providers.set_apart(name)
        return Left(
            "setting", f"providers.{name}", f"Lodger does not speak its API, {host.api or 'which has no name'}."
        )
    headers = {header: text for header, value in host.headers.items() if (text := _literal(value)) is not None}
    lost, key = sorted(host.headers.keys() - headers), host.api_key
    if reference := re.fullmatch(r"\$\{?([A-Za-z_]\w*)\}?", key):
        variable, secret = reference[1], None
    elif key:
        variable, secret = None, _literal(key) or ""
    else:
        variable, secret = providers.variable_of(name), None
    provider = Provider(
        host.base_url,
        variable,
        api=api,
        quirks=_quirks(host.compat),
        headers=headers or None,
        models={each.id: _model(each) for each in host.models} or None,
    )
    notes = [f"It comes without {', '.join(lost)}."] if lost else []
    if key.startswith("!"):
        notes.append(_IS_A_COMMAND)
    return providers.host(name, provider, secret, " ".join(notes))


def _model(model: _Model) -> ModelSettings:
    cost = model.cost
    price = Price(cost.input, cost.output, cost.cache_read or None, cost.cache_write or None) if cost else None
    return ModelSettings(
        model.context_window, price, model.max_tokens, model.sampling_params, None, _quirks(model.compat)
    )


def _quirks(compat: _Compat | None) -> Quirks | None:
    if not compat:
        return None
    return Quirks(
        output_field=compat.max_tokens_field,
        stream_options=compat.supports_usage_in_streaming,
        reply_after_results=compat.requires_assistant_after_tool_result,
        reasoning_with_calls=compat.requires_reasoning_content_on_assistant_messages,
    )


def _mcp_server(name: str, entry: Any) -> Found:
    entry = shaped(entry, dict[str, Any])
    tables = {part: shaped(entry[part], dict[str, Any]) for part in ("env", "headers") if part in entry}
    if any(str(value).startswith("!") for table in tables.values() for value in table.values()):
        yield Left("setting", f"mcp.{name}", f"{_IS_A_COMMAND} Add it with: lodger mcp add")
        return
    for part, table in tables.items():
        entry[part] = {key: re.sub(_REFERENCE, _as_ours, str(value)) for key, value in table.items()}
    exposures = [entry.get("exposure"), *shaped(entry.get("toolExposure"), dict[str, str]).values()]
    yield from mcp_server(name, entry, hides_tools="hidden" in exposures)


def _as_ours(reference: re.Match[str]) -> str:
    return reference[1] or f"${{{reference[2] or reference[3]}}}"


def _literal(value: str) -> str | None:
    """None if Pi would run it, or look up a variable."""
    if value.startswith("!") or any(not escape for escape, *_ in re.findall(_REFERENCE, value)):
        return None
    return re.sub(_REFERENCE, r"\1", value)
