"""What `find_tools` answers."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence

from lodger.core.codec import to_json
from lodger.core.events import ToolResult
from lodger.runtime.context import Context
from lodger.runtime.toolbox import GrowingSet
from lodger.runtime.tools import Tool, ToolError, ToolSet

_MAX_FOUND = 8


async def fetched(groups: Iterable[GrowingSet], context: Context) -> list[str]:
    """Brings these sets up to date, and gives a line for each that failed."""

    async def fetch(group: GrowingSet) -> str | None:
        try:
            return await group.fetch(context) if group.fetch else None
        except ToolError as error:
            return str(error)

    return [trouble for trouble in await asyncio.gather(*map(fetch, groups)) if trouble]


async def found(
    query: str, hidden: Mapping[Tool, ToolSet], context: Context, troubles: Sequence[str], overview: str
) -> ToolResult:
    words = set(re.findall(r"[^\W_]+", query.lower()))

    def score(tool: Tool) -> int:
        group = hidden[tool]
        names, about = f"{group.name} {tool.name}".lower(), f"{group.description} {tool.description}".lower()
        return 10 * (tool.name == query) + sum(3 * (word in names) + (word in about) for word in words)

    best = sorted(filter(score, hidden), key=score, reverse=True)
    lines = [to_json(tool.spec).decode() for tool in best[:_MAX_FOUND]] or [f"Nothing matches. {overview}"]
    more = [f"{len(best) - _MAX_FOUND} more match: search more narrowly."] if len(best) > _MAX_FOUND else []
    return ToolResult.of("\n".join([*lines, *more, *troubles]))
