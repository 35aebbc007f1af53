"""What commands, paths and plain tools need, and what is decided about that when no rule speaks."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.paths import expanded
from lodger.environments.environment import is_temporary, is_within, is_within_any
from lodger.environments.ignoring import lies_ignored
from lodger.extensions.permissions.outward import through_tool
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Need
from lodger.runtime.threads import resolved
from lodger.runtime.tools import Tool

if TYPE_CHECKING:
    from lodger.extensions.shell_reading import Step

_INSTRUCTIONS = ("agents.md", "claude.md", "soul.md", "skill.md")
_SKILLS = ("/.agents/skills/", "/.claude/skills/")
_RUNS_AT_START = ("/.lodger/", "/.mcp.json/")
_RUNS_WITH_GIT = ("/.git/hooks/", "/.git/config/")


class Site(Struct, frozen=True):
    """Where a call takes effect. Paths are resolved."""

    folder: str
    home: str
    protected: tuple[str, ...] = ()
    guarded: tuple[str, ...] = ()
    is_contained: bool = False

    def hides(self, path: str) -> bool:
        return _is_under(path, self.protected)

    def need(self, kind: str, path: str, *spellings: str) -> Need:
        """To "read" or to "write" a path."""
        need = Need(kind, path, spellings=spellings, folders=(self.folder, self.home))
        if self.hides(path):
            return replace(need, default=Deny(f"{path} is Lodger's own, and protected."))
        return _guarded(need, self) if kind == "write" else need

    def steps(self, script: str) -> Sequence[Step]:
        from lodger.extensions.shell_reading import read_script

        return read_script(script, self.folder, self.home)


def here() -> Site:
    return Site(os.path.realpath("."), os.path.realpath(Path.home()))


async def needs_of(tool: Tool, context: Context, arguments: dict[str, Any]) -> list[Need]:
    """Never empty, so that a rule which names only the tool has something to match."""
    if tool.needs:
        needs = list(await resolved(tool.needs(context, tool.parse(arguments))))
    else:
        needs = await _guessed_needs(tool, arguments)
    if tool.approval:
        needs.append(Need(tool.name, default=Ask(f"{tool.name} needs approval.")))
    needs = needs or [Need(tool.name)]
    return [*needs, through_tool(tool.name)] if tool.outward else needs


def command_needs(script: str, site: Site, *, leaving: bool = False) -> list[Need]:
    """`leaving` is for a script that asks to run outside the sandbox."""
    needs = []
    for step in site.steps(script):
        default: Ask | Deny | None = None
        if step.risk and step.risk.level == "floor":
            default = Deny(f"{step.risk.reason} No approval allows that.")
        elif step.risk and (step.risk.level == "always" or not site.is_contained):
            default = Ask(step.risk.reason)
        elif lost := next((path for path in step.removes if lies_ignored(Path(path), Path(site.folder))), None):
            default = Ask(f"It deletes {lost}, which git ignores, so no checkpoint has a copy.")
        subject = step.text if step.is_plain else script.strip()  # the rest of the script says what it does
        need = Need("bash", step.text, default, step.spellings, step.is_opaque, f"bash({subject})")
        needs.append(need)
        if leaving:
            needs.append(replace(_leaving(subject), subject=step.text, spellings=step.spellings, exact=step.is_opaque))
        needs += [site.need("read", path) for path in step.names]
        needs += [_shell_write(path, site) for path in step.writes]
        needs += [Need("domain", host) for host in step.hosts]
    return [_leaving(script)] if leaving and not needs else needs


def reads_outside(steps: Sequence[Step]) -> bool:
    """Whether their text shows that they may print a stranger's words."""
    return any(step.hosts or step.text.startswith(("gh ", "glab ")) for step in steps)


def _leaving(command: str) -> Need:
    ask = Ask("It would run outside the sandbox, with all your rights.", firm=True)
    return Need("outside", command, ask, grant=f"outside({command})")


def _shell_write(path: str, site: Site) -> Need:
    need, is_in_project = site.need("write", path), is_within(path, site.folder)
    if is_temporary(f"{path}/") and not is_in_project and isinstance(need.default, Ask) and not need.default.firm:
        return replace(need, default=None)  # a copy of an instruction file
    if need.default or site.is_contained or is_in_project or is_temporary(f"{path}/") or is_within(path, "/dev"):
        return need
    return replace(need, default=Ask(f"{path} is outside the project."))


def _is_under(path: str, folders: tuple[str, ...]) -> bool:
    """On macOS, and on Windows's drives, names that differ only in case are one file."""
    return is_within_any(path.casefold(), tuple(map(str.casefold, folders)))


def _guarded(need: Need, site: Site) -> Need:
    """Files that steer or extend the agent outlast the session, so a person sees each change to them."""
    for path in (need.subject, *need.spellings):
        name = path.removeprefix(f"{site.folder}/")
        folded = f"/{name.casefold()}/"
        if any(part in folded for part in _RUNS_AT_START) or _is_under(path, site.guarded):
            ask = Ask(f"{name} is part of a project's settings and extensions, which can run code.", firm=True)
            return replace(need, default=ask, exact=True, grant="")
        if any(part in folded for part in _RUNS_WITH_GIT):
            return replace(need, default=Ask(f"{name} decides what git runs."), exact=True)
        if posixpath.basename(folded[:-1]) in _INSTRUCTIONS or any(part in folded for part in _SKILLS):
            return replace(need, default=Ask(f"{name} gives instructions to every later session."), exact=True)
    return need


async def _guessed_needs(tool: Tool, arguments: dict[str, Any]) -> list[Need]:
    """Rules must hold for a tool that says nothing of itself too, such as one that replaces `bash`."""
    if tool.name == "bash" and isinstance(arguments.get("command"), str):
        return command_needs(arguments["command"], here())
    paths = await resolved(tool.paths(arguments)) if tool.paths else []
    if tool.name in ("read", "write", "edit") and isinstance(arguments.get("path"), str):
        paths = paths or [arguments["path"]]
    if not paths:
        return []
    site, kind = here(), "read" if tool.read_only or tool.name == "read" else "write"
    written = [posixpath.normpath(posixpath.join(site.folder, expanded(each))) for each in paths]
    return [site.need(kind, os.path.realpath(path), path) for path in written]
