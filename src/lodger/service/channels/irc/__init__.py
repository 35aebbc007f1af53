"""IRC. Anyone can take a nick, so a person is their services account, both when they write and when we answer."""

import asyncio
import logging
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Annotated

from irctokens.line import Line
from msgspec import Meta, structs

from lodger.core.errors import LodgerError
from lodger.service.channels.channel import Channel, ChannelError, ChannelSettings, Host, Incoming, Outgoing, Place
from lodger.service.channels.irc.connection import Connection
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.rest import unseen

_ACCOUNT = r"[a-z0-9_\[\]\\`^{|}][-a-z0-9_.\[\]\\`^{|}]{0,63}"
_FORMATTING = re.compile(r"\x03(\d\d?(,\d\d?)?)?|[\x00-\x08\x0a-\x1f]")
_WHOIS_ACCOUNT = "330"
_LINE_BYTES = 320  # of 512. The rest is for the target, and for our address, which the server puts in front
_MAX_LINES = 10  # of one message
_MAX_WAITING = 1_000  # lines that are heard and not yet stored
_PASTE_SECONDS = 0.4
_UPKEEP_SECONDS = 60
_GOODBYE_SECONDS = 2
_log = logging.getLogger("lodger.service")


class IrcSettings(ChannelSettings, frozen=True, kw_only=True):
    server: str  # `ircs://HOST[:PORT]`, or `irc://` without TLS
    account: Annotated[str, Meta(pattern=rf"(?ai)^{_ACCOUNT}\Z")]  # Lodger's, which is also its nick
    password_env: str = "IRC_PASSWORD"  # the variable of its password
    # Those to join, such as "#home". Invitations are ignored.
    rooms: tuple[Annotated[str, Meta(pattern=r"^[#&][^\s,\x00-\x1f]{1,49}\Z")], ...] = ()
    line_seconds: Annotated[float, Meta(ge=0, le=10)] = 1.0  # the wait after each line, for the server's flood limit

    def __post_init__(self) -> None:
        if not re.fullmatch(r"ircs?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", self.server):
            raise ValueError("Write `server` as ircs://HOST or ircs://HOST:PORT")


