"""The extension itself: the listing in the prompt, the commands, and what happens when a skill is read."""

import os
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from lodger.core.content import Call, Text
from lodger.core.errors import UsageError
from lodger.core.events import ToolResult
from lodger.core.paths import expanded
from lodger.extensions.coding import Coding
from lodger.extensions.coding.lending import Lender
from lodger.extensions.front_matter import split_front_matter
from lodger.extensions.learning.triggers import SKILL_OPENING
from lodger.extensions.skills import listing
from lodger.extensions.skills.editor import Editor, scope_of
from lodger.extensions.skills.library import BUILT_IN, Library, View
from lodger.extensions.skills.skill import TOOLS_FILE, Skill
from lodger.runtime.commands import Command, Invocation, Send
from lodger.runtime.context import Context
from lodger.runtime.extension import Deny, NextTool
from lodger.runtime.threads import in_thread
from lodger.runtime.toolbox import GrowingSet
from lodger.runtime.tools import Tool, Wait

_READ = "skills.read:"  # and the name of a skill that has tools


class Skills(Lender):
    """The skills in `folders`, of which a later one wins. `Skills.BUILT_IN` is the folder of Lodger's own.

    Give only folders that you trust, since a skill may bring code. List this extension first, so that a command of
    another wins over a skill of the same name.

    own: where the agent writes skills. Without it, it can't.
    hold: its changes wait until a person accepts them.
    """

    BUILT_IN = BUILT_IN

    def __init__(self, *folders: str | Path, own: str | Path | None = None, hold: bool = False) -> None:
        self.library = Library([_absolute(each) for each in folders], None if own is None else _absolute(own))
        self.editor = Editor(self.library, hold, self._use)
        self._views: dict[str, View] = {}  # the latest of each open session
        self._brought: dict[str, list[Tool]] = {}  # by skill
        tools = [self.editor.tool, Tool(self.find_skills, read_only=True, repeatable=True)]
        self.tool_set = GrowingSet("skills", tools, "search, write and edit skills", self._tools_for)
        self.tools = [self.tool_set]

    @cached_property
    def at_start(self) -> View:
        """The owner's skills, when they were first asked for."""
        return self.library.view()

    @property
    def commands(self) -> list[Command]:  # type: ignore[override]
        """Every scope sees this list, so it has no word that the agent wrote. `/skill` loads those too."""
        named = (
            Command(
                partial(self._send, name), name=name, description="A skill." if each.mark else each.description[:100]
            )
            for name, each in self.at_start.skills.items()
            if each.mark != "wrote"
        )
        return [*named, Command(self._skill, usage="NAME [TASK]")]

    async def summary(self, context: Context) -> str:
        """A bounded list of the skills that this session's scope has now."""
        return listing.for_review(self.library.view(await scope_of(context)))

    async def find_skills(self, context: Context, query: str) -> str:
        """Search all skills by what they do. Gives their paths, to read."""
        return listing.search(self.library.view(await scope_of(context)), query)

    def lent(self, context: Context) -> Collection[str]:
        view = self._views.get(context.session_id)
        return view.folders if view else ()

    def guarded(self) -> Sequence[str]:
        return [*self.library.sources, *map(os.path.realpath, self.at_start.links)]

    async def open(self, context: Context) -> None:
        view = await self._look(context)
        for name in _read_in(context) & view.skills.keys() - self._brought.keys():
            with suppress(UsageError):  # reading the skill again tells why
                await self._bring(view.skills[name])

    async def close(self, context: Context) -> None:
        self._views.pop(context.session_id, None)

    async def prompt(self, context: Context) -> str | None:
        if "skill" in context.model.profile.without_tools:
            return None
        is_fresh = not context.state.briefing and context.session_id in self._views  # it was opened a moment ago
        view = self._views[context.session_id] if is_fresh else await self._look(context)
        return listing.for_prompt(view, "read its file" if context.find(Coding) else "get it with the tool `skill`")

    async def gate(self, context: Context, call: Call) -> Deny | None:
        for name, tools in self._brought.items():
            if context.tool in tools and name not in _read_in(context):
                return Deny(f"Read the skill {name} before you use its tools.")
        return None

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        result, path = await proceed(), str(call.arguments.get("path"))
        if call.name != "read" or not path.lower().endswith("skill.md") or isinstance(result, Wait) or result.is_error:
            return result
        coding, view = context.find(Coding), self._views.get(context.session_id) or await self._look(context)
        skill = view.at(str(Path(coding.folder if coding else "", expanded(path))))
        note = await self._use(context, view, skill) if skill else ""
        return replace(result, parts=(*result.parts, Text(note))) if note else result

    async def on_stop(self, context: Context) -> None:
        """Upkeep waits until the answer is out."""
        if not (context.parent or context.is_read_only) and (view := self._views.get(context.session_id)):
            self.library.catalogue.save()
            await self.editor.curate(context, view)

    async def _skill(self, invocation: Invocation) -> Send:
        """Load a skill by its name."""
        if not (words := invocation.text.split(maxsplit=1)):
            raise UsageError("Name the skill: /skill NAME [TASK]. `lodger skills list` shows them.")
        return await self._send(words[0], replace(invocation, text="".join(words[1:])))

    async def _send(self, name: str, invocation: Invocation) -> Send:
        async with invocation.session.hold(create=True) as context:
            view = await self._look(context)
            skill = view.get(name)
            body, note = split_front_matter(skill.text())[1].strip(), await self._use(context, view, skill)
        task = "" if "$ARGUMENTS" in body else invocation.text
        body = body.replace("$ARGUMENTS", invocation.text)
        return Send(f"{SKILL_OPENING}{name}, whose files are in {skill.folder}:\n\n{body}{note}\n\n{task}".strip())

    async def _look(self, context: Context) -> View:
        view = self._views[context.session_id] = self.library.view(await scope_of(context))
        return view

    async def _use(self, context: Context, view: View, skill: Skill) -> str:
        if self not in context.find_all(Skills):  # a review only looks at it
            return ""
        view.note_use(skill)
        notes = [_about_scripts(skill, context.find(Coding))]
        if Path(skill.folder, TOOLS_FILE).exists():
            try:
                names = ", ".join(tool.name for tool in await self._bring(skill))
                await context.save(_READ + skill.name, True)
                notes.append(f"This skill's tools can now be found with find_tools: {names}.")
            except UsageError as error:
                notes.append(str(error))
        return "".join(f"\n[{note}]" for note in notes if note)

    async def _bring(self, skill: Skill) -> list[Tool]:
        from lodger.extensions.skills.brought import load_tools

        tools = self._brought[skill.name] = await in_thread(partial(load_tools, skill))
        return tools

    def _tools_for(self, context: Context | None) -> list[Tool]:
        names = self._brought.keys() & _read_in(context) if context else self._brought
        return [tool for name in sorted(names) for tool in self._brought[name]]


def _about_scripts(skill: Skill, coding: Coding | None) -> str:
    if not (coding and coding.environment.has_shell and Path(skill.folder, "scripts").is_dir()):
        return ""
    if not coding.environment.shares_project:
        return "Commands can't see this skill's folder. To run a script of it, read that and write a copy."
    return f"Commands find its scripts in {os.path.realpath(skill.folder)}/scripts."


def _read_in(context: Context) -> set[str]:
    return {topic.removeprefix(_READ) for topic in context.state.saved if topic.startswith(_READ)}


def _absolute(folder: str | Path) -> Path:
    if not isinstance(folder, str | Path):
        raise UsageError(f"Skills takes folders one by one, as in Skills('a', 'b'), not {folder!r}.")
    return Path(os.path.abspath(expanded(folder)))  # noqa: PTH100
