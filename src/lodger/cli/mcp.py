"""`lodger mcp`."""

import asyncio
import os
import re
import shlex
import signal
import sys
from argparse import Namespace
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import msgspec

from lodger.cli.console import note, say_json, say_table
from lodger.cli.parsers import Actions, invocation
from lodger.cli.session_options import add_session_options, session_options
from lodger.conversation.results import DONE, INTERRUPTED
from lodger.core.errors import LodgerError, UsageError, did_you_mean
from lodger.core.text import one_line
from lodger.extensions.mcp.peer import Peer
from lodger.extensions.mcp.server import LOGINS, McpServer, checked_name
from lodger.profile.editing import change_settings, read_table, remove_secret, set_secret
from lodger.profile.profile import Profile
from lodger.profile.project import MCP
from lodger.profile.reach.mcp import cache_of, declared, usable
from lodger.stores import SQLiteStore

_MANY_TOOLS = 50


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("mcp", "Servers of the Model Context Protocol, whose tools the agent finds with find_tools.")
    add = actions.add("add", _add)
    actions.add("list", _list, json=True)
    for action in (add, actions.add("login", _login), actions.add("remove", _remove)):
        action.add_argument("name", metavar="NAME")
    add.add_argument("target", nargs="+", metavar="URL | -- COMMAND")
    add.add_argument(
        "-e", "--env", action="append", default=[], metavar="NAME=VALUE", help="a variable for the command"
    )
    add.add_argument("-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="to send to the URL")
    add.add_argument("--description", default="", metavar="TEXT", help="a few words that tell the model what it is for")
    add.set_defaults(is_parted="--" in arguments)
    add_session_options(actions.add("serve", _serve, yes="approve what would be asked"))
    return actions.parser.parse_args(arguments)


async def _add(profile: Profile, options: Namespace) -> int:
    """Add a server to the settings, and try it."""
    name, file = checked_name(options.name), profile.home / "config.toml"
    if name in read_table(file).get("mcp", {}):
        raise UsageError(
            f"There is already an MCP server {name}. To replace it: {invocation(options)} mcp remove {name}"
        )
    server = _described(options)
    table, hidden = _without_values(name, server)
    for variable, value in hidden.items():
        set_secret(profile.home / ".env", variable, value)
    change_settings(file, {("mcp", name): table})
    where_values = " The values of its variables and headers are in .env." if hidden else ""
    note(f"Added {name} to {file}.{where_values}")
    row = await _row(profile.reloaded(), name)
    note(row["problem"] or f"It offers {row['offers']}.")
    return DONE


async def _list(profile: Profile, options: Namespace) -> int:
    """Connect to each server, and show what it offers."""
    rows = await asyncio.gather(*(_row(profile, name) for name in declared(profile)))
    if options.json:
        say_json(rows)
    elif rows:
        table = [(r["id"], r["status"], one_line(r["target"], 50), r["problem"] or r["offers"]) for r in rows]
        say_table([("NAME", "STATUS", "SERVER", "OFFERS"), *table])
    else:
        note(f"There are no MCP servers. To add one: {invocation(options)} mcp add NAME -- COMMAND")
    if sum(len(row["tools"]) for row in rows) > _MANY_TOOLS and not profile.settings.recall.meaning:
        note(f"Among so many tools, search by meaning finds more: {invocation(options)} config set recall.meaning true")
    if profile.project.root / MCP in profile.untrusted:
        note(f"To load the project's {MCP}: {invocation(options)} trust")
    return DONE


async def _login(profile: Profile, options: Namespace) -> int:
    """Sign in to a server, through a browser."""
    from lodger.cli.browser_visit import browser_visit

    server = usable(profile).get(_known(profile, options.name), "It is not enabled.")
    if isinstance(server, str) or not server.url:
        raise UsageError(server if isinstance(server, str) else f"{options.name} is a command, which has no sign-in.")
    earlier, trial = await profile.store.records.get(LOGINS, server.url), SQLiteStore(None)
    try:  # in a store of its own, so that it starts afresh and a failure leaves the earlier sign-in as it was
        await trial.records.put(LOGINS, server.url, {"scopes": earlier.value.get("scopes") if earlier else None})
        async with browser_visit(server.redirect_uri) as (callback, visit):
            peer = Peer(options.name, msgspec.structs.replace(server, redirect_uri=callback), cache_of(profile), visit)
            trouble = await peer.check(trial)
        gained = await trial.records.get(LOGINS, server.url)
    finally:
        await trial.close()
    if trouble:
        raise LodgerError(trouble)
    if not (gained and gained.value.get("tokens")):
        note(f"{options.name} asks for no sign-in.")
        return DONE
    await profile.store.records.put(LOGINS, server.url, gained.value)
    note(f"Signed in to {options.name}. It offers {peer.summary}.")
    return DONE


async def _remove(profile: Profile, options: Namespace) -> int:
    """Take a server out of the settings, and forget its sign-in."""
    name, file = _known(profile, options.name), profile.home / "config.toml"
    table = read_table(file).get("mcp", {}).get(name)
    if table is None:
        raise UsageError(
            f"{name} is the project's. Take it out of {MCP} or .lodger/config.toml in {profile.project.root}."
        )
    server = usable(profile).get(name)
    change_settings(file, {("mcp", name): None})
    for key, value in (table.get("env", {}) | table.get("headers", {})).items():
        if value == f"${{{_variable(name, key)}}}":
            remove_secret(profile.home / ".env", _variable(name, key))
    if isinstance(server, McpServer) and server.url and await profile.store.records.get(LOGINS, server.url):
        await profile.store.records.delete(LOGINS, server.url)
    note(f"Removed {name}.")
    return DONE


async def _serve(profile: Profile, options: Namespace) -> int:
    """Offer the agent and its recall to another program, on stdin and stdout."""
    if not find_spec("mcp"):
        raise UsageError("MCP takes an extra: pip install 'lodger[mcp]'")
    from lodger.protocols.mcp_server import serve

    if sys.stdin.isatty():
        note("This command is for another program to start, and now waits for JSON-RPC. Ctrl+D ends it.")
    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, os._exit, INTERRUPTED)  # the SDK would wait for stdin
    await serve(profile, session_options(options))
    return DONE


