"""What each role may do, unless the settings say otherwise."""

from collections.abc import Mapping

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from lodger.profile.service_settings import RoleName, RolesSettings
from lodger.runtime.commands import Command

_LOOKING = ("read", "ls", "glob", "grep")
_WORKING = (*_LOOKING, "write", "edit", "delete", "bash", "jobs", "task", "send_file")
_KEEPING = ("memory", "pages", "recall", "schedule")
_GUESTS = {"help", "start", "new", "stop", "retry", "approve", "deny", "answer", "whoami", "usage", "context", "voice"}
_MEMBERS = _GUESTS | {"resume", "name", "compact", "memory", "search", "skill", "jobs", "tasks", "tree", "fork"}
_MEMBERS |= {"undo", "redo"}
_OF_TERMINALS = {"copy", "export", "quit", "reload", "trust"}
RANKS: tuple[RoleName, ...] = ("webhook", "guest", "member", "owner")


class Role(Struct, frozen=True):
    name: RoleName
    tools: tuple[str, ...] | None  # None is all
    per_day: float  # USD
    requests_per_day: int  # to models whose price is unknown
    environment: str | None = "files"
    model: str | None = None
    may_approve: bool = False

    def lists(self, tool_or_set: str) -> bool:
        return self.tools is None or tool_or_set in self.tools


_DEFAULTS = (
    Role("owner", None, 20, 5_000, environment=None, may_approve=True),
    Role("member", (*_WORKING, *_KEEPING, "questions"), 2, 500),
    Role("guest", (), 0.25, 100),
    Role("webhook", _LOOKING, 1, 200),
)


def roles_of(settings: RolesSettings) -> dict[RoleName, Role]:
    return {role.name: replace(role, **to_builtins(getattr(settings, role.name))) for role in _DEFAULTS}


def commands_for(role: RoleName, commands: Mapping[str, Command]) -> dict[str, Command]:
    names = {"owner": commands.keys() - _OF_TERMINALS, "member": _MEMBERS}.get(role, _GUESTS)
    return {name: command for name, command in commands.items() if name in names}


def lesser(one: RoleName, other: RoleName) -> RoleName:
    return min(one, other, key=RANKS.index)
