"""Several environments as one tree of files."""

import errno
import posixpath
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.environments.environment import (
    Boundary,
    Command,
    Containment,
    Environment,
    OnOutput,
    Process,
    Stat,
    is_within,
    moved,
)
from lodger.environments.virtual.session import SessionContext
from lodger.environments.walls import Walls


class Mount(Struct, frozen=True):
    """The `folder` of an environment, to be shown at a path of another."""

    environment: Environment
    folder: str = "/"
    read_only: bool = False


class _Route(NamedTuple):
    mount: Mount
    inner: str  # the path as the mount's environment knows it
    outer: str  # and as our callers do


class Mounts(Environment):
    """`base`, with mounts laid over it by path. The deepest one wins. Commands run in `base` and see only it."""

    def __init__(self, base: Environment, mounts: Mapping[str, Mount]) -> None:
        for point, mount in mounts.items():
            if not isinstance(mount, Mount):
                raise UsageError(
                    f"What is mounted at {point} must be wrapped: write Mount({type(mount).__name__}(...))."
                )
            if not point.startswith("/"):
                raise UsageError(f"A mount needs an absolute path, not {point!r}.")
        self.description = base.description
        self.has_shell = base.has_shell
        self.shares_project = base.shares_project
        self.is_virtual = base.is_virtual
        self.is_per_session = base.is_per_session
        self.secrets = base.secrets
        self.base = base
        self._mounts = {posixpath.normpath(point): mount for point, mount in mounts.items()}
        self._owns_base = True
        self._walls: tuple[str, ...] = ()

    @property
    def warning(self) -> str | None:  # type: ignore[override]
        return self.base.warning

    def for_session(self, boundary: Boundary) -> Environment:
        base = self.base.for_session(boundary)
        virtual = {
            point: replace(mount, environment=mount.environment.for_session(boundary))
            for point, mount in self._mounts.items()
            if mount.environment.is_virtual
        }
        if base is self.base and not virtual and not boundary.walls:
            return self
        own = Mounts(base, self._mounts | virtual)
        own._owns_base, own._walls = base is not self.base, Walls.of(boundary).folders
        return own

    def outside(self) -> Environment | None:
        return self.base.outside()

    async def containment(self) -> Containment | None:
        return await self.base.containment()

    def may_write(self, path: str) -> bool | None:
        if not (point := _deepest(self._mounts, path)):
            return self.base.may_write(path)
        return self._mounts[point].environment.is_virtual or None

    def may_reach(self, host: str) -> bool:
        return self.base.may_reach(host)

    def has_mounts_at(self, folder: str) -> bool:
        is_ours = any(is_within(folder, point) or is_within(point, folder) for point in self._mounts)
        return is_ours or self.base.has_mounts_at(folder)

    async def close(self) -> None:
        if self._owns_base:
            await self.base.close()

    async def erase(self, session: SessionContext) -> None:
        await self.base.erase(session)

    async def resolve(self, path: str) -> str:
        return (await self._route(path)).outer

    async def stat(self, path: str) -> Stat | None:
        mount, inner, outer = await self._route(path)
        if await self._ways_to_mounts(outer):
            return Stat("folder")
        return await mount.environment.stat(inner) or (Stat("folder") if outer in await self._points() else None)

    async def read(self, path: str, size: int, offset: int = 0) -> bytes:
        mount, inner, _ = await self._route(path)
        return await mount.environment.read(inner, size, offset)

    async def write(self, path: str, data: bytes) -> None:
        mount, inner, _ = await self._writable(path)
        await mount.environment.write(inner, data)

    async def remove(self, path: str) -> None:
        mount, inner, _ = await self._writable(path)
        await mount.environment.remove(inner)

    async def list(self, path: str, limit: int) -> list[str]:
        mount, inner, outer = await self._route(path)
        names = await self._ways_to_mounts(outer)
        is_ours = names or outer in await self._points()  # so it exists, even if the mounted folder does not yet
        if not is_ours or await mount.environment.stat(inner):
            names.update(await mount.environment.list(inner, limit))
        return sorted(names)[:limit]

    async def spawn(self, command: Command, on_output: OnOutput) -> Process:
        return await self.base.spawn(command, on_output)

    async def _points(self) -> dict[str, Mount]:
        """Resolved like any path, or a second name for the same place would lead past a read-only mount."""
        return {await self.base.resolve(point): mount for point, mount in self._mounts.items()}

    async def _writable(self, path: str) -> _Route:
        if (route := await self._route(path)).mount.read_only:
            raise PermissionError(errno.EROFS, "It is mounted read-only", path)
        return route

    async def _route(self, path: str) -> _Route:
        path, points = await self.base.resolve(path), await self._points()
        point = _deepest(points, path)
        if point is None:
            return _Route(Mount(self.base), path, path)
        mount = points[point]
        folder = await mount.environment.resolve(mount.folder)
        inner = await mount.environment.resolve(moved(path, point, folder))
        if not is_within(inner, folder):
            raise PermissionError(errno.EACCES, "A link leads out of the mounted folder", path)
        if mount.environment.shares_project and Walls(self._walls, openings=(folder,)).hides(inner):
            raise PermissionError(errno.EACCES, "It is protected", path)
        return _Route(mount, inner, moved(inner, folder, point))

    async def _ways_to_mounts(self, folder: str) -> set[str]:
        """The names in a folder that lead to a mount, and so exist even if nothing else put them there."""
        below = (point for point in await self._points() if point != folder and is_within(point, folder))
        return {f"{PurePosixPath(point).relative_to(folder).parts[0]}/" for point in below}


def _deepest(points: Iterable[str], path: str) -> str | None:
    return max((point for point in points if is_within(path, point)), key=len, default=None)
