"""DingTalk, as an app's robot in Stream mode, which needs no public address."""

import asyncio
import logging
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import httpx2
import msgspec
from msgspec import Struct

from lodger.core.errors import LodgerError
from lodger.service.channels.channel import Attachment, Channel, ChannelError, ChannelSettings, Host, Incoming, Outgoing
from lodger.service.channels.dingtalk.messages import GROUP, USER, read
from lodger.service.channels.shared.downloads import download, with_files
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.rest import ExpiringToken, RejectedError, Rest, Url, unseen
from lodger.service.channels.shared.sockets import connected, frames

T = TypeVar("T")

_MESSAGES = "/v1.0/im/bot/messages/get"
_STALE_TOKEN = (40014, 42001)  # as the older API says it
_STORE_WAITS = (0.2, 1, 5, 20)


class DingTalkSettings(ChannelSettings, frozen=True, kw_only=True):
    client_id: str  # the Client ID, which is also the robot's code
    secret_env: str = "DINGTALK_CLIENT_SECRET"  # the Client Secret's variable
    api_url: Url = "https://api.dingtalk.com"  # the API
    upload_url: Url = "https://oapi.dingtalk.com"  # the older API, which takes uploads


class _Grant(Struct, rename="camel"):
    access_token: str
    expire_in: int


class _Gate(Struct):
    endpoint: str
    ticket: str


class _Frame(Struct):
    type: str
    headers: dict[str, Any]
    data: str = ""


class _Sent(Struct, rename="camel"):
    process_query_key: str = ""
    invalid_staff_id_list: list[str] | None = None
    flow_controlled_staff_id_list: list[str] | None = None


class _Link(Struct, rename="camel"):
    download_url: Url


class _Upload(Struct):
    errcode: int = 0
    errmsg: str = ""
    media_id: str = ""


class _Api(Rest):
    def __init__(self, url: str, client_id: str, secret: str) -> None:
        super().__init__("DingTalk", url, [secret])
        self._credentials = {"appKey": client_id, "appSecret": secret}
        self.token = ExpiringToken(self._sign_in, self)

    async def post(self, path: str, shape: type[T], body: dict[str, Any]) -> T:
        headers = {"x-acs-dingtalk-access-token": await self.token.get()}
        return await self.ask("POST", path, shape, json=body, headers=headers)

    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        error = super().failure(response, body)
        is_stale = response.status_code == 401 or b'"InvalidAuthentication"' in body
        if is_stale and "x-acs-dingtalk-access-token" in response.request.headers:
            self.token.drop()
        elif b"QpsLimit" not in body:
            return error
        return ChannelError(str(error), "retry")

    async def _sign_in(self) -> tuple[str, float]:
        grant = await self.ask("POST", "/v1.0/oauth2/accessToken", _Grant, json=self._credentials)
        return grant.access_token, grant.expire_in


