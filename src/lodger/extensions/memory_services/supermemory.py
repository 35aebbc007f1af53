"""Supermemory, version 5 of its API."""

from msgspec import Struct

from lodger.extensions.memory_services.api import ServiceError
from lodger.extensions.memory_services.extension import MAX_FACTS, MemoryService
from lodger.extensions.memory_services.turns import Turn


class _Result(Struct):
    memory: str | None = None


class _Found(Struct):
    results: list[_Result]


class Supermemory(MemoryService):
    """Recalls from Supermemory before each message, and hands it each finished turn. Each scope is a namespace."""

    title = "Supermemory"
    usual_url = "https://api.supermemory.ai"
    key_variable = "SUPERMEMORY_API_KEY"

    async def _search(self, user: str, query: str) -> list[str]:
        body = {"query": query, "searchMode": "memories", "limit": MAX_FACTS}
        return [each.memory or "" for each in (await self._api.ask(f"/ns/{user}/search", body, _Found)).results]

    async def _add(self, user: str, turn: Turn) -> None:
        """The role comes first, so a message that is only an address is not taken for a page to fetch."""
        content = "\n\n".join(f"{line.role}: {line.content}" for line in turn.lines)
        await self._api.ask(f"/ns/{user}/document", {"content": content, "id": turn.id}, object)

    async def _may_have(self, user: str, turn: Turn) -> bool:
        try:
            await self._api.ask(f"/ns/{user}/document/{turn.id}", None, object)
        except ServiceError as error:
            if error.status != 404:
                raise
            return False
        return True
