"""The parts of Telegram's updates that we read, and what they come to in our terms."""

import re
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from lodger.core.text import mend
from lodger.service.channels.channel import FORWARDED, Incoming, Place

_FOR_ANOTHER_BOT = re.compile(r"/\w+@\w+")  # once our own name is taken out
_UNREADABLE = ("sticker", "location", "contact", "poll", "rich_message")


class User(Struct):
    id: int
    is_bot: bool
    first_name: str = ""
    last_name: str = ""
    username: str = ""


class Chat(Struct):
    id: int
    type: str


class Entity(Struct):
    type: str
    offset: int  # in UTF-16 units, as is the length
    length: int
    url: str = ""


class File(Struct):
    file_id: str
    file_size: int = 0
    file_name: str = ""
    mime_type: str = ""


class Quote(Struct):
    text: str


class Message(Struct):
    message_id: int
    chat: Chat
    sender: User | None = field(default=None, name="from")
    sender_chat: Chat | None = None
    message_thread_id: int = 0
    is_topic_message: bool = False
    text: str = ""
    entities: tuple[Entity, ...] = ()
    caption: str = ""
    caption_entities: tuple[Entity, ...] = ()
    reply_to_message: "Message | None" = None
    quote: Quote | None = None
    photo: tuple[File, ...] = ()  # one picture, from its smallest size to its largest
    voice: File | None = None
    document: File | None = None
    audio: File | None = None
    video: File | None = None
    video_note: File | None = None
    # Of the rest, it only matters whether they are there.
    forward_origin: Any = None
    external_reply: Any = None
    via_bot: Any = None
    forum_topic_created: Any = None
    sticker: Any = None
    location: Any = None
    contact: Any = None
    poll: Any = None
    rich_message: Any = None


class Press(Struct):
    id: str
    sender: User = field(name="from")
    message: Message
    data: str


class Update(Struct):
    message: Message | None = None
    callback_query: Press | None = None


class Received(Struct):
    """A message, with what is yet to be done for it: a file to fetch, or a press to answer."""

    message: Incoming
    file: File | None = None
    is_voice: bool = False
    press: str = ""


def arrival_of(raw: Any, me: User) -> Received | None:
    """None for an update that is malformed, or is not a person's words to us."""
    try:
        update = msgspec.convert(raw, Update)
    except msgspec.ValidationError:
        return None
    if press := update.callback_query:
        return Received(_incoming(f"press-{press.id}", press.message, press.sender, press.data), press=press.id)
    return _said(update.message, me) if update.message else None


def _said(message: Message, me: User) -> Received | None:
    # On a message in a chat's name, `from` is a stand-in that everyone shares.
    if not message.sender or message.sender.is_bot or message.sender_chat:
        return None
    text, names_us = _words(message, me)
    file = _file(message)
    if _FOR_ANOTHER_BOT.match(text) or not (text or file or names_us):
        return None
    quoted, answers_us = _replied_to(message, me)
    is_addressed = message.chat.type == "private" or names_us or answers_us
    id = f"{me.id}/{message.message_id}"  # with a new bot, a chat counts from 1 again
    incoming = _incoming(id, message, message.sender, text, is_addressed, quoted)
    return Received(replace(incoming, is_forwarded=_is_forwarded(message)), file, is_voice=message.voice is not None)


def _is_forwarded(message: Message) -> bool:
    """So too if another bot wrote it for the sender, or it quotes from another chat or from such a message."""
    earlier = message.reply_to_message
    return bool(
        message.forward_origin or message.via_bot or message.external_reply or (earlier and _is_forwarded(earlier))
    )


def _incoming(id: str, at: Message, sender: User, text: str, is_addressed: bool = True, quoted: str = "") -> Incoming:
    thread = str(at.message_thread_id) if at.is_topic_message else ""  # a mere chain of replies has such an id too
    return Incoming(
        id,
        Place(str(at.chat.id), thread),
        str(sender.id),
        mend(text),
        sender_name=mend(f"{sender.first_name} {sender.last_name}".strip()),
        is_group=at.chat.type != "private",
        is_addressed=is_addressed,
        quoted=mend(quoted),
    )


def _words(message: Message, me: User) -> tuple[str, bool]:
    """The text without our name and with its links spelled out, and whether our name was in it."""
    units, names_us = mend(message.text or message.caption).encode("utf-16-le"), False
    our_name = f"@{me.username}".lower()
    for entity in sorted(message.entities or message.caption_entities, key=lambda each: -each.offset):
        start, end = 2 * entity.offset, 2 * (entity.offset + entity.length)
        piece = units[start:end].decode("utf-16-le", "replace")
        if entity.type in ("mention", "bot_command") and piece.lower().endswith(our_name):
            piece, names_us = piece[: -len(our_name)], True
        elif entity.type == "text_link":
            piece = f"[{piece}]({mend(entity.url)})"
        else:
            continue
        units = units[:start] + piece.encode("utf-16-le") + units[end:]
    notes = [
        f"[A {kind.replace('_', ' ')}, which can't be read here]" for kind in _UNREADABLE if getattr(message, kind)
    ]
    if message.forward_origin or message.via_bot:
        notes.insert(0, FORWARDED)
    return "\n".join([*notes, units.decode("utf-16-le", "replace")]).strip(), names_us


def _replied_to(message: Message, me: User) -> tuple[str, bool]:
    """The words that it answers, and whether they are ours."""
    earlier = message.reply_to_message
    if not earlier or earlier.forum_topic_created:  # all that is said in a topic comes as a reply to its making
        return (message.quote.text if message.quote else ""), False
    text = message.quote.text if message.quote else earlier.text or earlier.caption
    return text, earlier.sender is not None and earlier.sender.id == me.id


def _file(message: Message) -> File | None:
    kinds = (
        (message.photo[-1] if message.photo else None, "photo.jpg", "image/jpeg"),
        (message.voice, "voice.ogg", "audio/ogg"),
        (message.audio, "audio.mp3", "audio/mpeg"),
        (message.video or message.video_note, "video.mp4", "video/mp4"),
        (message.document, "file", "application/octet-stream"),
    )
    for file, name, media_type in kinds:
        if file:
            return File(file.file_id, file.file_size, mend(file.file_name) or name, mend(file.mime_type) or media_type)
    return None
