"""What the shared code needs of a database. Statements take `?` or `:name`."""

from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeVar

T = TypeVar("T")
NO_LIMIT = 2**62


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    def execute(self, statement: str, values: Any = (), /) -> Rows: ...


class Database(Protocol):
    """`work` may run more than once, beside other transactions, and sees what they commit."""

    async def read(self, work: Callable[[Any], T]) -> T: ...
    async def write(self, work: Callable[[Any], T]) -> T: ...

    async def erase(self, work: Callable[[Any], object]) -> None:
        """A write that leaves as little trace of what it deletes as the database allows."""
