"""`/mcp`, and the servers' prompts as slash commands. Each makes a passing connection, so it works mid-turn too."""

import asyncio
import re
from collections.abc import Sequence
from functools import partial

from lodger.core.errors import UsageError, did_you_mean
from lodger.extensions.mcp.listing import Prompts
from lodger.extensions.mcp.peer import Peer
from lodger.runtime.commands import Command, Invocation, Send, Table


def commands_for(peers: Sequence[Peer]) -> list[Command]:
    """A prompt has a command of its own from the first start at which its server's listing is in the cache."""
    commands = [
        Command(
            partial(_prompt, peer, prompt.name),
            name=re.sub(r"[^\w:.-]", "-", f"{peer.name}:{prompt.name}").lstrip("-")[:64],
            description=prompt.description or "A prompt of an MCP server.",
            usage=" ".join(
                name.upper() if needed else f"[{name.upper()}]" for name, needed in prompt.arguments.items()
            ),
        )
        for peer in peers
        for prompt in (peer.cache.read(Prompts) or Prompts([])).prompts
    ]
    about = "Show the MCP servers, or send one's prompt."
    return [*commands, Command(partial(_mcp, peers), name="mcp", description=about, usage="[SERVER PROMPT ...]")]


async def _mcp(peers: Sequence[Peer], invocation: Invocation) -> Table | Send:
    if not invocation.text:
        troubles = await asyncio.gather(*(peer.check(invocation.session.store) for peer in peers))
        rows = [(peer.name, trouble or peer.summary) for peer, trouble in zip(peers, troubles, strict=True)]
        return Table(("Server", "Offers"), list(rows), "/mcp SERVER PROMPT sends a prompt.")
    name, prompt, text = (*invocation.text.split(maxsplit=2), "", "")[:3]
    by_name = {peer.name: peer for peer in peers}
    if name not in by_name:
        raise UsageError(f"There is no MCP server {name!r}.{did_you_mean(name, by_name)}")
    return await _prompt(by_name[name], prompt, invocation, text)


async def _prompt(peer: Peer, name: str, invocation: Invocation, text: str | None = None) -> Send:
    async with peer.visit(invocation.session.store) as connection:
        from lodger.extensions.mcp.prompting import prompt_of

        return Send(await prompt_of(peer, connection, name, invocation.text if text is None else text))
