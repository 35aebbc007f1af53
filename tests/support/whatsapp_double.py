"""Meta's Cloud API on loopback. pywa, a client that is in wide use, checks and reads what it posts."""

import hmac
import json

import pywa
from aiohttp import web
from pywa.types import CallbackButton, Message
from support.callback_double import CallbackDouble, without_light_marks

from lodger.service.channels.channel import Attachment, Callback
from lodger.testing.channels import Seen

NUMBER, TOKEN, APP_SECRET, VERIFY_TOKEN = "100200", "the-access-token", "the-app-secret", "a word & more"
USER_ID = "US.1349"


class WhatsAppDouble(CallbackDouble):
    kind, person, has_groups, keeps_missed = "whatsapp", "15550100001", False, True
    secret = "WHATSAPP_ACCESS_TOKEN"
    variables = {secret: TOKEN, "WHATSAPP_APP_SECRET": APP_SECRET, "WHATSAPP_VERIFY_TOKEN": VERIFY_TOKEN}
    signature_header, sending, status_of_nonsense = "x-hub-signature-256", "/messages", 400
    acknowledgement = 200, "", "text/plain"
    media_url = ""

    def settings(self):
        return {"phone_number_id": NUMBER, "base_url": f"{self.url}/v23.0", "media_url": self.url}

    def routes(self):
        return [
            web.get(f"/v23.0/{NUMBER}", self._number),
            web.post(f"/v23.0/{NUMBER}/messages", self._send),
            web.post(f"/v23.0/{NUMBER}/media", self._upload),
            web.get("/v23.0/{id}", self._look_up),
            web.get("/{id}/content", self._content),
        ]

    def delivery(self, number=NUMBER, field="messages", **news):
        metadata = {"display_phone_number": "15550100000", "phone_number_id": number}
        change = {"field": field, "value": {"messaging_product": "whatsapp", "metadata": metadata, **news}}
        return {"object": "whatsapp_business_account", "entry": [{"id": "1", "changes": [change]}]}

    def event(self, kind, content, has_number=True, number=NUMBER, **more):
        message = {
            "id": f"wamid.{next(self.ids)}",
            "timestamp": "1",
            "from_user_id": USER_ID,
            "type": kind,
            kind: content,
        }
        contact = {"user_id": USER_ID, "profile": {"name": "Ann"}}
        if has_number:
            message["from"] = contact["wa_id"] = self.person
        return self.delivery(number, messages=[message | more], contacts=[contact])

    def message(self, text, attachment=None, **more):
        if not attachment:
            return self.event("text", {"body": text}, **more)
        id = self.keep(attachment)
        media = {"id": id, "mime_type": attachment.media_type, "sha256": "0", "url": f"{self.url}/{id}/content"}
        if attachment.is_voice:
            return self.event("audio", media | {"mime_type": "audio/ogg; codecs=opus", "voice": True})
        return self.event("document", media | {"caption": text, "filename": attachment.name}, **more)

    def pressing(self, command):
        reply = {"type": "button_reply", "button_reply": {"id": command, "title": "No"}}
        return self.event("interactive", reply, context={"from": "15550100000", "id": "wamid.0"})

    async def say(self, text, attachment=None):
        if attachment and attachment.is_voice:  # which has no caption
            await super().say(text)
        await super().say(text, attachment)

    def signed(self, body, is_forged=False):
        signature = hmac.new((TOKEN if is_forged else APP_SECRET).encode(), body, "sha256").hexdigest()
        return Callback({self.signature_header: f"sha256={signature}"}, body)

    async def vet(self, callback):
        assert pywa.utils.webhook_updates_validator(APP_SECRET, callback.body, callback.headers[self.signature_header])
        shape = CallbackButton if b"button_reply" in callback.body else Message
        self.read = shape.from_update(pywa.WhatsApp(), json.loads(callback.body))

    def _admit(self, request):
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            raise web.HTTPUnauthorized(text='{"error": {"type": "OAuthException", "code": 190}}')

    async def _number(self, request):
        self._admit(request)
        return web.json_response({"id": NUMBER, "display_phone_number": "+1 555-010-0000"})

    async def _send(self, request):
        self._admit(request)
        self.sent.append(body := await request.json())
        content = body[body["type"]]
        if body["type"] == "text":
            self.require(len(content["body"]) <= 4_096, "a text has up to 4,096 characters")
            self.shown.append(Seen(without_light_marks(content["body"])))
        elif body["type"] == "interactive":
            self.buttons = {each["reply"]["title"]: each["reply"]["id"] for each in content["action"]["buttons"]}
            self.require(len(self.buttons) <= 3 and max(map(len, self.buttons)) <= 20, "three short buttons at most")
            self.require(len(content["body"]["text"]) <= 1_024, "a text with buttons has up to 1,024 characters")
            self.shown.append(Seen(without_light_marks(content["body"]["text"])))
        else:
            self.shown.append(Seen(attachment=self.files[content["id"]]))
        contacts = [{"input": self.person, "wa_id": self.person, "user_id": USER_ID}]
        return web.json_response({"contacts": contacts, "messages": [{"id": f"wamid.{next(self.ids)}"}]})

    async def _upload(self, request):
        self._admit(request)
        form = await request.post()
        self.require((form["messaging_product"], form["type"]) == ("whatsapp", form["file"].content_type), "an upload")
        return web.json_response(
            {"id": self.keep(Attachment(form["file"].filename, form["type"], form["file"].file.read()))}
        )

    async def _look_up(self, request):
        self._admit(request)
        return web.json_response({"url": f"{self.media_url or self.url}/{request.match_info['id']}/content"})

    async def _content(self, request):
        self._admit(request)
        return self.file(request)
