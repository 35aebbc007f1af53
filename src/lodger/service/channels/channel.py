"""The port to a chat platform. A channel normalises what arrives and sends what it is given, and that is all.

Access, sessions, commands, retries, pacing and reconnection are shared, so a channel has none of them.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Protocol

from msgspec import Struct

from lodger.core.errors import LodgerError, UsageError

FORWARDED = "[Forwarded]"
MAX_ATTACHMENT_BYTES = 15_000_000  # of one message's files together, either way
MAX_COMMAND_BYTES = 64  # of a button's. Telegram holds no more


class ChannelSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A `[channels.NAME]` table. Each kind adds its own keys."""

    kind: str | None = None  # if the table is not named after its kind
    owners: tuple[str | int, ...] = ()  # ids that are you, and need no pairing
    members: tuple[str | int, ...] = ()  # ids that are members
    guests: tuple[str | int, ...] = ()  # ids that are guests
    pairing: bool = True  # whether a stranger is given a code, or no answer at all
    tools: tuple[str, ...] | None = None  # narrows what each role has here
    environment: str | None = None  # for the owner's sessions here. Other roles have their own
    deliver: str | None = None  # where replies go instead, as `CHANNEL:CHAT`. A webhook has no other way to answer


class Attachment(Struct, frozen=True):
    name: str
    media_type: str
    data: bytes
    is_voice: bool = False


class Place(Struct, frozen=True):
    """Where a conversation takes place. Both are the channel's own spelling, and enough to send to after a restart."""

    chat: str
    thread: str = ""


class Incoming(Struct, frozen=True):
    """A message, or the press of a button, whose `text` is then its command.

    id: unique within its place's chat, and the same if the platform delivers it again.
    sender: an id that the platform vouches for, and that nobody else can take. Never a display name.
    text: plain or Markdown, without the mention of us. A command begins with "/", whatever the platform's own sign.
    is_addressed: in a group, it mentions us, replies to us or presses our button.
    quoted: the text of the message that it replies to.
    is_forwarded: it, or what it quotes, was passed on from elsewhere. That makes it outside content. If `text` itself
        was, begin that with `FORWARDED`, so that another's words can't be the sender's command.
    """

    id: str
    place: Place
    sender: str
    text: str = ""
    sender_name: str = ""
    is_group: bool = False
    is_addressed: bool = True
    quoted: str = ""
    attachments: tuple[Attachment, ...] = ()
    is_forwarded: bool = False


class Button(Struct, frozen=True):
    label: str
    command: str


class Outgoing(Struct, frozen=True):
    """One message of the platform's: Markdown that `fits`, or else one attachment.

    `key` is the same each time that it is sent again, for a platform that can drop repeats.
    """

    key: str
    place: Place
    text: str = ""
    buttons: tuple[Button, ...] = ()
    attachment: Attachment | None = None


class ChannelError(LodgerError):
    """retry: it surely did not happen, and may work later. unknown: it may have happened. fatal: it never will.

    The message must hold no token.
    """

    def __init__(self, message: str, kind: Literal["retry", "unknown", "fatal"], retry_after: float = 0) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after


class Host(Protocol):
    """The service, as one channel sees it."""

    async def receive(self, message: Incoming) -> None:
        """When this returns the message is on the disk, and only then may it be acknowledged. Repeats are dropped."""

    async def knows(self, sender: str) -> bool:
        """Whether this sender is let in. Fetch no stranger's files."""

    async def recall(self, key: str) -> Any:
        """What `remember` was given, also before a restart, or None."""

    async def remember(self, key: str, value: Any) -> None:
        """Keeps JSON, such as how far the channel has read."""


class Callback(Struct, frozen=True):
    """An HTTP request to `/hooks/NAME`, which anyone may have sent. Header names are in lower case.

    method: POST, or GET, with which some platforms try an address.
    query: what follows the "?", as it was sent.
    """

    headers: Mapping[str, str]
    body: bytes
    method: str = "POST"
    query: str = ""


class Receipt(Struct, frozen=True):
    """The answer to a `Callback`."""

    status: int
    text: str = ""
    media_type: str = "text/plain"


class Channel(ABC):
    """Making one does no I/O. Every method has a deadline, and fails with `ChannelError`."""

    Settings: ClassVar[type[ChannelSettings]] = ChannelSettings
    guide: ClassVar[str] = ""  # for `lodger setup`: how to get an account and its token
    asks: ClassVar[Mapping[str, str]] = {}  # its questions, by setting. For one that ends in _env it asks the secret
    id_form: ClassVar[str] = r"\S+"  # a pattern for a sender's id, to catch a name that is given for one

    limit: ClassVar[int] = 4_000  # of a message, in UTF-16 units
    pace: ClassVar[float] = 1.0  # the seconds between messages to one place, once a short burst is over
    sign: ClassVar[str] = "/"  # that people type before a command
    can_edit: ClassVar[bool] = False  # then replies are streamed
    has_buttons: ClassVar[bool] = False
    hears_files: ClassVar[bool] = True
    sends_files: ClassVar[bool] = True
    is_slow: ClassVar[bool] = False  # as mail is: it gets a turn's last reply, and not each one
    hides_forwards: ClassVar[bool] = False  # as mail does: nothing sure tells the sender's words from another's
    is_spoofable: ClassVar[bool] = False  # as SMS is: a sender's id can be faked, so it should be no owner's
    is_outside: ClassVar[bool] = False  # a program writes to it, and nobody vouches for the words
    only_receives: ClassVar[bool] = False  # nothing can be sent there, so replies need `deliver`

    def __init__(self, name: str, settings: Any, variables: Mapping[str, str], host: Host) -> None:
        self.name = name
        self.settings = settings
        self.host = host
        self.secrets: set[str] = set()
        self._variables = variables

    def secret(self, variable: str) -> str:
        """Read tokens with this, in `__init__`, so that they are masked everywhere."""
        if not (value := self._variables.get(variable, "").strip()):
            raise UsageError(f"The channel {self.name} needs {variable}. Set it, or run: lodger setup {self.name}")
        self.secrets.add(value)
        return value

    def token(self, variable: str) -> str:
        """A `secret` that will stand in an HTTP header."""
        if not all("!" <= each <= "~" for each in self.secret(variable)):
            raise UsageError(f"{variable} holds characters that no token has. Copy it again.")
        return self.secret(variable)

    @abstractmethod
    async def check(self) -> str:
        """Tries the credentials, and says who we are there."""

    async def listen(self) -> None:
        """Gives the host each message, in order, including those sent while we were away, but none of our own.

        It runs until it is cancelled. If it returns or raises, it is called again after a wait. A platform that calls
        us needs only `hear`.
        """
        await asyncio.Event().wait()

    @abstractmethod
    async def send(self, message: Outgoing) -> str:
        """Tries once, and gives the id of what was sent."""

    async def edit(self, id: str, message: Outgoing) -> None:
        """Replaces the text and buttons of what was sent. To change nothing is no error."""
        raise ChannelError(f"{self.name} can't edit a message.", "fatal")

    async def show_typing(self, place: Place) -> None:
        """It is called every few seconds while a reply is in the making."""

    async def hear(self, callback: Callback) -> Receipt:
        """For a platform that calls us. Check its signature first. Any machine may be called, listening or not."""
        return Receipt(404, "This channel takes no callbacks.")

    def fits(self, markdown: str) -> bool:
        """Whether this is one message, once it is in the platform's markup."""
        return len(markdown.encode("utf-16-le", "replace")) // 2 <= self.limit

    async def close(self) -> None:
        """Lets go of connections."""
