"""The way from a path as the model wrote it to a file that a tool may touch."""

import os
import posixpath
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from lodger.core.globs import any_covers
from lodger.environments.environment import Boundary, Environment, is_within
from lodger.environments.local import Local
from lodger.environments.walls import Walls
from lodger.extensions.coding.barriers import Barriers, WalledSite
from lodger.extensions.coding.desk import Desk, absolute
from lodger.extensions.coding.drafts.draft import draft_of
from lodger.extensions.coding.drafts.overlay import Overlay
from lodger.extensions.coding.lending import Loans
from lodger.extensions.coding.place import Place, explained, is_store
from lodger.extensions.coding.stay import Stay, scratch_of
from lodger.extensions.permissions import Permissions
from lodger.extensions.permissions.needs import Site
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask
from lodger.runtime.tools import ToolError


class Workspace:
    """A project's folder in its environment, and the paths that are out of bounds."""

    def __init__(
        self,
        environment: Environment,
        folder: str,
        barriers: Barriers,
        workspaces_of: "Callable[[Context], list[Workspace]]",
    ) -> None:
        """`workspaces_of` gives those of a session's agent."""
        self.folder = folder
        self.shared = environment
        self._workspaces_of = workspaces_of
        self._barriers = barriers
        self._stays: dict[str, Stay] = {}

    def stay(self, context: Context) -> Stay:
        if parent := self._host_of(context):
            while above := self._host_of(parent):
                parent = above
            return self._stays.get(parent.session_id) or self.stay(parent)
        if context.session_id not in self._stays:
            scratch, site = scratch_of(context), Site(self.folder, os.path.realpath(Path.home()))
            protected, guarded, walls = self._all_barriers(context)
            boundary = Boundary(
                self.folder,
                str(scratch.path),
                hidden=(*protected, *map(str, context.store.files), *_denied(context, "read", site)),
                read_only=(*guarded, *self.loans(context).guarded(), *_denied(context, "write", site)),
                denied_domains=tuple(_denied(context, "domain", site)),
                lent=partial(self.loans(context).for_commands, _denied(context, "read", site)),
                walls=tuple(walls),
            )
            self._stays[context.session_id] = Stay(self.shared, scratch, boundary, context)
        stay = self._stays[context.session_id]
        stay.context = context
        return stay

    def loans(self, context: Context) -> Loans:
        protected, _, walls = self._all_barriers(context)
        return Loans(context, self.folder, (*protected, *walls, *map(str, context.store.files)))

    async def leave(self, context: Context) -> None:
        if stay := self._stays.pop(context.session_id, None):
            await stay.end(may_resume=context.state.turn.is_open)

    async def desk(self, context: Context) -> Desk:
        stay = self.stay(context)
        desk = Desk((await self.project_site(context)).folder, stay.view)
        for each in self._lineage(context):
            if not (draft := draft_of(each)) or draft.outcome is not None:
                continue
            if draft.folder:
                stay.drafts_folder()  # which we must hold, after a restart too
                desk = Desk(draft.folder, desk.files, (*desk.originals, desk.folder), draft)
            else:
                overlay = Overlay(desk.files, desk.folder if stay.own.has_shell else "/", each)
                desk = Desk(desk.folder, overlay, desk.originals, draft)
        return desk

    async def site(self, context: Context) -> Site:
        return replace(await self.project_site(context), folder=(await self.desk(context)).folder)

    async def project_site(self, context: Context) -> Site:
        stay = self.stay(context)
        if stay.site is None:
            with explained(self.folder):
                folder, home = await stay.own.resolve(self.folder), await stay.own.resolve("~")
            real: Callable[[str], str] = posixpath.normpath if stay.own.is_virtual else os.path.realpath
            protected, guarded, _ = self._all_barriers(context)
            hidden = (*map(real, protected), *map(str, context.store.files))
            guarded = [*map(real, (*guarded, *self.loans(context).guarded()))]
            # A virtual path names nothing on this machine. There, whatever mounts a real folder keeps the walls.
            walls = Walls() if stay.own.is_virtual else Walls.of(replace(stay.boundary, folder=folder))
            stay.site = WalledSite(folder, home, hidden, tuple(guarded), walls=walls)
        return stay.site

    async def hider(self, context: Context) -> Callable[[str], bool]:
        """Tells whether a resolved path is protected, or a rule denies reading it."""
        site, desk = await self.project_site(context), await self.desk(context)
        denied = _denied(context, "read", site)

        def is_hidden(path: str) -> bool:
            path = desk.in_project(path)
            return site.hides(path) or any_covers(denied, path)

        return is_hidden

    async def barrer(self, context: Context) -> Callable[[str], bool]:
        """Tells whether changing a resolved path is denied, or takes a person. A merge has nobody to ask."""
        from lodger.environments.guards import Guards
        from lodger.environments.sandbox.defaults import login_files

        site, desk, hides = await self.project_site(context), await self.desk(context), await self.hider(context)
        stay = self.stay(context)
        controls = [*Guards(stay.boundary).read_only(), *login_files()] if self.shared.shares_project else []
        denied = (*controls, "/**/.git", *_denied(context, "write", site))

        def is_barred(path: str) -> bool:
            path = desk.in_project(path)
            default = site.need("write", path).default
            return hides(path) or any_covers(denied, path) or (isinstance(default, Ask) and default.firm)

        return is_barred

    async def locate(self, context: Context, name: str) -> Place:
        """Raises `ToolError` if the path is protected, by whatever name it is reached."""
        desk, site = await self.desk(context), await self.project_site(context)
        with explained(name):
            path = await desk.files.resolve(desk.absolute(name))
            if is_within(path, "/tmp") and not is_within(path, site.folder):
                self.stay(context).prepare()  # which is where a sandbox keeps its own
            is_hidden = site.hides(desk.in_project(path))
            stat = None if is_hidden else await desk.files.stat(path)
        if is_hidden or is_store(context, stat):
            raise ToolError(f"{name} is protected: the file tools never read or change it.")
        return Place(desk.files, path, name, posixpath.normpath(desk.absolute(name)), stat)

    async def locate_to_read(self, context: Context, name: str) -> Place:
        """What is lent is read on this machine, whatever the environment."""
        if not (path := self.loans(context).path_of(name)):
            return await self.locate(context, name)
        with explained(name):
            stat = await Local().stat(path)
        return await self.locate(context, name) if is_store(context, stat) else Place(Local(), path, name, name, stat)

    async def paths(self, arguments: dict[str, Any]) -> list[str]:
        """What a call touches, so that the driver keeps two calls on one file apart."""
        path, resolver = absolute(str(arguments.get("path") or "."), self.folder), self._resolver()
        return [(await self.resolved(resolver, path) if resolver else posixpath.normpath(path)).rstrip("/")]

    @staticmethod
    async def resolved(environment: Environment, path: str) -> str:
        with suppress(OSError, ValueError):  # the tool will say what is wrong with it
            return await environment.resolve(path)
        return path

    def _resolver(self) -> Environment | None:
        """Asking the shared environment would start a login or a container that no session owns, and so none ends."""
        if self.shared.is_virtual:
            return self.shared
        if self.shared.shares_project and not self.shared.has_mounts_at("/"):
            return Local()
        if self.shared.is_per_session:  # and asking another session's would wake it
            return None
        return next((stay.own for stay in self._stays.values()), None)

    def _all_barriers(self, context: Context) -> Barriers:
        """A subagent that is another agent is bound by its parents' too."""
        barriers, ancestor = self._barriers, context
        while ancestor.parent:
            ancestor = ancestor.parent
            for theirs in self._workspaces_of(ancestor):
                if theirs is not self:
                    barriers = barriers.joined(theirs._barriers)
        return barriers

    def _host_of(self, context: Context) -> Context | None:
        """The parent whose stay it shares. A subagent that is an agent of its own may have other files or rules."""
        parent = context.parent
        if not parent or self not in self._workspaces_of(parent):
            return None
        return parent if parent.find_all(Permissions) == context.find_all(Permissions) else None

    def _lineage(self, context: Context) -> list[Context]:
        """The children from the stay's owner down to this one."""
        return [*self._lineage(parent), context] if (parent := self._host_of(context)) else []


def _denied(context: Context, kind: str, site: Site) -> list[str]:
    return [pattern for each in context.find_all(Permissions) for pattern in each.denied(kind, site)]
