"""A double of Feishu. Its routes, frames, events and cards are made or read by Lark's own SDK."""

import itertools
import json
import re

from aiohttp import web
from support.chat_sdks import sdk
from support.socket_double import SocketDouble

from lodger.service.channels.channel import Attachment
from lodger.service.channels.feishu import Feishu, FeishuSettings
from lodger.service.channels.shared.plain import plain
from lodger.testing.channels import Seen, eventually

ws = sdk("lark_channel.ws.client")
tokens = sdk("lark_channel.core.token.create_self_tenant_token_request")
new_card = sdk("lark_channel.channel.card.builder").new_card
Press = sdk("lark_channel.event.callback.model.p2_card_action_trigger").P2CardActionTrigger

APP, SECRET, BOT, PRIVATE, GROUP = "cli_a1", "right-secret", "ou_b07", "oc_private", "oc_group"


def im(name):
    """One of the SDK's types, each of which has a module of its own."""
    return getattr(sdk(f"lark_channel.api.im.v1.model.{re.sub('(?<=.)(?=[A-Z])', '_', name).lower()}"), name)


def failure(code, status=400, **headers):
    return web.json_response({"code": code, "msg": "no"}, status=status, headers=headers)


def _through(shape, fields):
    """What is left once the SDK has read and written it."""
    return json.loads(ws.JSON.marshal(shape(fields)))


def _shown(element):
    if element["tag"] == "markdown":
        return plain(re.sub(r"<at .*?>", "PING", element["content"]))
    return element["text"]["content"]


