"""What virtual files and cloud sandboxes need of the layers above, which they can't import."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, Protocol

from lodger.core.masking import Mask
from lodger.core.state import State


class _Record(Protocol):
    @property
    def key(self) -> str: ...

    @property
    def value(self) -> Any: ...


class Records(Protocol):
    async def get(self, namespace: str, key: str) -> _Record | None: ...

    async def put(self, namespace: str, key: str, value: Any) -> int: ...

    async def delete(self, namespace: str, key: str) -> None: ...

    async def scan(self, namespace: str, prefix: str = "") -> Sequence[_Record]: ...


class HasRecords(Protocol):
    """A `Store`."""

    @property
    def records(self) -> Records: ...


class _Info(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def created(self) -> float: ...


class SessionContext(Protocol):
    """A `Context`."""

    mask: Mask

    @property
    def state(self) -> State: ...

    @property
    def store(self) -> HasRecords: ...

    async def info(self) -> _Info: ...

    async def save(self, topic: str, data: Any) -> None: ...


class SessionHandle(Protocol):
    """A `Session`."""

    async def state(self) -> State: ...

    def hold(self, *, create: bool = False) -> AbstractAsyncContextManager[SessionContext]: ...
