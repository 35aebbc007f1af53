"""What one session and its children hold in this process: their environment, and their scratch folder."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import AsyncExitStack
from functools import cached_property
from hashlib import sha256

from msgspec.structs import replace

from lodger.core.errors import LodgerError
from lodger.core.globs import covers_host
from lodger.environments.environment import Boundary, Environment
from lodger.environments.local import Local
from lodger.environments.mounts import Mount, Mounts
from lodger.environments.scratch import Scratch
from lodger.extensions.coding.output import Spills
from lodger.extensions.coding.place import Place
from lodger.extensions.permissions import is_wary
from lodger.extensions.permissions.needs import Site
from lodger.runtime.context import Context


def scratch_of(context: Context) -> Scratch:
    store = context.store.files[0] if context.store.files else (os.getpid(), id(context.store))
    return Scratch(sha256(ascii((store, context.session_id)).encode()).hexdigest()[:12])


class Stay:
    def __init__(self, shared: Environment, scratch: Scratch, boundary: Boundary, context: Context) -> None:
        self.context = context  # the owner's latest, since each run has another
        self.boundary = replace(boundary, context=lambda: self.context, may_send=self._may_send, on_reach=self._count)
        self.own = self._view = shared.for_session(self.boundary)
        # What commands may reach after outside content: in any turn, and in the one in which that was last worked out.
        self._lasting: list[str] = []
        self._for_turn: list[str] = []
        self._restricted_in: tuple[str, ...] | None = None
        self.connections = 0  # by which commands may have read outside content
        self.site: Site | None = None
        self.last_ruled_on: tuple[Context, Place] | None = None  # a read, on its way from the gate to the tool
        self.spills = Spills(self._output_folder)
        self.warned_of: str | None = None
        self.holds_work = False  # of a subagent's, which could not be merged
        self.merging = asyncio.Lock()
        self._shared = shared
        self._scratch = scratch
        if not isinstance(self.own, Local):  # there, even reading a file starts it
            self.prepare()

    @property
    def view(self) -> Environment:
        """What the file tools see: the environment, and the long results."""
        if not self.own.is_virtual:
            return self._view
        from lodger.extensions.coding.kept_results import with_results

        return with_results(self.own, self.boundary, self.context)

    async def keep_result(self, data: bytes) -> str:
        if not self.own.is_virtual:
            return self.spills.keep(data)
        from lodger.extensions.coding.kept_results import keep

        return await keep(self.boundary, self.context, data)

    @cached_property
    def read_only(self) -> Environment:
        """A second environment, which was asked to let commands change nothing but their /tmp."""
        return self._shared.for_session(replace(self.boundary, is_read_only=True))

    def prepare(self) -> Environment:
        """Makes the scratch folder, which is put off so that a session which only talks leaves nothing behind."""
        try:
            if self.own is not self._shared and not self.own.is_virtual:
                self._scratch.make()
        except OSError as error:
            raise LodgerError(f"{self._scratch.path} can't be made: {error.strerror}.") from error
        return self.own

    def drafts_folder(self) -> str:
        """Empty if commands run on another machine."""
        if not self._shared.shares_project:
            return ""
        self._scratch.make()
        return self.boundary.drafts

    def restrict(self, lasting: list[str], for_turn: list[str]) -> None:
        self._lasting, self._for_turn = lasting, for_turn
        self._restricted_in = self.context.state.turn.keys[:1]

    def admit(self, hosts: Iterable[str]) -> None:
        """Those of a command that has passed the gate."""
        self._for_turn += hosts

    def _count(self) -> None:
        self.connections += 1

    def _may_send(self, host: str) -> bool:
        is_same_turn = self._restricted_in == self.context.state.turn.keys[:1]  # a subagent may be the wary one
        allowed = self._lasting + self._for_turn if is_same_turn else self._lasting
        return not (is_same_turn or is_wary(self.context)) or any(covers_host(pattern, host) for pattern in allowed)

    def _output_folder(self) -> str:
        """From now on the session can read it, wherever its environment is."""
        self._scratch.make()
        folder = f"{self._scratch.path}/output"
        self._view = Mounts(self.own, {folder: Mount(Local(), folder, read_only=True)})
        return folder

    async def end(self, *, may_resume: bool) -> None:
        async with AsyncExitStack() as stack:
            stack.callback(self._scratch.release, keep=may_resume or self.holds_work)
            for environment in (self.own, vars(self).get("read_only", self._shared)):
                if environment is not self._shared:
                    stack.push_async_callback(environment.close)
