"""Mattermost, as a bot account: a WebSocket while we are connected, and history for the time when we were not."""

import asyncio
import hashlib
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from markdown_it import MarkdownIt
from msgspec import Meta, Raw, Struct

from lodger.service.channels.channel import (
    FORWARDED,
    Attachment,
    Channel,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
)
from lodger.service.channels.shared.downloads import Downloads, RemoteFile
from lodger.service.channels.shared.rest import RejectedError, Rest, Url, unseen
from lodger.service.channels.shared.sockets import connected, frames

_GREETING_SECONDS = 30
_DIRECT = "D"
_BY_PROGRAMS = ("from_webhook", "from_bot", "from_oauth_app", "from_plugin")
_NO_PREVIEWS = {"unsafe_links": "true"}  # neither the server nor a client fetches an address in the post
_AT = re.compile(r"(?<![^\W_])(@|&(commat|#0*64|#x0*40);)", re.IGNORECASE)
_PARSER = MarkdownIt("commonmark", {"html": False})
_log = logging.getLogger("lodger.service")


class MattermostSettings(ChannelSettings, frozen=True, kw_only=True):
    url: Url  # the server's, with its subpath if it has one
    token_env: str = "MATTERMOST_TOKEN"  # the variable of the bot's token


class _User(Struct):
    id: str
    username: str


class _Chat(Struct):
    id: str
    type: str
    last_post_at: int


class _File(Struct):
    id: str
    name: str
    size: int
    mime_type: str


class _Upload(Struct):
    file_infos: Annotated[list[_File], Meta(min_length=1)]


class _Metadata(Struct, frozen=True):
    files: list[_File] | None = None
    embeds: list[Any] | None = None


class _Post(Struct):
    id: str
    channel_id: str
    user_id: str
    create_at: int
    delete_at: int = 0
    root_id: str = ""
    type: str = ""
    message: str = ""
    props: dict[str, Any] | None = None
    metadata: _Metadata = _Metadata()

    @property
    def is_a_persons(self) -> bool:
        """A webhook's post bears the id of whoever made the webhook, though anyone with its address can write it."""
        return self.type in ("", "me") and not any((self.props or {}).get(each) for each in _BY_PROGRAMS)

    @property
    def forwarded(self) -> str | None:
        """A forward is a link to the other post, which the server quotes."""
        for embed in self.metadata.embeds or ():
            match embed:
                case {"type": "permalink", "data": {"post": {"message": str(text)}}}:
                    return text
        return None


class _History(Struct):
    posts: dict[str, _Post]


