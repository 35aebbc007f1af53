"""A real ntfy that denies what no rule allows, and a person with a topic on it."""

import json
import os
import secrets
import subprocess
from contextlib import asynccontextmanager, contextmanager
from functools import cache

import httpx2
import msgspec
from support.daemons import LOOPBACK, free_port, relay, running
from support.remote import need

from lodger.service.channels.channel import Attachment
from lodger.service.channels.ntfy import Ntfy
from lodger.testing.channels import Seen, eventually

TOKENS = {user: f"tk_{secrets.token_hex(15)[:29]}" for user in ("lodger", "person", "other")}


class NtfyServer:
    def __init__(self, folder, port, public_port):
        self.folder = folder
        self.port = port
        self.url = f"http://{LOOPBACK}:{public_port}"
        self.config = folder / "server.yml"

    def let_everyone(self, topic, access):
        command = [need("ntfy"), "access", "--config", self.config, "everyone", topic, access]
        subprocess.run(command, check=True, capture_output=True)


@cache
def _password_hash():
    typed = f"{secrets.token_hex(8)}\n" * 2
    hashed = subprocess.run([need("ntfy"), "user", "hash"], input=typed, capture_output=True, text=True, check=True)
    return hashed.stdout.split()[-1]


@contextmanager
def _serving(server):
    program, folder = need("ntfy"), server.folder
    config = {
        "base-url": server.url,
        "listen-http": f"{LOOPBACK}:{server.port}",
        "cache-file": str(folder / "cache.db"),
        "attachment-cache-dir": str(folder / "files"),
        "auth-file": str(folder / "auth.db"),
        "auth-default-access": "deny-all",
        "auth-users": [f"{user}:{_password_hash()}:user" for user in TOKENS],
        "auth-tokens": [f"{user}:{token}" for user, token in TOKENS.items()],
        "auth-access": ["lodger:chat-*:rw", "person:chat-*:rw"],
        "visitor-request-limit-exempt-hosts": LOOPBACK,
    }
    server.config.write_text(json.dumps(config))
    with running([program, "serve", "--config", server.config], server.port, folder / "log", env={"PATH": os.defpath}):
        yield


class NtfyPlatform:
    has_groups = False
    keeps_missed = True

    def __init__(self, server, http, line):
        self.person = f"chat-{secrets.token_hex(6)}"
        self.server = server
        self._http = http
        self._line = line

    def channel(self, host, *, with_wrong_secret=False, user="lodger"):
        self._host = host
        settings = msgspec.convert({"server": self.server.url, "topic": self.person}, Ntfy.Settings)
        return Ntfy("ntfy", settings, {"NTFY_TOKEN": "tk_wrong" if with_wrong_secret else TOKENS[user]}, host)

    async def started(self):
        """Whatever is said before this is old history."""
        await eventually(lambda: self._host.recall(f"since:{self.server.url} {self.person}"))

    async def publish(self, content, user="person", **params):
        headers = {"Authorization": f"Bearer {TOKENS[user]}"} if user else {}
        return await self._http.post(f"/{self.person}", content=content, params=params, headers=headers)

    async def say(self, text, attachment=None):
        await self.started()
        file = {"filename": attachment.name, "message": text} if attachment else {}
        (await self.publish(attachment.data if attachment else text, **file)).raise_for_status()

    async def impersonate(self, text):
        for user in ("other", None):
            await self.publish(text, user, title=self.person)

    async def cached(self):
        headers = {"Authorization": f"Bearer {TOKENS['person']}"}
        answer = await self._http.get(f"/{self.person}/json?poll=1", headers=headers)
        return [json.loads(line) for line in answer.raise_for_status().content.splitlines()]

    async def seen(self):
        return [await self._as_seen(each) for each in await self.cached() if "lodger" in each.get("tags", ())]

    async def cut(self):
        self._line.cut()

    async def _as_seen(self, event):
        if not (file := event.get("attachment")):
            return Seen(event["message"])
        return Seen(attachment=Attachment(file["name"], file["type"], (await self._http.get(file["url"])).content))


@asynccontextmanager
async def ntfy_platform(folder):
    """The server names files by its public address, which is the relay's, as it would be a reverse proxy's."""
    port = free_port()
    async with relay(port) as line, httpx2.AsyncClient(base_url=f"http://{LOOPBACK}:{port}", trust_env=False) as http:
        with _serving(server := NtfyServer(folder, port, line.port)):
            yield NtfyPlatform(server, http, line)
