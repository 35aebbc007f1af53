"""The requests that an editor may make. The SDK finds each method by its name."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from importlib.metadata import version
from typing import Any

from acp import PROTOCOL_VERSION, schema
from acp.agent.connection import AgentSideConnection

from lodger.conversation.conversation import Conversation, Options
from lodger.core.errors import LodgerError
from lodger.protocols.acp.editor import Editor
from lodger.protocols.acp.errors import NoSuchSession, explained
from lodger.protocols.acp.mcp_servers import GivenServer
from lodger.protocols.acp.prompts import Block
from lodger.protocols.acp.sessions import Sessions
from lodger.protocols.acp.thread import Thread
from lodger.protocols.acp.wire import Wire

_MAX_OPEN = 200
_ABILITIES = schema.AgentCapabilities(
    load_session=True,
    prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
    mcp_capabilities=schema.McpCapabilities(http=True, sse=True),
    session_capabilities=schema.SessionCapabilities(
        list=schema.SessionListCapabilities(),
        resume=schema.SessionResumeCapabilities(),
        close=schema.SessionCloseCapabilities(),
    ),
)
Servers = Sequence[GivenServer] | None


class Server:
    _connection: AgentSideConnection

    def __init__(self, profile_name: str | None, options: Options, wire: Wire) -> None:
        self._sessions = Sessions(profile_name, options)
        self._wire = wire
        self._editors_abilities = schema.ClientCapabilities()
        self._threads: dict[str, Thread] = {}

    def on_connect(self, connection: AgentSideConnection) -> None:
        self._connection = connection

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None, **_: Any
    ) -> schema.InitializeResponse:
        self._editors_abilities = client_capabilities or self._editors_abilities
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_capabilities=_ABILITIES,
            agent_info=schema.Implementation(name="lodger", title="Lodger", version=version("lodger")),
            auth_methods=[],
        )

    @explained
    async def new_session(self, cwd: str, mcp_servers: Servers, **_: Any) -> schema.NewSessionResponse:
        thread = await self._open(await self._sessions.conversation(cwd, None, mcp_servers or ()))
        self._wire.hold(thread.id)
        await thread.open(replay=False)
        panel = thread.panel
        return schema.NewSessionResponse(session_id=thread.id, modes=panel.modes, config_options=panel.options)

    @explained
    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Servers, **_: Any
    ) -> schema.LoadSessionResponse:
        thread = await self._open(await self._sessions.conversation(cwd, session_id, mcp_servers or ()))
        await thread.open(replay=True)
        return schema.LoadSessionResponse(modes=thread.panel.modes, config_options=thread.panel.options)

    @explained
    async def resume_session(
        self, cwd: str, session_id: str, mcp_servers: Servers, **_: Any
    ) -> schema.ResumeSessionResponse:
        thread = await self._open(await self._sessions.conversation(cwd, session_id, mcp_servers or ()))
        await thread.open(replay=False)
        return schema.ResumeSessionResponse(modes=thread.panel.modes, config_options=thread.panel.options)

    @explained
    async def list_sessions(self, cwd: str | None, cursor: str | None, **_: Any) -> schema.ListSessionsResponse:
        return await self._sessions.page(cwd, cursor)

    @explained
    async def close_session(self, session_id: str, **_: Any) -> None:
        thread = self._thread(session_id)
        del self._threads[session_id]
        if thread.is_at_work:
            await thread.cancel()
        await thread.close()

    @explained
    async def prompt(self, session_id: str, prompt: list[Block], **_: Any) -> schema.PromptResponse:
        return schema.PromptResponse(stop_reason=await self._thread(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            await thread.cancel()

    @explained
    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self._thread(session_id).choose("mode", mode_id)

    @explained
    async def set_config_option(
        self, session_id: str, config_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        thread = self._thread(session_id)
        await thread.choose(config_id, str(value))
        return schema.SetSessionConfigOptionResponse(config_options=thread.panel.options)

    def let_go(self) -> None:
        for thread in self._threads.values():
            thread.let_go()

    async def close(self) -> None:
        self.let_go()
        async with AsyncExitStack() as stack:  # each is closed even if one fails
            stack.push_async_callback(self._sessions.close)
            for thread in self._threads.values():
                stack.push_async_callback(thread.close)

    async def _open(self, conversation: Conversation) -> Thread:
        """One that is open already is opened afresh, since the editor may have other servers for it now."""
        id = conversation.session.id
        before = self._threads.get(id)
        if before and before.is_at_work:
            raise LodgerError(f"Session {id} is open and at work. Wait for it, or stop it first.")
        if not before and len(self._threads) >= _MAX_OPEN:
            raise LodgerError(f"{_MAX_OPEN} sessions are open. Close one first.")
        editor = Editor(id, self._connection, self._wire, self._editors_abilities)
        thread = self._threads[id] = Thread(conversation, editor)
        if before:
            await before.close()
        return thread

    def _thread(self, id: str) -> Thread:
        if id not in self._threads:
            raise NoSuchSession(f"Session {id!r:.80} is not open. Load it, or start a new one.")
        return self._threads[id]
