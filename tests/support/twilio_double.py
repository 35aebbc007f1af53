"""Twilio on loopback. Its own SDK signs and checks what it posts."""

from urllib.parse import parse_qsl, urlencode

from aiohttp import BasicAuth, web
from support.callback_double import CallbackDouble
from twilio.request_validator import RequestValidator
from twilio.twiml.messaging_response import MessagingResponse

from lodger.service.channels.channel import Callback
from lodger.testing.channels import Seen

ACCOUNT, TOKEN, NUMBER = "AC" + "0" * 32, "the-auth-token", "+15550100000"
PUBLIC_URL = "https://lodger.example.org/hooks/sms"


class TwilioDouble(CallbackDouble):
    kind, person, has_groups = "sms", "+15550100001", False
    secret, variables = "TWILIO_AUTH_TOKEN", {"TWILIO_AUTH_TOKEN": TOKEN}
    signature_header, sending, status_of_nonsense = "x-twilio-signature", "/Messages.json", 200
    acknowledgement = 200, MessagingResponse().to_xml(xml_declaration=False).replace(" ", ""), "text/xml"
    mirror = query = ""

    def settings(self):
        own = {"account_sid": ACCOUNT, "number": NUMBER, "public_url": PUBLIC_URL}
        return own | {"base_url": self.url, "media_urls": [self.url]}

    def routes(self):
        account = f"/2010-04-01/Accounts/{ACCOUNT}"
        return [
            web.get(f"{account}/IncomingPhoneNumbers.json", self._numbers),
            web.post(f"{account}/Messages.json", self._send),
            web.get(f"{account}/Messages/MM/Media/{{id}}", self._redirect),
            web.get("/{id}/content", self._content),
        ]

    def message(self, text, attachment=None, **more):
        form = {"MessageSid": f"SM{next(self.ids)}", "From": self.person, "To": NUMBER, "Body": text, "FromCity": ""}
        if attachment:
            url = f"{self.url}/2010-04-01/Accounts/{ACCOUNT}/Messages/MM/Media/{self.keep(attachment)}"
            form |= {"NumMedia": "1", "MediaUrl0": url, "MediaContentType0": attachment.media_type}
        return urlencode(form | more).encode()

    def signed(self, body, is_forged=False, url=PUBLIC_URL):
        form = dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
        signer = RequestValidator("another" if is_forged else TOKEN)
        signature = signer.compute_signature(f"{url}?{self.query}".rstrip("?"), form)
        return Callback({self.signature_header: signature}, body, query=self.query)

    async def vet(self, callback):
        form, url = dict(parse_qsl(callback.body.decode(), keep_blank_values=True)), f"{PUBLIC_URL}?{callback.query}"
        assert RequestValidator(TOKEN).validate(url, form, callback.headers[self.signature_header])

    def _admit(self, request):
        if BasicAuth.decode(request.headers["Authorization"])[:2] != (ACCOUNT, TOKEN):
            raise web.HTTPUnauthorized(text='{"code": 20003, "message": "Authenticate"}')

    async def _numbers(self, request):
        self._admit(request)
        found = [{"sid": "PN1", "phone_number": NUMBER}] * (request.query["PhoneNumber"] == NUMBER)
        return web.json_response({"incoming_phone_numbers": found, "next_page_uri": None})

    async def _send(self, request):
        self._admit(request)
        self.sent.append(form := dict(await request.post()))
        self.require(0 < len(form["Body"].encode("utf-16-le")) <= 2 * 1_600, "a body has up to 1,600 characters")
        self.shown.append(Seen(form["Body"]))
        return web.json_response({"sid": f"SM{len(self.sent)}", "status": "queued"}, status=201)

    async def _redirect(self, request):
        self._admit(request)
        raise web.HTTPTemporaryRedirect(f"{self.mirror or self.url}/{request.match_info['id']}/content")

    async def _content(self, request):
        self.require("Authorization" not in request.headers, "the file store gets no credentials")
        return self.file(request)
