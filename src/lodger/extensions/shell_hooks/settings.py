"""The `[hooks]` table. Its names are Claude Code's, so that a configuration can be carried over."""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct

_Seconds = Annotated[float, Meta(gt=0, le=3_600)]
_MAX_COMMAND_CHARACTERS = 10_000


class Hook(Struct, frozen=True, forbid_unknown_fields=True):
    """What is left out is taken from the table around it."""

    command: str  # a script for bash
    type: Literal["command"] = "command"  # there is no other
    timeout: _Seconds | None = None  # if not that of the table around it
    sandboxed: bool | None = None  # if not as in the table around it


class HookTable(Struct, frozen=True, forbid_unknown_fields=True):
    """One `command`, or several `hooks`, for the tools that `matcher` names."""

    # Tools' names, as in `Edit|Write`, or a regular expression found in the name. Empty or `*` is all.
    matcher: str = ""
    command: str | None = None  # a script for bash
    hooks: tuple[Hook, ...] = ()  # several commands instead
    type: Literal["command"] = "command"  # there is no other
    timeout: _Seconds = 60  # seconds
    sandboxed: bool = False  # run it where the model's commands run

    def __post_init__(self) -> None:
        if (self.command is None) == (not self.hooks):
            raise ValueError("Give either `command` or `hooks`")
        for hook in self.listed():
            if not 0 < len(hook.command.strip()) <= _MAX_COMMAND_CHARACTERS or "\0" in hook.command:
                raise ValueError(f"A command has 1 to {_MAX_COMMAND_CHARACTERS:,} characters, and no NUL")
        try:
            self.matches("")
        except re.error as error:
            raise ValueError(f"The matcher {self.matcher!r} is not a regular expression: {error}") from error

    def listed(self) -> list[Hook]:
        """Its hooks, with nothing left out."""
        return [
            Hook(
                hook.command,
                timeout=hook.timeout or self.timeout,
                sandboxed=self.sandboxed if hook.sandboxed is None else hook.sandboxed,
            )
            for hook in self.hooks or [Hook(self.command or "")]
        ]

    def matches(self, tool: str) -> bool:
        if self.matcher in ("", "*"):
            return True
        if re.fullmatch(r"[\w|, -]+", self.matcher):
            return tool in re.findall(r"[\w-]+", self.matcher)
        return bool(re.search(self.matcher, tool))


class HookSettings(Struct, frozen=True, forbid_unknown_fields=True):
    PreToolUse: tuple[HookTable, ...] = ()  # before a call runs or is asked about
    PostToolUse: tuple[HookTable, ...] = ()  # after a call that did not fail
    Stop: tuple[HookTable, ...] = ()  # when the model has finished

    def __bool__(self) -> bool:
        return bool(self.PreToolUse or self.PostToolUse or self.Stop)
