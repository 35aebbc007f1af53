"""Settings, and the keys that go with them."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import replace

from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.core.masking import secret_variables
from lodger.extensions.mcp.mcp_json import plain_name, server_of
from lodger.extensions.permissions.rules import parse_rules
from lodger.importing.belonging import Belonging, Destination, Found, Left, Presence
from lodger.importing.reading import text_in, variables_of
from lodger.profile.editing import change_settings, set_secret
from lodger.profile.setting_keys import Key, dotted
from lodger.profile.settings import Settings
from lodger.service.schedule.when import zone_of
from lodger.service.trial import check_channel_settings

_THINKING = {"none": "off", "false": "off", "xhigh": "max"} | {level: level for level in get_args(Thinking)}


class Secret(Belonging):
    kind = "key"

    def __init__(self, name: str, value: str) -> None:
        self.name = name
        self._value = value

    async def presence(self, destination: Destination) -> Presence:
        destination.secrets.add(self._value)
        presence = _presence(destination.variables.get(self.name) or None, self._value)
        if presence == "other":
            destination.contested.add(self.name)
        return presence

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
        if name := next(self._contested(destination), None):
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

    def _contested(self, destination: Destination) -> Iterator[str]:
        """The variables from which it would take a key of ours in place of theirs."""
        for name, key in self._keys.items():
            if (destination.variables.get(name) or key) != key or (os.environ.get(name) or key) != key:
                yield name
        named = re.findall(r"\w+", str(self._value))
        for name in sorted(destination.contested):
            if name in named or (self._path[0] == "channels" and name.startswith(f"{self._path[1].upper()}_")):
                yield name

    def _check(self, destination: Destination) -> None:
        """What would otherwise fail at every start."""
        match self._path:
            case ("model" | "side_model",):
                destination.check_model(self._value)
                if destination.lacks_key(self._value):
                    self.note = f"There is no key for {self._value} yet. Run: lodger setup"
            case ("fallback",):
                for model in self._value:
                    destination.check_model(model)
            case ("service", "timezone"):
                zone_of(self._value)
            case ("permissions", _):
                parse_rules(self._value)
            case ("channels", name):
                check_channel_settings(name, self._value, destination.variables, destination.home / "config.toml")


def thinking(level: object) -> Found:
    if level not in (None, ""):
        yield Setting(("thinking",), _THINKING.get(str(level).lower(), level))


def variables_in(file: Path, *settings: Path, taken: Collection[str]) -> Found:
    """Of a .env file: the keys, and whatever else the files of `settings` name. Those `taken` come with a provider."""
    variables = {name: value for name, value in variables_of(file).items() if name not in taken}
    wanted = secret_variables(variables).keys() | set(re.findall(r"\w+", " ".join(map(text_in, settings))))
    wanted -= {"SUDO_PASSWORD"}  # no command of ours is given it
    yield from (Secret(name, value) for name, value in variables.items() if name in wanted)
    yield from unused(file.name, variables, wanted)


def unused(file: str, table: Mapping[Any, Any] | None, used: Collection[str]) -> Found:
    if names := [name for name in map(str, table or ()) if name not in used and not name.startswith(("_", "$"))]:
        yield Left("setting", file, f"Not carried over: {', '.join(names)}.")


def mcp_server(name: str, entry: dict[str, Any], only: list[str] | None = None, hides_tools: bool = False) -> Found:
    """`only` lists the tools to offer. A server of which some are hidden comes disabled, as it would offer all."""
    server = server_of({"type": entry.get("transport")} | entry, None)
    if only:
        server = replace(server, tools=only)
    note = ""
    if hides_tools:
        server = replace(server, enabled=False)
        note = "Some of its tools were hidden, so it is disabled. List the others in `tools`."
    yield Setting(("mcp", plain_name(name)), server, note)


def _presence(here: object, there: object) -> Presence:
    return "absent" if here is None else "same" if here == there else "other"
