"""What the cloud sandboxes share: each belongs to one session, and is found again by a name derived from it."""

import asyncio
import errno
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, Self

from lodger.core.errors import UsageError
from lodger.core.masking import Mask
from lodger.core.paths import expanded
from lodger.environments.cloud.background import in_background
from lodger.environments.cloud.link import Link
from lodger.environments.cloud.project import furnish
from lodger.environments.cloud.provider import START_SECONDS, Order, Provider
from lodger.environments.environment import Boundary, Containment
from lodger.environments.remote.base import Remote
from lodger.environments.remote.connection import Connection, Route
from lodger.environments.virtual.session import SessionContext

_IDLE_SECONDS = range(3, 3601)
_COMPLAINT_CHARACTERS = 500


class Cloud(Remote):
    description = "Linux, in a cloud sandbox"
    is_per_session = True
    kind: ClassVar[str]  # also the name of its extra, and of its module here
    key_names: ClassVar[tuple[str, ...]]
    _sdk: ClassVar[str]

    def __init__(
        self,
        image: str | None = None,
        *,
        upload: str | Path | None = None,
        network: bool = False,
        idle: int = 300,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        if image is not None and not (image and image.isprintable() and " " not in image):
            raise UsageError(f"{image!r} can't be the name of an image.")
        if idle not in _IDLE_SECONDS:
            raise UsageError(f"`idle` is from {_IDLE_SECONDS[0]} to {_IDLE_SECONDS[-1]} seconds, not {idle!r}.")
        super().__init__()
        self._image, self._network, self._idle = image, network, idle
        self._upload = None if upload is None else Path(os.path.realpath(expanded(upload)))
        variables = os.environ if variables is None else variables
        self._keys = tuple(variables.get(name, "").strip() for name in self.key_names)
        self.secrets = frozenset(filter(None, self._keys))
        self._title = f"the {self.kind.title()} sandbox"
        self._link: Link | None = None
        self._stray_name = ""  # of a sandbox that belongs to no session, and so is deleted on closing
        self._is_replacement = False

    def for_session(self, boundary: Boundary) -> Self:
        own = super().for_session(boundary)
        own._link, own._stray_name = None, ""
        return own

    async def containment(self) -> Containment:
        """It starts nothing, since that costs money. So this is what the provider is asked for."""
        self._check()
        enforced = ["none of this machine's files, but for a copy of `upload`", "none of our variables or keys"]
        gaps = ["rules that deny a path bind the file tools, but not commands", "no checkpoints"]
        if self._network:
            gaps.append("the network is open, whatever domains are denied")
        else:
            enforced.append("no network")
        return Containment(self.kind, tuple(enforced), tuple(gaps), holds_network=not self._network)

    def may_write(self, path: str) -> bool:
        """What lies outside the project is the sandbox's own."""
        return True

    async def close(self) -> None:
        await super().close()
        if name := self._stray_name:
            self._stray_name = ""
            await self._delete(name)

    async def erase(self, session: SessionContext) -> None:
        try:
            namespace, name = await self._identify(session)
        except UsageError:  # there is no such session
            return
        if await session.store.records.get(namespace, name):
            await self._delete(name)
            await session.store.records.delete(namespace, name)

    async def _route(self) -> Route:
        self._check()
        if self._boundary is None:
            raise OSError(errno.EINVAL, "A cloud sandbox needs a project. Use what `for_session(boundary)` gives.")
        if self._boundary.context:
            name, had_one = await self._record(self._boundary.context())
        else:
            had_one = bool(self._stray_name)
            name = self._stray_name = self._stray_name or f"lodger-{os.urandom(12).hex()}"
        order = Order(name, self._boundary.folder, self._image, self._network, self._idle)
        provider, is_new = await asyncio.wrap_future(in_background(self._start(order)))
        self._is_replacement = is_new and had_one
        self._link = Link(self._title, provider, self._explain)
        return self._link

    async def _furnish(self, connection: Connection) -> None:
        assert self._boundary
        self._news += await furnish(connection, self._boundary, self._upload, self.secrets)
        if self._is_replacement:
            self._news.append("No earlier sandbox of this session was found, so this is a new one, without its files.")

    async def _connect(self) -> Connection:
        if self._connection and self._link and self._link.fell_idle:
            self._connection.why_closed = "it was stopped while idle"
        return await super()._connect()

    def _check(self) -> None:
        if not find_spec(self._sdk):
            raise OSError(errno.ENOSYS, f"{self.kind.title()} takes an extra: pip install 'lodger[{self.kind}]'")
        if not all(key and key.isascii() and key.isprintable() for key in self._keys):
            names = " and ".join(self.key_names)
            raise OSError(errno.EACCES, f"{self.kind.title()} needs {names}, in the profile's .env or the environment")

    async def _identify(self, session: SessionContext) -> tuple[str, str]:
        """Where the sandbox is recorded, and its name. An id alone may recur in another store on the same account."""
        info = await session.info()
        digest = sha256(ascii((info.id, round(info.created * 1000))).encode()).hexdigest()
        return f"sandboxes.{self.kind}", f"lodger-{digest[:24]}"

    async def _record(self, session: SessionContext) -> tuple[str, bool]:
        """Before the sandbox is made, so that `erase` can't miss it. Gives its name, and whether it was recorded."""
        namespace, name = await self._identify(session)
        wanted = {"network": self._network, "folder": self._boundary and self._boundary.folder}
        if not (record := await session.store.records.get(namespace, name)):
            await session.store.records.put(namespace, name, wanted)
        elif changed := next((key for key in wanted if record.value[key] != wanted[key]), None):
            cause = f"This session's sandbox was made with another `{changed}`. Set that back, or start a new session"
            raise OSError(errno.EINVAL, cause)
        return name, record is not None

    async def _start(self, order: Order) -> tuple[Provider, bool]:
        async with self._connected(order, "start") as provider:
            return provider, await provider.start()

    async def _delete(self, name: str) -> None:
        """A provider that is out of reach, or an account that is gone, must not keep a session from being deleted."""

        async def delete() -> None:
            async with self._connected(Order(name, "/", None, False, self._idle), "delete") as provider:
                await provider.delete()
                await provider.close()

        try:
            self._check()
            await asyncio.wrap_future(in_background(delete()))
        except OSError as error:
            logging.getLogger("lodger").warning(
                "%s. Delete %s at %s yourself.", error.strerror, name, self.kind.title()
            )

    @asynccontextmanager
    async def _connected(self, order: Order, verb: str) -> AsyncIterator[Provider]:
        """It closes the provider only on failure."""
        provider: Provider | None = None
        try:
            async with asyncio.timeout(START_SECONDS):
                provider = import_module(f"{__package__}.{self.kind}").PROVIDER(order, self._keys)
                assert provider
                await provider.connect()
                yield provider
        except BaseException as error:
            if provider:
                with suppress(Exception):
                    await provider.close()
            if not isinstance(error, Exception):
                raise
            remedy = f"Check {' and '.join(self.key_names)}, the settings and the provider's dashboard"
            raise OSError(errno.EIO, f"Could not {verb} {self._title}: {self._explain(error)}. {remedy}") from None

    def _explain(self, error: Exception) -> str:
        said = " ".join(Mask(self.secrets)(str(error)).split())[:_COMPLAINT_CHARACTERS].rstrip(".")
        return said or ("no answer in time" if isinstance(error, TimeoutError) else type(error).__name__)
