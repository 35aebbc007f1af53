"""MQTT 5. A message there has no sender, so each person has a topic, which the broker must keep from everyone else."""

import hashlib
import re
import secrets
from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta
from paho.mqtt.client import MQTTMessage

from lodger.service.channels.channel import Channel, ChannelError, ChannelSettings, Host, Incoming, Outgoing, Place
from lodger.service.channels.mqtt.connection import Login, NotAllowed, connected
from lodger.service.channels.shared.plain import plain

_NAME = r"[\w.@-]{1,64}"
_MAX_PAYLOAD_BYTES = 500_000


class MqttSettings(ChannelSettings, frozen=True, kw_only=True):
    broker: str  # `mqtts://HOST[:PORT]`, or `mqtt://` without TLS
    user: Annotated[str, Meta(pattern=rf"^{_NAME}\Z")] = "lodger"  # Lodger's account
    password_env: str = "MQTT_PASSWORD"  # the variable of its password
    # What the topics begin with.
    prefix: Annotated[str, Meta(pattern=r"^[\w.-]+(/[\w.-]+)*\Z", max_length=200)] = "lodger"

    def __post_init__(self) -> None:
        if not re.fullmatch(r"mqtts?://([\w.-]+|\[[0-9a-f:]+\])(:\d{1,5})?", self.broker):
            raise ValueError("Write `broker` as mqtts://HOST or mqtts://HOST:PORT")


class Mqtt(Channel):
    Settings = MqttSettings
    guide = (
        "Give Lodger an account on a broker whose access rules let only NAME write to lodger/NAME/in"
        " (docs/channels/mqtt.md has them). Replies go to lodger/NAME/out. Your id is your NAME."
    )
    asks = {
        "broker": "The broker's address, such as mqtts://broker.example.org",
        "user": "Lodger's user name",
        "password_env": "Password",
    }
    id_form = _NAME
    limit = 50_000
    pace = 0.1
    hears_files = False
    sends_files = False

    def __init__(self, name: str, settings: MqttSettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        self._login = Login(settings.user, self.secret(settings.password_env))
        self._broker = settings.broker
        self._session_key = f"session:{settings.broker} {settings.user} {settings.prefix}"

    async def check(self) -> str:
        if refusal := await self._open_topic():
            raise refusal
        return f"{self._login.user}, who hears {self._topic('+', 'in')}"

    async def listen(self) -> None:
        if refusal := await self._open_topic():
            await self.host.remember(self._session_key, None)  # what the broker keeps for us by now may be anyone's
            raise refusal
        # Whoever connects with a session's id takes it over, so it must not be guessed.
        session = await self.host.recall(self._session_key) or f"lodger{secrets.token_hex(8)}"
        await self.host.remember(self._session_key, session)
        async with connected(self._broker, self._login, session) as connection:
            await connection.subscribe(self._topic("+", "in"))
            while True:
                await self._hear(message := await connection.next_message())
                connection.acknowledge(message)

    async def send(self, message: Outgoing) -> str:
        if not re.fullmatch(_NAME, name := message.place.chat):
            raise ChannelError(f"{name!r} is no user's name. One is up to 64 letters, digits and '_.@-'.", "fatal")
        async with connected(self._broker, self._login) as connection:
            await connection.publish(self._topic(name, "out"), plain(message.text).encode(errors="replace"))
        return message.key

    def _topic(self, name: object, direction: str) -> str:
        return f"{self.settings.prefix}/{name}/{direction}"

    async def _hear(self, message: MQTTMessage) -> None:
        name = message.topic.removeprefix(f"{self.settings.prefix}/").removesuffix("/in")
        too_large = f"[A message of over {_MAX_PAYLOAD_BYTES:,} bytes was dropped.]"
        is_too_large = len(message.payload) > _MAX_PAYLOAD_BYTES
        text = too_large if is_too_large else message.payload.decode(errors="replace").strip()
        if text and re.fullmatch(_NAME, name) and not message.retain:
            await self.host.receive(Incoming(await self._id_of(message), Place(name), name, text))

    async def _id_of(self, message: MQTTMessage) -> str:
        """A packet's number is used again in time, so it marks a repeat only of the one message that was in flight."""
        if not message.qos:
            return secrets.token_hex()
        mark = hashlib.sha256(f"{message.mid} {message.topic} ".encode() + message.payload).hexdigest()
        last_mark, last_id = await self.host.recall("in flight") or ("", "")
        id: str = last_id if message.dup and mark == last_mark else secrets.token_hex()
        await self.host.remember("in flight", [mark, id])
        return id

    async def _open_topic(self) -> ChannelError | None:
        """Rules can't be read, but they can be tried. Our own account stands for any other that has a password."""
        names = (*self.settings.owners, *self.settings.members, *self.settings.guests, "anyone")
        topics = [self._topic(name, "in") for name in names]
        if topic := await self._first_writable(topics, self._login):
            return _unguarded(topic, f"the account {self._login.user}, and so perhaps any other,")
        try:
            topic = await self._first_writable(topics, None)
        except NotAllowed:
            return None
        return _unguarded(topic, "anyone with no password") if topic else None

    async def _first_writable(self, topics: list[str], login: Login | None) -> str | None:
        async with connected(self._broker, login) as connection:
            for topic in topics:
                try:
                    await connection.publish(topic, b"")  # an empty message is not heard
                except NotAllowed:
                    continue
                return topic
        return None


def _unguarded(topic: str, writer: str) -> ChannelError:
    return ChannelError(
        f"The broker lets {writer} write to {topic}, and pass for that person."
        " Give it the access rules in docs/channels/mqtt.md.",
        "fatal",
    )
