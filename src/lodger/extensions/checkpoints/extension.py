"""The extension itself. All that needs git is imported when a call first may change something."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from lodger.core.content import Call
from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import Event, ToolResult
from lodger.core.paths import located
from lodger.core.text import fenced
from lodger.extensions.checkpoints.marks import Route, Step, marks_in, route
from lodger.extensions.checkpoints.project import Project, SnapshotError
from lodger.extensions.checkpoints.report import Restored
from lodger.extensions.checkpoints.turns import head_of, last_prompts, redo_target
from lodger.runtime.commands import Command, Invocation, Show, Switch
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, NextTool
from lodger.runtime.session import Session
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import Wait
from lodger.stores.store import Store

if TYPE_CHECKING:
    from lodger.extensions.checkpoints.recorder import Recorder


class Checkpoints(Extension):
    """Snapshots `folder` into `store_folder` around each call that is not read-only, so that it can be undone.

    enabled: without it no snapshot is taken, and undo takes back only the conversation.
    exclude: paths that are never snapshotted or restored. Both stores are always among them.
    max_file_mb: larger files are skipped.
    max_files: no snapshot is taken while more files than this are new.
    days: how long a snapshot is kept.
    """

    for_subagents = False  # a child works within its parent's call, which is snapshotted

    def __init__(
        self,
        folder: str | Path,
        store_folder: str | Path,
        *,
        enabled: bool = True,
        exclude: Iterable[str | Path] = (),
        max_file_mb: float = 10,
        max_files: int = 100_000,
        days: float = 30,
    ) -> None:
        for name, limit in {"max_file_mb": max_file_mb, "max_files": max_files, "days": days}.items():
            if not (isinstance(limit, int | float) and 0 < limit < 1e9):
                raise UsageError(f"{name} must be a number above 0 and below a billion, not {limit!r}.")
        if isinstance(exclude, str | Path):
            raise UsageError(f"exclude takes a list of paths: write [{str(exclude)!r}].")
        stores, excluded = _real(store_folder), tuple(map(_real, exclude))
        self._project = Project(_real(folder), stores, (stores, *excluded), int(max_file_mb * 1e6), max_files, days)
        self._enabled = enabled
        self.commands = [
            Command(self._undo, description="Take back the last turn, and what it did to the files."),
            Command(self._redo, description="Bring back what was undone."),
            Command(self._diff, usage="[session]", description="Show what the last turn, or the session, changed."),
            Command(self._recover, usage="[ID]", description="Bring back your own changes that an undo overwrote."),
        ]

    async def undo(self, session: Session) -> Restored:
        """Takes back the last turn, conversation and files together."""
        if not (prompts := last_prompts(await session.events())):
            raise UsageError("There is nothing to undo.")
        restored = await self.go_to(session, prompts[0].parent)
        return replace(restored, prompt="\n\n".join(prompt.text for prompt in prompts))

    async def redo(self, session: Session) -> Restored:
        """Returns to where the latest undo came from, unless something has been said since."""
        return await self.go_to(session, redo_target(await session.events(all_branches=True)))

    async def go_to(self, session: Session, at: int) -> Restored:
        """Like `Session.branch`, but the files come along."""

        def way_there(events: Sequence[Event]) -> Route:
            if at != 0 and not any(event.seq == at for event in events):
                raise UsageError(f"Session {session.id} has no event {at!r}.")
            return route(events, head_of(events), at)

        restored = await self._travel(session, way_there)
        await session.branch(at)
        if restored == Restored() and not self._enabled:
            return Restored(problem="Checkpoints are off here, so the files stay as they are.")
        return restored

    async def recover(self, session: Session, rescue: str = "") -> Restored:
        """Brings back the files that a restore overwrote, by default the latest. The conversation stays."""
        marks = marks_in(await session.events(all_branches=True)).values()
        if not (found := [mark.rescue for mark in marks if mark.rescue and mark.rescue.startswith(rescue)]):
            raise UsageError(f"Nothing has been overwritten in this session{rescue and f' under the id {rescue}'}.")
        return await self._travel(session, lambda _: Route([], [Step("", found[-1])]))

    async def diff(self, session: Session, *, whole_session: bool = False) -> str:
        """What the last turn's calls changed, as a patch. It is empty if they changed nothing."""
        from lodger.extensions.checkpoints.diffs import patch

        events = await session.events(all_branches=True)
        prompts = [] if whole_session else last_prompts(events)
        way = route(events, prompts[0].parent if prompts else 0, head_of(events), with_rescues=False)
        if not (self._enabled or way.forward):
            raise UsageError("Checkpoints are off here, so changes are not recorded.")
        try:
            return await in_thread(partial(patch, self._project, way))
        except SnapshotError as error:
            raise LodgerError(f"The changes can't be shown: {error}.") from error

    async def erase(self, store: Store, session_id: str) -> None:
        """Erases a session's snapshots, except for those that its forks need. `Session.delete` calls this."""
        from lodger.extensions.checkpoints.upkeep import erase

        heirs = {}
        for fork in (each.id for each in await store.log.sessions() if each.forked_from == session_id):
            marks = marks_in(await store.log.read(fork)).values()
            heirs[fork] = {id for mark in marks for id in (mark.snapshot, mark.rescue) if id}
        try:
            await in_thread(partial(erase, self._project, session_id, heirs))
        except SnapshotError as error:
            raise LodgerError(f"The snapshots in {self._project.stores} can't be erased: {error}.") from error

    async def around_tool(self, context: Context, call: Call, proceed: NextTool) -> ToolResult | Wait:
        if not self._enabled or (context.tool and context.tool.read_only):
            return await proceed()
        async with self._recorder.recording(self._project_for(context), context):
            return await proceed()

    async def close(self, context: Context) -> None:
        if "_recorder" in vars(self):
            self._recorder.forget(context.session_id)

    async def on_delete(self, context: Context) -> None:
        await self.erase(context.store, context.session_id)

    @cached_property
    def _recorder(self) -> Recorder:
        from lodger.extensions.checkpoints.recorder import Recorder

        return Recorder()

    def _project_for(self, context: Context) -> Project:
        return replace(self._project, excluded=(*self._project.excluded, *map(_real, context.store.files)))

    async def _travel(self, session: Session, way: Callable[[Sequence[Event]], Route]) -> Restored:
        from lodger.extensions.checkpoints.travel import travel

        async with session.hold() as context:
            return await travel(self._project_for(context), context, way(await session.events(all_branches=True)))

    async def _undo(self, invocation: Invocation) -> Switch:
        if invocation.text:
            raise UsageError("/undo takes back one turn, and takes no argument. /tree goes further.")
        restored = await self.undo(invocation.session)
        return Switch(invocation.session.id, restored.prompt, f"Undid the last turn. /redo brings it back.\n{restored}")

    async def _redo(self, invocation: Invocation) -> Switch:
        return Switch(invocation.session.id, text=f"Redone.\n{await self.redo(invocation.session)}")

    async def _recover(self, invocation: Invocation) -> Show:
        restored = await self.recover(invocation.session, invocation.text)
        way_back = f"\nTo have what was there instead: /recover {restored.rescue}" if restored.rescue else ""
        return _verbatim(f"{replace(restored, overwritten=())}{way_back}")

    async def _diff(self, invocation: Invocation) -> Show:
        if invocation.text not in ("", "session"):
            raise UsageError(f"After /diff comes nothing or session, not {invocation.text!r}.")
        if patch := await self.diff(invocation.session, whole_session=bool(invocation.text)):
            return _verbatim(patch, "diff")
        if invocation.text:
            return Show("This session has changed no file that checkpoints cover.")
        return Show("The last turn changed no file that checkpoints cover. `/diff session` shows every turn.")


def _verbatim(text: str, language: str = "") -> Show:
    return Show(fenced(text.removesuffix("\n"), language))


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(located(path)))