class Mattermost(Channel):
    Settings = MattermostSettings
    guide = (
        "Under Integrations, Bot Accounts, add a bot and copy its token. Add the bot to your team, and to the channels"
        " where it is wanted. An administrator may first have to allow bot accounts in the System Console."
    )
    asks = {"url": "The server's address, such as https://chat.example.org", "token_env": "The bot's token"}
    id_form = r"[a-z0-9]{26}"
    limit = 16_000
    sign = "!"
    can_edit = True

    def __init__(self, name: str, settings: MattermostSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._headers = {"Authorization": f"Bearer {self.token(settings.token_env)}"}
        self._api = Rest("Mattermost", f"{settings.url.rstrip('/')}/api/v4", self.secrets, self._headers)
        self._downloads = Downloads(host, [settings.url], self._headers)
        self._me = _User("", "")

    async def check(self) -> str:
        self._me = await self._api.ask("GET", "users/me", _User)
        return f"@{self._me.username}"

    async def listen(self) -> None:
        await self.check()
        async with connected("Mattermost", f"{self._api.url}/websocket", self._headers) as socket:
            events = frames("Mattermost", socket)
            async with asyncio.timeout(_GREETING_SECONDS):
                await anext(events)  # after the greeting, no post passes us by
            await self._catch_up()
            async for frame in events:
                if posted := _posted(frame):
                    await self._hear(*posted)

    async def send(self, message: Outgoing) -> str:
        place, file = message.place, message.attachment
        post = {
            "channel_id": place.chat,
            "root_id": place.thread,
            "message": _without_pings(message.text),
            "file_ids": [await self._upload(file, place)] if file else [],
            "props": _NO_PREVIEWS,
            "pending_post_id": hashlib.sha256(f"{place.chat} {message.key}".encode()).hexdigest(),  # drops a repeat
        }
        return (await self._api.ask("POST", "posts", _Post, json=post)).id

    async def edit(self, id: str, message: Outgoing) -> None:
        patch = {"message": _without_pings(message.text)}
        await self._api.ask("PUT", f"posts/{quote(id, safe='')}/patch", Raw, json=patch)

    async def show_typing(self, place: Place) -> None:
        await self._api.ask("POST", "users/me/typing", Raw, json={"channel_id": place.chat, "parent_id": place.thread})

    def fits(self, markdown: str) -> bool:
        return len(markdown) + 2 * len(_AT.findall(markdown)) <= self.limit

    async def close(self) -> None:
        await self._api.close()

    async def _upload(self, file: Attachment, place: Place) -> str:
        form = {"data": {"channel_id": place.chat}, "files": {"files": (file.name, file.data, file.media_type)}}
        with unseen():
            return (await self._api.ask("POST", "files", _Upload, **form)).file_infos[0].id

    async def _catch_up(self) -> None:
        """Also in chats that began while we were away. All times are the server's."""
        chats: list[_Chat] = []
        with suppress(RejectedError):  # how the server says that we are in none
            chats = await self._api.ask("GET", "users/me/channels", list[_Chat])
        caught_up = await self.host.recall(key := f"caught up:{self._me.id}")
        for chat in chats if caught_up is not None else ():
            since = max(caught_up, await self.host.recall(f"read:{chat.id}") or 0)
            for post in await self._missed(chat, since) if chat.last_post_at > since else ():
                await self._hear(post, chat.type)
        await self.host.remember(key, max([caught_up or 1, *(each.last_post_at for each in chats)]))

    async def _missed(self, chat: _Chat, since: int) -> list[_Post]:
        """The server also lists old posts that were changed, and deleted ones."""
        try:
            history = await self._api.ask("GET", f"channels/{chat.id}/posts", _History, params={"since": since})
        except RejectedError as refusal:
            _log.warning("What was missed in %s can't be read. %s", chat.id, refusal)
            return []
        new = (each for each in history.posts.values() if each.create_at > since and not each.delete_at)
        return sorted(new, key=lambda each: each.create_at)

    async def _hear(self, post: _Post, chat_type: str, author: str = "") -> None:
        if post.is_a_persons and post.user_id != self._me.id:
            message = await self._incoming(post, chat_type != _DIRECT, author)
            await self.host.receive(await self._downloads.attach(message, self._files(post)))
        await self.host.remember(f"read:{post.channel_id}", post.create_at)

    async def _incoming(self, post: _Post, is_group: bool, author: str) -> Incoming:
        mention = re.compile(rf"(?<![\w@])@{re.escape(self._me.username)}(?![.-]*\w)[:,]? ?", re.IGNORECASE)
        text = re.sub(r"^!(?=[a-z])", "/", mention.sub("", post.message, count=1).strip())
        root = None
        with suppress(RejectedError):
            author = author or (await self._api.ask("GET", f"users/{post.user_id}", _User)).username
            root = await self._api.ask("GET", f"posts/{post.root_id}", _Post) if post.root_id else None
        is_asked_in_root = bool(root and root.is_a_persons and mention.search(root.message))
        is_our_root = bool(root and root.user_id == self._me.id)
        quoted, is_forwarded = post.forwarded, post.forwarded is not None
        if root and not (is_forwarded or is_asked_in_root):
            quoted, is_forwarded = root.message, not (root.is_a_persons or is_our_root)
        return Incoming(
            post.id,
            Place(post.channel_id, post.root_id or (post.id if is_group else "")),
            post.user_id,
            text or FORWARDED * is_forwarded,
            author or post.user_id,
            is_group=is_group,
            is_addressed=not is_group or bool(mention.search(post.message)) or is_asked_in_root or is_our_root,
            quoted=quoted or "",
            is_forwarded=is_forwarded,
        )

    def _files(self, post: _Post) -> list[RemoteFile]:
        return [
            RemoteFile(each.name, f"{self._api.url}/files/{each.id}", each.mime_type.partition(";")[0], each.size)
            for each in post.metadata.files or ()
        ]


def _posted(frame: bytes) -> tuple[_Post, str, str] | None:
    """A new post, its chat's type and its author's name, if that is what the frame holds."""
    try:
        match msgspec.json.decode(frame):
            case {"event": "posted", "data": {"post": str(post), "channel_type": str(chat_type)} as data}:
                return msgspec.json.decode(post, type=_Post), chat_type, data.get("sender_name", "").removeprefix("@")
    except (ValueError, RecursionError) as error:
        _log.warning("Skipped a malformed Mattermost event: %s", error)
    return None


def _without_pings(markdown: str) -> str:
    """An unseen gap follows each @ that the server might take for a mention. Code and addresses stay fit for use."""
    blocks = _PARSER.parse(_AT.sub(lambda at: f"@{at.start()}@", markdown))
    tokens = (token for block in blocks for token in block.children or [block])
    code = " ".join(token.content for token in tokens if token.tag == "code")

    def harmless(at: re.Match[str]) -> str:
        if f"@{at.start()}@" in code:
            return at[0]
        before = markdown[: at.start()]
        is_in_address = before.endswith("/") and "://" in before.rsplit(maxsplit=1)[-1]
        return "%40" if is_in_address else at[0] + "\N{ZERO WIDTH SPACE}"

    return _AT.sub(harmless, markdown)
