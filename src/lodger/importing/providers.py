"""The source's providers as ours. A key stays with the host that it was for."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from lodger.importing.belonging import Belonging, Left
from lodger.importing.settings import Secret, Setting
from lodger.models.providers import Provider, with_built_in
from lodger.models.providers.tables import Api

_OTHER_NAMES = {  # what the others call ours
    "gemini": ("google", "google_genai"),
    "vertex": ("google-vertex", "google_vertexai"),
    "bedrock": ("amazon-bedrock", "bedrock_converse"),
    "azure": ("azure-openai-responses", "azure_openai"),
    "mistral": ("mistralai",),
    "moonshot": ("moonshotai",),
    "openai": ("openai-api",),
    "vercel": ("vercel-ai-gateway",),
}
_OUR_NAMES = {theirs: ours for ours, names in _OTHER_NAMES.items() for theirs in names}
_ADDRESSES = ("_BASE_URL", "_API_BASE")  # how a variable ends that moves a provider


class Providers:
    """`variables` are those of the source's .env. The `taken` ones have gone into a provider's table."""

    def __init__(self, program: str, variables: Mapping[str, str] = {}) -> None:
        self.variables = variables
        self.taken: set[str] = set()
        self.elsewhere: dict[tuple[str, str], str] = {}  # for a provider and a model, another one that serves it
        self._program = program
        self._own: dict[str, str] = {}

    def model(self, provider: str, model: str) -> str:
        provider = self.elsewhere.get((provider, model), provider)
        return f"{self._own.get(provider) or _OUR_NAMES.get(provider, provider)}/{model}"

    def is_own(self, name: str) -> bool:
        """Whether the user has given it an address, so that its key is for that host alone."""
        return name in self._own

    def api_of(self, name: str) -> Api | None:
        """If it is built in."""
        return (provider.api or "openai-chat") if (provider := _built_in(name)) else None

    def variable_of(self, name: str) -> str | None:
        """That of its key, if it is built in."""
        return next(iter(provider.key_variables), None) if (provider := _built_in(name)) else None

    def is_moved(self, name: str, url: str) -> bool:
        """Whether it is built in, with another address. One that has a region in it is left as it is."""
        usual = provider.base_url if (provider := _built_in(name)) else None
        return bool(url and usual and "{" not in usual and _place(url) != _place(usual))

    def moved_by_variables(self) -> Iterator[tuple[str, str]]:
        """The built-in providers that a variable such as OPENAI_BASE_URL gives another address, with that."""
        for name in with_built_in({}):
            stem = (self.variable_of(name) or name.upper()).removesuffix("_API_KEY")
            for variable in (stem + ending for ending in _ADDRESSES):
                if self.is_moved(name, url := self.variables.get(variable, "")):
                    self.taken.add(variable)
                    yield name, url
                    break

    def set_apart(self, name: str) -> str:
        """From here on the name is not that of a built-in provider, or that one's key and host would be used."""
        ours = re.sub(r"[^a-z0-9_-]+", "-", name.lower()).strip("-") or "custom"
        self._own[name] = f"{self._program}-{ours}" if _built_in(ours) or ours == "local" else ours
        return self._own[name]

    def key(self, name: str, key: str) -> Belonging | Left:
        """For a provider that has no table."""
        variable = self.variable_of(name)
        return Secret(variable, key) if variable else Left("key", name, "Lodger has no such provider.")

    def host(self, name: str, table: Provider, key: str | None = None, note: str = "") -> Setting:
        """With an empty `key`, the user has yet to give one."""
        ours, keys = self.set_apart(name), {}
        usual = self.variable_of(name) or ""
        if usual == table.api_key_env and usual in self.variables and self.is_moved(name, table.base_url or ""):
            self.taken.add(usual)  # under that name, we would send it to the usual host
            key = key or self.variables[usual]
        if table.api == "anthropic" and table.base_url and not table.base_url.rstrip("/").endswith("/v1"):
            table = replace(table, base_url=f"{table.base_url.rstrip('/')}/v1")  # Anthropic's SDK adds that itself
        if key is not None:
            prefix = "KEY_" if ours[0].isdigit() else ""  # a variable can't begin with a digit
            variable = f"{prefix}{ours.upper().replace('-', '_')}_API_KEY"
            table, keys = replace(table, api_key_env=variable), {variable: key}
            if not key:
                note += f" Put its key in .env as {variable}."
        return Setting(("providers", ours), _given(msgspec.to_builtins(table)), note.strip(), keys)


def _built_in(name: str) -> Provider | None:
    return with_built_in({}).get(_OUR_NAMES.get(name, name))


def _place(url: str) -> str:
    return url.rstrip("/").removesuffix("/v1").replace("//127.0.0.1", "//localhost")


def _given(table: Any) -> Any:
    if isinstance(table, dict):
        return {key: _given(each) for key, each in table.items() if each is not None}
    return table
