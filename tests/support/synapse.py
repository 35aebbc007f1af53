"""A real Synapse that talks to no other server, and people who have accounts on it."""

import json
import secrets
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager

import httpx2
import msgspec
from support.daemons import LOOPBACK, free_port, relay, running
from support.markup import shown
from support.remote import need

from lodger.service.channels.channel import Attachment
from lodger.service.channels.matrix import Matrix
from lodger.testing.channels import Seen, eventually

_LIFTED = {"per_second": 10_000, "burst_count": 10_000}


@contextmanager
def synapse(folder):
    """Gives its port."""
    program, port = need("synapse_homeserver"), free_port()
    config = {
        "server_name": "lodger.test",
        "listeners": [
            {"port": port, "bind_addresses": [LOOPBACK], "type": "http", "resources": [{"names": ["client"]}]}
        ],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "media_store_path": str(folder / "media"),
        "signing_key": f"ed25519 test {secrets.token_hex(22)[:43]}",
        "macaroon_secret_key": secrets.token_hex(),
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "send_federation": False,
        "url_preview_enabled": False,
        "report_stats": False,
        "presence": {"enabled": False},
        "push": {"enabled": False},
        "stats": {"enabled": False},
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        **dict.fromkeys(("rc_message", "rc_registration", "rc_joins_per_room", "rc_room_creation"), _LIFTED),
        "rc_joins": {"local": _LIFTED},
        "rc_invites": dict.fromkeys(("per_room", "per_user", "per_issuer"), _LIFTED),
    }
    (folder / "homeserver.yaml").write_text(json.dumps(config))
    with running([program, "-c", "homeserver.yaml"], port, folder / "log", cwd=folder):
        yield port


class Account:
    def __init__(self, http, id, token):
        self.id = id
        self.token = token
        self._http = http

    async def request(self, method, path, **request):
        headers = {"Authorization": f"Bearer {self.token}"}
        return (await self._http.request(method, f"/_matrix/{path}", headers=headers, **request)).raise_for_status()

    async def call(self, method, path, body=None):
        return (await self.request(method, f"client/v3/{path}", json=body)).json()

    async def create_room(self, *invited):
        return (await self.call("POST", "createRoom", {"invite": [each.id for each in invited]}))["room_id"]

    async def put(self, room, content, type="m.room.message"):
        return (await self.call("PUT", f"rooms/{room}/send/{type}/{secrets.token_hex()}", content))["event_id"]

    async def say(self, room, text, more=None):
        return await self.put(room, {"msgtype": "m.text", "body": text, **(more or {})})

    async def upload(self, data):
        return (await self.request("POST", "media/v3/upload", content=data)).json()["content_uri"]

    async def membership(self, room, other):
        return (await self.call("GET", f"rooms/{room}/state/m.room.member/{other.id}"))["membership"]


class MatrixPlatform:
    has_groups = keeps_missed = True

    def __init__(self, http, line):
        self._http = http
        self._line = line
        self._host = self._group = None

    async def open(self):
        self.bot, self.human = await self.register("Lodger"), await self.register("Person")
        self.person = self.human.id
        self.room = await self.human.create_room(self.bot)

    async def register(self, name):
        body = {"username": f"u{secrets.token_hex(6)}", "password": "password", "auth": {"type": "m.login.dummy"}}
        made = (await self._http.post("/_matrix/client/v3/register", json=body)).raise_for_status().json()
        account = Account(self._http, made["user_id"], made["access_token"])
        await account.call("PUT", f"profile/{account.id}/displayname", {"displayname": name})
        return account

    def channel(self, host, *, with_wrong_secret=False, **settings):
        self._host = host
        token = "wrong-token" if with_wrong_secret else self.bot.token
        return matrix_at(self._line.port, host, token, **settings)

    async def started(self):
        """Whatever is said before this is old history."""
        await eventually(lambda: self._host.recall(f"since:{self.bot.id}"))

    async def say(self, text, attachment=None):
        await self.started()
        await self.human.say(self.room, text, attachment and await self._file(attachment))

    async def impersonate(self, text):
        """With the person's id for a display name, and in the one part of an event that its writer controls."""
        impostor = await self.register(self.person)
        await impostor.say(await impostor.create_room(self.bot), text, {"sender": self.person})
        await self._host.heard(text)  # it is another room, so what the person says next could overtake it

    async def group(self):
        self._group = self._group or await self.human.create_room(self.bot, await self.register("Third"))
        return self._group

    async def say_in_group(self, text, *, mention):
        pill = {
            "body": f"Lodger: {text}",
            "format": "org.matrix.custom.html",
            "formatted_body": f'<a href="https://matrix.to/#/{self.bot.id}">Lodger</a>: {text}',
            "m.mentions": {"user_ids": [self.bot.id]},
        }
        await self.human.say(await self.group(), text, pill if mention else {"m.mentions": {}})

    async def events(self):
        """The channel's messages in the private room, oldest first."""
        page = await self.human.call("GET", f"rooms/{self.room}/messages?dir=f&limit=200")
        return [each for each in page["chunk"] if (each["sender"], each["type"]) == (self.bot.id, "m.room.message")]

    async def seen(self):
        contents = {}
        for event in await self.events():
            content = event["content"]
            id = content["m.relates_to"]["event_id"] if "m.new_content" in content else event["event_id"]
            contents[id] = content.get("m.new_content", content)
        return [await self._as_seen(content) for content in contents.values()]

    async def cut(self):
        self._line.cut()

    async def _file(self, file):
        return {
            "msgtype": {"image": "m.image", "audio": "m.audio"}.get(file.media_type.split("/")[0], "m.file"),
            "filename": file.name,
            "url": await self.human.upload(file.data),
            "info": {"mimetype": file.media_type},
            **({"org.matrix.msc3245.voice": {}} if file.is_voice else {}),
        }

    async def _as_seen(self, content):
        if "url" not in content:
            return Seen(shown(content["formatted_body"]) if "formatted_body" in content else content["body"])
        stored = await self.human.request("GET", f"client/v1/media/download/{content['url'].removeprefix('mxc://')}")
        is_voice = "org.matrix.msc3245.voice" in content
        return Seen(attachment=Attachment(content["body"], content["info"]["mimetype"], stored.content, is_voice))


def matrix_at(port, host, token, **settings):
    settings = msgspec.convert({"homeserver": f"http://{LOOPBACK}:{port}", **settings}, Matrix.Settings)
    return Matrix("matrix", settings, {"MATRIX_ACCESS_TOKEN": token}, host)


@asynccontextmanager
async def matrix_platform(port):
    async with AsyncExitStack() as stack:
        http = httpx2.AsyncClient(base_url=f"http://{LOOPBACK}:{port}", trust_env=False, timeout=60)
        platform = MatrixPlatform(await stack.enter_async_context(http), await stack.enter_async_context(relay(port)))
        await platform.open()
        yield platform
