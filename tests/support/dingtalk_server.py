"""A double of DingTalk. What it takes and gives passes through the types of DingTalk's SDKs."""

import itertools
import json

from aiohttp import web
from dingtalk_stream import CallbackHandler, CallbackMessage, ChatbotMessage, SystemHandler, SystemMessage
from support.chat_sdks import sdk
from support.socket_double import SocketDouble

from lodger.service.channels.channel import Attachment
from lodger.service.channels.dingtalk import DingTalk, DingTalkSettings
from lodger.testing.channels import Seen, eventually

robot = sdk("alibabacloud_dingtalk.robot_1_0.models")
oauth = sdk("alibabacloud_dingtalk.oauth2_1_0.models")

CLIENT, SECRET, GROUP = "dingclient", "right-secret", "cid/Ab+c=="


def failure(status, code):
    return web.json_response({"code": code, "message": "no"}, status=status)


class _Content(CallbackHandler):
    async def process(self, message):
        return 200, "OK"


class DingTalkDouble(SocketDouble):
    """It never repeats a message."""

    person = "manager4220"
    keeps_missed = False

    def __init__(self):
        super().__init__()
        self.tokens = set()
        self.files = {}
        self.receivers = []
        self.unacknowledged = {}  # to the answer that the SDK would give
        self._tickets = set()
        self._sent = []
        self._numbers = itertools.count(1)

    def routes(self):
        return [
            web.post("/v1.0/oauth2/accessToken", self._sign_in),
            web.post("/v1.0/gateway/connections/open", self._open),
            web.get("/connect", self._connect),
            web.post("/v1.0/robot/oToMessages/batchSend", self._taking(robot.BatchSendOTORequest, self._send)),
            web.post("/v1.0/robot/groupMessages/send", self._taking(robot.OrgGroupSendRequest, self._send)),
            web.post(
                "/v1.0/robot/messageFiles/download", self._taking(robot.RobotMessageFileDownloadRequest, self._link)
            ),
            web.get("/files/{key}", self._download),
            web.post("/media/upload", self._upload),
        ]

    def channel(self, host, *, with_wrong_secret=False):
        settings = DingTalkSettings(client_id=CLIENT, api_url=self.url, upload_url=self.url)
        variables = {"DINGTALK_CLIENT_SECRET": "wrong-secret" if with_wrong_secret else SECRET}
        return DingTalk("dingtalk", settings, variables, host)

    async def say(self, text, attachment=None, **fields):
        if not attachment:
            return await self.post("text", text={"content": text}, **fields)
        self.files[key := f"code{next(self._numbers)}"] = attachment
        if attachment.media_type.startswith("image/"):
            pieces = [{"text": text}, {"type": "picture", "downloadCode": key}]
            return await self.post("richText", content={"richText": pieces})
        await self.say(text)
        return await self.post("file", content={"downloadCode": key, "fileName": attachment.name})

    async def impersonate(self, text):
        """With the person's name and staff id, from another company."""
        await self.say_in_group(text, mention=True, senderCorpId="dingother", senderId="$:LWCP_v1:$other")

    async def say_in_group(self, text, *, mention, **fields):
        await self.say(" " * mention + text, conversationType="2", conversationId=GROUP, isInAtList=mention, **fields)

    async def post(self, kind, **fields):
        message = ChatbotMessage()
        message.message_id, message.conversation_id = f"msg{next(self._numbers)}", "cidprivate"
        message.conversation_type, message.message_type = "1", kind
        message.sender_id, message.sender_staff_id, message.sender_nick = "$:LWCP_v1:$abc", self.person, "张三"
        message.sender_corp_id = message.chatbot_corp_id = "dingcorp"
        data = {key: value for key, value in (message.to_dict() | fields).items() if value is not None}
        read = ChatbotMessage.from_dict(data)
        assert kind not in ("text", "richText") or read.get_text_list()
        assert read.extensions.keys() <= {"text", "content"}
        await self.push("CALLBACK", ChatbotMessage.TOPIC, data)

    async def push(self, kind, topic, data):
        id = f"frame{next(self._numbers)}"
        frame = {"type": kind, "headers": {"messageId": id, "topic": topic}, "data": json.dumps(data)}
        handler, shape = (SystemHandler, SystemMessage) if kind == "SYSTEM" else (_Content, CallbackMessage)
        self.unacknowledged[id] = (await handler().raw_process(shape.from_dict(frame))).to_dict()
        await self.write(json.dumps(frame))

    async def write(self, text):
        sockets = await eventually(lambda: [each for each in self.sockets if not each.closed])
        await sockets[-1].send_str(text)

    async def seen(self):
        return self._sent

    async def _sign_in(self, request):
        asked = oauth.GetAccessTokenRequest().from_map(await request.json())
        if (asked.app_key, asked.app_secret) != (CLIENT, SECRET):
            return failure(400, f"invalidClientIdOrSecret {asked.app_secret}")
        self.tokens.add(token := f"token-{next(self._numbers)}")
        return web.json_response(oauth.GetAccessTokenResponseBody(token, 7200).to_map())

    async def _open(self, request):
        asked = await request.json()
        if (asked["clientId"], asked["clientSecret"]) != (CLIENT, SECRET):
            return failure(401, "authFailed")
        self.require(asked["subscriptions"] == [{"type": "CALLBACK", "topic": ChatbotMessage.TOPIC}], "the topic")
        self._tickets.add(ticket := f"ticket+&{next(self._numbers)}")
        return web.json_response({"endpoint": f"ws{self.url[4:]}/connect", "ticket": ticket})

    async def _connect(self, request):
        self._tickets.remove(request.query["ticket"])
        await (socket := web.WebSocketResponse()).prepare(request)
        self.sockets[socket] = request.transport
        async for frame in socket:
            answer = frame.json()
            wanted = self.unacknowledged.pop(answer["headers"]["messageId"])
            self.require(answer == wanted | {"message": "OK"}, f"{answer} is not {wanted}")
        self.sockets.pop(socket, None)
        return socket

    def _taking(self, shape, handler):
        async def take(request):
            if request.headers["x-acs-dingtalk-access-token"] not in self.tokens:
                return failure(400, "InvalidAuthentication")
            asked = shape().from_map(body := await request.json())
            self.require(asked.to_map() == body and asked.robot_code == CLIENT, f"{body} is no {shape.__name__}")
            return web.json_response(handler(asked).to_map())

        return take

    def _send(self, asked):
        (receiver,) = getattr(asked, "user_ids", None) or [asked.open_conversation_id]
        if receiver not in (self.person, GROUP):
            return robot.BatchSendOTOResponseBody(invalid_staff_id_list=[receiver])
        self.require(len(asked.msg_param.encode()) <= 15_000, "a message has at most 15,000 bytes")
        self.receivers.append((type(asked), receiver))
        match asked.msg_key, json.loads(asked.msg_param):
            case "sampleText", {"content": text}:
                self._sent.append(Seen(text))
            case "sampleFile", {"mediaId": key, "fileName": name, "fileType": extension} if name.endswith(extension):
                self._sent.append(Seen(attachment=self.files[key]))
        return robot.BatchSendOTOResponseBody(process_query_key=f"sent{len(self._sent)}")

    def _link(self, asked):
        return robot.RobotMessageFileDownloadResponseBody(f"{self.url}/files/{asked.download_code}?Signature=a%2Bb")

    async def _download(self, request):
        self.require("x-acs-dingtalk-access-token" not in request.headers, "the file host gets no token")
        self.require(request.query["Signature"] == "a+b", "a link is followed as it is")
        file = self.files.get(request.match_info["key"])
        return web.Response(body=file.data) if file else web.Response(status=404)

    async def _upload(self, request):
        form = await request.post()
        with form["media"].file as file:
            if request.query["access_token"] not in self.tokens:
                return web.json_response({"errcode": 40014, "errmsg": request.query["access_token"]})
            self.files[key := f"@media{next(self._numbers)}"] = Attachment(form["media"].filename, "", file.read())
        return web.json_response({"errcode": 0, "media_id": key, "type": form["type"]})
