"""What a provider's SDK is asked to do."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from msgspec import Struct

START_SECONDS = 600  # a provider may have to fetch the image first


class Order(Struct, frozen=True):
    """The sandbox that a session wants."""

    name: str
    folder: str
    image: str | None
    network: bool
    idle: int  # seconds after the last sign of life from us, at which the provider is to stop it


class FarShell(ABC):
    """An `sh` that reads its script from stdin."""

    @abstractmethod
    def output(self) -> AsyncIterator[bytes]:
        """Its stdout, to the end."""

    @abstractmethod
    async def write(self, data: bytes) -> None: ...

    @abstractmethod
    async def close_input(self) -> None: ...

    async def keep_alive(self) -> None:
        """Called in place of `write` while there is nothing to write."""


class Provider(ABC):
    """One sandbox, for one start or one deletion. Its methods may raise whatever the SDK does."""

    def __init__(self, order: Order, keys: tuple[str, ...]) -> None:
        self.order = order
        self.keys = keys

    @abstractmethod
    async def connect(self) -> None:
        """Makes the client, and looks for the sandbox by its name."""

    @abstractmethod
    async def start(self) -> bool:
        """Whether it had to be made. One that is running is stopped first, to end what a killed run left in it."""

    @abstractmethod
    async def shell(self) -> FarShell: ...

    @abstractmethod
    async def keep_alive(self) -> None:
        """Sets the provider's timer back."""

    @abstractmethod
    async def stop(self) -> None:
        """It keeps the project's files."""

    @abstractmethod
    async def delete(self) -> None:
        """With its files, if there is one."""

    @abstractmethod
    async def close(self) -> None:
        """Lets go of the client, even if `connect` failed."""
