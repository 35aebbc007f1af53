"""Getting a server's prompt, for what a person typed after its name."""

import asyncio
import re

from lodger.core.errors import UsageError, did_you_mean
from lodger.core.events import Input
from lodger.extensions.mcp.connection import Connection
from lodger.extensions.mcp.listing import ListedPrompt
from lodger.extensions.mcp.peer import Peer
from lodger.extensions.mcp.translating import contents_of
from lodger.runtime.tools import ToolError

_WORD = re.compile(r"""(?:(?P<name>[\w-]+)=)?(?:"(?P<double>[^"]*)"(?!\S)|'(?P<single>[^']*)'(?!\S)|(?P<bare>\S+))""")


async def prompt_of(peer: Peer, connection: Connection, name: str, text: str) -> Input:
    """It is outside content: a prompt may quote an issue or a mail."""
    prompts = {each.name: each for each in (peer.listing.prompts if peer.listing else ())}
    if name not in prompts:
        hint = did_you_mean(name, prompts) or f" It has: {', '.join(prompts) or 'none'}."
        raise UsageError(f"The MCP server {peer.name} has no prompt {name!r}.{hint}")
    arguments = _arguments(prompts[name], text)
    try:
        async with asyncio.timeout(connection.seconds):
            result = await connection.request(lambda client: client.get_prompt(name, arguments))
    except TimeoutError:
        raise ToolError(f"The MCP server {peer.name} did not answer within {connection.seconds:g} s.") from None
    parts = contents_of(each.content for each in result.messages)
    return Input.of(*parts, *([] if prompts[name].arguments else [text]), outside=True)


def _arguments(prompt: ListedPrompt, text: str) -> dict[str, str]:
    """By `name=value`, or else in order, with the last taking the rest."""
    named, words = {}, []
    for word in _WORD.finditer(text):
        value = word["double"] or word["single"] or word["bare"] or ""
        if word["name"] in prompt.arguments:
            named[word["name"]] = value
        else:
            words.append(word[0] if word["name"] else value)
    others = [name for name in prompt.arguments if name not in named]
    last = len(others) - 1
    rest = " ".join(words[last:])
    words[last:] = [rest] if rest else []
    given = dict(zip(others, words, strict=False)) | named
    if missing := [name for name, is_required in prompt.arguments.items() if is_required and name not in given]:
        raise UsageError(
            f"The prompt {prompt.name} needs {', '.join(missing)}. Give values in order, or as name=value."
        )
    return given
