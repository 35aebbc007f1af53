"""The `memory` tool, the pages behind it, and their part of the prompt."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from lodger.core.deltas import Notice
from lodger.core.errors import LodgerError, UsageError
from lodger.core.masking import MASK
from lodger.core.paths import located
from lodger.core.text import clip, one_line
from lodger.extensions.learning.shelf import Shelf
from lodger.extensions.memory import pages
from lodger.extensions.memory.entries import Action, edited
from lodger.extensions.memory.pages import PageName
from lodger.extensions.memory.places import project_folder, scope_folder
from lodger.runtime.commands import Command, Invocation
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import ToolError, ToolSet, tool

_HEADINGS = {"user": "What you remember about the user", "notes": "Your notes on this work"}
_HELD = "These changes wait for the user's consent. They may be wrong, so don't act on them, and don't make them again:"
_MAX_HELD_SHOWN = 20


class Memory(Extension):
    """Two short files in `folder` that every session starts with, about the user and the work, and pages of notes.

    hold: every change waits until a person accepts it.
    user_limit, notes_limit: in characters.
    """

    for_subagents = False

    def __init__(
        self, folder: str | Path, *, hold: bool = False, user_limit: int = 1_375, notes_limit: int = 2_200
    ) -> None:
        if min(user_limit, notes_limit) < 1:
            raise UsageError("A memory's limit is a number of characters above zero.")
        self.shelf = Shelf(located(folder))
        self._hold = hold
        self._limits = {"user": user_limit, "notes": notes_limit}
        longer = ToolSet("pages", [self.search_pages, self.read_page, self.write_page], "your longer notes")
        self.tools = [self.memory, longer]
        self.tool_set = ToolSet("memory", [self.memory, self.search_pages, self.read_page, self.write_page])
        self.commands = [Command(self._memory)]

    def files(self, scope: str = "", folder: str | None = None) -> dict[str, str]:
        """For "user" and "notes", the path within the shelf for a session of this scope that works in this folder."""
        return {"user": f"{scope_folder(scope)}user.md", "notes": f"{project_folder(scope, folder)}notes.md"}

    async def prompt(self, context: Context) -> str:
        info, sections = await context.info(), []
        for target, path in self.files(info.scope, info.folder).items():
            try:
                if text := (self.shelf.read(path) or "").strip():  # a person may have written past the limit
                    sections.append(f"{_HEADINGS[target]}:\n{clip(text, 4 * self._limits[target])}")
            except LodgerError as error:
                context.emit(Notice(f"This session goes without a part of its memory: {error}"))
        return "\n\n".join(sections)

    async def summary(self, context: Context) -> str:
        """For a review: the two files as they are now, and the changes to them that are held."""
        info = await context.info()
        held = await in_thread(partial(self.shelf.held, self.files(info.scope, info.folder).values()))
        lines = "".join(f"\n- {change.summary}" for change in held[-_MAX_HELD_SHOWN:])
        return "\n\n".join(filter(None, [await self.prompt(context), lines and _HELD + lines]))

    @tool(outward=False)
    async def memory(
        self,
        context: Context,
        action: Action,
        target: Literal["user", "notes"],
        text: str = "",
        old_text: Annotated[str, "A part of the entry to replace or remove"] = "",
    ) -> str:
        """Keep a short fact for later sessions: the user's preferences, or notes on this work. Never progress."""
        info = await context.info()
        path, limit = self.files(info.scope, info.folder)[target], self._limits[target]
        verb = {"add": "Remembered", "replace": "Now remembers", "remove": "Forgot"}[action]
        edit = partial(edited, action=action, text=text, old_text=old_text, limit=limit)
        return await self._change(context, f"{verb}: {one_line(text or old_text, 200)}", path, edit, text)

    @tool(read_only=True, repeatable=True)
    async def search_pages(self, context: Context, query: str = "") -> str:
        """Search your longer notes on this work, or list them."""
        return await in_thread(partial(pages.search, self.shelf, await self._pages(context), query))

    @tool(read_only=True, repeatable=True)
    async def read_page(self, context: Context, name: PageName) -> str:
        """Read a page of your notes."""
        if (text := self.shelf.read(f"{await self._pages(context)}{name}.md")) is None:
            raise ToolError(f"There is no page {name}.")
        return text

    @tool(outward=False)
    async def write_page(self, context: Context, name: PageName, text: Annotated[str, Meta(max_length=50_000)]) -> str:
        """Keep a note that is too long for memory, or replace one. Empty text removes it."""
        path, summary = f"{await self._pages(context)}{name}.md", f"{'Wrote' if text else 'Removed'} the page {name}"
        return await self._change(context, summary, path, lambda _: text or None, text)

    async def _memory(self, invocation: Invocation) -> str:
        """Show what is remembered. `lodger memory` shows how it came to be."""
        scope, folder = await invocation.session.whose()
        shown = ((_HEADINGS[target], self.shelf.read(path)) for target, path in self.files(scope, folder).items())
        return (
            "\n\n".join(f"**{heading}**\n\n{text}" for heading, text in shown if text) or "Nothing is remembered yet."
        )

    async def _pages(self, context: Context) -> str:
        info = await context.info()
        return f"{project_folder(info.scope, info.folder)}pages/"

    async def _change(
        self, context: Context, summary: str, path: str, edit: Callable[[str], str | None], text: str
    ) -> str:
        if MASK in context.mask(text):
            raise ToolError("Nothing was saved: a secret does not belong in memory.")
        change = await self.shelf.change(
            context, summary, lambda: {path: edit(self.shelf.read(path) or "")}, hold=self._hold
        )
        if change.status == "held":
            context.emit(Notice(f"Held for you: {change.summary} (lodger memory accept {change.id})"))
            return "It is held until the user accepts it."
        context.emit(Notice(f"{change.summary} (lodger memory revert {change.id})"))
        return "Saved. Later sessions will start with it."
