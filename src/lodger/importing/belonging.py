"""One thing that may come over, and the profile that it comes to."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from sqlite3 import Error as DatabaseError
from typing import Any, ClassVar, Literal

import msgspec
from msgspec import Struct

from lodger.core.errors import LodgerError, UsageError
from lodger.core.masking import Mask, secret_variables
from lodger.models.providers import with_built_in
from lodger.profile.dotenv import read_dotenv
from lodger.profile.editing import read_table
from lodger.profile.settings import Settings, read_settings
from lodger.stores.store import Store

Presence = Literal["absent", "older", "same", "other"]
FAULTS = (LodgerError, OSError, ValueError, DatabaseError, RecursionError)  # what a damaged source can cause


class Destination:
    """`table` and `variables` are config.toml and .env as they will be, so a dry run decides as a real one does."""

    def __init__(self, home: Path, store: Store, scratch: Path, is_dry: bool) -> None:
        read_settings(home / "config.toml")  # so that a mistake of ours is not laid at the source's door
        self.home = home
        self.store = store
        self.scratch = scratch
        self.is_dry = is_dry
        self.table: dict[str, Any] = read_table(home / "config.toml")
        self.variables = read_dotenv(home / ".env")
        self.secrets = set(secret_variables(self.variables).values())
        self.contested: set[str] = set()  # variables that hold one key there and another here

    @property
    def settings(self) -> Settings:
        return msgspec.convert(self.table, Settings)

    @property
    def mask(self) -> Mask:
        return Mask(self.secrets)

    def lacks_key(self, model: str) -> bool:
        provider = with_built_in(self.settings.providers)[model.partition("/")[0]]
        return provider.needs_key and not (provider.keys(self.variables) or provider.keys(os.environ))

    def check_model(self, name: str | None) -> None:
        if name and name.partition("/")[0] not in with_built_in(self.settings.providers):
            raise UsageError(f"Its model {name} is of a provider that Lodger lacks. Run: lodger setup")


class Belonging(ABC):
    """`note` says what was lost of it on the way, or what is yet to do."""

    kind: ClassVar[str]
    name: str
    note: str = ""

    @property
    def key(self) -> str:
        """What tells it from others of its kind, at every import."""
        return self.name

    @abstractmethod
    async def presence(self, destination: Destination) -> Presence:
        """What stands in its place here. It raises `UsageError` if it can't come."""

    @abstractmethod
    async def put(self, destination: Destination) -> None: ...

    def expect(self, destination: Destination) -> None:
        """Notes that it comes, for those after it that depend on it."""


class Left(Struct, frozen=True):
    """Something that stays behind. With `is_fault`, it should have come but can't be read."""

    kind: str
    name: str
    reason: str
    is_fault: bool = False


Found = Iterator[Belonging | Left]


def guarded(kind: str, name: str | Path, found: Iterable[Belonging | Left]) -> Found:
    """So that one damaged file keeps no other from coming."""
    try:
        yield from found
    except FAULTS as error:
        yield Left(kind, str(name), str(error), is_fault=True)
