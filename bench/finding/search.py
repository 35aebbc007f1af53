"""How often `find_tools` has the right tool among its first five: `python bench/finding/search.py [tuning] [meaning]`.

It needs npm and unshare, and installs a dozen real MCP servers in a cache folder to ask them for their tools.
"""

import asyncio
import json
import sys
import time
import tomllib
from pathlib import Path
from statistics import median
from typing import Any

from servers import real_tools

from lodger import Agent, ToolResult, ToolSet
from lodger.core.content import ToolSpec
from lodger.extensions import Recall
from lodger.runtime.schema_tool import SchemaTool
from lodger.stores import SQLiteStore
from lodger.testing import ScriptedModel, call

TOP, TARGET = 5, 0.9
_CACHE = Path("~/.cache/lodger-bench/mcp").expanduser()


async def _unused(*_: Any) -> None:
    raise AssertionError("the tools are only searched")


def as_set(server: str, specs: list[ToolSpec]) -> ToolSet:
    prefix = f"mcp__{server}"
    tools = [SchemaTool(_unused, s.parameters, name=f"{prefix}__{s.name}", description=s.description) for s in specs]
    return ToolSet(prefix, tools)


async def search(sets: list[ToolSet], query: str) -> tuple[list[str], float]:
    """The names that a model would be given, and the seconds that the whole turn took."""
    model, store = ScriptedModel(call("find_tools", query=query), "Done."), SQLiteStore(None)
    extensions = [Recall(store, meaning=True)] if "meaning" in sys.argv else []
    async with Agent(model, tools=sets, extensions=extensions, store=store) as agent:
        session, began = agent.session(), time.perf_counter()
        await session.run("Search.")
        seconds = time.perf_counter() - began
        (result,) = (event for event in await session.events() if isinstance(event, ToolResult))
    return [json.loads(line)["name"] for line in result.text.splitlines() if line.startswith("{")], seconds


async def measure(sets: list[ToolSet], name: str) -> bool:
    queries = tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text())
    places, times = [], []
    for server, wanted in queries.items():
        for tool, query in wanted.items():
            (found, seconds), right = await search(sets, query), f"mcp__{server}__{tool}"
            places.append(found.index(right) + 1 if right in found else 1_000)
            times.append(seconds)
            if name == "tuning" and places[-1] > TOP:  # to see those that are held out would be to tune on them
                print(f"{right}: {query!r} gave {[each.partition('__')[2] for each in found[:TOP]]}")
    first, top, given = (sum(place <= most for place in places) for most in (1, TOP, 999))
    print(f"{len(places)} {name} queries among {sum(len(each.tools) for each in sets)} tools")
    print(f"first: {first}; in the first {TOP}: {top}; given at all: {given}")
    print(f"a turn with a search: {times[0] * 1000:.0f} ms at first, then {median(times) * 1000:.0f} ms")
    return top >= TARGET * len(places)


if __name__ == "__main__":
    offered = [as_set(server, specs) for server, specs in real_tools(_CACHE).items()]
    sys.exit(not asyncio.run(measure(offered, "tuning" if "tuning" in sys.argv else "held-out")))
