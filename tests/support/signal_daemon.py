"""A strict double of `signal-cli daemon --http`, behind a proxy that wants a token."""

import asyncio
import itertools
import json
import re
from base64 import b64decode, b64encode
from urllib.parse import unquote_plus

import msgspec
from aiohttp import web
from support.socket_double import SocketDouble

from lodger.service.channels.channel import Attachment
from lodger.service.channels.signal import Signal
from lodger.testing.channels import Seen

ACCOUNT, GROUP = "+15555550100", "Pmpi+EfPWmsx/omLe9Nx2XF9HOE483p6iKiFj65iMwI="
BOT, PERSON, OTHER = (f"{digit * 8}-0000-4000-8000-{digit * 12}" for digit in "abc")
NUMBERS = {BOT: ACCOUNT, PERSON: "+15555550101", OTHER: None}


class _Failure(Exception):
    pass


def failure(code, message, **result):
    """Failures come with status 200. If a message reached nobody, they tell how it fared."""
    address = {"uuid": PERSON, "number": None, "username": None}
    data = {"response": {"timestamp": 1, "results": [{"recipientAddress": address, **result}]}} if result else None
    return web.json_response({"jsonrpc": "2.0", "error": {"code": code, "message": message, "data": data}, "id": 1})


def mention_of(uuid, start):
    return {"name": NUMBERS[uuid] or uuid, "number": NUMBERS[uuid], "uuid": uuid, "start": start, "length": 1}


class SignalDouble(SocketDouble):
    person = PERSON
    keeps_missed = True

    def __init__(self):
        super().__init__()
        self.token = "right-token"  # with None, there is no proxy
        self.has_ids = True  # older versions give none, and keep no events
        self.events, self.sent, self.typing, self.files = [], [], [], {}
        self.run = 1
        self._times = itertools.count(1_700_000_000_000)

    def routes(self):
        return [web.post("/api/v1/rpc", self._call), web.get("/api/v1/events", self._stream)]

    def channel(self, host, *, with_wrong_secret=False, **settings):
        usual = {"url": self.url, "account": ACCOUNT, "token_env": self.token and "TOKEN"}
        variables = {"TOKEN": "wrong-token" if with_wrong_secret else self.token}
        return Signal("signal", msgspec.convert(usual | settings, Signal.Settings), variables, host)

    async def say(self, text, attachment=None, *, sender=PERSON, **more):
        files = {"attachments": [self.store(attachment)]} if attachment else {}
        self.deliver(sender, dataMessage={"message": text, "expiresInSeconds": 0, "viewOnce": False} | files | more)

    async def impersonate(self, text):
        """A profile's name is whatever its owner likes, and so is the author of a quotation."""
        self.deliver(OTHER, sourceName=PERSON, dataMessage={"message": text, "quote": self.quote(PERSON, text)})

    async def say_in_group(self, text, *, mention=False, **more):
        group = {"groupId": GROUP, "groupName": "Us", "revision": 1, "type": "DELIVER"}
        mentions = {"mentions": [mention_of(BOT, 0)]} if mention else {}
        await self.say("\ufffc " * mention + text, groupInfo=group, **mentions, **more)

    async def seen(self):
        return [seen for chat, seen in self.sent if chat == PERSON]

    async def cut(self):
        for queue in self.sockets:
            queue.put_nowait(None)
        await super().cut()

    def quote(self, uuid, text):
        return {"id": 1, "authorNumber": NUMBERS[uuid], "authorUuid": uuid, "text": text, "attachments": []}

    def store(self, file):
        self.files[id := f"file{len(self.files)}.bin"] = file.data
        described = {"id": id, "filename": file.name, "contentType": file.media_type, "size": len(file.data)}
        return described | {"isVoiceNote": file.is_voice, "width": None, "height": None, "caption": None}

    def deliver(self, sender, **content):
        source = {"source": NUMBERS[sender] or sender, "sourceNumber": NUMBERS[sender], "sourceUuid": sender}
        envelope = source | {"sourceName": "A Person", "sourceDevice": 1, "timestamp": next(self._times)} | content
        self.push(json.dumps({"account": ACCOUNT, "envelope": envelope}, ensure_ascii=False).encode())

    def push(self, data):
        id = f"id:{self.run}-{len(self.events) + 1}\n".encode() * self.has_ids
        self.events.append(event := id + b"event:receive\ndata:" + data + b"\n\n")
        for queue in self.sockets:
            queue.put_nowait(event)

    def _guard(self, request):
        if request.headers.get("Authorization") != (self.token and f"Bearer {self.token}"):
            raise web.HTTPUnauthorized(text=f"No entry for {request.headers.get('Authorization')}")

    async def _stream(self, request):
        self._guard(request)
        if request.query["account"] != ACCOUNT:
            raise web.HTTPBadRequest
        await (response := web.StreamResponse(headers={"Content-Type": "text/event-stream"})).prepare(request)
        self.sockets[queue := asyncio.Queue()] = request.transport
        if self.has_ids and (last := request.headers.get("Last-Event-ID")):
            run, _, number = last.partition("-")
            queue.put_nowait(b":\n" + b"".join(self.events[int(number) if run == str(self.run) else 0 :]))
        while (data := await queue.get()) and request.transport:
            await response.write(data)
        return response

    async def _call(self, request):
        self._guard(request)
        call = await request.json()
        self.require(request.content_type == "application/json" and call["jsonrpc"] == "2.0", "it is JSON-RPC")
        if call["params"].pop("account") != ACCOUNT:
            return failure(-32602, "Specified account does not exist")
        try:
            result = getattr(self, f"_{call['method']}")(**call["params"])
        except _Failure as error:
            return failure(-1, str(error))
        return web.json_response({"jsonrpc": "2.0", "result": result, "id": call["id"]})

    def _chat(self, recipient=None, groupId=None):
        if (recipient, groupId) not in ((PERSON, None), (OTHER, None), (None, GROUP)):
            raise _Failure(f"The user {recipient} is not registered.")
        return recipient or groupId

    def _listDevices(self):
        return [{"id": 1, "name": None, "createdTimestamp": 1, "lastSeenTimestamp": 1}]

    def _send(self, message, attachments=(), voiceNote=False, **chat):
        self.require(len(message.encode()) <= 2_048, "a text is short enough to travel as text")
        files = []
        for uri in attachments:  # the daemon would take anything else for a path, and send that file of its own
            media_type, name, data = re.fullmatch(r"data:([^;,]+/[^;,]+);filename=([^;,=]+);base64,(.+)", uri).groups()
            files.append(Attachment(unquote_plus(name), media_type, b64decode(data), voiceNote))
        self.sent.append((self._chat(**chat), Seen(message, *files)))
        return {"timestamp": next(self._times), "results": [{"type": "SUCCESS"}]}

    def _sendTyping(self, **chat):
        self.typing.append(self._chat(**chat))
        return {"timestamp": next(self._times), "results": [{"type": "SUCCESS"}]}

    def _getAttachment(self, id, **chat):
        self._chat(**chat)
        if id not in self.files:
            raise _Failure(f"Could not find attachment with ID: {id}")
        return {"data": b64encode(self.files[id]).decode()}
