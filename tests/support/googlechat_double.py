"""Google Chat on loopback. Google's own libraries make and check its tokens, and write and read its messages."""

import json
import time

from aiohttp import web
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from google.apps import chat_v1
from google.auth import crypt, jwt
from google.protobuf.field_mask_pb2 import FieldMask
from support.callback_double import CallbackDouble, pem, private_key, published, without_light_marks

from lodger.service.channels.channel import Callback
from lodger.testing.channels import Seen

PUBLIC_URL = "https://lodger.example.org/hooks/googlechat"
ADD_ON, ACCOUNT = "service-123@gcp-sa-gsuiteaddons.iam.gserviceaccount.com", "lodger@example.iam.gserviceaccount.com"
PRIVATE = chat_v1.Space(name="spaces/DM", space_type="DIRECT_MESSAGE", single_user_bot_dm=True)


def written(value):
    options = {"use_integers_for_enums": False, "always_print_fields_with_no_presence": False}
    return json.loads(type(value).to_json(value, **options))


def public_pem(name):
    return private_key(name).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)


class GoogleChatDouble(CallbackDouble):
    kind, person, secret = "googlechat", "users/1001", "GOOGLE_CHAT_KEY"
    has_groups = False  # it has spaces, but passes on nothing from them that is not addressed to the app
    signature_header, sending, status_of_nonsense = "authorization", "/messages", 400
    acknowledgement = 200, "{}", "application/json"

    def __init__(self):
        super().__init__()
        self.keys, self.granted, self._by_request = [published("first")], set(), {}

    @property
    def variables(self):
        return {self.secret: self._key_file("account")}

    def wrong_secret(self):
        return self._key_file("second")

    def settings(self):
        return {
            "public_url": PUBLIC_URL,
            "add_on_account": ADD_ON,
            "base_url": self.url,
            "keys_url": f"{self.url}/keys",
        }

    def routes(self):
        return [
            web.get("/keys", self._keys),
            web.post("/token", self._token),
            web.get("/v1/spaces", self._spaces),
            web.post("/v1/spaces/{space}/messages", self._create),
            web.patch("/v1/spaces/{space}/messages/{id}", self._update),
            web.get("/v1/media/{id}/content", self._content),
        ]

    def event(self, kind, space=PRIVATE, writer="HUMAN", **fields):
        name, thread = f"{space.name}/messages/{next(self.ids)}", {"name": f"{space.name}/threads/T"}
        payload = {
            "space": written(space),
            "message": written(chat_v1.Message({"name": name, "thread": thread} | fields)),
        }
        user = chat_v1.User(name=self.person, display_name="Ann", type_=writer)
        chat = {"user": written(user), "eventTime": f"2030-01-01T00:00:00.{next(self.ids):06}Z", kind: payload}
        return {"commonEventObject": {"hostApp": "CHAT"}, "chat": chat}

    def message(self, text, attachment=None, **more):
        if attachment:
            data = {"resource_name": f"{self.keep(attachment)}/content"}
            file = {"content_name": attachment.name, "content_type": attachment.media_type, "attachment_data_ref": data}
            more["attachment"] = [file]
        return self.event("messagePayload", **{"text": text, "argument_text": text} | more)

    def pressing(self, action):
        assert action.function == PUBLIC_URL
        common = {"parameters": {each.key: each.value for each in action.parameters}}
        pressed = {"name": "spaces/DM/messages/0", "sender": {"name": "users/9", "type_": "BOT"}}
        return self.event("buttonClickedPayload", **pressed) | {"commonEventObject": common}

    def signed(self, body, is_forged=False, key="first", **more):
        claims = {"iss": "https://accounts.google.com", "aud": PUBLIC_URL, "email": ADD_ON, "email_verified": True}
        claims |= {"iat": int(time.time()), "exp": int(time.time()) + 600} | more
        signer = crypt.RSASigner(private_key("second" if is_forged else key), key)
        token = jwt.encode(signer, {name: value for name, value in claims.items() if value is not None})
        return Callback({"authorization": f"Bearer {token.decode()}"}, body)

    async def vet(self, callback):
        jwt.decode(callback.headers["authorization"].split()[1], {"first": public_pem("first")}, audience=PUBLIC_URL)

    def _key_file(self, name):
        key = {"type": "service_account", "client_email": ACCOUNT, "private_key_id": "k1", "private_key": pem(name)}
        return json.dumps(key | {"token_uri": f"{self.url}/token"})

    def _admit(self, request):
        if request.headers["Authorization"].removeprefix("Bearer ") not in self.granted:
            raise web.HTTPUnauthorized(text='{"error": {"code": 401, "status": "UNAUTHENTICATED"}}')

    async def _keys(self, request):
        return web.json_response({"keys": self.keys})

    async def _token(self, request):
        form = await request.post()
        try:
            claims = jwt.decode(form["assertion"], {"k1": public_pem("account")})
        except ValueError:
            raise web.HTTPBadRequest(text='{"error": "invalid_grant"}') from None
        self.grant = form["grant_type"], claims.pop("exp") - claims.pop("iat"), claims
        self.granted.add(token := f"granted-{next(self.ids)}")
        return web.json_response({"token_type": "Bearer", "expires_in": 3599, "access_token": token})

    async def _spaces(self, request):
        self._admit(request)
        chat_v1.ListSpacesRequest.from_json(json.dumps(dict(request.query)))
        return web.json_response({})

    async def _create(self, request):
        self._admit(request)
        parent = f"spaces/{request.match_info['space']}"
        fields = {"parent": parent, "message": await request.json(), **request.query}
        self.sent.append(asked := chat_v1.CreateMessageRequest.from_json(json.dumps(fields)))
        self.require(len(asked.message.text.encode()) <= 32_000, "a message has up to 32,000 bytes")
        if asked.request_id not in self._by_request:
            self._by_request[asked.request_id] = chat_v1.Message(name=f"{parent}/messages/{len(self.shown)}")
            self._show(len(self.shown), asked.message)
        return web.json_response(written(self._by_request[asked.request_id]))

    async def _update(self, request):
        self._admit(request)
        (mask := FieldMask()).FromJsonString(request.query["updateMask"])
        self.require(mask.IsValidForDescriptor(chat_v1.Message.pb().DESCRIPTOR), "a mask names fields")
        self._show(int(request.match_info["id"]), message := chat_v1.Message.from_json(await request.text()))
        return web.json_response(written(message))

    def _show(self, at, message):
        self.require(message.markup_syntax == chat_v1.MarkupSyntax.MARKUP_SYNTAX_CHAT, "the markup is named")
        self.buttons = {b.text: b.on_click.action for w in message.accessory_widgets for b in w.button_list.buttons}
        self.shown[at : at + 1] = [Seen(without_light_marks(message.text))]

    async def _content(self, request):
        self._admit(request)
        self.require(request.query["alt"] == "media", "a download asks for the bytes")
        return self.file(request)
