"""Search over past sessions, for the model, for a person and for a program."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta

from lodger.core.errors import LodgerError, UsageError
from lodger.core.events import ToolResult
from lodger.runtime.commands import Command, Invocation, Table
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.toolbox import Likeness
from lodger.runtime.tools import Tool, ToolError, ToolSet
from lodger.stores.store import Hit, Store, day_of, records_of

if TYPE_CHECKING:
    from lodger.extensions.recall.meaning import Meaning

VECTORS = "recall.vectors"  # the key of a record that is erased with its session
_MAX_HITS = 1_000


class Recall(Extension, Likeness):
    """The hidden tools `search_sessions` and `read_session`, and `/search`. `store` is the agent's.

    With `meaning`, a small local model also finds what was said in other words, and helps `find_tools` likewise.
    The first search downloads it.
    """

    for_subagents = False

    def __init__(self, store: Store, *, meaning: bool = False) -> None:
        self._store = store
        self._uses_meaning = meaning
        tools = [Tool(each, read_only=True, repeatable=True) for each in (self.search_sessions, self.read_session)]
        self.tools = [ToolSet("recall", tools, "search past conversations")]
        self.commands = [Command(self._search, usage="TEXT")]

    async def search(
        self, query: str, *, scope: str = "", limit: int = 10, skip: Collection[tuple[str, int]] = ()
    ) -> list[Hit]:
        """The scope's messages that match, best first. `skip` has the session and `seq` of those to leave out."""
        if not 0 < limit <= _MAX_HITS:
            raise UsageError(f"A search gives from 1 to {_MAX_HITS:,} hits, not {limit}.")
        hits = await self._store.index.search(scope, query, limit, skip=skip)
        return await self._meaning.widen(hits, scope, query, limit, skip) if self._uses_meaning else hits

    async def closest(self, query: str, texts: Sequence[str]) -> list[int]:
        """For `find_tools`, which must work without the model too."""
        with suppress(LodgerError):
            return await self._meaning.closest(query, texts) if self._uses_meaning else []
        return []

    async def reindex(self) -> None:
        """Makes the index afresh from the sessions of every scope."""
        for session in await self._store.log.sessions():
            if await self._store.records.get(records_of(session.id), VECTORS):
                await self._store.records.delete(records_of(session.id), VECTORS)
        await self._store.index.rebuild()

    async def search_sessions(
        self,
        context: Context,
        query: Annotated[str, "A few words, which must all occur. Quotes make a phrase"],
        limit: Annotated[int, Meta(ge=1, le=50)] = 10,
    ) -> ToolResult:
        """Search past conversations, and the summarised part of this one. Gives excerpts, best first."""
        in_view = {(context.session_id, m.seq) for m in context.state.messages if not isinstance(m, ToolResult)}
        hits = await self.search(query, scope=(await context.info()).scope, limit=limit, skip=in_view)
        if not hits:
            return ToolResult.of("Nothing matches. Try fewer or other words.")
        entries = (
            f"session {hit.session} at {hit.seq}, {day_of(hit.time)}, in {hit.title!r}\n{hit.speaker}: {hit.excerpt}"
            for hit in hits
        )
        return ToolResult.of(*entries, "For more, call read_session.", outside=any(hit.outside for hit in hits))

    async def read_session(
        self,
        context: Context,
        session: str,
        at: Annotated[int, Meta(ge=1), "As search_sessions gave it"] = 1,
        around: Annotated[int, Meta(ge=0, le=20), "Messages on each side. 0 gives more of the one"] = 4,
    ) -> ToolResult:
        """Read a past conversation around one of its messages."""
        from lodger.extensions.recall.reading import read_around

        info = await self._store.log.info(session)
        if not info or info.scope != (await context.info()).scope:  # one answer, so that no id can be probed
            raise ToolError(f"There is no session {session!r}. Give an id from search_sessions.")
        return read_around(await self._store.log.read(session), at, around)

    async def _search(self, invocation: Invocation) -> Table | str:
        """Search past sessions."""
        if not invocation.text:
            raise UsageError('Say what to look for, as in: /search invoice "late fee"')
        scope, _ = await invocation.session.whose()
        hits = await self.search(invocation.text, scope=scope)
        rows: list[tuple[str, ...]] = [(h.session, day_of(h.time), f"{h.speaker}: {h.excerpt}") for h in hits]
        return Table(("Session", "Day", "Excerpt"), rows, "/resume ID goes to one.") if hits else "Nothing matches."

    @cached_property
    def _meaning(self) -> "Meaning":
        try:
            from lodger.extensions.recall.meaning import Meaning
        except ImportError as error:
            raise UsageError(
                f"Search by meaning needs the extra lodger[meaning] ({error}). Install it, or turn recall.meaning off."
            ) from error
        return Meaning(self._store, VECTORS)
