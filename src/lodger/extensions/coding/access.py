"""What the coding tools' calls need, for `Permissions` to rule on."""

import re
import shlex
from typing import Any

from msgspec.structs import replace

from lodger.core.deltas import Notice
from lodger.environments.environment import Environment, is_within
from lodger.environments.sandbox import checked_domain
from lodger.extensions.coding.place import Place, explained
from lodger.extensions.coding.workspace import Workspace
from lodger.extensions.permissions import Permissions, is_wary
from lodger.extensions.permissions.needs import Site, command_needs
from lodger.extensions.permissions.outward import through_tool, to_site
from lodger.runtime.context import Context
from lodger.runtime.extension import Ask, Deny, Need
from lodger.runtime.tools import ToolError

UNCONFINED = "Commands run with all your rights, so the risky ones ask first."
_NO_SHELL = "Nothing may change now, and there is no read-only sandbox to run commands in. Use ls, glob, grep and read."
_NO_WAY_OUT = "Nothing may change now, so no command leaves the read-only sandbox."


class Access:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._ways_out: set[tuple[str, str | None, str]] = set()  # a session, its call, and a path that was ruled on

    async def to_read(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        try:
            place = await self._workspace.locate_to_read(context, arguments["path"])
        except ToolError as refusal:
            return [Need("read", default=Deny(str(refusal)))]
        self._workspace.stay(context).last_ruled_on = context, place
        need = (await self._workspace.site(context)).need("read", place.path, place.as_written)
        return await self._in_project(context, [need])

    async def place_to_read(self, context: Context, name: str) -> Place:
        """The file that was just ruled on. Finding it again would cost a remote machine two more exchanges."""
        stay = self._workspace.stay(context)
        if stay.last_ruled_on and stay.last_ruled_on[0] is context:  # each call has a context of its own
            place, stay.last_ruled_on = stay.last_ruled_on[1], None
            if place.stat and place.name == name:
                return place
        return await self._workspace.locate_to_read(context, name)

    async def to_write(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        try:
            place = await self._workspace.locate(context, arguments["path"])
        except ToolError as refusal:
            return [Need("write", default=Deny(str(refusal)))]
        site, own = await self._workspace.site(context), self._workspace.stay(context).own
        (need,) = await self._in_project(context, [site.need("write", place.path, place.as_written)])
        if (await self._workspace.desk(context)).draft and (await self._workspace.barrer(context))(place.path):
            return [replace(need, default=Deny(f"A subagent may not change {place.name}. Say so in your answer."))]
        match own.may_write(place.path):
            case False if own.outside():
                self._ways_out.add((context.session_id, context.call_id, place.path))
                reason = need.default.reason if need.default else f"{place.path} is beyond what the sandbox may change."
                return [replace(need, default=Ask(reason, firm=True))]
            case None if not (need.default or is_within(place.path, site.folder)):
                return [replace(need, default=Ask(f"{place.path} is outside the project."))]
        return [need]

    def way_to(self, context: Context, place: Place) -> Place:
        """A write leaves the sandbox only for the very path that was ruled on as lying beyond it."""
        if (way := (context.session_id, context.call_id, place.path)) not in self._ways_out:
            return place
        self._ways_out.remove(way)
        return replace(place, environment=self._workspace.stay(context).own.outside() or place.environment)

    async def to_run(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        try:
            leaving = arguments.get("outside_sandbox", False)
            environment = await (self.read_only(context, leaving) if context.is_read_only else self.started(context))
            domains = [checked_domain(each) for each in arguments.get("domains", ())]
        except (ToolError, ValueError) as problem:
            return [Need("bash", default=Deny(str(problem)))]
        site = await self._workspace.site(context)
        needs = await script_needs(arguments["command"], site, environment, leaving, domains)
        return await self._in_project(context, needs + await _sending(arguments["command"], site, environment, needs))

    async def open_network(self, context: Context, named: list[str]) -> tuple[str, ...]:
        """The domains of a command that is about to start. Those that it names have passed the gate."""
        permissions, stay = context.find(Permissions) or Permissions(), self._workspace.stay(context)
        if is_wary(context):
            lasting, for_turn = await permissions.allowed_recipients(context)
            stay.restrict([*lasting, "*"] if context.auto_approve else lasting, for_turn)
        stay.admit(map(_without_port, named))
        return (*named, *await permissions.allowed_domains(context))

    async def started(self, context: Context) -> Environment:
        """Only starting it shows whether the sandbox works, and what is asked depends on that."""
        stay = self._workspace.stay(context)
        with explained("The environment could not start"):
            await stay.prepare().containment()
        self.warn(context)
        return stay.own

    async def read_only(self, context: Context, leaving: bool) -> Environment:
        """Only an environment's own word that it holds commands to that will do."""
        if leaving:
            raise ToolError(_NO_WAY_OUT)
        stay = self._workspace.stay(context)
        stay.prepare()
        try:
            containment = await stay.read_only.containment()
        except OSError as error:
            raise ToolError(f"{_NO_SHELL} ({error.strerror or error})") from error
        if not (containment and containment.is_read_only):
            raise ToolError(_NO_SHELL)
        return stay.read_only

    def warn(self, context: Context) -> None:
        stay = self._workspace.stay(context)
        if stay.own.warning != stay.warned_of:
            stay.warned_of = stay.own.warning
            context.emit(Notice(f"{stay.own.warning} {UNCONFINED}"))

    async def must_leave(self, context: Context, script: str) -> bool:
        is_wanted = not context.is_read_only and is_outward(script, await self._workspace.site(context))
        return is_wanted and (await self.started(context)).outside() is not None

    async def _in_project(self, context: Context, needs: list[Need]) -> list[Need]:
        """Rules name the project's files, so a file in a copy is ruled on as its original."""
        desk, site = await self._workspace.desk(context), await self._workspace.project_site(context)

        def original(need: Need) -> Need:
            moved = site.need(need.kind, *map(desk.in_project, (need.subject, *need.spellings)))
            return moved if moved.default else replace(moved, default=need.default)

        needs = [original(need) if need.folders and desk.originals else need for need in needs]
        return [self._unless_lent(context, need) for need in needs]

    def _unless_lent(self, context: Context, need: Need) -> Need:
        """A protected folder's protection ends at what is lent out of it."""
        is_lent = need.kind == "read" and need.default and self._workspace.loans(context).path_of(need.subject)
        return replace(need, default=None) if is_lent else need


def is_outward(script: str, site: Site) -> bool:
    """Such as `git push`, which needs the credentials that a sandbox hides. Trying it inside would waste a step."""
    steps = site.steps(script)
    is_only_that = all(step.is_inert or step.needs_outside for step in steps)
    return is_only_that and any(step.needs_outside and (step.risk or step.is_plain) for step in steps)


async def script_needs(
    script: str, site: Site, environment: Environment, leaving: bool = False, domains: list[str] | None = None
) -> list[Need]:
    leaving = leaving and environment.outside() is not None
    site = replace(site, is_contained=not leaving and await environment.containment() is not None)
    needs = [*command_needs(script, site, leaving=leaving), *(Need("domain", each) for each in domains or ())]
    for number, need in enumerate(needs):
        if need.kind == "domain" and not (leaving or environment.may_reach(need.subject)):
            ask = Ask(f"It would reach {shlex.quote(need.subject)}, which is a new domain.", firm=True)
            needs[number] = replace(need, default=ask)
    return needs


async def _sending(script: str, site: Site, environment: Environment, needs: list[Need]) -> list[Need]:
    """Where nothing holds the network, any command but the plainest could send anything anywhere."""
    # A domain that is new is a firm question already.
    sends = [to_site(_without_port(need.subject), firm=False) for need in needs if need.kind == "domain"]
    doubtful = [step.text for step in site.steps(script) if not step.only_looks]
    if any(need.kind == "outside" for need in needs):
        return [*sends, *map(through_tool, doubtful)]
    containment = await environment.containment()
    return [*sends, through_tool("bash")] if doubtful and not (containment and containment.holds_network) else sends


def _without_port(host: str) -> str:
    return re.sub(r":\d+$", "", host)
