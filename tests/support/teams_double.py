"""The Bot Framework on loopback. Microsoft's Agents SDK writes its activities, reads ours, and checks its tokens."""

import html
import re
import time
from unittest.mock import patch

import jwt
from aiohttp import web
from microsoft_agents.activity import ActionTypes, Activity, HeroCard, ResourceResponse, TextFormatTypes
from microsoft_agents.hosting.core import AgentAuthConfiguration, AuthenticationConstants, JwtTokenValidator
from microsoft_agents.hosting.core.authorization._entra_issuers import BOTFRAMEWORK_JWKS_URIS
from support.callback_double import CallbackDouble, private_key, published

from lodger.service.channels.channel import Callback
from lodger.testing.channels import Seen

APP, TENANT, PERSON = (f"{digit * 8}-0000-0000-0000-000000000000" for digit in "abc")
SECRET, BOT, CHANNEL = "the~client.secret", f"28:{APP}", "19:general@thread.tacv2"
ISSUER = AuthenticationConstants.AGENTS_SDK_TOKEN_ISSUER


class TeamsDouble(CallbackDouble):
    kind, person = "teams", PERSON
    secret, variables = "TEAMS_CLIENT_SECRET", {"TEAMS_CLIENT_SECRET": SECRET}
    signature_header, sending, status_of_nonsense = "authorization", "/activities", 400
    acknowledgement = 200, "", "text/plain"

    def __init__(self):
        super().__init__()
        self.keys, self.granted = [published("first") | {"endorsements": ["skype", "msteams"]}], set()

    def settings(self):
        urls = {"base_url": f"{self.url}/teams", "login_url": self.url, "keys_url": f"{self.url}/keys"}
        return {"app_id": APP, "tenant_id": TENANT, "media_urls": [self.url]} | urls

    def routes(self):
        activities = "/{region}/v3/conversations/{conversation}/activities"
        return [
            web.get("/keys", self._keys),
            web.post(f"/{TENANT}/oauth2/v2.0/token", self._token),
            web.post(activities, self._send),
            web.put(activities + "/{id}", self._send),
            web.get("/emea/v3/attachments/{id}/views/original", self._picture),
            web.get("/{id}/content", self._upload),
        ]

    def message(self, text, attachment=None, **more):
        fields = {
            "type": "message",
            "id": str(next(self.ids)),
            "channel_id": "msteams",
            "service_url": f"{self.url}/emea/",
            "from_property": {"id": "29:ann", "name": "Ann", "aad_object_id": PERSON},
            "recipient": {"id": BOT, "name": "Lodger"},
            "conversation": {"id": "a:1/x", "conversation_type": "personal", "tenant_id": TENANT},
            "text": text,
            "attachments": [self._attached(attachment)] if attachment else [],
        }
        return Activity(**fields | more).model_dump(mode="json", by_alias=True, exclude_none=True)

    def in_group(self, text, mention, **more):
        us = [{"type": "mention", "text": "<at>Lodger</at>", "mentioned": {"id": BOT, "name": "Lodger"}}] * mention
        where = {"id": f"{CHANNEL};messageid=7", "conversation_type": "channel", "tenant_id": TENANT}
        return self.message("<at>Lodger</at> " * mention + text, **{"entities": us, "conversation": where} | more)

    def pressing(self, action):
        return self.message(action.text, value=action.value)

    def signed(self, body, is_forged=False, key="first", **more):
        claims = {"iss": ISSUER, "aud": APP, "exp": int(time.time()) + 600, "serviceurl": f"{self.url}/emea/"} | more
        claims = {name: value for name, value in claims.items() if value is not None}
        token = jwt.encode(claims, private_key("second" if is_forged else key), "RS256", {"kid": key})
        return Callback({"authorization": f"Bearer {token}"}, body)

    async def vet(self, callback):
        validator = JwtTokenValidator(AgentAuthConfiguration(client_id=APP, tenant_id=TENANT, validate_issuer=True))
        with patch.dict(BOTFRAMEWORK_JWKS_URIS, {ISSUER: f"{self.url}/keys?for=sdk"}):
            await validator.validate_token(callback.headers["authorization"].split()[1])

    def _attached(self, file):
        id = self.keep(file)
        if file.media_type.startswith("image/"):
            return {"content_type": "image/*", "content_url": f"{self.url}/emea/v3/attachments/{id}/views/original"}
        kind = "application/vnd.microsoft.teams.file.download.info"
        return {"content_type": kind, "name": file.name, "content": {"downloadUrl": f"{self.url}/{id}/content"}}

    def _admit(self, request):
        if request.headers["Authorization"].removeprefix("Bearer ") not in self.granted:
            raise web.HTTPUnauthorized(text='{"message": "Authorization has been denied for this request."}')

    async def _keys(self, request):
        if request.query:  # only the channel's are counted
            self.requests.remove(request.path)
        return web.json_response({"keys": self.keys})

    async def _token(self, request):
        scope = f"{AuthenticationConstants.AGENTS_SDK_SCOPE}/.default"
        wanted = {"grant_type": "client_credentials", "client_id": APP, "client_secret": SECRET, "scope": scope}
        if dict(await request.post()) != wanted:
            raise web.HTTPUnauthorized(text='{"error": "invalid_client"}')
        self.granted.add(token := f"granted-{next(self.ids)}")
        return web.json_response({"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    async def _send(self, request):
        self._admit(request)
        activity = Activity.model_validate(body := await request.json())
        self.require(activity.model_dump(by_alias=True, exclude_unset=True) == body, f"the SDK keeps all of {body}")
        if activity.type == "typing":
            return web.Response()
        self.require(activity.text_format == TextFormatTypes.xml and len(await request.read()) < 100_000, "a text")
        self.sent.append((request.match_info["region"], request.match_info["conversation"], activity))
        cards = [HeroCard.model_validate(each.content) for each in activity.attachments]
        self.require(all(len(card.buttons) <= 6 for card in cards), "a card has up to six buttons")
        self.buttons = {b.title: b for card in cards for b in card.buttons if b.type == ActionTypes.message_back}
        at = int(request.match_info.get("id", len(self.shown)))
        self.shown[at : at + 1] = [Seen(html.unescape(re.sub("<[^>]*>", "", activity.text)))]
        return web.json_response(ResourceResponse(id=str(at)).model_dump())

    async def _picture(self, request):
        self._admit(request)
        return self.file(request)

    async def _upload(self, request):
        self.require("Authorization" not in request.headers, "SharePoint gets no token")
        return self.file(request)
