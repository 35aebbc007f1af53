"""The mem0 platform, version 3 of its API."""

from msgspec import Struct

from lodger.extensions.memory_services.extension import MAX_FACTS, MemoryService
from lodger.extensions.memory_services.turns import Turn


class _Memory(Struct):
    memory: str


class _Found(Struct):
    results: list[_Memory]


class Mem0(MemoryService):
    """Recalls from mem0 before each message, and hands it each finished turn. Each scope is a user there."""

    title = "mem0"
    usual_url = "https://api.mem0.ai"
    key_variable = "MEM0_API_KEY"
    scheme = "Token"

    async def _search(self, user: str, query: str) -> list[str]:
        body = {"query": query, "filters": {"user_id": user}, "top_k": MAX_FACTS}
        return [each.memory for each in (await self._api.ask("/v3/memories/search/", body, _Found)).results]

    async def _add(self, user: str, turn: Turn) -> None:
        await self._api.ask("/v3/memories/add/", {"messages": turn.lines, "user_id": user}, object)

    async def _may_have(self, user: str, turn: Turn) -> bool:
        """It takes no id for a turn and keeps only what it draws from one, so there is nothing to look for."""
        return True
