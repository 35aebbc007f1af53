"""Sending a person to a sign-in page, and learning the address that it sends them back to."""

import asyncio
import os
import secrets
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from urllib.parse import urlsplit

from lodger.cli.console import note
from lodger.core.errors import LodgerError

_PERSON_SECONDS = 600
_MAX_PASTED_BYTES = 4_096
_WELCOME = b"200 OK", b"You can close this page and go back to the terminal."
_STRAY = b"404 Not Found", b"This is not the sign-in that Lodger is waiting for."


@asynccontextmanager
async def browser_visit(fixed: str | None = None) -> AsyncIterator[tuple[str, Callable[[str], Awaitable[str]]]]:
    """Gives the address to come back to, which may be `fixed`, and a function from a page to what came back."""
    returns = asyncio.Queue[str]()
    place = urlsplit(fixed or f"http://127.0.0.1:0/{secrets.token_urlsafe(16)}")  # so that no other page can end it
    try:
        server = await asyncio.start_server(partial(_receive, place.path or "/", returns), "127.0.0.1", place.port or 0)
    except OSError as error:
        raise LodgerError(f"Can't listen for the browser: {error.strerror}.") from error
    with closing(server):
        yield fixed or f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}{place.path}", partial(_visit, returns)


async def _visit(returns: asyncio.Queue[str], page: str) -> str:
    """From the browser or the keyboard, whichever comes first."""
    loop = asyncio.get_running_loop()
    note(f"Sign in at:\n{page}")
    open_in_browser(page)
    if has_keyboard := sys.stdin.isatty():
        note(
            "A browser on another machine ends at a page that won't load. Then paste its address here. Enter gives up."
        )
        loop.add_reader(sys.stdin, lambda: returns.put_nowait(_pasted()))
    try:
        async with asyncio.timeout(_PERSON_SECONDS):
            return await returns.get()
    except TimeoutError:
        raise LodgerError(f"Nobody signed in within {_PERSON_SECONDS // 60} minutes.") from None
    finally:
        if has_keyboard:
            loop.remove_reader(sys.stdin)


def open_in_browser(url: str, *, outlives_us: bool = False) -> None:
    """Only where there is a display: elsewhere a text browser would take over the terminal."""
    if sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"))):
        threading.Thread(target=webbrowser.open, args=(url,), daemon=not outlives_us).start()


async def _receive(
    path: str, returns: asyncio.Queue[str], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> None:
    # A browser keeps spare connections open, and asyncio would log their being cancelled at the end.
    endings = (OSError, EOFError, ValueError, asyncio.LimitOverrunError, asyncio.CancelledError)
    with closing(writer), suppress(*endings):
        _, target, _ = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split(" ", 2)
        is_ours = urlsplit(target).path == path
        status, text = _WELCOME if is_ours else _STRAY
        writer.write(b"HTTP/1.1 %b\r\nContent-Type: text/plain\r\nConnection: close\r\n\r\n%b" % (status, text))
        if is_ours:
            returns.put_nowait(f"?{urlsplit(target).query}")


def _pasted() -> str:
    return os.read(sys.stdin.fileno(), _MAX_PASTED_BYTES).decode(errors="replace").strip()
