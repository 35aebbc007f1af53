"""A Telegram bot. It polls, so it needs no public address."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.core.text import mend, one_line
from lodger.service.channels.channel import (
    MAX_ATTACHMENT_BYTES,
    Attachment,
    Channel,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
)
from lodger.service.channels.telegram.api import TOKEN, BadRequestError, BotApi
from lodger.service.channels.telegram.html import to_html, without_pings
from lodger.service.channels.telegram.updates import File, Received, User, arrival_of

_POLL_SECONDS = 25
_COURTESY_SECONDS = 5  # for typing and for answering a press, which are worth nothing when late
_DOWNLOADS_AT_ONCE = 4  # each is held in memory
_ROW_BUTTONS = 3  # more would not fit across a phone
_MAX_PHOTO_BYTES = 10_000_000
_BLAMES_MARKUP = re.compile(r"entit|empty|too long|\burl\b", re.IGNORECASE)


class TelegramSettings(ChannelSettings, frozen=True, kw_only=True):
    token_env: str = "TELEGRAM_BOT_TOKEN"  # the variable of the bot's token
    base_url: str = "https://api.telegram.org"  # the Bot API


class Telegram(Channel):
    Settings = TelegramSettings
    guide = (
        "In Telegram, send /newbot to @BotFather, which gives you a token. "
        "For the bot to hear its name in groups, also send /setprivacy and choose Disable."
    )
    asks = {"token_env": "The bot's token"}
    id_form = r"\d+"
    limit = 4_096
    can_edit = True
    has_buttons = True

    def __init__(self, name: str, settings: TelegramSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        if not TOKEN.fullmatch(token := self.secret(settings.token_env)):
            raise UsageError(f"{settings.token_env} is not a bot's token, such as 123456:AbC. Ask @BotFather for it.")
        self._api = BotApi(settings.base_url, token)
        self._downloads = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

    async def check(self) -> str:
        return f"@{(await self._me()).username}"

    async def listen(self) -> None:
        """Telegram repeats an update until we ask for a later one, so there is no offset to remember."""
        me, offset = await self._me(), 0
        while True:
            asked = {"offset": offset, "timeout": _POLL_SECONDS, "allowed_updates": ["message", "callback_query"]}
            updates = await self._api.call("getUpdates", asked, seconds=_POLL_SECONDS + 15)
            await self._take_all([arrival for update in updates if (arrival := arrival_of(update, me))])
            offset = updates[-1]["update_id"] + 1 if updates else 0  # after a quiet week the ids start anywhere

    async def send(self, message: Outgoing) -> str:
        if message.attachment:
            sent = await self._upload(message.attachment, _address(message.place))
        else:
            sent = await self._write("sendMessage", message, _address(message.place))
        return str(sent["message_id"])

    async def edit(self, id: str, message: Outgoing) -> None:
        try:
            await self._write("editMessageText", message, {"chat_id": message.place.chat, "message_id": int(id)})
        except BadRequestError as error:
            if "message is not modified" not in str(error):
                raise

    async def show_typing(self, place: Place) -> None:
        await self._api.call("sendChatAction", {**_address(place), "action": "typing"}, _COURTESY_SECONDS)

    def fits(self, markdown: str) -> bool:
        """Telegram counts what is shown and not the tags, so the plain form is the longer one."""
        return super().fits(without_pings(markdown))

    async def close(self) -> None:
        await self._api.close()

    async def _me(self) -> User:
        return msgspec.convert(await self._api.call("getMe", {}), User)

    async def _take_all(self, arrivals: Sequence[Received]) -> None:
        """Chats side by side, so that they share the wait for the disk, and each in its order."""
        chats = defaultdict(list)
        for arrival in arrivals:
            chats[arrival.message.place.chat].append(arrival)
        for outcome in await asyncio.gather(*map(self._take_in_order, chats.values()), return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome

    async def _take_in_order(self, arrivals: Sequence[Received]) -> None:
        for arrival in arrivals:
            message = arrival.message
            if arrival.file and await self.host.knows(message.sender):
                message = await self._with_file(message, arrival.file, arrival.is_voice)
            await self.host.receive(message)
            if arrival.press:
                with suppress(ChannelError):  # it only stops the button's spinner
                    await self._api.call("answerCallbackQuery", {"callback_query_id": arrival.press}, _COURTESY_SECONDS)

    async def _with_file(self, message: Incoming, file: File, is_voice: bool) -> Incoming:
        name = one_line(file.file_name)
        if file.file_size > MAX_ATTACHMENT_BYTES:
            return _with_note(message, f"The file {name} is left out: it is over {MAX_ATTACHMENT_BYTES:,} bytes.")
        try:
            async with self._downloads:
                data = await self._api.download(file.file_id)
        except ChannelError as error:
            return _with_note(message, f"The file {name} could not be fetched. {error}")
        return replace(message, attachments=(Attachment(file.file_name, file.mime_type, data, is_voice),))

    async def _write(self, method: str, message: Outgoing, fields: dict[str, Any]) -> Any:
        text = mend(message.text)
        fields = {**fields, "link_preview_options": {"is_disabled": True}}
        if row := [{"text": mend(button.label), "callback_data": button.command} for button in message.buttons]:
            fields["reply_markup"] = {
                "inline_keyboard": [row] if len(row) <= _ROW_BUTTONS else [[each] for each in row]
            }
        try:
            return await self._api.call(method, {**fields, "text": to_html(text), "parse_mode": "HTML"})
        except BadRequestError as error:
            if not _BLAMES_MARKUP.search(str(error)):
                raise
        return await self._api.call(method, {**fields, "text": without_pings(text)})

    async def _upload(self, file: Attachment, fields: dict[str, Any]) -> Any:
        is_photo = file.media_type in ("image/jpeg", "image/png") and len(file.data) <= _MAX_PHOTO_BYTES
        if is_photo or file.is_voice:
            with suppress(BadRequestError):  # a photo may be too narrow, and a person may forbid voice notes
                return await self._api.upload("voice" if file.is_voice else "photo", file, fields)
        return await self._api.upload("document", file, fields)


def _address(place: Place) -> dict[str, Any]:
    return {"chat_id": place.chat, **({"message_thread_id": place.thread} if place.thread else {})}


def _with_note(message: Incoming, note: str) -> Incoming:
    return replace(message, text=f"{message.text}\n[{note}]".strip())
