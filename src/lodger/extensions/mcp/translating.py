"""Between the SDK's types and ours."""

import time
from base64 import b64decode
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any

from mcp import Client, MCPError, types

from lodger.core.codec import to_json
from lodger.core.content import MAX_IMAGE_BYTES, Content, Text, media_in
from lodger.core.events import ToolResult
from lodger.core.text import clip, decode, is_binary, one_line
from lodger.extensions.mcp.forms import Filled, Form
from lodger.extensions.mcp.listing import ListedPrompt, ListedTool, Listing

_MAX_ITEMS = 2_000
_MAX_PAGES = 100
_MAX_DESCRIPTION = 4_000


async def listed(client: Client) -> Listing:
    offers, tools, prompts = client.server_capabilities, [], []
    with suppress(*([] if offers.tools else [MCPError])):  # some have tools and don't say so
        tools = await every(client.list_tools, "tools")
    with suppress(MCPError):
        prompts = await every(client.list_prompts, "prompts") if offers.prompts else []
    instructions = clip(client.instructions or "", _MAX_DESCRIPTION)
    return Listing(
        list(map(_prompt, prompts)), list(map(_tool, tools)), bool(offers.resources), instructions, time.time()
    )


async def every(list_page: Callable[..., Awaitable[Any]], field: str) -> list[Any]:
    items, cursor = [], None
    for _ in range(_MAX_PAGES):
        page = await list_page(cursor=cursor)
        items += getattr(page, field)
        if not (cursor := page.next_cursor) or len(items) >= _MAX_ITEMS:
            break
    return items[:_MAX_ITEMS]


def result_of(result: types.CallToolResult | types.ReadResourceResult) -> ToolResult:
    if isinstance(result, types.ReadResourceResult):
        return ToolResult.of(*map(_resource, result.contents), outside=True)
    parts = contents_of(result.content)
    if result.structured_content is not None and not any(isinstance(each, Text) for each in parts):
        parts.append(Text(to_json(result.structured_content).decode()))
    return ToolResult.of(*parts, is_error=result.is_error, outside=True)


def contents_of(blocks: Iterable[types.ContentBlock]) -> list[Content]:
    return [_content(block) for block in blocks]


def form_of(params: types.ElicitRequestParams) -> Form:
    if isinstance(params, types.ElicitRequestURLParams):
        return Form(params.message, url=params.url)
    schema = params.requested_schema
    fields = {name: each for name, each in schema.get("properties", {}).items() if isinstance(each, dict)}
    return Form(params.message, fields, [name for name in schema.get("required", ()) if name in fields])


def elicit_result(filled: Filled) -> types.ElicitResult:
    return types.ElicitResult(action=filled.action, content=filled.content)


def _tool(tool: types.Tool) -> ListedTool:
    hints = tool.annotations or types.ToolAnnotations()
    return ListedTool(
        tool.name,
        clip(tool.description or tool.title or "", _MAX_DESCRIPTION),
        tool.input_schema,
        is_read_only=bool(hints.read_only_hint),
        is_destructive=bool(hints.destructive_hint and not hints.read_only_hint),
        is_closed=hints.open_world_hint is False,
    )


def _prompt(prompt: types.Prompt) -> ListedPrompt:
    arguments = {each.name: bool(each.required) for each in prompt.arguments or ()}
    return ListedPrompt(prompt.name, one_line(prompt.description or prompt.title or ""), arguments)


def _content(block: types.ContentBlock) -> Content:
    match block:
        case types.TextContent():
            return Text(block.text)
        case types.EmbeddedResource():
            return _resource(block.resource)
        case types.ResourceLink():
            return Text(f"[The resource {block.uri}: {block.description or block.name}]")
    return _binary(block.data, block.mime_type, block.type)


def _resource(resource: types.TextResourceContents | types.BlobResourceContents) -> Content:
    if isinstance(resource, types.TextResourceContents):
        return Text(resource.text)
    return _binary(resource.blob, resource.mime_type, str(resource.uri))


def _binary(encoded: str, media_type: str | None, name: str) -> Content:
    """Its bytes decide what it is, since a provider refuses a whole request for one mislabelled picture."""
    try:
        data = b64decode(encoded)
    except ValueError:
        return Text(f"[The data of {name} is not valid base64.]")
    if (media := media_in(data, name)) and len(data) <= MAX_IMAGE_BYTES:
        return media
    if media or is_binary(data):
        return Text(f"[{name} can't be shown: {media_type or 'no type'}, {len(data):,} bytes.]")
    return Text(decode(data))
