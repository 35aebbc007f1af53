"""A strict double of Slack: the Web API, Socket Mode and the file host."""

import html
import itertools
import json
import re
from contextlib import suppress

from aiohttp import web
from slack_sdk.errors import SlackObjectFormationError
from slack_sdk.models.blocks import Block
from support.socket_double import SocketDouble

from lodger.service.channels.channel import Attachment
from lodger.service.channels.slack import Slack, SlackSettings
from lodger.testing.channels import Seen, eventually

BOT, DIRECT, GROUP = "U0BOT", "D0DIRECT", "C0GROUP"
_TOKENS = {"SLACK_BOT_TOKEN": "xoxb-right", "SLACK_APP_TOKEN": "xapp-right"}
_PAGE = 3  # Slack may give fewer than were asked for


class _Refused(Exception):
    pass


def shown(mrkdwn):
    parts = re.split(r"```\n?(.*?)\n?```|`([^`\n]+)`", mrkdwn, flags=re.DOTALL)
    parts[::3] = [re.sub(r"(?<!\w)([*_~])(?![\s\u200b])(.+?)\1(?!\w)", r"\2", each) for each in parts[::3]]
    return html.unescape(re.sub(r"<[^<>|]*\|([^<>]*)>", r"\1", "".join(filter(None, parts)))).replace("\u200b", "")


