"""The one interface through which every capability, ours or yours, joins the loop."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any

from msgspec import Struct

from lodger.core.content import Call
from lodger.core.errors import LodgerError
from lodger.core.events import Input, Reply, ToolResult
from lodger.models.model import Model
from lodger.runtime.commands import Command, Handler
from lodger.runtime.context import Context
from lodger.runtime.tools import Function, Tool, ToolSet, Wait


class Ask(Struct, frozen=True):
    """A gate's verdict: a person must approve this call. If it is `firm`, `--yes` won't do instead."""

    reason: str
    firm: bool = False
    rules: tuple[str, ...] = ()  # what to allow if the person approves it for longer than once


class Deny(Struct, frozen=True):
    """A gate's verdict: this call must not run. The model is given the reason."""

    reason: str


class Pause(LodgerError):
    """Raise this in a hook, or in `around_model` in place of the request, to pause the turn for this reason.

    In a subagent, one that `is_shared` pauses the parent too. Any other ends the task.
    """

    def __init__(self, reason: str, *, is_shared: bool = False) -> None:
        super().__init__(reason)
        self.is_shared = is_shared


class Need(Struct, frozen=True):
    """One thing that a call would do, as rules name it: `kind(subject)`. If no rule decides, `default` does.

    A default that denies is a floor, which no rule lifts.
    """

    kind: str
    subject: str = ""
    default: Ask | Deny | None = None
    spellings: tuple[str, ...] = ()  # of the subject. A rule that denies or asks matches these too
    exact: bool = False  # only a rule that spells it out, with no `*`, allows it
    grant: str | None = None  # the rule that a lasting approval adds, if not `kind(subject)`. "" offers none
    folders: tuple[str, str] | None = None  # if the subject is a path: where `.` and `~` are in a rule
    lasts_turn: bool = False  # any approval of it holds until the turn ends


class ModelRequest(Struct, frozen=True):
    """`purpose` is "step" for the conversation itself, and anything else for a side call."""

    model: Model
    purpose: str = "step"


NextModel = Callable[[ModelRequest], Awaitable[Reply]]
NextRun = Callable[[], Awaitable[None]]
NextTool = Callable[[], Awaitable[ToolResult | Wait]]


class Extension:
    """Any object with some of these members is an extension; subclassing only adds type checks.

    Hooks run in the order of the extensions, so the first `around_` hook is the outermost. They may be
    written without `async`. One instance serves many sessions, and a hook may run again after a crash:
    keep state in `context.save`.
    """

    tools: Sequence[Tool | ToolSet | Function] = ()
    """A tool replaces an earlier extension's tool of the same name."""

    commands: Sequence[Command | Handler] = ()
    """Slash commands, for every surface."""

    models: Sequence[Model] = ()
    """Other models that it calls. The agent masks their keys, and closes them."""

    secrets: Collection[str] = ()
    """Keys of its own, for the agent to mask and to keep from commands."""

    delegated_tools: Sequence[Tool] = ()
    """Those that only its subagents have, so that rules can name them and edited arguments be checked."""

    for_subagents: bool = True
    """False keeps it, and its tools, to the session that talks to a person."""

    binds_subagents: bool = False
    """True gives all its hooks to a subagent that is an `Agent` of its own. A gate always goes along."""

    settings: Any = None
    """JSON that stands for how it was set up. When this changes, a session's prompt is written afresh."""

    def on_tools(self, tools: Mapping[str, Tool]) -> None:
        """An agent is being made with these tools on offer. Raise `UsageError` if the settings don't fit them."""

    async def prompt(self, context: Context) -> str | None:
        """A section of the system prompt. It is frozen until the next compaction or change of settings."""
        return None

    async def open(self, context: Context) -> None:
        """A driver has taken the session."""

    async def close(self, context: Context) -> None:
        """This process is done with the session: let go of whatever was started for it.

        Another process may be driving it by now. Then `context.tell` still works, but nothing can be saved.
        """

    async def on_delete(self, context: Context) -> None:
        """The session is about to be erased: erase what was kept for it outside the store."""

    async def around_run(self, context: Context, proceed: NextRun) -> None:
        """May watch a driver's whole work, until the session rests or waits."""
        await proceed()

    async def on_input(self, context: Context, said: Input) -> Input | None:
        """Returns an input to log in place of this one."""
        return None

    async def before_step(self, context: Context) -> None:
        """May append events before the model is called: compact, remind, pause."""

    async def around_model(self, context: Context, request: ModelRequest, proceed: NextModel) -> Reply:
        """May retry or fall back. Each `proceed` renders the log afresh, and each failure is logged."""
        return await proceed(request)

    async def before_call(self, context: Context, call: Call) -> dict[str, Any] | None:
        """Returns arguments to use in place of the call's. After this they are frozen."""
        return None

    async def gate(self, context: Context, call: Call) -> Ask | Deny | None:
        """None allows the call. The strictest verdict wins, and a gate that raises denies."""
        return None

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        """May watch the call or change its result."""
        return await proceed()

    async def on_stop(self, context: Context) -> str | None:
        """The model has finished. Returns something to tell it, if the turn should go on."""
        return None
