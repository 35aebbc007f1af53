"""XMPP, without end-to-end encryption.

Private messages are read from the account's archive, and a live one only says that it is time to look. So nothing is
lost between the server's handing it over and our storing it.
"""

import asyncio
import logging
import re
import secrets
from collections import deque
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from typing import Annotated, Any
from xml.etree.ElementTree import SubElement

from msgspec import Meta, structs
from slixmpp import JID, ClientXMPP, InvalidJID, Message, Presence
from slixmpp.exceptions import IqError

from lodger.core.errors import UsageError
from lodger.service.channels.channel import (
    FORWARDED,
    Channel,
    ChannelError,
    ChannelSettings,
    Host,
    Incoming,
    Outgoing,
    Place,
)
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.xmpp.connection import answer, connected

_ADDRESS = r"[^\s@/A-Z]+@[^\s@/A-Z]+"
_Address = Annotated[str, Meta(pattern=rf"^{_ADDRESS}\Z")]
_ROOM, _OCCUPANT = "{http://jabber.org/protocol/muc}", "{http://jabber.org/protocol/muc#user}"
_NOT_IN_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_PAGE = 50
_MAX_WAITING = 1_000  # messages of rooms that are heard and not yet stored
_UPKEEP_SECONDS = 60
_log = logging.getLogger("lodger.service")


class XmppSettings(ChannelSettings, frozen=True, kw_only=True):
    jid: _Address  # Lodger's address
    password_env: str = "XMPP_PASSWORD"  # the variable of its password
    # Where to connect with STARTTLS, if not where DNS says.
    host: Annotated[str, Meta(pattern=r"^[\w.:-]+\Z")] | None = None
    port: Annotated[int, Meta(ge=1, le=65_535)] = 5222  # it counts only with `host`
    # Those to join, such as "home@rooms.example.org". They must exist. Invitations are ignored.
    rooms: tuple[_Address, ...] = ()


