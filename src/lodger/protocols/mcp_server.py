"""Lodger as an MCP server: its agent, and its search of past sessions.

The program that calls is most likely a model, so it can't approve anything. That is left to a person.
"""

import asyncio
from importlib.metadata import version
from typing import Annotated

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import BaseModel, Field

from lodger.conversation.conversation import Conversation, Options
from lodger.conversation.wording import headline
from lodger.core.errors import LodgerError
from lodger.core.events import Input, ToolStarted
from lodger.extensions.recall.reading import read_around
from lodger.profile.profile import Profile
from lodger.runtime.result import Result
from lodger.stores.store import SessionInfo, day_of


class Outcome(BaseModel):
    session: str = Field(description="Give it to `ask` to go on")
    status: str = Field(description="done, or paused")
    text: str = Field(description="The answer, or what the turn waits for")


async def serve(profile: Profile, options: Options) -> None:
    """Until the input ends."""
    offer, server = _Offer(profile, options), MCPServer("lodger", version=version("lodger"), log_level="ERROR")
    server.add_tool(offer.ask)
    for tool in (offer.search_sessions, offer.read_session):
        server.add_tool(tool, annotations=ToolAnnotations(read_only_hint=True, open_world_hint=False))
    await server.run_stdio_async()


class _Offer:
    def __init__(self, profile: Profile, options: Options) -> None:
        self._profile = profile
        self._options = options

    async def ask(
        self,
        context: Context,
        prompt: Annotated[str, Field(description="Leave it out to go on after a pause")] = "",
        session: Annotated[str, Field(description="An earlier one, to continue")] = "",
    ) -> Outcome:
        """Give a task to Lodger, the user's agent, which works with their memory, skills and tools."""
        earlier = await self._owners(session) if session else None
        try:
            profile = Profile(self._profile.name)  # with a store of its own, which the conversation closes
            async with await Conversation.open(profile, self._options, earlier) as conversation:
                return _outcome(await _turn(conversation, prompt, context))
        except LodgerError as error:
            raise ToolError(str(error)) from error

    async def search_sessions(
        self,
        query: Annotated[str, Field(description="A few words, which must all occur. Quotes make a phrase")],
        limit: Annotated[int, Field(ge=1, le=50)] = 10,
    ) -> str:
        """Search the user's past conversations with Lodger. Gives excerpts, best first."""
        try:
            hits = await self._profile.recall().search(query, limit=limit)
        except LodgerError as error:
            raise ToolError(str(error)) from error
        entries = (f"session {h.session} at {h.seq}, {day_of(h.time)}\n{h.speaker}: {h.excerpt}" for h in hits)
        return "\n\n".join(entries) or "Nothing matches. Try fewer or other words."

    async def read_session(
        self,
        session: str,
        at: Annotated[int, Field(ge=1, description="As search_sessions gave it")] = 1,
        around: Annotated[int, Field(ge=0, le=20, description="Messages on each side")] = 4,
    ) -> str:
        """Read a past conversation around one of its messages."""
        info = await self._owners(session)
        return read_around(await self._profile.store.log.read(info.id), at, around).text

    async def _owners(self, id: str) -> SessionInfo:
        info = await self._profile.store.log.info(id)
        if not info or info.scope:
            raise ToolError(f"There is no session {id!r:.80}.")
        return info


async def _turn(conversation: Conversation, prompt: str, context: Context) -> Result[str]:
    session, steps = conversation.session, asyncio.Queue[str]()

    def hear(event: object) -> None:
        if isinstance(event, ToolStarted):
            steps.put_nowait(headline(event.call))

    waiting = await session.pending() if await session.store.log.info(session.id) else []
    if prompt and waiting and waiting[0].kind == "question":
        await session.answer(waiting[0].id, prompt)
        prompt = ""
    reporter = asyncio.create_task(_report(steps, context))
    try:
        if prompt or not await session.store.log.info(session.id):
            return await session.run(Input.of(prompt, author="mcp"), on_event=hear)
        return await session.resume(on_event=hear)
    finally:
        reporter.cancel()


async def _report(steps: asyncio.Queue[str], context: Context) -> None:
    """Which also keeps a client's deadline from running out."""
    count = 0
    while step := await steps.get():
        count += 1
        await context.report_progress(count, message=step)


def _outcome(result: Result[str]) -> Outcome:
    if result.status in ("failed", "cancelled"):
        raise ToolError(f"The turn in session {result.session_id} is {result.status}. {result.reason or ''}".strip())
    waits = [
        f"It asks: {each.reason} Give the answer as the prompt."
        if each.kind == "question"
        else f"{headline(each.call)} needs approval. {each.reason} The user can run: lodger approvals approve {each.id}"
        for each in result.pending
    ]
    text = result.output if result.status == "done" else "\n".join(waits) or result.reason
    return Outcome(session=result.session_id, status=result.status, text=text or "")
