"""What a tool or a hook may know and do."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from msgspec.structs import replace

from lodger.core.content import Call
from lodger.core.deltas import Delta, Notice, ToolOutput
from lodger.core.errors import UsageError
from lodger.core.events import (
    Answered,
    Cancel,
    Compacted,
    Consulted,
    ImagesRemoved,
    Input,
    Letter,
    Paused,
    Reply,
    ResultsClipped,
    Saved,
    ToolResult,
)
from lodger.core.masking import Mask
from lodger.core.render import Prompt
from lodger.core.state import READ_ONLY, CallState, State
from lodger.models.model import Model, ModelError
from lodger.runtime.ids import new_id
from lodger.runtime.journal import Journal, with_call_ids
from lodger.runtime.waking import is_served, wake
from lodger.stores.store import SessionInfo, Store

if TYPE_CHECKING:
    from typing_extensions import TypeVar as DefaultingTypeVar

    from lodger.runtime.session import Session
    from lodger.runtime.setup import Setup
    from lodger.runtime.toolbox import Offer
    from lodger.runtime.tools import Tool, Wait

    Deps = DefaultingTypeVar("Deps", default=Any)
else:
    Deps = TypeVar("Deps")

T = TypeVar("T")
Appendable = Input | Compacted | Consulted | ImagesRemoved | ResultsClipped | Paused | Saved
Consult = Callable[[Prompt, str, Model], Awaitable[Reply]]
Use = Callable[[str, dict[str, Any]], Awaitable["ToolResult | Wait"]]


class Context(Generic[Deps]):
    """A view of one session. A tool gets it through an argument of this type, which the model never sees.

    Write it as `Context[Shop]` for `deps` to be typed.
    """

    def __init__(self, setup: Setup, journal: Journal, consult: Consult, call: CallState | None = None) -> None:
        self.session_id: str = journal.session
        self.store: Store = journal.store
        self.model: Model = setup.model
        self.side_model: Model = setup.side_model or setup.model
        self.secrets: frozenset[str] = setup.secrets
        self.mask: Mask = setup.mask
        self.auto_approve: bool = setup.auto_approve
        self.tool: Tool | None = None  # of the call, from when its arguments are final
        self.call_id = call.call.id if call else None
        asked = call.asked if call and call.asked and call.asked.kind == "question" else None
        self.relayed: Answered | None = call.answer if call and call.asked and call.asked.via else None
        self.parent: Context | None = setup.parent  # in a subagent
        self.depth: int = setup.parent.depth + 1 if setup.parent else 0
        self.answer: str | None = call.answer.text if asked and call and call.answer else None
        self.wait_state: Any = asked.state if asked else None
        self._setup = setup
        self._journal = journal
        self._consult = consult
        self._use: Use | None = None  # while a tool runs
        self._loop = asyncio.get_running_loop()

    @property
    def state(self) -> State:
        return self._journal.state

    @property
    def deps(self) -> Deps:
        """What the caller gave `run` or `resume`. It is not logged."""
        return cast(Deps, self.parent.deps if self.parent else self._journal.deps)

    @property
    def root(self) -> Context:
        """That of the session which talks to a person."""
        return self.parent.root if self.parent else self

    @property
    def has_read_outside(self) -> bool:
        """A subagent has if its parent has, since its parent wrote its prompt."""
        return self.state.has_read_outside or bool(self.parent and self.parent.has_read_outside)

    @property
    def why_read_only(self) -> str:
        return self.state.saved.get(READ_ONLY) or (self.parent.why_read_only if self.parent else "")

    @property
    def is_read_only(self) -> bool:
        return bool(self.why_read_only)

    async def set_read_only(self, reason: str | None) -> None:
        """Refuses every call that may change something, here and in subagents, for this reason. None ends that."""
        await self.save(READ_ONLY, reason)

    async def info(self) -> SessionInfo:
        """The session's title, folder and scope."""
        if info := await self.store.log.info(self.session_id):
            return info
        raise UsageError(f"Session {self.session_id} has been deleted.")

    def follow(self, later: Context) -> None:
        """For one that outlives its run, as a subagent's parent does: from now on it is part of the later run."""
        self._journal = later._journal

    def find_all(self, kind: type[T]) -> list[T]:
        return list(self._setup.extensions_of(kind))

    def find(self, kind: type[T]) -> T | None:
        """The agent's first extension of this class."""
        return next(iter(self.find_all(kind)), None)

    async def append(self, *events: Appendable) -> None:
        """Commits these events: all of them or none."""
        for event in events:
            if not isinstance(event, Appendable):
                raise UsageError(f"Only the driver may append {type(event).__name__}.")
        await self._journal.append(*events)

    async def save(self, topic: str, data: Any) -> None:
        """Logs JSON data, to be found in `state.saved[topic]`. It branches and resumes with the session."""
        await self.append(Saved(topic, data))

    async def tell(self, text: str) -> None:
        """Adds a note for the model's next step, without asking for a reply."""
        await self.append(Input.of(text, delivery="quiet", author="lodger", automatic=True))

    async def wake(self, text: str) -> None:
        """For news that comes between turns. If the service serves the session, this begins a turn. Else it is told."""
        if not await is_served(self.store, self.session_id):
            await self.tell(text)
            return
        said, head = self.mask(Input.of(text, author="background", automatic=True)), (await self.info()).head
        await self.store.log.post(self.session_id, Letter(new_id(), said))
        await wake(self.store, self.session_id, head)

    async def consult(self, prompt: Prompt, purpose: str, model: Model | None = None) -> Reply:
        """A call that is retried and counted, and stays out of the conversation.

        By default it goes to the side model, and if that fails to the session's own.
        """
        if model is None and self.side_model is not self.model:
            try:
                return await self._consult(prompt, purpose, self.side_model)
            except ModelError as error:
                if error.kind == "overflow":
                    raise
                self.emit(Notice(f"{error} Asking {self.model.name} instead."))
        return await self._consult(prompt, purpose, model or self.model)

    async def call(self, name: str, arguments: dict[str, Any]) -> None:
        """In `before_step` or `on_stop`: makes a call in the model's place. It is run and logged like any, ungated."""
        if self.state.round:
            raise UsageError("A call can be made in the model's place only while none is open.")
        await self._journal.commit(with_call_ids(Reply.of(Call(name, arguments)), self.state.head + 1))

    async def use(self, name: str, arguments: dict[str, Any]) -> ToolResult | Wait:
        """In a tool: calls another. That is gated and logged, but the model is not shown it.

        Return a `Wait` as it is. Once it is answered the tool is entered again, and must make the same calls in the
        same order: those that have finished give their results at once.
        """
        if self._use is None:
            raise UsageError("Only a running tool can use another. In a hook, see `call`.")
        return await self._use(name, arguments)

    def tool_named(self, name: str) -> Tool | None:
        """One that this session may call."""
        return self._setup.toolbox.find(name)

    async def once(self, key: str, action: Callable[[], Any]) -> Any:
        """Runs `action` at most once for this key in this store, and gives its result as JSON, then and later.

        If an earlier run raised or was killed, it raises `OutcomeUnknown` and runs nothing.
        """
        from lodger.runtime.once import once

        return await once(self.store, key, action)

    async def is_addressed(self) -> bool:
        """Whether a steering message waits for the running calls to end."""
        letters = await self.store.log.inbox(self.session_id)
        return any(isinstance(each.content, Input) and each.content.delivery == "steer" for each in letters)

    async def is_cancelling(self) -> bool:
        """Whether a cancellation has come. Waiting input is still logged, but `on_input` has no time for slow work."""
        task = asyncio.current_task()
        if task and task.cancelling():
            return True
        return any(isinstance(each.content, Cancel) for each in await self.store.log.inbox(self.session_id))

    def child(
        self,
        name: str,
        *,
        instructions: str = "",
        model: Model | None = None,
        tools: Sequence[Offer | str] | None = None,
        without: Collection[str] = (),
        like: Session | None = None,
    ) -> Session:
        """A subagent's session, the same one for the same name. Our gates and our budget bind it.

        `tools` has names of ours, by default all, and tools of its own. Or else it is `like` another agent's session.
        """
        from lodger.runtime import children
        from lodger.runtime.session import Session

        if like:
            setup = children.adopted(self._setup, like._setup)
        else:
            setup = children.narrowed(self._setup, instructions, model, tools, without)
        return Session(replace(setup, parent=self, opened=set()), f"{self.session_id}.{name}")

    def aside(
        self, session_id: str, tools: Iterable[Offer], extensions: Iterable[object] = ()
    ) -> AbstractAsyncContextManager[Session]:
        """A passing copy of a session's finished turns. The model gets the same prompt, so that its cache serves.

        Only `tools` can run there, under our gates. It counts against that session's budget, and is then erased.
        """
        from lodger.runtime.asides import aside

        return aside(self._setup, session_id, tools, extensions)

    def expect_silence(self, seconds: float) -> None:
        """Tells the watchdog that work with a deadline of its own may show no progress for this long."""
        self._journal.expect_silence(seconds)

    def emit(self, delta: Delta) -> None:
        """Sends news to whoever watches. Safe to call from a sync tool's thread."""
        try:
            on_loop = asyncio.get_running_loop() is self._loop
        except RuntimeError:
            on_loop = False
        if on_loop:
            self._journal.emit(delta)
        elif not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._journal.emit, delta)

    def progress(self, text: str) -> None:
        """Shows a running tool's output. If the call is cancelled, the end of it becomes the result."""
        self.emit(ToolOutput(self.call_id or "", text))
