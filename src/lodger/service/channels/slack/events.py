"""What Slack sends, as far as we read it."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct

from lodger.service.channels.channel import Incoming, Place
from lodger.service.channels.shared.downloads import RemoteFile
from lodger.service.channels.slack.markup import from_mrkdwn

Timestamp = Annotated[str, Meta(pattern=r"^[0-9]{1,12}\.[0-9]{6}$")]


def position_of(timestamp: str) -> int:
    return int(timestamp.replace(".", ""))


def timestamp_at(position: int) -> str:
    return f"{position // 10**6}.{position % 10**6:06}"


def is_group(channel: str) -> bool:
    """History, mentions and buttons don't give a channel's type, but a direct one's id tells."""
    return not channel.startswith("D")


class Envelope(Struct):
    type: str
    envelope_id: str = ""
    payload: Any = None


class File(Struct):
    name: str | None = None  # this and the rest are missing if the file is deleted, or another workspace's
    mimetype: str = ""
    size: int = 0
    url_private_download: str = ""
    subtype: str = ""

    def linked(self) -> RemoteFile:
        media_type, is_voice = self.mimetype or "application/octet-stream", self.subtype == "slack_audio"
        return RemoteFile(self.name or "without a name", self.url_private_download, media_type, self.size, is_voice)


class _Card(Struct):
    """What Slack calls an attachment: a forwarded message, or else the preview of a link."""

    is_share: bool = False
    text: str | None = None


class Message(Struct):
    """A `message` or `app_mention` event, or an entry of a history."""

    type: str
    channel: str
    ts: Timestamp
    user: str = ""
    text: str = ""
    subtype: str = ""
    bot_id: str | None = None
    thread_ts: Timestamp | None = None
    parent_user_id: str = ""
    edited: Any = None
    files: list[File] = []
    attachments: list[_Card] = []

    @property
    def forwarded(self) -> list[str]:
        return [from_mrkdwn(each.text or "") for each in self.attachments if each.is_share]

    @property
    def is_a_persons(self) -> bool:
        is_edit = self.type == "app_mention" and self.edited
        is_speech = self.subtype in ("", "file_share", "thread_broadcast", "me_message")
        return bool(self.user and is_speech and not self.bot_id and not is_edit)

    @property
    def listed_in(self) -> Place:
        """Slack keeps a thread's replies apart from its channel's history."""
        return Place(self.channel, "" if self.thread_ts == self.ts else self.thread_ts or "")

    @property
    def answered_in(self) -> Place:
        return Place(self.channel, self.thread_ts or self.ts) if is_group(self.channel) else self.listed_in

    def mentions(self, user: str) -> bool:
        return bool(_mention(user).search(self.text))

    def words(self, me: str) -> str:
        """Slack keeps "/stop" to itself, so "!stop" stands for it."""
        return re.sub(r"^!(?=[a-z])", "/", from_mrkdwn(_mention(me).sub("", self.text)).strip())


def _mention(user: str) -> re.Pattern[str]:
    return re.compile(rf"<@{re.escape(user)}(\|[^<>]*)?>[:,]? ?")


class SlashCommand(Struct):
    trigger_id: str
    channel_id: str
    user_id: str
    user_name: str = ""
    text: str = ""

    def incoming(self) -> Incoming:
        command = "/" + (from_mrkdwn(self.text).strip().lstrip("/") or "help")
        place = Place(self.channel_id)
        return Incoming(self.trigger_id, place, self.user_id, command, self.user_name, is_group(place.chat))


class _User(Struct):
    id: str
    username: str = ""


class _Container(Struct):
    channel_id: str
    message_ts: str
    thread_ts: str = ""

    @property
    def place(self) -> Place:
        return Place(self.channel_id, "" if self.thread_ts == self.message_ts else self.thread_ts)


class _Action(Struct):
    action_ts: str
    value: str


class Press(Struct):
    user: _User
    container: _Container
    actions: tuple[_Action]

    def incoming(self) -> Incoming:
        (action,), place = self.actions, self.container.place
        return Incoming(action.action_ts, place, self.user.id, action.value, self.user.username, is_group(place.chat))
