"""Our agent for other agents: A2A 1.0 over JSON-RPC. A context is a session, and a task is one of its turns.

The SDK gives the protocol's types and errors. Its own server keeps tasks in a store of its own, whereas ours are read
from the log. It is imported with the first request, so this file must not import the others.
"""

from importlib import import_module
from typing import Any

from lodger.extensions.remote_agent.sdk import NEEDS_EXTRA, has_sdk
from lodger.runtime.threads import in_thread
from lodger.web.callers import Caller
from lodger.web.refusals import HttpError
from lodger.web.sse import EventStream

PATH = "/a2a"


async def get_agent_card(caller: Caller) -> dict[str, Any]:
    """What an A2A client needs to know."""
    await _load_sdk()
    from lodger.web.a2a.card import card_for

    return card_for(caller.inbound.request, PATH)


async def call_agent(caller: Caller, body: bytes) -> EventStream | dict[str, Any]:
    """A2A 1.0 over JSON-RPC, as its specification describes it. Two of its methods answer with server-sent events."""
    await _load_sdk()
    from lodger.web.a2a.rpc import respond

    return await respond(caller, body)


async def _load_sdk() -> None:
    if not has_sdk():
        raise HttpError(501, "not_installed", NEEDS_EXTRA)
    await in_thread(lambda: import_module("lodger.web.a2a.rpc"))  # on the loop, it would hold up every other request
