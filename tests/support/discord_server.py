"""A strict double of Discord: the API, the gateway and the file host."""

import itertools
import json
import re
from contextlib import suppress
from urllib.parse import unquote

from aiohttp import web
from markdown_it import MarkdownIt
from support.socket_double import SocketDouble

from lodger.service.channels.channel import Attachment
from lodger.service.channels.discord import Discord, DiscordSettings
from lodger.testing.channels import Seen, eventually

DIRECT, GROUP, THREAD, _GUILD = "11", "12", "13", "20"
BOT = {"id": "1", "username": "lodger", "discriminator": "0", "avatar": None, "bot": True}
PERSON = {"id": "2", "username": "person", "global_name": "A Person", "discriminator": "0", "avatar": None}
VOICE = 1 << 13
_TOKEN = "right.token"
_NEEDED_INTENTS = 1 << 9 | 1 << 12 | 1 << 15
_BLANK = {"type": 0, "flags": 0, "attachments": [], "embeds": [], "mentions": [], "mention_roles": [], "tts": False}
_BLANK |= {"pinned": False, "mention_everyone": False, "edited_timestamp": None, "timestamp": "2026-01-01T00:00:00Z"}


def answer(body, status=200):
    """discord.py reads JSON only if the type has no charset."""
    return web.Response(body=json.dumps(body).encode(), status=status, content_type="application/json")


def _shown(markdown):
    blocks = MarkdownIt("commonmark", {"html": False}).parse(markdown)
    return "".join(each.content for block in blocks for each in block.children or [block])