class FeishuDouble(SocketDouble):
    """An event that was not acknowledged comes again on the next connection."""

    person = "ou_7d8a"
    keeps_missed = False

    def __init__(self):
        super().__init__()
        self.tokens = set()
        self.files = {}
        self.messages = {}  # by id, as they are fetched
        self.sent = {}  # by id: a request's body, with its content decoded
        self.unacknowledged = {}
        self.pings = 0
        self._numbers = itertools.count(1)

    def routes(self):
        handlers = {
            im("CreateMessageRequest"): self._create,
            im("ReplyMessageRequest"): self._reply,
            im("PatchMessageRequest"): self._patch,
            im("GetMessageRequest"): self._get,
            im("GetMessageResourceRequest"): self._download,
            im("CreateImageRequest"): self._upload,
            im("CreateFileRequest"): self._upload,
        }
        routes = [
            web.post(tokens.CreateSelfTenantTokenRequest.builder().build().uri, self._sign_in),
            web.get("/open-apis/bot/v3/info", self._signed(self._describe)),
            web.post(ws.GEN_ENDPOINT_URI, self._open),
            web.get("/ws", self._connect),
        ]
        for shape, handler in handlers.items():
            call = shape.builder().build()
            routes.append(web.route(call.http_method.name, re.sub(r":(\w+)", r"{\1}", call.uri), self._signed(handler)))
        return routes

    def channel(self, host, *, with_wrong_secret=False):
        variables = {"FEISHU_APP_SECRET": "wrong-secret" if with_wrong_secret else SECRET}
        return Feishu("feishu", FeishuSettings(app_id=APP, api_url=self.url), variables, host)

    async def say(self, text, attachment=None, **fields):
        if not attachment:
            return await self.post("text", {"text": text}, **fields)
        if attachment.media_type.startswith("image/"):
            self.files["image", key := f"img_{next(self._numbers)}"] = attachment
            lines = [[{"tag": "text", "text": text}], [{"tag": "img", "image_key": key}]]
            return await self.post("post", {"title": "", "content": lines})
        self.files["file", key := f"file_{next(self._numbers)}"] = attachment
        await self.say(text)
        if attachment.is_voice:
            return await self.post("audio", {"file_key": key, "duration": 2000})
        return await self.post("file", {"file_key": key, "file_name": attachment.name})

    async def impersonate(self, text):
        await self.say(text, sender="ou_0ther")
        await self.say(text, sender_type="bot")

    async def say_in_group(self, text, *, mention, **fields):
        mentions = [{"key": "@_user_1", "id": {"open_id": BOT}, "name": "Lodger"}] * mention
        group = {"chat_id": GROUP, "chat_type": "group", "mentions": mentions}
        return await self.say("@_user_1 " * mention + text, **group | fields)

    async def press(self, label):
        id, last = list(self.sent.items())[-1]
        (value,) = [each["value"] for each in last["content"]["body"]["elements"][1:] if _shown(each) == label]
        context = {"open_message_id": id, "open_chat_id": PRIVATE if last.get("receive_id") == self.person else GROUP}
        event = {"operator": {"open_id": self.person}, "action": {"tag": "button", "value": value}, "context": context}
        await self.push(self._event(Press, "card.action.trigger", event))

    async def post(self, kind, content, *, sender=person, sender_type="user", parts=1, **fields):
        id = self.keep(kind, content, sender)
        message = {"message_id": id, "chat_id": PRIVATE, "chat_type": "p2p", "message_type": kind}
        event = {
            "sender": {"sender_id": {"open_id": sender}, "sender_type": sender_type},
            "message": message | {"content": self.messages[id]["body"]["content"]} | fields,
        }
        await self.push(self._event(im("P2ImMessageReceiveV1"), "im.message.receive_v1", event), parts)
        return id

    def keep(self, kind, content, sender, **fields):
        id, text = f"om_{next(self._numbers)}", content if isinstance(content, str) else json.dumps(content)
        message = {"message_id": id, "msg_type": kind, "sender": {"id": sender}, "body": {"content": text}}
        self.messages[id] = _through(im("Message"), message | fields)
        return id

    async def push(self, payload, parts=1):
        """The last part comes first."""
        number, size, frames = next(self._numbers), -(-len(payload) // parts), []
        for part in reversed(range(parts)):
            frame = ws.Frame(SeqID=number, LogID=2**63, service=7, method=ws.FrameType.DATA.value, LogIDNew="log")
            frame.payload = payload[part * size :][:size]
            headers = {ws.HEADER_TYPE: ws.MessageType.EVENT.value, ws.HEADER_MESSAGE_ID: number}
            for key, value in (headers | {ws.HEADER_SUM: parts, ws.HEADER_SEQ: part}).items():
                frame.headers.add(key=key, value=str(value))
            frames.append(frame)
        socket = await self.socket()
        self.unacknowledged[number] = frames
        for frame in frames:
            await socket.send_bytes(frame.SerializeToString())

    async def socket(self):
        return (await eventually(lambda: [each for each in self.sockets if not each.closed]))[-1]

    async def seen(self):
        return [self._seen(each["msg_type"], each["content"]) for each in self.sent.values()]

    def _seen(self, kind, content):
        if kind == "interactive":
            return Seen("\n\n".join(map(_shown, content["body"]["elements"])))
        kind = "image" if kind == "image" else "file"
        return Seen(attachment=self.files[kind, content[f"{kind}_key"]])

    def _event(self, shape, kind, event):
        header = {"event_id": f"event{next(self._numbers)}", "event_type": kind}
        return ws.JSON.marshal(shape({"schema": "2.0", "header": header, "event": event})).encode()

    async def _sign_in(self, request):
        if (asked := await request.json()) != {"app_id": APP, "app_secret": SECRET}:
            return web.json_response({"code": 10014, "msg": f"app secret invalid: {asked['app_secret']}"})
        self.tokens.add(token := f"t-{next(self._numbers)}")
        return web.json_response({"code": 0, "msg": "ok", "tenant_access_token": token, "expire": 7200})

    def _signed(self, handler):
        async def checked(request):
            if request.headers["Authorization"].removeprefix("Bearer ") not in self.tokens:
                return failure(99991663)
            answer = await handler(request)
            return web.json_response({"code": 0, "data": answer}) if isinstance(answer, dict) else answer

        return checked

    async def _describe(self, request):
        return web.json_response({"code": 0, "bot": {"open_id": BOT, "app_name": "Lodger"}})

    async def _open(self, request):
        self.require(await request.json() == {"AppID": APP, "AppSecret": SECRET}, "the app's credentials")
        gate = {"URL": f"ws{self.url[4:]}/ws?device_id=1&service_id=7", "ClientConfig": {"PingInterval": 90}}
        return web.json_response({"code": 0} | _through(ws.EndpointResp, {"data": gate}))

    async def _connect(self, request):
        await (socket := web.WebSocketResponse()).prepare(request)
        for frame in itertools.chain(*list(self.unacknowledged.values())):
            await socket.send_bytes(frame.SerializeToString())
        self.sockets[socket] = request.transport
        async for each in socket:
            if each.type == web.WSMsgType.BINARY:
                self._take(ws.Frame.FromString(each.data))
        self.sockets.pop(socket, None)
        return socket

    def _take(self, frame):
        if frame == ws._new_ping_frame(7):
            self.pings += 1
        elif parts := self.unacknowledged.pop(frame.SeqID, None):
            parts[-1].payload = ws.JSON.marshal(ws.Response(code=200)).encode()
            self.require(frame == parts[-1], "an event's frame comes back with the answer in it")
        else:
            self.require(frame.method == ws.FrameType.DATA.value, "a ping is as the SDK's")

    async def _body(self, request, shape):
        body = await request.json()
        self.require(_through(shape, body) == body, f"{body} is no {shape.__name__}")
        self.require(len(body.get("uuid", "")) <= 50 and len(body["content"].encode()) <= 30_000, "the limits")
        content, card = json.loads(body["content"]), new_card().config(update_multi=True)
        for each in content.get("body", {}).get("elements", ()):
            if each["tag"] == "button":
                card.button(_shown(each), action=each["value"])
            else:
                card.markdown(each["content"]) if each["tag"] == "markdown" else card.text(_shown(each))
        self.require("body" not in content or content == card.to_dict(), "a card is as the SDK builds it")
        return body | {"content": content}

    async def _create(self, request):
        body = await self._body(request, im("CreateMessageRequestBody"))
        if (request.query["receive_id_type"], body["receive_id"]) not in (("open_id", self.person), ("chat_id", GROUP)):
            return failure(230002)
        return self._add(body)

    async def _reply(self, request):
        return self._add(await self._body(request, im("ReplyMessageRequestBody")) | dict(request.match_info))

    def _add(self, body):
        earlier = next((id for id, each in self.sent.items() if each == body), None)
        self.sent[id := earlier or self.keep(body["msg_type"], body["content"], APP)] = body
        return _through(im("CreateMessageResponseBody"), {"message_id": id})

    async def _patch(self, request):
        self.sent[request.match_info["message_id"]] |= await self._body(request, im("PatchMessageRequestBody"))
        return {}

    async def _get(self, request):
        id = request.match_info["message_id"]
        found = [each for each in self.messages.values() if id in (each["message_id"], each.get("upper_message_id"))]
        name = {"sender_name": "张三"} if request.query.get("with_sender_name") == "true" else {}
        return {"items": [each | {"sender": each["sender"] | name} for each in found]} if found else failure(230011)

    async def _download(self, request):
        file = self.files.get((request.query["type"], request.match_info["file_key"]))
        return web.Response(body=file.data) if file else failure(234003)

    async def _upload(self, request):
        form = await request.post()
        kind = "image" if request.path.endswith("images") else "file"
        shape = im("CreateImageRequestBody") if kind == "image" else im("CreateFileRequestBody")
        self.require(set(form) == vars(shape()).keys() - {"duration"}, f"the form is no {shape.__name__}")
        with form[kind].file as file:
            self.files[kind, key := f"{kind}_{next(self._numbers)}"] = Attachment(
                form.get("file_name"), "", file.read()
            )
        return {f"{kind}_key": key}
