"""An agent on loopback, built with the A2A SDK's own server classes. A test gives it its behaviour."""

import asyncio
import socket
from contextlib import asynccontextmanager, nullcontext

import uvicorn
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, Part
from starlette.applications import Starlette


class Job:
    """One message, and the ways to respond to it."""

    def __init__(self, context, queue):
        self.text, self.is_new, self.queue = context.get_user_input(), not context.current_task, queue
        self.updater = TaskUpdater(queue, context.task_id, context.context_id)
        self._message = context.message

    async def begin(self):
        if self.is_new:
            await self.queue.enqueue_event(new_task_from_user_message(self._message))
        await self.updater.start_work()

    async def finish(self, *parts):
        await self.updater.add_artifact([Part(text=part) if isinstance(part, str) else part for part in parts])
        await self.updater.complete()

    def saying(self, text):
        return self.updater.new_agent_message([Part(text=text)])


class FarAgent(AgentExecutor):
    """`instead` may give a response for a request's path, in the SDK's place."""

    def __init__(self, behave, url, binding):
        self.url, self.heard, self.cancelled, self.tokens = url, [], [], []
        self.instead = lambda path: None
        self._behave = behave
        interface = AgentInterface(url=url, protocol_binding=binding, protocol_version="1.0")
        self.card = AgentCard(name="Far", supported_interfaces=[interface], capabilities=AgentCapabilities())
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), self.card)
        routes = create_jsonrpc_routes(handler, "/") if binding == "JSONRPC" else create_rest_routes(handler)
        self._app = Starlette(routes=[*create_agent_card_routes(self.card), *routes])

    async def __call__(self, scope, receive, send):
        self.tokens.append(dict(scope["headers"]).get(b"authorization", b"").decode())
        await (self.instead(scope["path"]) or self._app)(scope, receive, send)

    async def execute(self, context, queue):
        self.heard.append(context.get_user_input())
        await self._behave(Job(context, queue))

    async def cancel(self, context, queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(queue, context.task_id, context.context_id).cancel()


class _Server(uvicorn.Server):
    def capture_signals(self):
        return nullcontext()


@asynccontextmanager
async def far_agent(behave, binding="JSONRPC"):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        agent = FarAgent(behave, f"http://127.0.0.1:{listener.getsockname()[1]}", binding)
        server = _Server(uvicorn.Config(agent, lifespan="off", log_config=None, ws="none", interface="asgi3"))
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield agent
        finally:
            server.should_exit = server.force_exit = True
            await serving
