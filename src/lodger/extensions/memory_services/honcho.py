"""Honcho, version 3 of its API."""

from msgspec import Struct

from lodger.extensions.memory_services.api import ServiceError
from lodger.extensions.memory_services.extension import MAX_FACTS, MemoryService
from lodger.extensions.memory_services.turns import Turn

_WORKSPACES = "/v3/workspaces"


class _Representation(Struct):
    representation: str


class _Page(Struct):
    items: list[object]


class Honcho(MemoryService):
    """Recalls from Honcho before each message, and hands it each finished turn. Each scope is a workspace there."""

    title = "Honcho"
    usual_url = "https://api.honcho.dev"
    key_variable = "HONCHO_API_KEY"

    async def _search(self, user: str, query: str) -> list[str]:
        body = {"search_query": query, "search_top_k": MAX_FACTS, "max_conclusions": MAX_FACTS}
        try:
            found = await self._api.ask(f"{_WORKSPACES}/{user}/peers/user/representation", body, _Representation)
        except ServiceError as error:
            if error.status != 404:
                raise
            await self._open_workspace(user)  # which fails too, if it is the address that is wrong
            return []
        return [line for line in found.representation.splitlines() if not line.startswith("#")]

    async def _add(self, user: str, turn: Turn) -> None:
        messages = [
            {"peer_id": line.role, "content": line.content, "metadata": {"turn": turn.id}} for line in turn.lines
        ]
        await self._api.ask(f"{await self._open_session(user, turn)}/messages", {"messages": messages}, object)

    async def _may_have(self, user: str, turn: Turn) -> bool:
        path = f"{await self._open_session(user, turn)}/messages/list?page=1&size=1"
        return bool((await self._api.ask(path, {"filters": {"metadata": {"turn": turn.id}}}, _Page)).items)

    async def _open_workspace(self, user: str) -> None:
        await self._api.ask(_WORKSPACES, {"id": user}, object)

    async def _open_session(self, user: str, turn: Turn) -> str:
        """Gives its path. Honcho is to reason about the person, and not about the assistant."""
        await self._open_workspace(user)
        peers = {"user": {"observe_me": True}, "assistant": {"observe_me": False}}
        await self._api.ask(f"{_WORKSPACES}/{user}/sessions", {"id": turn.conversation, "peers": peers}, object)
        return f"{_WORKSPACES}/{user}/sessions/{turn.conversation}"
