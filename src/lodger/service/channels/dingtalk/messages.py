"""Reading what DingTalk tells a robot."""

from typing import Any

import msgspec
from msgspec import Struct, field

from lodger.service.channels.channel import FORWARDED, Incoming, Place
from lodger.service.channels.shared.downloads import RemoteFile

USER, GROUP = "user:", "group:"  # begin a place's chat, since each has its own call for sending
_GROUP_TYPE = "2"
_PASSED_ON = ("chatRecord", "interactiveCard", "actionCard", "markdown")  # nobody can type these


class _Quote(Struct, rename="camel"):
    msg_type: str = "text"
    content: Any = None


class _Content(Struct, rename="camel"):
    """The fields of every kind of message."""

    content: str = ""
    text: str = ""
    recognition: str = ""
    summary: str = ""
    download_code: str = ""
    file_name: str = ""
    rich_text: "list[_Content]" = []
    replied_msg: _Quote | None = None

    @property
    def words(self) -> str:
        own = self.content or self.text or self.recognition or self.summary
        return (own or "".join(each.text for each in self.rich_text)).strip()


class _Message(Struct, rename="camel"):
    msg_id: str
    conversation_id: str
    conversation_type: str
    sender_id: str
    kind: str = field(name="msgtype")
    sender_staff_id: str = ""
    sender_corp_id: str = ""
    chatbot_corp_id: str = ""
    sender_nick: str = ""
    is_in_at_list: bool = False
    text: Any = None
    content: Any = None


def read(data: str) -> tuple[Incoming, list[RemoteFile]]:
    """Raises a ValueError for what can't be read or answered."""
    message = msgspec.json.decode(data, type=_Message)
    is_group = message.conversation_type == _GROUP_TYPE
    # Each company chooses its own staff ids, so another's may equal one of ours.
    staff_id = message.sender_staff_id if message.sender_corp_id == message.chatbot_corp_id else ""
    if not (is_group or staff_id):
        raise ValueError("its sender can't be answered. They are of another company, or the app is not yet published.")
    content = _content(message.text or message.content)
    files = [
        RemoteFile(each.file_name or (message.kind if each is content else "picture"), each.download_code)
        for each in (content, *content.rich_text)
        if each.download_code and not each.recognition
    ]
    text = content.words or ("" if files else f"[A message of the kind {message.kind}, which can't be read.]")
    quote, is_passed_on = content.replied_msg or _Quote(), message.kind in _PASSED_ON
    incoming = Incoming(
        message.msg_id,
        Place(GROUP + message.conversation_id if is_group else USER + staff_id),
        staff_id or message.sender_id,
        f"{FORWARDED}\n{text}" if is_passed_on else text,
        sender_name=message.sender_nick,
        is_group=is_group,
        is_addressed=message.is_in_at_list or not is_group,
        quoted=_content(quote.content).words,
        is_forwarded=is_passed_on or quote.msg_type in _PASSED_ON,
    )
    return incoming, files


def _content(raw: Any) -> _Content:
    """It comes as an object, or as one in a string. A shape that we don't know must not cost the whole message."""
    try:
        return msgspec.json.decode(raw, type=_Content) if isinstance(raw, str) else msgspec.convert(raw, _Content)
    except msgspec.DecodeError:
        return _Content()
