"""What `find_tools` answers."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence

from lodger.core.codec import to_json
from lodger.core.events import ToolResult
from lodger.core.tokens import BYTES_PER_TOKEN
from lodger.runtime.context import Context
from lodger.runtime.ranking import fused, named_in, ranked
from lodger.runtime.toolbox import GrowingSet, Likeness
from lodger.runtime.tools import Tool, ToolError, ToolSet

_MAX_FOUND = 8
_MAX_NAMED = 12  # of the next best, which cost a few tokens each
_MAX_CHARACTERS = 24_000
_MAX_QUERY = 1_000


async def fetched(groups: Iterable[GrowingSet], context: Context) -> list[str]:
    """Brings these sets up to date, and gives a line for each that failed."""

    async def fetch(group: GrowingSet) -> str | None:
        try:
            if group.fetch:
                await group.fetch(context)
        except ToolError as error:
            return str(error)
        return None

    return [trouble for trouble in await asyncio.gather(*map(fetch, groups)) if trouble]


async def found(
    query: str, hidden: Mapping[Tool, ToolSet], context: Context, troubles: Sequence[str], overview: str
) -> ToolResult:
    """Its first part has a line of JSON for each tool, which `models.wire.deferring` reads too. Notes follow."""
    best = named_in(query, hidden) or await _best(query[:_MAX_QUERY], hidden, context)
    if not best:
        return ToolResult.of("\n".join([f"Nothing matches. {overview}", *troubles]))
    lines = _fitting(best, min(_MAX_CHARACTERS, context.model.context_window * BYTES_PER_TOKEN // 8))
    groups = dict.fromkeys(hidden[tool] for tool in best[: len(lines)])
    notes = [f"About {each.name}: {each.advice}" for each in groups if isinstance(each, GrowingSet) and each.advice]
    if others := best[len(lines) :][:_MAX_NAMED]:
        notes.append(f"Others, to search for by name: {', '.join(tool.name for tool in others)}")
    return ToolResult.of("\n".join(lines), *filter(None, ["\n".join([*notes, *troubles])]))


async def _best(query: str, hidden: Mapping[Tool, ToolSet], context: Context) -> list[Tool]:
    by_words, tools = ranked(query, hidden), list(hidden)
    if not (likeness := context.root.find(Likeness)):
        return by_words
    texts = [f"{tool.name.removeprefix('mcp__').replace('_', ' ')}: {tool.description[:250]}" for tool in tools]
    return fused(by_words, [tools[index] for index in await likeness.closest(query, texts)])


def _fitting(tools: Sequence[Tool], room: int) -> list[str]:
    """The best is given whatever its size."""
    lines: list[str] = []
    for tool in tools[:_MAX_FOUND]:
        line = to_json(tool.spec).decode()
        if (room := room - len(line)) < 0 and lines:
            break
        lines.append(line)
    return lines
