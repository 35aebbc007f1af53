"""The `skill` tool, and the curator's daily round."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from lodger.core.deltas import Notice
from lodger.core.errors import LodgerError, UsageError
from lodger.extensions.permissions import is_wary
from lodger.extensions.skills.library import Library, View
from lodger.extensions.skills.skill import FILE_NAMES, Skill, text_of
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Need
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import Tool

if TYPE_CHECKING:
    from lodger.extensions.learning.shelf import Shelf


async def scope_of(context: Context) -> str:
    return (await context.root.info()).scope


class Editor:
    """`use` notes that a session has loaded a skill, and gives what there is to say about that."""

    def __init__(self, library: Library, hold: bool, use: Callable[[Context, View, Skill], Awaitable[str]]) -> None:
        self._library, self._hold, self._use = library, hold, use
        self.tool = Tool(self.skill, needs=self._needs, when_read_only="also")

    @property
    def shelf(self) -> Shelf:
        from lodger.extensions.learning.shelf import Shelf

        if not self._library.own:
            raise UsageError("These skills can't be changed, since Skills was given no `own` folder.")
        return Shelf(self._library.own)

    async def skill(
        self,
        context: Context,
        action: Literal["show", "create", "edit", "archive"],
        name: Annotated[str, "Such as release-notes"],
        description: Annotated[str, "What it does, and when to use it"] = "",
        text: Annotated[str, "The instructions in Markdown, or what replaces old_text"] = "",
        old_text: Annotated[str, "In an edit, the one passage to replace"] = "",
        file: Annotated[str, "Or references/NAME.md"] = "SKILL.md",
    ) -> str:
        """Show a skill, or save a way of working for later sessions. Edit a skill rather than make one much like it."""
        from lodger.extensions.skills.changing import Order, notice, texts_for

        scope = await scope_of(context)
        if action == "show":
            return await self._shown(context, self._library.view(scope), name, file)
        order, shelf = Order(action, name, description, text, old_text, file), self.shelf
        hold = self._hold or await self._is_unasked_and_a_persons(context, self._library.view(scope).skills.get(name))
        change = await shelf.change(
            context, order.summary, lambda: texts_for(order, self._library.view(scope), shelf), hold=hold
        )
        context.emit(notice(change))
        return "It is held until the user accepts it." if change.status == "held" else "Done, for later sessions."

    async def curate(self, context: Context, view: View) -> None:
        """If a day has passed since the last time."""
        has_written = any(skill.mark for skill in view.skills.values())
        if not (view.home and has_written and _is_first_today(view.home / ".curated")):
            return
        from lodger.extensions.skills.changing import notice
        from lodger.extensions.skills.curator import curate

        try:
            for change in await in_thread(lambda: curate(view, self.shelf, context.session_id, self._hold)):
                context.emit(notice(change))
        except LodgerError as error:
            context.emit(Notice(f"Unused skills were not archived. {error}"))

    async def _is_unasked_and_a_persons(self, context: Context, skill: Skill | None) -> bool:
        """In a review nobody is asked. One edit that a person allowed does not make their skill the agent's."""
        return bool(skill and skill.mark != "wrote" and (await context.info()).parent)

    async def _shown(self, context: Context, view: View, name: str, file: str) -> str:
        from lodger.extensions.skills.changing import checked_reference

        skill = view.get(name)
        if file not in FILE_NAMES:
            return text_of(f"{skill.folder}/{checked_reference(file)}")
        return f"{skill.text()}{await self._use(context, view, skill)}"

    async def _needs(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        from lodger.extensions.skills.changing import Order, texts_for

        order = Order(**arguments)
        # After outside content the change is held for a person in any case, and once is enough to ask.
        verdict: Ask | Deny | None = None if is_wary(context) else Ask(f"{order.summary}, for later sessions?")
        if order.action == "show":
            verdict = None
        elif context.parent or context.is_read_only:
            verdict = Deny(context.why_read_only or "A subagent may not change skills. Say so in your answer.")
        else:
            try:  # here, so that nobody is asked to approve what would fail
                texts_for(order, self._library.view(await scope_of(context)), self.shelf)
            except LodgerError as error:
                verdict = Deny(f"Nothing was changed. {error}")
        return [Need("skill", f"{order.action} {order.name}", verdict)]


def _is_first_today(stamp: Path) -> bool:
    with suppress(OSError):
        if not stamp.exists() or stamp.stat().st_mtime < time.time() - 86_400:
            stamp.touch()
            return True
    return False