class DiscordDouble(SocketDouble):
    person = PERSON["id"]
    keeps_missed = True

    def __init__(self):
        super().__init__()
        self.messages = []
        self.files = {}
        self.unanswered = set()  # the tokens of presses
        self.allows_content = True
        self.sessions_left = 1_000
        self.session = None  # the frames of the one that can be resumed
        self._ids = itertools.count(1_300_000_000_000_000_000, 7)

    def routes(self):
        application = {"id": "1", "name": "lodger", "description": "", "icon": None, "verify_key": "", "owner": PERSON}
        application |= {"bot_public": False, "bot_require_code_grant": False}
        return [
            web.get("/gateway", self._connect),
            web.get("/attachments/{id}", self._download),
            web.post("/api/interactions/{id}/{token}/callback", self._answer_press),
            web.get("/api/users/@me", self._guarded(lambda *_: answer(BOT))),
            web.get("/api/oauth2/applications/@me", self._guarded(lambda *_: answer(application))),
            web.get("/api/gateway/bot", self._guarded(self._describe_gateway)),
            web.post("/api/channels/{chat}/typing", self._guarded(lambda *_: web.Response(status=204))),
            web.get("/api/channels/{chat}/messages", self._guarded(self._history)),
            web.post("/api/channels/{chat}/messages", self._guarded(self._create)),
            web.patch("/api/channels/{chat}/messages/{id}", self._guarded(self._edit)),
        ]

    def channel(self, host, *, with_wrong_secret=False):
        settings = DiscordSettings(api_url=f"{self.url}/api", files_url=self.url)
        return Discord("discord", settings, {"DISCORD_BOT_TOKEN": "wrong.token" if with_wrong_secret else _TOKEN}, host)

    async def say(self, text, attachment=None):
        extra = {"attachments": [self.store(attachment)], "flags": VOICE * attachment.is_voice} if attachment else {}
        return await self.post(DIRECT, text, **extra)

    async def impersonate(self, text):
        """As a namesake, and through a webhook, which may take any name."""
        await self.say_in_group(text, mention=True, author=PERSON | {"id": "66", "username": "impostor"})
        await self.say_in_group(text, mention=True, author=PERSON | {"id": "67", "bot": True}, webhook_id="67")

    async def say_in_group(self, text, *, mention, **extra):
        return await self.post(GROUP, f"<@{BOT['id']}> " * mention + text, **extra)

    async def press(self, label):
        await eventually(lambda: self.sockets)
        message, id = self.ours()[-1], str(next(self._ids))
        (button,) = [each for row in message["components"] for each in row["components"] if each["label"] == label]
        who = {"user": PERSON}
        if message["channel_id"] != DIRECT:
            who = {"guild_id": _GUILD, "member": {"user": PERSON, "roles": [], "flags": 0}}
        self.unanswered.add(token := f"token{id}")
        press = {"id": id, "type": 3, "token": token, "version": 1, "application_id": "1", "attachment_size_limit": 1}
        data = {"custom_id": button["custom_id"], "component_type": 2}
        await self.dispatch("INTERACTION_CREATE", press | who | {"channel_id": message["channel_id"], "data": data})

    async def seen(self):
        files = [[self.files[file["id"]] for file in each["attachments"]] for each in self.ours()]
        return [Seen(_shown(each["content"]), *file) for each, file in zip(self.ours(), files, strict=True)]

    def ours(self):
        return [each for each in self.messages if each["author"] == BOT]

    def store(self, file):
        self.files[id := str(next(self._ids))] = file
        url, charset = f"{self.url}/attachments/{id}?ex=1", "; charset=utf-8" * file.media_type.startswith("text/")
        described = {"id": id, "filename": file.name, "size": len(file.data), "url": url, "proxy_url": url}
        return described | {"content_type": file.media_type + charset}

    async def post(self, chat, content, **extra):
        if not self.messages and extra.get("author") != BOT:
            await eventually(lambda: self.sockets)  # a chat never seen has no other way in
        message = (
            _BLANK | {"id": str(next(self._ids)), "channel_id": chat, "author": PERSON, "content": content} | extra
        )
        self.messages.append(message)
        await self.dispatch("MESSAGE_CREATE", message | ({} if chat == DIRECT else {"guild_id": _GUILD}))
        return message

    async def dispatch(self, event, data):
        if self.session is not None:
            self.session.append(frame := {"op": 0, "t": event, "s": len(self.session) + 1, "d": data})
            for socket in list(self.sockets):
                with suppress(ConnectionError):
                    await socket.send_json(frame)

    async def _connect(self, request):
        self.require((request.query["v"], request.query["encoding"]) == ("10", "json"), "version 10, in JSON")
        await (socket := web.WebSocketResponse()).prepare(request)
        with suppress(ConnectionError):
            await socket.send_json({"op": 10, "d": {"heartbeat_interval": 41_250}})
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    await self._obey(socket, request.transport, **frame.json())
        self.sockets.pop(socket, None)
        return socket

    async def _obey(self, socket, transport, op, d):
        if op == 1:
            await socket.send_json({"op": 11})
        elif d["token"] != _TOKEN:
            await socket.close(code=4004)
        elif op == 2 and not self.allows_content:
            await socket.close(code=4014)
        elif op == 2:
            self.require(d["intents"] & _NEEDED_INTENTS == _NEEDED_INTENTS, "messages need their intents")
            self.sessions_left -= 1
            self.session, self.sockets = [], {socket: transport}
            resumption = {"session_id": "s", "resume_gateway_url": self._gateway_url}
            await self.dispatch("READY", {"v": 10, "user": BOT, "guilds": [], **resumption})
        else:
            for frame in itertools.islice(self.session, d["seq"], None):
                await socket.send_json(frame)
            self.sockets = {socket: transport}
            await self.dispatch("RESUMED", {})

    @property
    def _gateway_url(self):
        return f"{self.url.replace('http', 'ws')}/gateway"

    async def _download(self, request):
        self.require("Authorization" not in request.headers, "the file host gets no token")
        return web.Response(body=self.files[request.match_info["id"]].data)

    async def _answer_press(self, request):
        self.require(await request.json() == {"type": 6}, "a press is answered by a deferred update")
        self.unanswered.remove(request.match_info["token"])
        return web.Response(status=204)

    def _guarded(self, handler):
        async def guarded(request):
            self.require(re.match(r"DiscordBot \(.+\)", request.headers["User-Agent"]), "a bot names itself")
            if request.headers.get("Authorization") != f"Bot {_TOKEN}":
                return answer({"message": "401: Unauthorized", "code": 0}, 401)
            if request.match_info.get("chat", DIRECT) not in (DIRECT, GROUP, THREAD):
                return answer({"message": "Unknown Channel", "code": 10003}, 404)
            response = handler(request, await _body_of(request))
            return response if isinstance(response, web.Response) else await response

        return guarded

    def _describe_gateway(self, *_):
        limit = {"total": 1_000, "remaining": self.sessions_left, "reset_after": 60_000, "max_concurrency": 1}
        return answer({"url": self._gateway_url, "shards": 1, "session_start_limit": limit})

    def _history(self, request, _):
        limit, before = int(request.query["limit"]), int(request.query.get("before", 2**63))
        self.require(1 <= limit <= 100, "a page has at most 100 messages")
        chat = [each for each in self.messages if each["channel_id"] == request.match_info["chat"]]
        return answer([each for each in reversed(chat) if int(each["id"]) < before][:limit])

    async def _create(self, request, body):
        file = body.pop("file", None)
        if file and len(file.data) > 10 * 2**20:
            return answer({"message": "Request entity too large", "code": 40005}, 413)
        if not self._is_valid(body, file):
            return answer({"message": "Invalid Form Body", "code": 50035}, 400)
        if body.get("enforce_nonce") and (first := [each for each in self.ours() if each["nonce"] == body["nonce"]]):
            return answer(first[0])
        body["attachments"] = [body["attachments"][0] | self.store(file)] if file else []
        return answer(await self.post(request.match_info["chat"], author=BOT, **body))

    async def _edit(self, request, body):
        if not self._is_valid(body, None):
            return answer({"message": "Invalid Form Body", "code": 50035}, 400)
        (message,) = [each for each in self.ours() if each["id"] == request.match_info["id"]]
        message.update(body)
        await self.dispatch("MESSAGE_UPDATE", message)
        return answer(message)

    def _is_valid(self, body, file):
        self.require(body.get("allowed_mentions") == {"parse": []}, "nobody is pinged")
        self.require(file or body["flags"] & 4, "nothing unfurls")
        rows = [row["components"] for row in body["components"]]
        buttons = [each for row in rows for each in row]
        is_whole_voice = file and not body["content"] and {"duration_secs", "waveform"} <= body["attachments"][0].keys()
        return (
            (file or body["content"].strip())
            and len(body["content"]) <= 2_000
            and len(body.get("nonce", "")) <= 25
            and all(1 <= len(row) <= 5 for row in rows)
            and len(rows) <= 5
            and all(len(each["label"]) <= 80 and len(each["custom_id"]) <= 100 for each in buttons)
            and len({each["custom_id"] for each in buttons}) == len(buttons)
            and (is_whole_voice or not body["flags"] & VOICE)
        )


async def _body_of(request):
    if request.content_type != "multipart/form-data":
        return await request.json() if await request.read() else {}
    form = await request.post()
    with (part := form["files[0]"]).file as stream:
        file = Attachment(unquote(part.filename), part.content_type, stream.read())
    return json.loads(form["payload_json"]) | {"file": file}