class Xmpp(Channel):
    Settings = XmppSettings
    guide = (
        "Register an account for Lodger on a server that archives messages (XEP-0313)."
        " Write to it with encryption (OMEMO) turned off. Your id is your address, in lower case."
    )
    asks = {"jid": "Lodger's address, such as lodger@example.org", "password_env": "Password"}
    id_form = _ADDRESS
    hears_files = False
    sends_files = False

    def __init__(self, name: str, settings: XmppSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._password = self.secret(settings.password_env)
        try:
            self._jid, self._rooms = JID(settings.jid), {JID(room).bare for room in settings.rooms}
        except InvalidJID as error:
            raise UsageError(f"channels.{name} has a `jid` or a room that is no XMPP address: {error}.") from None
        self._listener: ClientXMPP | None = None
        self._occupants: dict[str, str] = {}  # real addresses by ROOM/NICK, or "" where the room hides one
        self._said_in_rooms = deque[Incoming](maxlen=_MAX_WAITING)

    async def check(self) -> str:
        async with self._connect() as client:
            await self._page(client, rsm={"max": 1})
        return self._jid.bare

    async def listen(self) -> None:
        async with self._connect() as client:
            news = asyncio.Event()
            self._occupants.clear()
            client.add_event_handler("presence", self._note_occupant)
            client.add_event_handler("message", self._hear_room)
            for event in ("message", "disconnected"):
                client.add_event_handler(event, lambda _: news.set())
            with suppress(IqError):  # then the server's default holds
                await answer(client, client.plugin["xep_0441"].set_preferences(default="always"))
            client.send_presence()
            self._listener = client
            try:
                while True:
                    news.clear()
                    await self._catch_up(client)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_UPKEEP_SECONDS):
                            await news.wait()
            finally:
                self._listener = None

    async def send(self, message: Outgoing) -> str:
        to = _recipient(message.place.chat)
        is_room, id, bounces = to.bare in self._rooms, secrets.token_hex(16), list[Message]()
        async with nullcontext(self._listener) if self._listener else self._connect() as client:
            if is_room and client is not self._listener:
                self._join(client, to.bare)
            body = _NOT_IN_XML.sub("", plain(message.text))
            stanza = client.make_message(to, body, mtype="groupchat" if is_room else "chat")
            stanza["id"] = id
            SubElement(stanza.xml, "{urn:xmpp:styling:0}unstyled")
            with client.event_handler("message_error", bounces.append), suppress(IqError):
                stanza.send()
                await answer(client, client.plugin["xep_0199"].send_ping(JID(self._jid.domain)))  # it works in order
        if error := next((each["error"] for each in bounces if each["id"] == id), None):
            said = f"The message to {to} came back: {error['condition']}."
            raise ChannelError(said, "retry" if error["type"] == "wait" else "fatal")
        return id

    def _connect(self) -> AbstractAsyncContextManager[ClientXMPP]:
        return connected(self._jid, self._password, self.settings.host, self.settings.port)

    async def _catch_up(self, client: ClientXMPP) -> None:
        for room in self._rooms:
            if f"{room}/{self._jid.user}" not in self._occupants:
                self._join(client, room)
        await self._read_archive(client)
        while self._said_in_rooms:
            await self.host.receive(self._said_in_rooms[0])
            self._said_in_rooms.popleft()

    async def _read_archive(self, client: ClientXMPP) -> None:
        key = f"read:{self._jid.bare}"
        if (cursor := await self.host.recall(key)) is None:  # the first start skips all history
            cursor = []
            while page := await self._page_after(client, cursor):
                cursor = _cursor(page[-1])
            await self.host.remember(key, cursor)
        while page := await self._page_after(client, cursor):
            for entry in page:
                if message := self._private(entry["id"], entry["forwarded"]["stanza"]):
                    await self.host.receive(message)
                await self.host.remember(key, cursor := _cursor(entry))

    async def _page_after(self, client: ClientXMPP, cursor: list[str]) -> list[Any]:
        if not cursor:
            return await self._page(client, rsm={"max": _PAGE})
        id, time = cursor
        try:
            return await self._page(client, rsm={"max": _PAGE, "after": id})
        except _Expired:
            return await self._page(client, rsm={"max": _PAGE}, start=time)

    async def _page(self, client: ClientXMPP, **query: Any) -> list[Any]:
        try:
            found = await answer(client, client.plugin["xep_0313"].retrieve(**query))
        except IqError as error:
            if error.condition == "item-not-found":
                raise _Expired("The archive no longer has the last message that was read.", "retry") from None
            said = f"The archive of {self._jid} can't be read: {error.condition}."
            raise ChannelError(f"{said} Turn on XEP-0313, which Prosody calls mam.", "fatal") from None
        return [each["mam_result"] for each in found["mam"]["results"] if each["from"].full in ("", self._jid.bare)]

    def _private(self, id: str, stanza: Message) -> Incoming | None:
        """A whisper within a room bears the room's address, which all its occupants share."""
        try:
            sender = JID(stanza.xml.get("from", "").partition("/")[0])  # a device's name may be one that JID refuses
        except InvalidJID:  # the archive would give it to us for ever
            return None
        is_whisper = sender.bare in self._rooms or stanza.xml.find(f"{_OCCUPANT}x") is not None
        is_spoken = stanza["type"] in ("chat", "normal") and stanza["body"]
        if is_whisper or not is_spoken or not sender.user or sender.bare == self._jid.bare:
            return None
        return _marked(Incoming(id, Place(sender.bare), sender.bare, stanza["body"], sender.user), stanza)

    def _join(self, client: ClientXMPP, room: str) -> None:
        presence = client.make_presence(pto=JID(f"{room}/{self._jid.user}"))
        SubElement(SubElement(presence.xml, f"{_ROOM}x"), f"{_ROOM}history", maxchars="0")
        presence.send()

    def _note_occupant(self, presence: Presence) -> None:
        if (nick := presence["from"]).bare not in self._rooms:
            return
        self._occupants.pop(nick.full, None)
        if presence["type"] == "error":
            _log.warning("Can't join %s: %s.", nick.bare, presence["error"]["condition"])
        elif presence["type"] != "unavailable":
            # If a room passes on an occupant's own claim beside its word, neither can be believed.
            claims = {JID(item.get("jid")).bare for item in presence.xml.iterfind(f"{_OCCUPANT}x/{_OCCUPANT}item")}
            self._occupants[nick.full] = claims.pop() if len(claims) == 1 else ""

    def _hear_room(self, stanza: Message) -> None:
        """The nick is looked up at once, since someone else may have it by the time that this is stored."""
        nick = stanza["from"]
        sender = self._occupants.get(nick.full)
        is_history = stanza.xml.find("{urn:xmpp:delay}delay") is not None
        if stanza["type"] == "groupchat" and sender and sender != self._jid.bare and not is_history:
            text, mentions = re.subn(rf"(?i)^@?{re.escape(self._jid.user)}[:,] *", "", stanza["body"])
            message = Incoming(secrets.token_hex(), Place(nick.bare), sender, text, nick.resource, True, bool(mentions))
            self._said_in_rooms.append(_marked(message, stanza))


class _Expired(ChannelError):
    pass


def _cursor(entry: Any) -> list[str]:
    return [entry["id"], entry["forwarded"]["delay"]["stamp"].isoformat()]


def _marked(message: Incoming, stanza: Message) -> Incoming:
    if (forward := stanza.xml.find("{urn:xmpp:forward:0}forwarded")) is None:
        return message
    words = forward.findtext("{jabber:client}message/{jabber:client}body", "")
    return structs.replace(message, text=f"{FORWARDED} {message.text}", quoted=words, is_forwarded=True)


def _recipient(chat: str) -> JID:
    with suppress(InvalidJID):
        if re.fullmatch(_ADDRESS, chat):
            return JID(chat)
    raise ChannelError(f"{chat!r} is no XMPP address in lower case.", "fatal")
