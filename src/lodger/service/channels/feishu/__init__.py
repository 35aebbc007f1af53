"""Feishu and Lark, through the long connection, which needs no public address."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

from msgspec import Struct

from lodger.core.content import image_type
from lodger.service.channels.channel import Attachment, Channel, ChannelSettings, Host, Outgoing
from lodger.service.channels.feishu.api import Api, BadCard
from lodger.service.channels.feishu.cards import card
from lodger.service.channels.feishu.connection import take_events
from lodger.service.channels.feishu.inbox import Inbox
from lodger.service.channels.shared.rest import Url, unseen

T = TypeVar("T")

_PERSON = "ou_"  # begins a person's id, which is also the place of their private chat
_MAX_PICTURE_BYTES = 10_000_000


class FeishuSettings(ChannelSettings, frozen=True, kw_only=True):
    app_id: str  # the App ID, which begins with `cli_`
    secret_env: str = "FEISHU_APP_SECRET"  # the App Secret's variable
    api_url: Url = "https://open.feishu.cn"  # for Lark, `https://open.larksuite.com`


class _Sent(Struct):
    message_id: str


class Feishu(Channel):
    Settings = FeishuSettings
    guide = (
        "At https://open.feishu.cn/app (for Lark, https://open.larksuite.com/app) create a custom app, add the Bot "
        "feature and the scopes in docs/channels/feishu.md, and publish a version. Once `lodger serve` runs, choose "
        "the persistent connection for the event im.message.receive_v1 and the callback card.action.trigger."
    )
    asks = {
        "api_url": "The API's address (for Lark, https://open.larksuite.com)",
        "app_id": "The App ID (cli_…)",
        "secret_env": "The App Secret",
    }

    id_form = r"ou_[0-9a-z]+"
    can_edit = True
    has_buttons = True

    def __init__(self, name: str, settings: FeishuSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._api = Api(settings.api_url, settings.app_id, self.secret(settings.secret_env))

    async def check(self) -> str:
        bot = await self._api.bot()
        return bot.app_name or bot.open_id

    async def listen(self) -> None:
        inbox = Inbox(self.host, self._api, (await self._api.bot()).open_id)
        await take_events(*await self._api.gate(), inbox.hear)

    async def send(self, message: Outgoing) -> str:
        if message.attachment:
            return await self._post(message, *await self._upload(message.attachment))
        return await _as_card(message, partial(self._post, message, "interactive"))

    async def edit(self, id: str, message: Outgoing) -> None:
        await _as_card(message, partial(self._patch, id))

    async def close(self) -> None:
        await self._api.close()

    async def _post(self, message: Outgoing, kind: str, content: dict[str, Any]) -> str:
        place, text = message.place, json.dumps(content, ensure_ascii=False)
        uuid = hashlib.sha256(message.key.encode()).hexdigest()[:40]  # by which Feishu drops a repeat
        body: dict[str, Any] = {"msg_type": kind, "content": text, "uuid": uuid}
        if place.thread:
            path, query = f"im/v1/messages/{quote(place.thread, safe='')}/reply", {}
            body["reply_in_thread"] = True
        else:
            path, query = "im/v1/messages", {"receive_id_type": "chat_id" if _is_group(message) else "open_id"}
            body["receive_id"] = place.chat
        return (await self._api.call("POST", path, _Sent, params=query, json=body)).message_id

    async def _patch(self, id: str, content: dict[str, Any]) -> None:
        body = {"content": json.dumps(content, ensure_ascii=False)}
        await self._api.call("PATCH", f"im/v1/messages/{quote(id, safe='')}", dict, json=body)

    async def _upload(self, file: Attachment) -> tuple[str, dict[str, str]]:
        """The kind of message that shows it, and that message's content."""
        if image_type(file.data) and len(file.data) <= _MAX_PICTURE_BYTES:
            kind, part, form = "image", "image", {"image_type": "message"}
        elif file.is_voice:
            kind, part, form = "audio", "file", {"file_type": "opus", "file_name": file.name}
        else:
            kind, part, form = "file", "file", {"file_type": "stream", "file_name": file.name}
        with unseen():
            files = {part: (part, file.data)}
            return kind, await self._api.call("POST", f"im/v1/{part}s", dict[str, str], data=form, files=files)


async def _as_card(message: Outgoing, write: Callable[[dict[str, Any]], Awaitable[T]]) -> T:
    try:
        return await write(card(message, is_group=_is_group(message)))
    except BadCard:  # as one with many tables is
        return await write(card(message, is_group=_is_group(message), has_markup=False))


def _is_group(message: Outgoing) -> bool:
    return not message.place.chat.startswith(_PERSON)
