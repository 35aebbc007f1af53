"""The channel passes Lodger's suite, against a stand-in for the site."""

import json
import threading
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from lodger_helpdesk import Helpdesk, HelpdeskSettings
from markdown_it import MarkdownIt

from lodger.channels import Attachment, Callback, Channel, Host
from lodger.testing import ChannelConformance, Seen

TOKEN = "the-right-token"


class Site(HTTPServer):
    """A `Platform`. With no groups and no buttons, it needs neither `say_in_group` nor `press`."""

    person = "42"
    has_groups = False
    keeps_missed = False

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Replies)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies: list[dict[str, str]] = []

    def channel(self, host: Host, *, with_wrong_secret: bool = False) -> Channel:
        variables = {"HELPDESK_TOKEN": "a-wrong-token" if with_wrong_secret else TOKEN}
        self._channel = Helpdesk("helpdesk", HelpdeskSettings(url=self.url), variables, host)
        return self._channel

    async def say(self, text: str, attachment: Attachment | None = None, token: str = TOKEN) -> None:
        body = json.dumps({"id": uuid.uuid4().hex, "user": self.person, "text": text}).encode()
        callback = Callback({"authorization": f"Bearer {token}"}, body)
        if (await self._channel.hear(callback)).status == 503:
            await self._channel.hear(callback)

    async def impersonate(self, text: str) -> None:
        await self.say(text, token="a-guess")

    async def seen(self) -> list[Seen]:
        return [Seen(shown(each["markdown"])) for each in self.replies if each["user"] == self.person]

    async def cut(self) -> None:
        """Each request has a connection of its own, so there is none to break."""


class Replies(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        self.answer("The test site")

    def do_POST(self) -> None:
        reply = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.is_allowed:
            self.server.replies.append(reply)
        self.answer(str(len(self.server.replies)))

    @property
    def is_allowed(self) -> bool:
        return self.headers["Authorization"] == f"Bearer {TOKEN}"

    def answer(self, text: str) -> None:
        self.send_response(200 if self.is_allowed else 401)
        self.end_headers()
        self.wfile.write(text.encode() if self.is_allowed else b"")


def shown(markdown: str) -> str:
    blocks = MarkdownIt("commonmark", {"html": False}).parse(markdown)
    return "".join(span.content for block in blocks for span in block.children or [block])


@asynccontextmanager
async def open_site() -> AsyncIterator[Site]:
    with Site() as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            yield site
        finally:
            site.shutdown()


@pytest.fixture
def anyio_backend() -> str:
    return "asyncio"


class TestHelpdesk(ChannelConformance):
    @pytest.fixture
    def opener(self) -> object:
        return open_site
