"""WeCom, as a company's own app. WeCom calls us with each message, signed and encrypted."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl

import msgspec
from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.service.channels.channel import (
    FORWARDED,
    Attachment,
    Callback,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
    Receipt,
)
from lodger.service.channels.shared.called import CalledChannel
from lodger.service.channels.shared.downloads import RemoteFile, with_files
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.rest import ExpiringToken, RejectedError, Rest, Url, unseen
from lodger.service.channels.wecom.seal import KEY_FORM, Seal, fields_of

_MAX_TEXT_BYTES = 2_048
_MAX_ERROR_BYTES = 2_048
_BUSY, _TOO_OFTEN, _UNTRUSTED_ADDRESS = -1, 45009, 60020
_STALE_TOKEN = (40014, 42001, 42007, 42009)
_LINK_TAG = re.compile(r"<(?=\s*a\s)", re.IGNORECASE)  # the one tag that WeCom obeys in text


class WeComSettings(ChannelSettings, frozen=True, kw_only=True):
    corp_id: str  # the company's ID, which begins with `ww`
    agent_id: int | str  # the app's AgentId
    secret_env: str = "WECOM_SECRET"  # the variable of the app's Secret
    token_env: str = "WECOM_TOKEN"  # that of the Token, which signs callbacks
    key_env: str = "WECOM_AES_KEY"  # that of the EncodingAESKey
    api_url: Url = "https://qyapi.weixin.qq.com"  # the API


class _Answer(Struct):
    errcode: int = 0
    errmsg: str = ""
    access_token: str = ""
    expires_in: int = 0
    name: str = ""
    media_id: str = ""
    msgid: str = ""
    invaliduser: str = ""


class WeCom(CalledChannel):
    Settings = WeComSettings
    guide = (
        "In WeCom's admin console, under App Management, create a self-built app. Under its Receive Messages, have a "
        "Token and an EncodingAESKey generated. Once `lodger serve` runs, save https://YOUR-HOST/hooks/wecom there as "
        "the URL, and add this machine's public address to the app's trusted IPs."
    )
    asks = {
        "corp_id": "The company's ID (ww…)",
        "agent_id": "The app's AgentId",
        "secret_env": "The app's Secret",
        "token_env": "The Token",
        "key_env": "The EncodingAESKey",
    }

    id_form = r"[A-Za-z0-9][A-Za-z0-9_@./-]*"
    pace = 2.0  # WeCom drops what is over 30 messages a minute to one person

    def __init__(self, name: str, settings: WeComSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        if not re.fullmatch("[0-9]{1,10}", str(settings.agent_id)):
            raise UsageError(f"channels.{name}.agent_id must be the number that the app's page shows as AgentId.")
        if not re.fullmatch(KEY_FORM, key := self.secret(settings.key_env)):
            raise UsageError(f"{settings.key_env} must be the app's EncodingAESKey, which has 43 letters and digits.")
        self._agent = int(settings.agent_id)
        self._seal = Seal(self.secret(settings.token_env), key, settings.corp_id)
        self._credentials = {"corpid": settings.corp_id, "corpsecret": self.secret(settings.secret_env)}
        self._rest = Rest("WeCom", f"{settings.api_url.rstrip('/')}/cgi-bin", self.secrets)
        self._token = ExpiringToken(self._sign_in, self._rest)

    async def check(self) -> str:
        app = await self._rest.ask("GET", "agent/get", _Answer, params=await self._query(agentid=self._agent))
        if app.errcode == _UNTRUSTED_ADDRESS:  # which can be mended only once the service has answered a callback
            return f"app {self._agent}, but it can't reply until this machine's address is among its trusted IPs"
        return self._accepted(app).name

    def greet(self, callback: Callback) -> Receipt:
        return Receipt(200, self._seal.echo(dict(parse_qsl(callback.query))))

    async def take(self, callback: Callback) -> Receipt:
        sealed = fields_of(callback.body).get("Encrypt", "")
        fields = fields_of(self._seal.opened(sealed, dict(parse_qsl(callback.query))))
        is_message = fields.get("MsgId") and fields.get("FromUserName") and fields.get("MsgType") != "event"
        if is_message and fields.get("AgentID") == str(self._agent):
            await self.host.receive(await with_files(self.host, *_read(fields), self._download))
        return Receipt(200)

    async def send(self, message: Outgoing) -> str:
        if not re.fullmatch(self.id_form, person := message.place.chat):  # "@all" and "a|b" would reach others
            raise RejectedError(f"{person!r} is no member's id in WeCom. In a chat, /whoami shows it.")
        if message.attachment:
            content = {"msgtype": "file", "file": {"media_id": await self._upload(message.attachment)}}
        else:
            content = {"msgtype": "text", "text": {"content": _written(message.text)}}
        body = {"touser": person, "agentid": self._agent, **content}
        sent = await self._rest.ask("POST", "message/send", _Answer, params=await self._query(), json=body)
        if self._accepted(sent).invaliduser:
            raise RejectedError(f"WeCom does not show the app to {person}. Add them to its allowed users.")
        return sent.msgid

    def fits(self, markdown: str) -> bool:
        return len(_written(markdown).encode(errors="replace")) <= _MAX_TEXT_BYTES

    async def close(self) -> None:
        await self._rest.close()

    async def _upload(self, file: Attachment) -> str:
        query, files = await self._query(type="file"), {"media": (file.name, file.data, file.media_type)}
        with unseen():
            kept = await self._rest.ask("POST", "media/upload", _Answer, params=query, files=files)
        return self._accepted(kept).media_id

    async def _download(self, key: str, room: int) -> bytes:
        data = await self._rest.fetch("GET", "media/get", room, params=await self._query(media_id=key))
        if len(data) <= _MAX_ERROR_BYTES and data.startswith(b'{"errcode"'):  # a failure too has status 200
            with suppress(msgspec.DecodeError):
                self._accepted(msgspec.json.decode(data, type=_Answer))
        return data

    async def _query(self, **query: Any) -> dict[str, Any]:
        return {"access_token": await self._token.get(), **query}

    async def _sign_in(self) -> tuple[str, float]:
        granted = self._accepted(await self._rest.ask("GET", "gettoken", _Answer, params=self._credentials))
        if not granted.access_token:
            raise ChannelError(f"{self._rest.url} gave no token. Check `api_url`.", "fatal")
        return granted.access_token, granted.expires_in

    def _accepted(self, answer: _Answer) -> _Answer:
        if not answer.errcode:
            return answer
        said = self._rest.said(f"{answer.errcode} {answer.errmsg}")
        if answer.errcode in _STALE_TOKEN:
            self._token.drop()
        if answer.errcode in (_BUSY, _TOO_OFTEN, *_STALE_TOKEN):
            raise ChannelError(said, "retry", 60 if answer.errcode == _TOO_OFTEN else 0)
        if answer.errcode == _UNTRUSTED_ADDRESS:
            raise ChannelError(f"{said} Add this machine's public address to the app's trusted IPs.", "retry")
        raise RejectedError(said)


def _read(fields: Mapping[str, str]) -> tuple[Incoming, list[RemoteFile]]:
    sender, kind, text, files = fields["FromUserName"], fields.get("MsgType", ""), "", []
    if kind == "text":
        text = fields.get("Content", "")
    elif kind == "link":
        text = "\n".join([FORWARDED, *(fields.get(each, "") for each in ("Title", "Description", "Url"))])
    elif key := fields.get("MediaId"):
        name = fields.get("FileName") or (f"{kind}.{fields['Format']}" if fields.get("Format") else kind)
        files = [RemoteFile(name, key, is_voice=kind == "voice")]
    else:
        text = f"[A message of the kind {kind}, which can't be read.]"
    return Incoming(fields["MsgId"], Place(sender), sender, text, is_forwarded=kind == "link"), files


def _written(markdown: str) -> str:
    return _LINK_TAG.sub("<\u200b", plain(markdown))