class Irc(Channel):
    Settings = IrcSettings
    guide = (
        "Register an account for Lodger with the network's NickServ, and one for yourself."
        " Your id is the name of your account, in lower case."
    )
    asks = {
        "server": "The server's address, such as ircs://irc.libera.chat",
        "account": "Lodger's account",
        "password_env": "Password",
    }
    id_form = _ACCOUNT
    sign = "!"
    hears_files = False
    sends_files = False

    def __init__(self, name: str, settings: IrcSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._password = self.secret(settings.password_env)
        self._rooms = {room.lower() for room in settings.rooms}
        self._connection = Connection(settings.server, settings.account)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._connecting, self._sending = asyncio.Lock(), asyncio.Lock()
        self._heard = asyncio.Queue[Incoming](_MAX_WAITING)
        self._is_listening = False

    async def check(self) -> str:
        with closing(Connection(self.settings.server, self.settings.account)) as connection:
            await connection.open(self.settings.account, self._password)
            return connection.account

    async def listen(self) -> None:
        self._is_listening = True
        try:
            connection = await self._connected()
            reading = self._tasks["read"]
            while not (await asyncio.wait([reading], timeout=_UPKEEP_SECONDS))[0]:
                await connection.ask("NICK", self.settings.account)  # takes it back, and finds a dead connection
                await self._join(connection)
            raise connection.failure
        finally:
            self._is_listening = False

    async def send(self, message: Outgoing) -> str:
        chat = message.place.chat
        async with self._sending:
            with unseen():
                connection = await self._connected()
                target = chat if chat.lower() in self._rooms else await self._nick_of(chat, connection)
            for number, line in enumerate(_lines(message.text)):
                if refusal := _refusal(await connection.ask("PRIVMSG", target, line)):
                    raise ChannelError(f"{target} can't be written to: {refusal}", "unknown" if number else "retry")
                await asyncio.sleep(self.settings.line_seconds)
        return message.key

    def fits(self, markdown: str) -> bool:
        return super().fits(markdown) and len(list(_lines(markdown))) <= _MAX_LINES

    async def close(self) -> None:
        if self._connection.is_open:
            self._connection.write("QUIT")  # so that our nick is free before we come back
            await asyncio.wait([self._tasks["read"]], timeout=_GOODBYE_SECONDS)
        self._connection.close()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    async def _connected(self) -> Connection:
        """Networks throttle those who come and go, so a machine that only sends stays connected too."""
        async with self._connecting:
            if not self._connection.is_open:
                connection = Connection(self.settings.server, self.settings.account)
                await connection.open(self.settings.account, self._password)
                self._connection = connection
                self._tasks["read"] = asyncio.create_task(connection.read(self._hear))
                self._tasks["store"] = self._tasks.get("store") or asyncio.create_task(self._store())
                await self._join(connection)
            return self._connection

    async def _join(self, connection: Connection) -> None:
        for room in self.settings.rooms:
            if refusal := _refusal(await connection.ask("JOIN", room)):
                _log.warning("Can't join %s: %s", room, refusal)

    async def _nick_of(self, account: str, connection: Connection) -> str:
        if not re.fullmatch(_ACCOUNT, account):
            raise ChannelError(f"{account!r} is no account in lower case, and none of the `rooms`.", "fatal")
        for nick in dict.fromkeys([await self.host.recall(f"nick:{account}") or account, account]):
            for reply in await connection.ask("WHOIS", nick):
                if reply.command == _WHOIS_ACCOUNT and [*map(str.lower, reply.params[1:3])] == [nick.lower(), account]:
                    return str(nick)
        raise ChannelError(f"{account} is not signed in under a nick that we know.", "retry")

    def _hear(self, line: Line) -> None:
        tags = line.tags or {}
        if line.command != "PRIVMSG" or len(line.params) != 2 or not line.source or "batch" in tags:
            return
        account, target, text = tags.get("account", ""), line.params[0].lower(), line.params[1]
        is_person = account.isascii() and re.fullmatch(_ACCOUNT, account := account.lower())
        is_group = target in self._rooms and self._is_listening
        if not is_person or account == self._connection.account.lower() or text.startswith("\x01"):
            return
        if (is_group or target == self._connection.nick.lower()) and not self._heard.full():
            names = "|".join(map(re.escape, (self._connection.nick, self.settings.account)))
            text, mentions = re.subn(rf"(?i)^({names})[:,] *", "", _FORMATTING.sub("", text))
            place, nick = Place(target if is_group else account), line.hostmask.nickname
            is_addressed = bool(mentions) or not is_group
            text = re.sub(r"^!(?=[a-z])", "/", text) if is_addressed else text
            self._heard.put_nowait(Incoming(secrets.token_hex(), place, account, text, nick, is_group, is_addressed))

    async def _store(self) -> None:
        """The server never sends a line again, so it is we who try until it is stored."""
        while True:
            heard = [await self._heard.get()]
            await asyncio.sleep(_PASTE_SECONDS)
            heard += [self._heard.get_nowait() for _ in range(self._heard.qsize())]
            for message in _pastes_joined(heard):
                while not await self._is_stored(message):
                    await asyncio.sleep(1)

    async def _is_stored(self, message: Incoming) -> bool:
        try:
            if not message.is_group and (self.settings.pairing or await self.host.knows(message.sender)):
                await self.host.remember(f"nick:{message.sender}", message.sender_name)
            await self.host.receive(message)
        except LodgerError as error:
            _log.warning("A message from IRC is not yet stored. %s", error)
            return False
        except Exception:
            _log.exception("A message from IRC was lost.")
        return True


def _pastes_joined(lines: list[Incoming]) -> list[Incoming]:
    """A command stays a message of its own."""
    messages = lines[:1]
    for line in lines[1:]:
        last = messages[-1]
        is_same_speech = (last.place, last.sender) == (
            line.place,
            line.sender,
        ) and last.is_addressed >= line.is_addressed
        if is_same_speech and not last.text.startswith("/") and not line.text.startswith("/"):
            messages[-1] = structs.replace(last, text=f"{last.text}\n{line.text}")
        else:
            messages.append(line)
    return messages


def _lines(markdown: str) -> Iterator[str]:
    """With no control characters, so that none can end the command or begin a CTCP request."""
    for line in plain(markdown).splitlines():
        rest = _FORMATTING.sub("", line).rstrip().encode(errors="replace").decode()
        while rest:
            head = rest[:_LINE_BYTES].encode()[:_LINE_BYTES].decode(errors="ignore")
            if head != rest and (gap := head.rfind(" ")) > len(head) // 2:
                head = head[: gap + 1]
            yield head
            rest = rest[len(head) :]


def _refusal(replies: list[Line]) -> str:
    return next((each.params[-1] for each in replies if each.command[0] in "45"), "")
