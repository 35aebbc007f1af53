"""From the first line of input to the last, and the end of all that was started."""

import asyncio
from contextlib import suppress
from typing import cast

from acp import Agent
from acp.agent.connection import AgentSideConnection

from lodger.conversation.conversation import Options
from lodger.protocols.acp.server import Server
from lodger.protocols.acp.wire import Wire
from lodger.protocols.rpc_requests import MAX_LINE_BYTES
from lodger.protocols.stdio import Outlet, claim_streams, read_lines
from lodger.runtime.threads import together

_LAST_RESPONSES_SECONDS = 10


async def serve(profile_name: str | None, options: Options) -> None:
    source, sink = claim_streams()
    outlet = Outlet(sink)
    wire = Wire(read_lines(source, MAX_LINE_BYTES), outlet)
    server = Server(profile_name, options, wire)
    connection = AgentSideConnection(cast(Agent, server), wire, listening=False)  # the SDK refuses the methods we lack

    async def listen() -> None:
        async with connection:
            try:
                await connection.listen()
            finally:
                server.let_go()
            with suppress(TimeoutError):
                async with asyncio.timeout(_LAST_RESPONSES_SECONDS):
                    await wire.all_answered()

    try:
        await together([listen(), outlet.pump()])
    finally:
        await server.close()