class DingTalk(Channel):
    Settings = DingTalkSettings
    guide = (
        "At https://open-dev.dingtalk.com create an internal app, add the Robot capability in Stream mode, allow its "
        "robot to send messages (qyapi_robot_sendmsg), and publish a version. Its Credentials page has what is asked."
    )
    asks = {"client_id": "The Client ID (ding…)", "secret_env": "The Client Secret"}

    id_form = r"[!-~]+"
    limit = 3_000

    def __init__(self, name: str, settings: DingTalkSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._secret = self.secret(settings.secret_env)
        self._api = _Api(settings.api_url, settings.client_id, self._secret)
        self._uploads = Rest("DingTalk", settings.upload_url, ())
        self._uploads.secrets = self._api.secrets  # one set, which gains each new token
        self._robot = {"robotCode": settings.client_id}

    async def check(self) -> str:
        await self._api.token.get()
        await self._gate()
        return f"the robot {self.settings.client_id}"

    async def listen(self) -> None:
        async with connected("DingTalk", await self._gate()) as socket:
            async for data in frames("DingTalk", socket):
                try:
                    frame = msgspec.json.decode(data, type=_Frame)
                    heard = read(frame.data) if frame.headers.get("topic") == _MESSAGES else None
                except ValueError as error:
                    logging.getLogger("lodger").warning("A message from DingTalk is skipped: %s", error)
                    continue
                if heard:
                    await self._store(await with_files(self.host, *heard, self._download))
                await socket.send_json(_acknowledgement(frame))
                if frame.headers.get("topic") == "disconnect":
                    return

    async def send(self, message: Outgoing) -> str:
        path, receiver = _route(message.place.chat)
        if file := message.attachment:
            kind, extension = "sampleFile", PurePosixPath(file.name).suffix[1:] or "file"
            content = {"mediaId": await self._upload(file), "fileName": file.name, "fileType": extension}
        else:
            kind, content = "sampleText", {"content": plain(message.text)}
        body = {**self._robot, **receiver, "msgKey": kind, "msgParam": msgspec.json.encode(content).decode()}
        sent = await self._api.post(path, _Sent, body)
        if sent.flow_controlled_staff_id_list:
            raise ChannelError("DingTalk holds back messages to this person, who has had too many.", "retry", 60)
        if sent.invalid_staff_id_list:
            raise RejectedError(f"DingTalk knows no {message.place.chat}, or does not show them the app.")
        return sent.process_query_key

    def fits(self, markdown: str) -> bool:
        return super().fits(plain(markdown))

    async def close(self) -> None:
        await self._api.close()
        await self._uploads.close()

    async def _gate(self) -> str:
        wish = {
            "clientId": self.settings.client_id,
            "clientSecret": self._secret,
            "subscriptions": [{"type": "CALLBACK", "topic": _MESSAGES}],
        }
        gate = await self._api.ask("POST", "/v1.0/gateway/connections/open", _Gate, json=wish)
        return f"{gate.endpoint}?{urlencode({'ticket': gate.ticket})}"

    async def _store(self, message: Incoming) -> None:
        """We try again ourselves, as DingTalk may never repeat a robot's message."""
        for seconds in _STORE_WAITS:
            try:
                return await self.host.receive(message)
            except LodgerError:
                await asyncio.sleep(seconds)
        return await self.host.receive(message)

    async def _upload(self, file: Attachment) -> str:
        query, files = {"access_token": await self._api.token.get()}, {"media": (file.name, file.data, file.media_type)}
        with unseen():
            kept = await self._uploads.ask(
                "POST", "/media/upload", _Upload, params=query, data={"type": "file"}, files=files
            )
        if kept.media_id:
            return kept.media_id
        said = self._api.said(f"{kept.errcode} {kept.errmsg}")
        if kept.errcode not in _STALE_TOKEN:
            raise RejectedError(said)
        self._api.token.drop()
        raise ChannelError(said, "retry")

    async def _download(self, key: str, room: int) -> bytes:
        """The link is to a file host, which gets no token. It may say http, though the host has https."""
        link = await self._api.post("/v1.0/robot/messageFiles/download", _Link, {**self._robot, "downloadCode": key})
        url = urlsplit(link.download_url)._replace(scheme=urlsplit(self._api.url).scheme)
        return await download(url.geturl(), room)


def _route(chat: str) -> tuple[str, dict[str, Any]]:
    if chat.startswith(USER):
        return "/v1.0/robot/oToMessages/batchSend", {"userIds": [chat.removeprefix(USER)]}
    if chat.startswith(GROUP):
        return "/v1.0/robot/groupMessages/send", {"openConversationId": chat.removeprefix(GROUP)}
    raise RejectedError(f"A chat in DingTalk is {USER}ID or {GROUP}ID, and not {chat!r}. In a chat, /whoami shows it.")


def _acknowledgement(frame: _Frame) -> dict[str, Any]:
    headers = {"contentType": "application/json", "messageId": frame.headers.get("messageId")}
    data = frame.data if frame.type == "SYSTEM" else '{"response": "OK"}'
    return {"code": 200, "headers": headers, "message": "OK", "data": data}
