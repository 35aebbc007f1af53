"""Email: a mailbox that is polled over IMAP, and replies over SMTP."""

import asyncio
import logging
import re
from collections.abc import Callable, Mapping
from contextlib import closing
from functools import partial
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from lodger.core.errors import UsageError
from lodger.service.channels.channel import Channel, ChannelError, ChannelSettings, Host, Outgoing, Place
from lodger.service.channels.email.reading import Thread, read, sender_of
from lodger.service.channels.email.servers import Inbox, Security, Server, check_smtp, submit, with_deadline
from lodger.service.channels.email.trust import ADDRESS, Untrusted
from lodger.service.channels.email.writing import message_id, write
from lodger.service.channels.shared.hourly import HourlyLimit

T = TypeVar("T")
_Name = Annotated[str, Meta(pattern=r"^[!-~]+$")]
_Port = Annotated[int, Meta(ge=1, le=65_535)]

_HEAD_BYTES = 64_000  # all that is fetched of a stranger's mail, or of one that is too large
_MAX_MAIL_BYTES = 22_000_000  # the port's limit on files, in base64, and some text
_log = logging.getLogger("lodger.service")


class EmailSettings(ChannelSettings, frozen=True, kw_only=True):
    address: Annotated[str, Meta(pattern=f"^{ADDRESS}$")]  # Lodger's own
    authserv_id: _Name  # how the mailbox's own server names itself in Authentication-Results
    imap_host: _Name  # where it reads mail
    imap_port: _Port = 993  # that server's
    imap_security: Security = "tls"  # with TLS of either kind, the certificate is verified
    smtp_host: _Name  # where it sends mail
    smtp_port: _Port = 587  # that server's
    smtp_security: Security = "starttls"  # port 465 takes `tls`
    user: _Name | None = None  # the login to both servers, if not the address
    password_env: str = "EMAIL_PASSWORD"  # the variable of its password
    poll_seconds: Annotated[float, Meta(gt=0)] = 15  # between looks at the inbox
    replies_per_hour: Annotated[int, Meta(ge=1)] = 30  # to one address. Further ones are not sent, which ends a loop
    pairing: bool = False  # with true, every spammer would get a code

    def __post_init__(self) -> None:
        if any(str(each) != str(each).lower() for each in (*self.owners, *self.members, *self.guests)):
            raise ValueError("Write the addresses of owners, members and guests in lower case")


class Email(Channel):
    Settings = EmailSettings
    guide = (
        "Give Lodger a mailbox of its own, with IMAP turned on and a password for apps. Send it a mail from elsewhere,"
        " and view that mail's source: the first word of the topmost Authentication-Results header is the server's id."
    )
    asks = {
        "address": "The mailbox's address",
        "imap_host": "IMAP server",
        "smtp_host": "SMTP server",
        "authserv_id": "The server's id in Authentication-Results",
        "password_env": "Password",
    }
    id_form = r"[^\s@A-Z]+@[^\s@A-Z]+"
    limit = 100_000
    is_slow = True
    hides_forwards = True

    def __init__(self, name: str, settings: EmailSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        if not re.fullmatch(r"[ -~]+", password := self.secret(settings.password_env)):
            raise UsageError(f"{settings.password_env} must be plain ASCII. Make a password for apps.")
        login = settings.user or settings.address, password
        self._address = settings.address.lower()
        self._imap = Server(settings.imap_host, settings.imap_port, settings.imap_security, *login)
        self._smtp = Server(settings.smtp_host, settings.smtp_port, settings.smtp_security, *login)

    async def check(self) -> str:
        with closing(Inbox(self._imap)) as inbox:
            await with_deadline(inbox.open)
        await with_deadline(partial(check_smtp, self._smtp, self._address))
        return self._address

    async def listen(self) -> None:
        with closing(Inbox(self._imap)) as inbox:
            await with_deadline(inbox.open)
            while True:
                await self._catch_up(inbox)
                await asyncio.sleep(self.settings.poll_seconds)

    async def send(self, message: Outgoing) -> str:
        recipient = message.place.chat
        if not re.fullmatch(ADDRESS, recipient):
            raise ChannelError(f"{recipient!r} is not one plain email address.", "fatal")
        replies = HourlyLimit(self.host, f"sent:{recipient.lower()}", self.settings.replies_per_hour)
        if await replies.is_reached():  # to send it later would only slow a loop down, and not end it
            raise ChannelError(f"{recipient} has had all of this hour's `replies_per_hour`. Is it a program?", "fatal")
        thread = msgspec.convert(await self.host.recall(_thread_key(message.place)), Thread | None)
        await with_deadline(lambda: submit(self._smtp, self._address, recipient, write(message, self._address, thread)))
        await replies.count()
        return message_id(message, self._address)

    async def _catch_up(self, inbox: Inbox) -> None:
        validity, newest = await with_deadline(inbox.look)
        cursor = f"read:{self._address}"
        known_validity, last_read = await self.host.recall(cursor) or (None, 0)
        if validity != known_validity:
            if known_validity is not None:
                _log.warning("The server renumbered the inbox of %s. Mail that is in it now is skipped.", self._address)
            await self.host.remember(cursor, [validity, newest])
        elif newest > last_read:
            for uid in await with_deadline(partial(inbox.between, last_read + 1, newest)):
                try:
                    await self._hear(inbox, uid)
                except Untrusted as reason:
                    _log.warning("Dropped mail %d to %s: %s.", uid, self._address, reason)
                await self.host.remember(cursor, [validity, uid])

    async def _hear(self, inbox: Inbox, uid: int) -> None:
        data, size = await with_deadline(partial(inbox.fetch, uid, _HEAD_BYTES))
        sender = await _parsed(partial(sender_of, data, self._address, self.settings.authserv_id))
        is_known = await self.host.knows(sender.addr_spec.lower())
        is_wanted = is_known and size <= _MAX_MAIL_BYTES
        if is_wanted and len(data) == _HEAD_BYTES:
            data, _ = await with_deadline(partial(inbox.fetch, uid, _MAX_MAIL_BYTES))
        too_large = f"[This mail is over {_MAX_MAIL_BYTES:,} bytes. Only its beginning was fetched, and no file.]"
        note = too_large if size > _MAX_MAIL_BYTES else ""
        message, thread = await _parsed(partial(read, data, sender, with_files=is_wanted, note=note))
        if is_known or self.settings.pairing:
            await self.host.remember(_thread_key(message.place), msgspec.to_builtins(thread))
        await self.host.receive(message)


def _thread_key(place: Place) -> str:
    return f"thread:{place.chat} {place.thread}"


async def _parsed(parse: Callable[[], T]) -> T:
    try:
        return await with_deadline(parse)
    except Untrusted:
        raise
    except Exception as error:  # Python's parser meets malformed mail with errors of many kinds
        raise Untrusted(f"it can't be read ({type(error).__name__})") from error
