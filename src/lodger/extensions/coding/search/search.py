"""One search, from its starting place to the lines of its result."""

import asyncio
import posixpath
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from lodger.core.text import decode, is_binary, printable
from lodger.extensions.coding.desk import Desk
from lodger.extensions.coding.limits import Limits, start_of
from lodger.extensions.coding.place import Place, explained
from lodger.extensions.coding.search.matcher import matcher
from lodger.extensions.coding.search.patterns import Glob
from lodger.extensions.coding.search.ripgrep import candidates
from lodger.extensions.coding.search.walk import Walk
from lodger.extensions.coding.workspace import Workspace
from lodger.extensions.permissions import Permissions
from lodger.runtime.context import Context
from lodger.runtime.tools import ToolError

_MAX_RESULTS = 1_000
_MAX_SECONDS = 30
_MAX_FILE_BYTES = 10_000_000
_FIRST_CHUNK = 64 * 1024


class Search:
    def __init__(
        self, workspace: Workspace, context: Context, desk: Desk, start: Place, walk: Walk, limits: Limits
    ) -> None:
        self._workspace = workspace
        self._context = context
        self._desk, self._start, self._walk = desk, start, walk
        self._limits = limits
        self._seconds = min(limits.seconds, _MAX_SECONDS)

    @classmethod
    async def at(cls, path: str, workspace: Workspace, context: Context, limits: Limits) -> "Search":
        start, desk = await workspace.locate(context, path), await workspace.desk(context)
        await start.must_exist()
        walk = Walk(context, desk.files, desk.folder, await workspace.hider(context))
        return cls(workspace, context, desk, start, walk, limits.within(context))

    async def report(self, lines: AsyncGenerator[str], if_none: str) -> str:
        found: list[str] = []
        try:
            async with asyncio.timeout(self._seconds), aclosing(lines):
                async for line in lines:
                    found.append(f"{line}\n")
                    if len(found) > _MAX_RESULTS:
                        break
        except TimeoutError:
            self._note(f"The search was stopped after {self._seconds:g} s. Give a narrower path or a simpler pattern.")
        page = start_of(text := "".join(found), min(_MAX_RESULTS, self._limits.lines), self._limits.size)
        if page != text:
            self._note(f"There are more than these {len(page.splitlines()):,}. Search more narrowly.")
        notes = " ".join(self._walk.notes) if self._walk.notes or found else if_none
        return page + f"[{notes}]" if notes else page.removesuffix("\n")

    async def names(self) -> AsyncGenerator[str]:
        if not self._is_in_folder:
            raise ToolError(f"{self._start.name} is not a folder.")
        with explained(self._start.name):
            names = await self._walk.names(self._start.path)
        for name in names:
            if await self._may_show(posixpath.join(self._start.path, name)):
                yield printable(name)

    async def files(self, pattern: str) -> AsyncGenerator[str]:
        async for path in self._paths(pattern):
            if await self._may_show(path):
                yield self._name_of(path)

    async def lines(self, pattern: str, among: str, ignore_case: bool) -> AsyncGenerator[str]:
        async with matcher(pattern, ignore_case, self._seconds) as match:
            is_free = await self._needs_no_asking()
            paths = [path async for path in self._paths(among) if is_free(path)]
            stay = self._workspace.stay(self._context)
            if stay.own.has_shell and not self._desk.files.has_mounts_at(self._start.path):
                project = (await self._workspace.project_site(self._context)).folder
                paths = await candidates(stay.prepare(), project, paths, pattern, ignore_case, self._seconds)
            for path in paths:
                await asyncio.sleep(0)
                if text := await self._text(path):
                    for number, line in await match(text, _MAX_RESULTS + 1):
                        yield f"{self._name_of(path)}:{number}:{line}"

    @property
    def _is_in_folder(self) -> bool:
        return bool(self._start.stat and self._start.stat.kind == "folder")

    async def _paths(self, pattern: str) -> AsyncGenerator[str]:
        if not self._is_in_folder:
            yield self._start.path
            return
        glob, prefix = Glob(pattern or "**"), posixpath.join(self._start.path, "")
        async for path in self._walk.below(self._start.path):
            if glob.matches(path.removeprefix(prefix)):
                yield path

    async def _text(self, path: str) -> str:
        with suppress(OSError):
            if not (stat := await self._walk.plain_file(path)):
                return ""
            if is_binary(data := await self._desk.files.read(path, _FIRST_CHUNK)):
                return ""
            return decode(data if stat.size <= _FIRST_CHUNK else await self._desk.files.read(path, _MAX_FILE_BYTES))
        return ""

    async def _needs_no_asking(self) -> Callable[[str], bool]:
        """A file that a rule asks about is left out, unless the same rule was asked about for this call."""
        site, policies = await self._workspace.project_site(self._context), self._context.find_all(Permissions)

        def rules_on(path: str) -> set[str]:
            need = site.need("read", self._desk.in_project(path))
            return {ruling.rule for each in policies if (ruling := each.rule_on("read", need)).verdict}

        approved = rules_on(self._start.path)
        return lambda path: rules_on(path) <= approved

    async def _may_show(self, path: str) -> bool:
        return not (self._workspace.shared.shares_project and await self._walk.is_refused(path))

    def _name_of(self, path: str) -> str:
        return printable(path.removeprefix(posixpath.join(self._desk.folder, "")))

    def _note(self, text: str) -> None:
        self._walk.notes[text] = None
