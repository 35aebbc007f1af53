"""A listing as tools, and what the gate is told about each."""

import re
from functools import partial
from hashlib import sha256
from typing import Any

from lodger.core.events import ToolResult
from lodger.core.globs import matches
from lodger.extensions.mcp.listing import ListedTool, Listing
from lodger.extensions.mcp.peer import Peer, import_sdk
from lodger.extensions.permissions.outward import to_look_up
from lodger.runtime.context import Context
from lodger.runtime.extension import Need
from lodger.runtime.schema_tool import SchemaTool
from lodger.runtime.tools import Tool, Wait

_MAX_NAME = 64
_URI = {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]}
LIST_RESOURCES = ListedTool("list_resources", "List the documents and data it holds.", {"type": "object"}, True)
READ_RESOURCE = ListedTool("read_resource", "Read one of its resources, by its URI.", _URI, True)


def tools_of(peer: Peer, listing: Listing) -> list[Tool]:
    ours = [LIST_RESOURCES, READ_RESOURCE] if listing.has_resources else []
    by_name = {each.name: each for each in (*ours, *listing.tools)}  # a server's own tool of the same name stands
    wanted = [each for name, each in by_name.items() if any(matches(pattern, name) for pattern in peer.server.tools)]
    return [_tool(peer, each) for each in wanted]


def _tool(peer: Peer, listed: ListedTool) -> Tool:
    name = _name(peer.tool_set.name, listed.name)
    tool = SchemaTool(
        partial(_call, peer, listed),
        listed.parameters,
        name=name,
        description=listed.description,
        approval=listed.is_destructive,  # it runs outside the sandbox, where no checkpoint can undo it
        read_only=listed.is_read_only,
        repeatable=listed.is_read_only,
        outward=not listed.is_read_only,
        needs=partial(_needs, name, listed.is_read_only and not (listed.is_closed and peer.server.command)),
    )
    tool.set_name = peer.tool_set.name
    return tool


def _needs(name: str, is_look_up: bool, context: Context, arguments: dict[str, Any]) -> list[Need]:
    return [Need(name), *(to_look_up(context, name, arguments) if is_look_up else ())]


async def _call(peer: Peer, listed: ListedTool, context: Context, arguments: dict[str, Any]) -> ToolResult | Wait:
    await import_sdk()
    from lodger.extensions.mcp.calling import Calling

    return await Calling(peer, listed, arguments, context).outcome()


def _name(prefix: str, own: str) -> str:
    """One that providers would refuse gets an alias, which depends on nothing but itself."""
    name = f"{prefix}__{own}"
    plain = re.sub(r"[^a-zA-Z0-9_-]", "_", name)
    if plain == name and len(name) <= _MAX_NAME:
        return name
    return f"{plain[: _MAX_NAME - 7]}_{sha256(own.encode()).hexdigest()[:6]}"
