"""Settings, and the keys that go with them."""

import os
import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.core.masking import secret_variables
from lodger.extensions.mcp.mcp_json import plain_name, server_of
from lodger.importing.belonging import Belonging, Destination, Found, Left, Presence
from lodger.importing.reading import text_in, variables_of
from lodger.models.providers import Provider, with_built_in
from lodger.models.providers.tables import Api
from lodger.profile.editing import change_settings, set_secret
from lodger.profile.setting_keys import Key, dotted
from lodger.profile.settings import Settings
from lodger.service.trial import check_channel_settings

_THINKING = {"none": "off", "false": "off", "xhigh": "max"} | {level: level for level in get_args(Thinking)}
_PROVIDERS = {  # what the others call ours
    "gemini": ("google", "google_genai"),
    "vertex": ("google-vertex", "google_vertexai"),
    "bedrock": ("amazon-bedrock", "bedrock_converse"),
    "azure": ("azure-openai-responses", "azure_openai"),
    "mistral": ("mistralai",),
    "moonshot": ("moonshotai",),
    "openai": ("openai-api",),
    "vercel": ("vercel-ai-gateway",),
}


class Secret(Belonging):
    kind = "key"

    def __init__(self, name: str, value: str) -> None:
        self.name = name
        self._value = value

    async def presence(self, destination: Destination) -> Presence:
        destination.secrets.add(self._value)
        return _presence(destination.variables.get(self.name) or None, self._value)

    async def put(self, destination: Destination) -> None:
        set_secret(destination.home / ".env", self.name, self._value)

    def expect(self, destination: Destination) -> None:
        destination.variables[self.name] = self._value


class Setting(Belonging):
    """`keys` come with it or not at all, so that none is ever sent to a host that it was not meant for."""

    kind = "setting"

    def __init__(self, path: Key, value: Any, note: str = "", keys: Mapping[str, str] = {}) -> None:
        self.name = dotted(path)
        self.note = note
        self._path = path
        self._value = msgspec.json.decode(msgspec.json.encode(value))
        self._keys = keys

    async def presence(self, destination: Destination) -> Presence:
        destination.secrets |= {*self._keys.values()} - {""}
        table = deepcopy(destination.table)
        if (present := self._enter(table)) is not None:
            return _presence(present, self._value)
        for name, key in self._keys.items():
            if (destination.variables.get(name) or key) != key or (os.environ.get(name) or key) != key:
                raise UsageError(f"It would use {name}, which holds another key here.")
        try:
            msgspec.convert(table, Settings)
        except msgspec.ValidationError as error:
            raise UsageError(f"Lodger has no such value: {error}.") from error
        self._check(destination)
        return "absent"

    async def put(self, destination: Destination) -> None:
        for name in filter(self._keys.get, self._keys):
            set_secret(destination.home / ".env", name, self._keys[name])
        change_settings(destination.home / "config.toml", {self._path: self._value})

    def expect(self, destination: Destination) -> None:
        destination.variables |= self._keys
        self._enter(destination.table)

    def _enter(self, table: dict[str, Any]) -> Any:
        """Gives what stood there."""
        *outer, last = self._path
        for name in outer:
            table = table.setdefault(name, {})
        present, table[last] = table.get(last), self._value
        return present

    def _check(self, destination: Destination) -> None:
        """What would otherwise fail at every start."""
        match self._path:
            case ("model" | "side_model",):
                destination.check_model(self._value)
            case ("fallback",):
                for model in self._value:
                    destination.check_model(model)
            case ("channels", name):
                check_channel_settings(name, self._value, destination.variables, destination.home / "config.toml")


class Providers:
    """Translates the source's providers, and so the names of its models."""

    def __init__(self, program: str) -> None:
        self._program = program
        self._names = {theirs: ours for ours, names in _PROVIDERS.items() for theirs in names}
        self._own: set[str] = set()

    def model(self, provider: str, model: str) -> str:
        return f"{self._names.get(provider, provider)}/{model}"

    def is_own(self, name: str) -> bool:
        """Whether the user has given it an address, so that its key is for that host alone."""
        return name in self._own

    def api_of(self, name: str) -> Api | None:
        """If it is built in."""
        return (provider.api or "openai-chat") if (provider := self._built_in(name)) else None

    def variable_of(self, name: str) -> str | None:
        """That of its key, if it is built in."""
        return next(iter(provider.key_variables), None) if (provider := self._built_in(name)) else None

    def set_apart(self, name: str) -> str:
        """From here on the name is not that of a built-in provider, or that one's key and host would be used."""
        ours = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-") or "custom"
        self._names[name] = f"{self._program}-{ours}" if self._built_in(ours) or ours == "local" else ours
        self._own.add(name)
        return self._names[name]

    def key(self, name: str, key: str) -> Belonging | Left:
        """For a provider that has no table."""
        variable = self.variable_of(name)
        return Secret(variable, key) if variable else Left("key", name, "Lodger has no such provider.")

    def host(self, name: str, table: Provider, key: str | None = None, note: str = "") -> Setting:
        """With an empty `key`, the user has yet to give one."""
        ours, keys = self.set_apart(name), {}
        if table.api == "anthropic" and table.base_url and not table.base_url.rstrip("/").endswith("/v1"):
            table = replace(table, base_url=f"{table.base_url.rstrip('/')}/v1")  # Anthropic's SDK adds that itself
        if key is not None:
            variable = f"{'KEY_' * ours[0].isdigit()}{ours.upper().replace('-', '_')}_API_KEY"
            table, keys = replace(table, api_key_env=variable), {variable: key}
            note += f" Put its key in .env as {variable}." * (not key)
        return Setting(("providers", ours), _given(msgspec.to_builtins(table)), note.strip(), keys)

    def _built_in(self, name: str) -> Provider | None:
        return with_built_in({}).get(self._names.get(name, name))


def thinking(level: object) -> Found:
    if level not in (None, ""):
        yield Setting(("thinking",), _THINKING.get(str(level).lower(), level))


def variables_in(file: Path, *settings: Path) -> Found:
    """Of a .env file: the keys, and whatever else the files of `settings` name."""
    variables = variables_of(file)
    wanted = secret_variables(variables).keys() | set(re.findall(r"\w+", " ".join(map(text_in, settings))))
    wanted -= {"SUDO_PASSWORD"}  # no command of ours is given it
    yield from (Secret(name, value) for name, value in variables.items() if name in wanted)
    yield from unused(file.name, variables, wanted)


def unused(file: str, table: Mapping[str, Any], used: Collection[str]) -> Found:
    if names := [name for name in table if name not in used and not name.startswith(("_", "$"))]:
        yield Left("setting", file, f"Not carried over: {', '.join(names)}.")


def mcp_server(name: str, entry: dict[str, Any], only: list[str] | None = None, hides_tools: bool = False) -> Found:
    """`only` lists the tools to offer. A server of which some are hidden comes disabled, as it would offer all."""
    server = server_of({"type": entry.get("transport")} | entry, None)
    if only:
        server = replace(server, tools=only)
    if hides_tools:
        server = replace(server, enabled=False)
    note = "Some of its tools were hidden, so it is disabled. List the others in `tools`." * hides_tools
    yield Setting(("mcp", plain_name(name)), server, note)


def _presence(here: object, there: object) -> Presence:
    return "absent" if here is None else "same" if here == there else "other"


def _given(table: Any) -> Any:
    if isinstance(table, dict):
        return {key: _given(each) for key, each in table.items() if each is not None}
    return table
