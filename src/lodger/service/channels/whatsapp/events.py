"""What Meta posts to a webhook."""

import msgspec
from msgspec import Raw, Struct, field

from lodger.service.channels.shared.readable import readable


class Error(Struct):
    code: int
    title: str = ""


class Media(Struct):
    id: str
    mime_type: str
    caption: str = ""
    filename: str = ""
    voice: bool = False


class _Text(Struct):
    body: str


class _Pressed(Struct):
    id: str


class _Interactive(Struct):
    button_reply: _Pressed | None = None


class _Context(Struct):
    forwarded: bool = False
    frequently_forwarded: bool = False


class Message(Struct):
    id: str
    number: str = field(name="from", default="")  # which someone with a username may keep from us
    from_user_id: str = ""
    group_id: str = ""
    context: _Context = field(default_factory=_Context)
    text: _Text | None = None
    interactive: _Interactive | None = None
    image: Media | None = None
    audio: Media | None = None
    video: Media | None = None
    document: Media | None = None

    @property
    def media(self) -> Media | None:
        return self.image or self.audio or self.video or self.document

    @property
    def words(self) -> str:
        if self.interactive and self.interactive.button_reply:
            return self.interactive.button_reply.id
        if self.media:
            return self.media.caption
        return self.text.body if self.text else ""


class _Profile(Struct):
    name: str = ""


class _Contact(Struct):
    wa_id: str = ""
    user_id: str = ""
    profile: _Profile = field(default_factory=_Profile)


class _Status(Struct):
    errors: list[Error] = []


class _Metadata(Struct):
    phone_number_id: str = ""


class News(Struct):
    metadata: _Metadata = field(default_factory=_Metadata)
    contacts: list[_Contact] = []
    messages: list[Raw] = []
    statuses: list[_Status] = []


class _Change(Struct):
    field: str
    value: Raw


class _Entry(Struct):
    changes: list[_Change] = []


class _Delivery(Struct):
    entry: list[_Entry]


def news_for(number_id: str, body: bytes) -> list[News]:
    """An app has one webhook for all of its numbers, and for other things than messages."""
    changes = (change for entry in msgspec.json.decode(body, type=_Delivery).entry for change in entry.changes)
    news = readable((each.value for each in changes if each.field == "messages"), News)
    return [each for each in news if each.metadata.phone_number_id == number_id]
