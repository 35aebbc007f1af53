"""A web site on loopback, a resolver that knows only the names it is given, and a turn of calls."""

import ipaddress
import os
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from lodger import Agent, ToolResult
from lodger.testing import ScriptedModel


class Visit(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes


class Page(NamedTuple):
    """A body that is neither text nor bytes gives pieces of bytes."""

    body: object = ""
    type: str | None = "text/html"
    status: int = 200
    headers: dict[str, str] = {}


def redirect(location):
    return Page(status=302, headers={"Location": location})


class Website(ThreadingHTTPServer):
    """`pages` maps a path, without its query, to HTML, a `Page`, or a function from the `Visit` to one."""

    def __init__(self, pages=None, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages, self.visits = pages or {}, []
        self.address = f"{host}:{self.server_port}"
        self.url = f"http://{self.address}"

    def server_bind(self):
        self.socket.bind(self.server_address)  # the usual one looks up its own name
        self.server_port = self.socket.getsockname()[1]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def paths(self):
        return [visit.path for visit in self.visits if visit.path != "/favicon.ico"]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        visit = Visit(self.command, self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        self.server.visits.append(visit)
        page = self.server.pages.get(self.path.partition("?")[0], Page("No such page", "text/plain", 404))
        page = page(visit) if callable(page) else page
        page = page if isinstance(page, Page) else Page(page, "text/html; charset=utf-8")
        body = page.body.encode() if isinstance(page.body, str) else page.body
        with suppress(OSError):
            self.send_response(page.status)
            for name, value in ({"Content-Type": page.type} if page.type else {}).items() | page.headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in [body] if isinstance(body, bytes) else body:
                self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *_):
        pass


class Resolver:
    """`names` maps each to its addresses, or to a function that gives them. The user's proxies are put aside too."""

    def __init__(self, monkeypatch):
        self.names, self.asked = {}, []
        monkeypatch.setattr(socket, "getaddrinfo", self)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            monkeypatch.delenv(name)

    def __call__(self, host, port, *_, **__):
        host = host.decode() if isinstance(host, bytes) else host
        try:
            found = [str(ipaddress.ip_address(host))]
        except ValueError:
            self.asked.append(host)
            if not (found := self.names.get(host)):
                raise socket.gaierror("no such name") from None
        found = found() if callable(found) else found
        return [(socket.AF_INET6 if ":" in a else socket.AF_INET, socket.SOCK_STREAM, 6, "", (a, port)) for a in found]


async def turn(session, said="Go."):
    """The results of a turn in which a person approves whatever is asked."""
    before = len(await session.events())
    result = await session.run(said)
    while result.pending:
        await session.approve(result.pending[0].id)
        result = await session.resume()
    assert result.status == "done", result.reason
    return [event for event in (await session.events())[before:] if isinstance(event, ToolResult)]


async def results_of(extensions, *steps, **model):
    async with Agent(ScriptedModel(*steps, then="Done.", **model), extensions=extensions) as agent:
        return await turn(agent.session())
