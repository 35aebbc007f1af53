"""A double of WeCom. Its callbacks are sealed and parsed by wechatpy, whose calls show what ours must be."""

import itertools
import re
import time
from urllib.parse import urlencode
from xml.sax.saxutils import escape

import xmltodict
from aiohttp import web
from support.socket_double import SocketDouble
from wechatpy.enterprise import parse_message
from wechatpy.enterprise.client.api import WeChatMessage
from wechatpy.enterprise.crypto import WeChatCrypto

from lodger.service.channels.channel import Attachment, Callback
from lodger.service.channels.wecom import WeCom, WeComSettings
from lodger.testing.channels import Seen

COMPANY, AGENT = "ww0123456789abcdef", 1000002
SECRETS = {"WECOM_SECRET": "right-secret", "WECOM_TOKEN": "callbackToken", "WECOM_AES_KEY": "k3Y" * 14 + "A"}


def sealed(text, token=SECRETS["WECOM_TOKEN"], key=SECRETS["WECOM_AES_KEY"], company=COMPANY, age=0):
    """The query and the ciphertext."""
    made = WeChatCrypto(token, key, company).encrypt_message(text, "1597212914", str(int(time.time()) - age))
    parts = xmltodict.parse(made)["xml"]
    return {"msg_signature": parts["MsgSignature"], "timestamp": parts["TimeStamp"], "nonce": parts["Nonce"]}, parts[
        "Encrypt"
    ]


def callback(text, **seal):
    query, cipher = sealed(text, **seal)
    body = f"<xml><ToUserName>{COMPANY}</ToUserName>\n<Encrypt><![CDATA[{cipher}]]></Encrypt></xml>"
    return Callback({}, body.encode(), query=urlencode(query))


def failure(code):
    return web.json_response({"errcode": code, "errmsg": "no"})


class _Calls(WeChatMessage):
    def _post(self, path, data):
        return {key: value for key, value in data.items() if value}


class WeComDouble(SocketDouble):
    person = "ZhangSan"
    has_groups = False
    keeps_missed = False

    def __init__(self):
        super().__init__()
        self.tokens = set()
        self.files = {}
        self._sent = []
        self._numbers = itertools.count(1)

    def routes(self):
        return [
            web.get("/cgi-bin/gettoken", self._sign_in),
            web.get("/cgi-bin/agent/get", self._signed(self._describe)),
            web.get("/cgi-bin/media/get", self._signed(self._download)),
            web.post("/cgi-bin/media/upload", self._signed(self._upload)),
            web.post("/cgi-bin/message/send", self._signed(self._send)),
        ]

    def channel(self, host, *, with_wrong_secret=False, **variables):
        variables = SECRETS | variables | ({"WECOM_SECRET": "wrong-secret"} if with_wrong_secret else {})
        settings = WeComSettings(corp_id=COMPANY, agent_id=AGENT, api_url=self.url)
        self._called = WeCom("wecom", settings, variables, host)
        return self._called

    def message(self, kind, **fields):
        known = {"ToUserName": COMPANY, "FromUserName": self.person, "CreateTime": int(time.time()), "AgentID": AGENT}
        fields = known | {"MsgType": kind, "MsgId": next(self._numbers)} | fields
        xml = "<xml>" + "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in fields.items()) + "</xml>"
        if kind in ("text", "image", "voice", "link"):
            read = parse_message(xml)
            assert (read.type, read.source, read.id) == (kind, fields["FromUserName"], fields["MsgId"])
            assert any(getattr(read, each, None) for each in ("content", "media_id", "url"))
        return xml

    async def say(self, text, attachment=None):
        await self.deliver(callback(self.message("text", Content=text)))
        if file := attachment:
            self.files[key := f"media-{next(self._numbers)}"] = file
            kind = "voice" if file.is_voice else "image" if file.media_type.startswith("image/") else "file"
            extra = {"voice": {"Format": file.name.rpartition(".")[2]}, "image": {}, "file": {"FileName": file.name}}
            await self.deliver(callback(self.message(kind, MediaId=key, **extra[kind])))

    async def impersonate(self, text):
        await self.deliver(callback(self.message("text", Content=text), token="guessed"))

    async def deliver(self, call):
        for _ in range(3):
            if (await self._called.hear(call)).status == 200:
                return

    async def seen(self):
        return self._sent

    async def _sign_in(self, request):
        if dict(request.query) != {"corpid": COMPANY, "corpsecret": SECRETS["WECOM_SECRET"]}:
            return web.json_response({"errcode": 40001, "errmsg": f"invalid {request.query['corpsecret']}"})
        self.tokens.add(token := f"token-{next(self._numbers)}")
        return web.json_response({"errcode": 0, "errmsg": "ok", "access_token": token, "expires_in": 7200})

    def _signed(self, handler):
        async def checked(request):
            return await handler(request) if request.query["access_token"] in self.tokens else failure(42001)

        return checked

    async def _describe(self, request):
        return web.json_response({"errcode": 0, "agentid": int(request.query["agentid"]), "name": "Lodger"})

    async def _download(self, request):
        file = self.files.get(request.query["media_id"])
        return web.Response(body=file.data) if file else failure(40007)

    async def _upload(self, request):
        part = (await request.post())["media"]
        self.require(request.query["type"] == "file", "what is sent as a file is uploaded as one")
        with part.file:
            self.files[key := f"media-{next(self._numbers)}"] = Attachment(part.filename, "", part.file.read())
        return web.json_response({"errcode": 0, "type": "file", "media_id": key})

    async def _send(self, request):
        body = await request.json()
        if body["touser"] != self.person:
            return web.json_response({"errcode": 0, "invaliduser": body["touser"]})
        if body["msgtype"] == "text":
            text = body["text"]["content"]
            self.require(body == _Calls().send_text(AGENT, self.person, text), "a text is as wechatpy sends it")
            self.require(len(text.encode()) <= 2_048, "a text has at most 2,048 bytes")
            self._sent.append(Seen(re.sub(r"<a href=.*?>(.*?)</a>", r"\1", text).replace("\u200b", "")))
        else:
            key = body["file"]["media_id"]
            self.require(body == _Calls().send_file(AGENT, self.person, key), "a file is as wechatpy sends it")
            self._sent.append(Seen(attachment=self.files[key]))
        return web.json_response({"errcode": 0, "errmsg": "ok", "invaliduser": "", "msgid": f"m{len(self._sent)}"})
