"""A session with the agent that serves it, assembled with its person's rights."""

import asyncio
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from lodger.conversation.commands import BuiltInCommands
from lodger.core.content import Thinking
from lodger.core.text import mend
from lodger.extensions.coding import Coding
from lodger.extensions.mcp.extension import Mcp
from lodger.models.model import Model
from lodger.profile.assemble import assemble
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.session import Session
from lodger.service.config import Config
from lodger.service.limits import Allowance, Standing
from lodger.service.roles import Role
from lodger.service.seats import Seat


class Terms(Struct, frozen=True):
    """What bounds an agent. `seat` is without the speaker and the model, which may change from turn to turn."""

    seat: Seat
    role: Role
    folder: Path
    guards: tuple[object, ...]  # of the settings


class Resident(Extension):
    """It is one of its agent's extensions too, to see what the others are."""

    for_subagents = False

    def __init__(self, config: Config, id: str, terms: Terms, seat: Seat, extensions: Iterable[object]) -> None:
        self.terms, self.role, self.version = terms, terms.role, config.version
        self.users, self.idle_since, self.is_unused = 0, 0.0, asyncio.Event()
        self.profile = config.profile_at(terms.folder)
        self._config, self._id = config, id
        self._keepers: list[Coding | Mcp] = []
        self._standing = Standing(config, self.role.name)
        self.thinking: Thinking | None
        model, self.thinking = self._chosen(seat)
        self.agent = assemble(
            self.profile,
            model,
            extensions=[self, BuiltInCommands(self), self._standing, Allowance(seat.scope, self.role), *extensions],
            thinking=self.thinking,
            allowed_tools=self.role.tools,
            max_cost=seat.max_cost,
            environment=self.role.environment,
            is_unattended=bool(seat.job),
            secrets=config.secrets,
        )

    @property
    def session(self) -> Session:
        return self.agent.session(self._id, folder=mend(str(self.terms.folder)), scope=self.terms.seat.scope)

    def work_for(self, seat: Seat) -> None:
        """A turn under way keeps its model."""
        self._standing.identity = seat.identity
        if (chosen := self._chosen(seat)) != (self.agent.model, self.thinking):
            self.agent, self.thinking = self.agent.with_model(*chosen), chosen[1]

    @contextmanager
    def in_use(self) -> Iterator[None]:
        self.users += 1
        self.is_unused.clear()
        try:
            yield
        finally:
            self.users, self.idle_since = self.users - 1, time.monotonic()
            if not self.users:
                self.is_unused.set()

    async def open(self, context: Context) -> None:
        self._keepers = [*context.find_all(Coding), *context.find_all(Mcp)]

    async def has_commands(self) -> bool:
        """In the background, or as an MCP server that waits for an answer."""
        return any([await each.is_busy(self._id) for each in self._keepers])

    def _chosen(self, seat: Seat) -> tuple[Model, Thinking | None]:
        profile = self.profile if self.version == self._config.version else self._config.profile_at(self.terms.folder)
        name = seat.model or self.role.model or profile.model_name or "local"
        return profile.model(name), seat.thinking or profile.settings.thinking
