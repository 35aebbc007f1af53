"""The agent: a model, a store, tools and extensions."""

import logging
import math
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_args, overload

from msgspec.structs import replace

from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.extensions.compaction import Compaction
from lodger.extensions.permissions import Permissions
from lodger.extensions.retry import Retry
from lodger.models.model import Model
from lodger.models.providers import resolve_model
from lodger.runtime.commands import Command
from lodger.runtime.ids import new_id
from lodger.runtime.inputs import Said, text_of
from lodger.runtime.journal import Listener
from lodger.runtime.result import Result
from lodger.runtime.session import Session
from lodger.runtime.setup import Setup
from lodger.runtime.threads import run_sync
from lodger.runtime.toolbox import Offer, Toolbox
from lodger.runtime.tools import Tool
from lodger.stores import Store
from lodger.stores.opening import open_store

if TYPE_CHECKING:
    from typing_extensions import TypeForm

T = TypeVar("T")


class Agent:
    """Holds no conversation itself, so one agent serves any number of sessions at once.

    model: a `Model`, or a name such as "openai/some-model" or "local".
    instructions: text or a `Path`, added to our short system prompt. `system_prompt` replaces that.
    extensions: `Permissions`, `Compaction` and `Retry` are added unless you give your own.
    store: a `Store` or the path of a SQLite file. By default sessions are kept in memory.
    only_tools: the names of the tools and tool sets to keep, out of all that are offered.
    show_tools: the names of hidden tools and tool sets to show directly.
    auto_approve: approve whatever a person would be asked to. Denials still hold.
    answer_within: the seconds after which an unanswered approval or question counts as no. With 0, none pauses.
    side_model: a cheaper one for summaries and other side work.
    watchdog: the seconds without progress after which a turn's work is stopped, and the turn paused. 0 is never.
    secrets: values to mask and to keep from commands, besides the model's key.
    """

    def __init__(
        self,
        model: Model | str,
        *,
        instructions: str | Path = "",
        system_prompt: str | None = None,
        tools: Iterable[Offer] = (),
        extensions: Iterable[object] = (),
        store: Store | str | os.PathLike[str] | None = None,
        thinking: Thinking | None = None,
        only_tools: Collection[str] | None = None,
        show_tools: Collection[str] = (),
        auto_approve: bool = False,
        answer_within: float | None = None,
        side_model: Model | str | None = None,
        watchdog: float = 600,
        secrets: Iterable[str] = (),
    ) -> None:
        _check_lists(
            tools=tools, extensions=extensions, secrets=secrets, only_tools=only_tools or (), show_tools=show_tools
        )
        _check_seconds(answer_within=answer_within or 0, watchdog=watchdog)
        if thinking not in (None, *get_args(Thinking)):
            raise UsageError(f"thinking is one of {', '.join(get_args(Thinking))}, not {thinking!r}.")
        if isinstance(instructions, Path):
            instructions = text_of(expanded(instructions))
        if not isinstance(instructions, str) or not isinstance(system_prompt, str | None):
            raise UsageError("instructions and system_prompt are text.")
        self.model, side = _as_model(model), None if side_model is None else _as_model(side_model)
        self.store = store if isinstance(store, Store) else open_store(store)
        given = tuple(extensions)
        defaults = [
            kind() for kind in (Permissions, Compaction, Retry) if not any(isinstance(each, kind) for each in given)
        ]
        self._others = [*filter(None, [side]), *(model for each in given for model in getattr(each, "models", ()))]
        self._setup = Setup(
            model=self.model,
            side_model=side,
            store=self.store,
            toolbox=Toolbox([*(getattr(each, "tools", ()) for each in given), tools], only_tools, show_tools),
            extensions=(*given, *defaults),
            instructions=instructions,
            system_prompt=system_prompt,
            thinking=thinking,
            auto_approve=auto_approve,
            answer_within=answer_within,
            watchdog=watchdog or math.inf,
            secrets=frozenset(secrets).union(*(getattr(each, "secrets", ()) for each in (*self.models, *given))),
        )
        self._setup.check()

    @property
    def commands(self) -> Mapping[str, Command]:
        return self._setup.commands

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._setup.toolbox.offered

    @property
    def models(self) -> Sequence[Model]:
        """Its own, and every other that it calls."""
        return self.model, *self._others

    @property
    def secrets(self) -> frozenset[str]:
        return self._setup.secrets

    def with_model(self, model: Model, thinking: Thinking | None = None) -> Self:
        """An agent that shares all else with this one, down to its background commands."""
        other = copy(self)
        other.model = model
        other._setup = replace(self._setup, model=model, thinking=thinking, secrets=self._setup.secrets | model.secrets)
        return other

    def session(self, id: str | None = None, *, folder: str | None = None, scope: str = "") -> Session:
        """The session with this id, or a new one. It is stored, under `folder`, when something is first said.

        `scope` names the person or group whose it is. Memory and recall never reach from one scope into another.
        """
        return Session(self._setup, new_id() if id is None else id, folder, scope)

    @overload
    async def run(self, prompt: Said, *, deps: Any = None, on_event: Listener | None = None) -> Result[str]: ...
    @overload
    async def run(
        self, prompt: Said, *, output: "TypeForm[T]", deps: Any = None, on_event: Listener | None = None
    ) -> Result[T]: ...
    async def run(
        self, prompt: Said, *, output: Any = None, deps: Any = None, on_event: Listener | None = None
    ) -> Result[Any]:
        """One turn in a new session. To go on with it, use `agent.session(result.session_id)`."""
        session, result = self.session(), None
        try:
            result = await session.run(prompt, output=output, deps=deps, on_event=on_event)
        finally:
            if not (result and result.status == "paused"):
                await session.close()
        if result.status in ("failed", "paused"):  # or a script that only prints the output would stop in silence
            why = result.reason or f"It waits for a person: {result.pending[0].reason} See result.pending."
            logging.getLogger("lodger").warning("The turn is %s. %s", result.status, why)
        return result

    @overload
    def run_sync(self, prompt: Said, *, deps: Any = None) -> Result[str]: ...
    @overload
    def run_sync(self, prompt: Said, *, output: "TypeForm[T]", deps: Any = None) -> Result[T]: ...
    def run_sync(self, prompt: Said, *, output: Any = None, deps: Any = None) -> Result[Any]:
        return run_sync(self.run(prompt, output=output, deps=deps))

    async def close(self) -> None:
        """Ends background commands, connections and a local model. The agent can still be used afterwards."""
        async with AsyncExitStack() as stack:  # each is closed even if one fails
            stack.push_async_callback(self.store.close)
            for model in self.models:
                stack.push_async_callback(model.close)
            for id in self._setup.opened:
                stack.push_async_callback(self.session(id).close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


def _as_model(model: Model | str) -> Model:
    if not isinstance(model, Model | str):
        raise UsageError(f"The model must be a name or a lodger.models.Model, not {model!r}.")
    return resolve_model(model) if isinstance(model, str) else model


def _check_lists(**values: object) -> None:
    for name, value in values.items():
        if isinstance(value, str) or not isinstance(value, Iterable):
            raise UsageError(f"{name} takes a list, even of one.")


def _check_seconds(**values: object) -> None:
    for name, value in values.items():
        if not (isinstance(value, int | float) and 0 <= value < 1e10):
            raise UsageError(f"{name} is a number of seconds, not {value!r}.")
