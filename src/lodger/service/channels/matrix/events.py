"""The parts of Matrix's events that we read. Anyone in a room may have written them."""

import re
from html import unescape
from typing import Annotated
from urllib.parse import unquote

from msgspec import Meta, Raw, Struct, field

EventId = Annotated[str, Meta(pattern=r"^\$", max_length=255)]

FILE_TYPES = ("m.image", "m.audio", "m.video", "m.file")
_SPOKEN_TYPES = ("m.text", "m.emote", "m.location", *FILE_TYPES)  # not m.notice, which is how bots speak
_PILL = re.compile(r"""<a href=["']https://matrix\.to/#/([^"'?]{1,300})["'?][^>]{0,300}>([^<]{1,300})</a>""")
_REPLY_FALLBACK = re.compile(r"\A> (\* )?<@.*\n(>.*\n)*")


class Reference(Struct, frozen=True):
    event_id: EventId = ""


class Relation(Struct, frozen=True):
    rel_type: str = ""
    event_id: EventId = ""
    is_falling_back: bool = False  # then the reply is only for clients that show no threads
    in_reply_to: Reference = field(name="m.in_reply_to", default=Reference())


class Mentions(Struct, frozen=True):
    user_ids: tuple[str, ...] = ()


class FileInfo(Struct, frozen=True):
    mimetype: str | None = None


class Content(Struct, frozen=True):
    msgtype: str = ""
    body: str = ""
    formatted_body: str | None = None
    filename: str | None = None
    url: str = ""
    info: FileInfo | None = None
    membership: str = ""
    displayname: str | None = None
    voice: Raw = field(name="org.matrix.msc3245.voice", default=Raw())
    forwarded: Raw = field(name="com.famedly.app.forwarded", default=Raw())  # few clients say so
    mentions: Mentions | None = field(name="m.mentions", default=None)
    relation: Relation = field(name="m.relates_to", default=Relation())
    new_content: "Content | None" = field(name="m.new_content", default=None)

    @property
    def is_spoken(self) -> bool:
        return self.msgtype in _SPOKEN_TYPES and self.relation.rel_type != "m.replace"

    @property
    def thread(self) -> str:
        return self.relation.event_id if self.relation.rel_type == "m.thread" else ""

    @property
    def replies_to(self) -> str:
        return "" if self.relation.is_falling_back else self.relation.in_reply_to.event_id

    @property
    def text(self) -> str:
        """A file's body is its caption only if the file has another name."""
        if self.msgtype in FILE_TYPES and self.filename in (None, self.body):
            return ""
        return _REPLY_FALLBACK.sub("", self.body).strip()

    def mentions_user(self, user: str) -> bool:
        if self.mentions is not None:
            return user in self.mentions.user_ids
        return user in self.text or bool(self._names_for(user))  # as older clients do it

    def text_for(self, user: str) -> str:
        """Without the mention of this user, and with "!stop" as "/stop", since clients keep "/" for themselves."""
        names = "|".join(map(re.escape, [user, *self._names_for(user)]))
        link = rf"\[[^\]\n]{{1,300}}\]\(https://matrix\.to/#/{re.escape(user)}\)"
        text = re.sub(rf"({link}|(?<!\w)({names})(?!\w))[:,]? ?", "", self.text, count=1)
        return re.sub(r"^!(?=[a-z])", "/", text.strip())

    def _names_for(self, user: str) -> list[str]:
        own_words = (self.formatted_body or "").rpartition("</mx-reply>")[2]
        return [unescape(name) for target, name in _PILL.findall(own_words) if unquote(target) == user]


class Relations(Struct, frozen=True):
    last_edit: "Event | None" = field(name="m.replace", default=None)


class Unsigned(Struct, frozen=True):
    prev_content: Content = Content()
    relations: Relations = field(name="m.relations", default=Relations())


class Event(Struct, frozen=True):
    type: str = ""
    sender: str = ""
    event_id: str = ""
    state_key: str | None = None
    content: Content = Content()
    unsigned: Unsigned = Unsigned()

    @property
    def edited_text(self) -> str:
        edit = self.unsigned.relations.last_edit
        content = (edit and edit.content.new_content) or self.content
        return content.text or content.body

    def new_membership(self, user: str) -> str:
        """Such as "invite" or "join", if this changes the user's. A new name or picture does not."""
        is_about_user = (self.type, self.state_key) == ("m.room.member", user)
        has_changed = self.content.membership != self.unsigned.prev_content.membership
        return self.content.membership if is_about_user and has_changed else ""


class Events(Struct, frozen=True):
    events: tuple[Raw, ...] = ()
    limited: bool = False
    prev_batch: str = ""


class Room(Struct, frozen=True):
    timeline: Events = Events()
    invite_state: Events = Events()


class Rooms(Struct):
    join: dict[str, Room] = {}
    invite: dict[str, Room] = {}


class Sync(Struct):
    next_batch: str
    rooms: Rooms = field(default_factory=Rooms)


class Page(Struct):
    chunk: list[Raw]
    end: str = ""
