"""LINE on loopback. Its own SDK checks and reads what it posts, reads what it is sent, and writes its answers."""

import hmac
from base64 import b64encode
from uuid import UUID

from aiohttp import web
from linebot.v3 import WebhookParser, messaging
from linebot.v3.webhooks import MessageEvent, PostbackEvent
from support.callback_double import CallbackDouble

from lodger.service.channels.channel import Callback
from lodger.testing.channels import Seen

TOKEN, SECRET, GROUP = "the/access+token=", "the-channel-secret", "C" + "1" * 32


def holds(whole, part):
    """Whether the SDK kept all of what it read."""
    if isinstance(part, dict):
        return all(name in whole and holds(whole[name], value) for name, value in part.items())
    return all(map(holds, whole, part)) if isinstance(part, list) else whole == part


class LineDouble(CallbackDouble):
    kind, person, keeps_missed = "line", "U" + "a" * 32, True
    secret = "LINE_CHANNEL_ACCESS_TOKEN"
    variables = {secret: TOKEN, "LINE_CHANNEL_SECRET": SECRET}
    signature_header, sending, status_of_nonsense = "x-line-signature", "/push", 400
    acknowledgement = 200, "", "text/plain"

    def __init__(self):
        super().__init__()
        self.reply_tokens, self._retry_keys = set(), set()

    def settings(self):
        return {"base_url": self.url, "media_url": self.url}

    def routes(self):
        return [
            web.get("/v2/bot/info", self._info),
            web.get(f"/v2/bot/profile/{self.person}", self._profile),
            web.get(f"/v2/bot/group/{GROUP}/member/{self.person}", self._profile),
            web.post("/v2/bot/message/reply", self._reply),
            web.post("/v2/bot/message/push", self._push),
            web.post("/v2/bot/chat/loading/start", self._loading),
            web.get("/v2/bot/message/{id}/content", self._content),
        ]

    def event(self, kind, content, **more):
        self.reply_tokens.add(id := str(next(self.ids)))
        event = {"type": kind, kind: content, "mode": "active", "timestamp": 1, "webhookEventId": id, "replyToken": id}
        event |= {"source": {"type": "user", "userId": self.person}, "deliveryContext": {"isRedelivery": False}}
        return {"destination": "U" + "0" * 32, "events": [event | more]}

    def message(self, text, attachment=None, mentionees=(), **more):
        if not attachment:
            mention = {"mention": {"mentionees": mentionees}} if mentionees else {}
            return self.event("message", {"type": "text", "id": "1", "text": text, "quoteToken": "q"} | mention, **more)
        kind = attachment.media_type.partition("/")[0]
        if kind in ("image", "audio"):
            content = {"type": kind, "contentProvider": {"type": "line"}, "quoteToken": "q"}
        else:
            content = {"type": "file", "fileName": attachment.name, "fileSize": len(attachment.data)}
        return self.event("message", content | {"id": self.keep(attachment)})

    def in_group(self, text, mention):
        us = [{"type": "user", "index": 0, "length": 7, "isSelf": True}] * mention
        source = {"type": "group", "groupId": GROUP, "userId": self.person}
        return self.message("@Lodger " * mention + text, mentionees=us, source=source)

    def pressing(self, command):
        return self.event("postback", {"data": command})

    async def say(self, text, attachment=None):
        if attachment and text:  # a file has no caption
            await super().say(text)
        await super().say(text, attachment)

    def signed(self, body, is_forged=False):
        signature = hmac.digest((TOKEN if is_forged else SECRET).encode(), body, "sha256")
        return Callback({self.signature_header: b64encode(signature).decode()}, body)

    async def vet(self, callback):
        (event,) = WebhookParser(SECRET).parse(callback.body.decode(), callback.headers[self.signature_header])
        assert isinstance(event, MessageEvent | PostbackEvent)

    def _admit(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            raise web.HTTPUnauthorized(text='{"message": "Authentication failed."}')

    async def _read(self, request, shape):
        self._admit(request)
        read = shape.from_dict(body := await request.json())
        self.require(holds(read.to_dict(), body), f"the SDK knows every field of {body}")
        return read

    async def _info(self, request):
        self._admit(request)
        info = messaging.BotInfoResponse(
            userId="U", basicId="@a", displayName="Lodger", chatMode="bot", markAsReadMode="auto"
        )
        return web.json_response(info.to_dict())

    async def _profile(self, request):
        self._admit(request)
        return web.json_response(messaging.UserProfileResponse(displayName="Ann", userId=self.person).to_dict())

    async def _reply(self, request):
        reply = await self._read(request, messaging.ReplyMessageRequest)
        if reply.reply_token not in self.reply_tokens:
            raise web.HTTPBadRequest(text='{"message": "Invalid reply token"}')
        self.reply_tokens.remove(reply.reply_token)
        return self._show(reply, messaging.ReplyMessageResponse)

    async def _push(self, request):
        push = await self._read(request, messaging.PushMessageRequest)
        if (key := UUID(request.headers["X-Line-Retry-Key"])) in self._retry_keys:
            raise web.HTTPConflict(headers={"x-line-accepted-request-id": "1"})
        self._retry_keys.add(key)
        self.require(push.to in (self.person, GROUP), "a push goes to a chat")
        return self._show(push, messaging.PushMessageResponse)

    def _show(self, request, answer):
        (message,) = request.messages
        self.require(0 < len(message.text.encode("utf-16-le")) <= 2 * 5_000, "a text has up to 5,000 characters")
        self.buttons = {each.action.label: each.action.data for each in getattr(message.quick_reply, "items", ())}
        self.require(all(len(label) <= 20 for label in self.buttons), "a label has up to 20 characters")
        self.shown.append(Seen(message.text))
        return web.json_response(answer(sentMessages=[messaging.SentMessage(id=str(next(self.ids)))]).to_dict())

    async def _loading(self, request):
        loading = await self._read(request, messaging.ShowLoadingAnimationRequest)
        self.require(loading.chat_id == self.person, "only a person is shown the loading sign")
        return web.json_response({}, status=202)

    async def _content(self, request):
        self._admit(request)
        return self.file(request)