class SlackDouble(SocketDouble):
    person = "U0PERSON"
    keeps_missed = True

    def __init__(self):
        super().__init__()
        self.messages = []
        self.unacknowledged = {}
        self.files = {}
        self._tickets = set()
        self._numbers = itertools.count(1)

    def routes(self):
        return [
            web.route("*", "/api/{method}", self._call),
            web.get("/link/{ticket}", self._connect),
            web.get("/files-pri/{id}", self._download),
            web.post("/upload/{id}", self._upload),
        ]

    def channel(self, host, *, with_wrong_secret=False, **variables):
        variables = _TOKENS | variables | ({"SLACK_BOT_TOKEN": "xoxb-wrong"} if with_wrong_secret else {})
        return Slack("slack", SlackSettings(api_url=f"{self.url}/api", files_url=self.url), variables, host)

    async def say(self, text, attachment=None):
        if text.startswith("/"):  # which is never a message
            return await self.command(text[1:])
        extra = {"subtype": "file_share", "files": [self.store(attachment)]} if attachment else {}
        return await self.post(DIRECT, html.escape(text, quote=False), **extra)

    async def impersonate(self, text):
        """As a namesake, and as an app that the person once let post for them."""
        await self.post(GROUP, f"<@{BOT}> {text}", user="U0IMPOSTOR")
        await self.post(DIRECT, text, bot_id="B0OTHER", app_id="A0OTHER")

    async def say_in_group(self, text, *, mention, **extra):
        return await self.post(GROUP, f"<@{BOT}> " * mention + text, **extra)

    async def command(self, text):
        who = {"channel_id": DIRECT, "user_id": self.person, "user_name": "person"}
        await self.push("slash_commands", {"command": "/lodger", "text": text, "trigger_id": self._ts(), **who})

    async def press(self, label):
        message = self.ours()[-1]
        (button,) = [each for each in message["blocks"][-1]["elements"] if each["text"]["text"] == label]
        container = {"type": "message", "channel_id": message["channel"], "message_ts": message["ts"]}
        container |= {key: message[key] for key in ["thread_ts"] if key in message}
        payload = {"type": "block_actions", "user": {"id": self.person, "username": "person"}, "container": container}
        await self.push("interactive", payload | {"actions": [button | {"action_ts": self._ts()}]})

    async def seen(self):
        return [Seen(shown(each["text"]), each.get("attachment")) for each in self.ours()]

    def ours(self):
        return [each for each in self.messages if each.get("user") == BOT]

    def store(self, file):
        self.files[id := f"F{next(self._numbers)}"] = file
        described = {"id": id, "name": file.name, "mimetype": file.media_type, "size": len(file.data)}
        voice = {"subtype": "slack_audio"} if file.is_voice else {}
        return described | voice | {"url_private_download": f"{self.url}/files-pri/{id}"}

    async def post(self, channel, text, **extra):
        """Slack's retries are over within minutes, so here an event that nobody listens to is lost at once."""
        message = {"type": "message", "channel": channel, "user": self.person, "text": text, "ts": self._ts(), **extra}
        if "thread_ts" in message:
            message["parent_user_id"] = self._find(channel, message["thread_ts"])["user"]
        if not self.messages and extra.get("user") != BOT:
            await eventually(lambda: self.sockets)  # a chat never seen has no other way in
        self.messages.append(message)
        for kind in ["message", "app_mention"] if f"<@{BOT}>" in str(text) else ["message"]:
            await self._send("events_api", {"type": "event_callback", "event": _public(message) | {"type": kind}})
        return message

    async def push(self, kind, payload):
        await eventually(lambda: self.sockets)
        await self._send(kind, payload)

    async def broadcast(self, frame):
        for socket in list(self.sockets)[-1:]:
            with suppress(ConnectionError):
                await socket.send_str(frame)

    async def _send(self, kind, payload):
        id = f"envelope-{next(self._numbers)}"
        if self.sockets:
            self.unacknowledged[id] = payload
        await self.broadcast(json.dumps({"type": kind, "envelope_id": id, "payload": payload}))

    def _ts(self):
        return f"1700000000.{next(self._numbers):06}"

    def _find(self, channel, ts):
        for each in self.messages:
            if (each["channel"], each["ts"]) == (channel, ts):
                return each
        raise _Refused("message_not_found")

    async def _connect(self, request):
        self._tickets.remove(request.match_info["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        await socket.send_json({"type": "hello", "num_connections": 1})
        self.sockets[socket] = request.transport
        async for frame in socket:
            if frame.type is web.WSMsgType.TEXT:
                self.require(self.unacknowledged.pop(frame.json()["envelope_id"], None), "acknowledge what was sent")
        self.sockets.pop(socket, None)
        return socket

    async def _download(self, request):
        if request.headers.get("Authorization") != "Bearer xoxb-right":
            raise web.HTTPFound("/signin")
        return web.Response(body=self.files[request.match_info["id"]].data)

    async def _upload(self, request):
        name, length = self.files[id := request.match_info["id"]]
        self.files[id] = Attachment(name, "", await request.read())
        self.require(len(self.files[id].data) == length, "an upload has the length that was announced")
        return web.Response(text=f"OK - {length}")

    async def _call(self, request):
        method = request.match_info["method"]
        arguments = dict(request.query) | (await request.json() if await request.read() else {})
        token = _TOKENS["SLACK_APP_TOKEN" if method.startswith("apps.") else "SLACK_BOT_TOKEN"]
        try:
            if request.headers.get("Authorization") != f"Bearer {token}":
                raise _Refused("invalid_auth")
            if arguments.get("channel", arguments.get("channel_id", DIRECT)) not in (DIRECT, GROUP):
                raise _Refused("channel_not_found")
            return web.json_response({"ok": True} | await getattr(self, "_" + method.replace(".", "_"))(**arguments))
        except _Refused as refusal:
            return web.json_response({"ok": False, "error": str(refusal)})

    async def _auth_test(self):
        return {"user_id": BOT, "user": "lodger", "team": "Double"}

    async def _users_info(self, user):
        return {"user": {"id": user, "name": "person", "real_name": "A Person"}}

    async def _apps_connections_open(self):
        self._tickets.add(ticket := str(next(self._numbers)))
        return {"url": f"{self.url.replace('http', 'ws')}/link/{ticket}"}

    async def _chat_postMessage(self, channel, unfurl_links=True, unfurl_media=True, thread_ts=None, **content):
        self.require(not unfurl_links and not unfurl_media, "nothing unfurls")
        thread = {"thread_ts": thread_ts} if thread_ts else {}
        return {"ts": (await self.post(channel, user=BOT, bot_id="B0", **thread, **self._checked(**content)))["ts"]}

    async def _chat_update(self, channel, ts, **content):
        (message := self._find(channel, ts)).update(self._checked(**content))
        event = {"type": "message", "subtype": "message_changed", "channel": channel, "message": message}
        await self._send("events_api", {"event": event | {"ts": self._ts()}})
        return {"ts": ts}

    def _checked(self, text, parse="client", link_names=True, **blocks):
        if not 0 < len(text) <= 4_000:
            raise _Refused("msg_too_long" if text else "no_text")
        self.require(parse == "none" and not link_names, "names stay text")
        for target, label in re.findall(r"<([^<>|]*)\|?([^<>]*)>", text):
            self.require(target.startswith("http") and label and label in target, f"<{target}> pings or unfurls")
        try:
            for block in blocks.get("blocks", []):
                Block.parse(block).to_dict()  # which validates
                self.require(block.get("text", {}).get("verbatim", "text" not in block), "a section is verbatim")
        except SlackObjectFormationError:
            raise _Refused("invalid_blocks") from None
        return {"text": text, **blocks}

    async def _files_getUploadURLExternal(self, filename, length):
        self.files[id := f"F{next(self._numbers)}"] = filename, int(length)
        return {"file_id": id, "upload_url": f"{self.url}/upload/{id}"}

    async def _files_completeUploadExternal(self, files, channel_id, **thread):
        (file,) = json.loads(files)
        await self.post(channel_id, "", user=BOT, subtype="file_share", attachment=self.files[file["id"]], **thread)
        return {"files": [file]}

    async def _conversations_history(self, channel, **paging):
        listed = [
            each for each in self.messages if "thread_ts" not in each or each.get("subtype") == "thread_broadcast"
        ]
        return _page(listed[::-1], channel, **paging)

    async def _conversations_replies(self, channel, ts, **paging):
        page = _page([each for each in self.messages if each.get("thread_ts") == ts], channel, **paging)
        return page | {"messages": [_public(self._find(channel, ts), "channel") | {"thread_ts": ts}, *page["messages"]]}


def _public(message, *without):
    return {key: value for key, value in message.items() if key not in ("attachment", *without)}


def _page(messages, channel, limit, oldest="0", cursor="0"):
    if int(limit) > 999:
        raise _Refused("invalid_limit")
    found = [_public(each, "channel") for each in messages if each["channel"] == channel and each["ts"] > oldest]
    end = int(cursor) + min(int(limit), _PAGE)
    more = {"response_metadata": {"next_cursor": str(end)}} if end < len(found) else {}
    return {"messages": found[int(cursor) : end], **more}