async def _row(profile: Profile, name: str) -> dict[str, Any]:
    """The target is shown as it is written, without the secrets that its variables hold."""
    written, server = declared(profile)[name], usable(profile).get(name)
    target = "" if isinstance(written, str) else written.url or shlex.join(written.command)
    row = {"id": name, "target": target, "tools": [], "prompts": [], "offers": ""}
    if not isinstance(server, McpServer):
        return row | {"status": "failed" if server else "disabled", "problem": server}
    peer = Peer(name, server, cache_of(profile))
    if (trouble := await peer.check(profile.store)) or not peer.listing:
        return row | {"status": "failed", "problem": trouble}
    offers = {"tools": [each.name for each in peer.tools], "prompts": [each.name for each in peer.listing.prompts]}
    return row | offers | {"status": "ok", "offers": peer.summary, "problem": None}


def _known(profile: Profile, name: str) -> str:
    if name not in (servers := declared(profile)):
        raise UsageError(f"There is no MCP server {name!r}.{did_you_mean(name, servers)}")
    return name


def _described(options: Namespace) -> McpServer:
    first, *rest = options.target
    is_url = first.lower().startswith(("http://", "https://")) and not rest
    if options.yes and not (is_url or options.is_parted):
        raise UsageError("Put -- before a command that has options of its own, as in: mcp add NAME -- npx -y PACKAGE")
    return McpServer(
        command=() if is_url else [_anchored(word) for word in options.target],
        url=first if is_url else None,
        env=_pairs(options.env, "="),
        headers=_pairs(options.header, ":"),
        description=options.description,
    )


def _anchored(word: str) -> str:
    """The command will start in other folders. A bare word is left alone, as it may name a program or a package."""
    return str(Path(word).absolute()) if re.search(r"[./]", word) and os.path.exists(word) else word  # noqa: PTH110 - it never raises


def _pairs(texts: Iterable[str], sign: str) -> dict[str, str]:
    pairs = [text.partition(sign) for text in texts]
    if not all(name.strip() and found for name, found, _ in pairs):
        raise UsageError("--env takes NAME=VALUE, and --header takes 'NAME: VALUE'.")
    return {name.strip(): value.strip() for name, _, value in pairs}


def _without_values(name: str, server: McpServer) -> tuple[dict[str, Any], dict[str, str]]:
    """Its table for config.toml, which people share, and the variables for .env that the table then names."""
    table, hidden = msgspec.to_builtins(server), {}
    for values in (table.get("env", {}), table.get("headers", {})):
        for key, value in values.items():
            if value and "${" not in value:
                variable = _variable(name, key)
                hidden[variable] = value
                values[key] = f"${{{variable}}}"
    return table, hidden


def _variable(server: str, key: str) -> str:
    return re.sub(r"\W", "_", f"MCP_{server}_{key}", flags=re.ASCII).upper()
