"""One connection to an MQTT broker. Paho runs it in a thread, and here it can be awaited."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from paho.mqtt.client import Client, MQTTMessage, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from lodger.models.transport.system import trust
from lodger.runtime.threads import in_thread
from lodger.service.channels.channel import ChannelError

_ANSWER_SECONDS = 30
_SESSION_SECONDS = 7 * 86_400
_MAX_WAITING = 100  # messages of QoS 0, which the broker sends without waiting for us
_NOT_ALLOWED = (0x86, 0x87, 0x8C)  # bad password, not authorised, bad way of signing in
_PASSING = (0x80, 0x88, 0x89, 0x97, 0x9F)  # unspecified, unavailable, busy, over a quota, over the rate


class Login(NamedTuple):
    user: str
    password: str


class NotAllowed(ChannelError):
    pass


class Connection:
    """It has one request under way at a time."""

    def __init__(self, broker: str, login: Login | None, session: str) -> None:
        self._broker = broker
        self._session = session
        self._loop = asyncio.get_running_loop()
        self._answers = asyncio.Queue[ReasonCode | None]()  # in both, None says that the connection has ended
        self._messages = asyncio.Queue[MQTTMessage | None]()
        self._client = client = Client(
            CallbackAPIVersion.VERSION2, session, protocol=MQTTv5, reconnect_on_failure=False, manual_ack=True
        )
        if login:
            client.username_pw_set(*login)
        client.on_connect = client.on_publish = lambda _c, _u, _id, code, _p: self._soon(self._answer, code)
        client.on_subscribe = lambda _c, _u, _id, codes, _p: self._soon(self._answer, codes[0])
        client.on_message = lambda _c, _u, message: self._soon(self._keep, message)
        client.on_disconnect = lambda *_: self._soon(self._end)

    async def open(self) -> None:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                await in_thread(self._connect)
        except (OSError, ValueError) as error:
            raise ChannelError(f"Can't reach the broker at {self._broker}: {error!r}.", "retry") from None
        self._client.loop_start()
        await self._expect_consent("the connection", "Check `user`, the password, and that it has MQTT 5.", "retry")

    async def subscribe(self, topic: str) -> None:
        never_retained = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        self._client.subscribe(topic, options=never_retained)
        await self._expect_consent(f"to let us read {topic}", "Check its access rules.", "retry")

    async def publish(self, topic: str, payload: bytes) -> None:
        self._client.publish(topic, payload, qos=1)
        await self._expect_consent(f"a message to {topic}", "Check its access rules.", "unknown")

    async def next_message(self) -> MQTTMessage:
        """Paho's pings end a connection that has gone silent."""
        if not (message := await self._messages.get()):
            raise ChannelError(f"The connection to {self._broker} broke off.", "retry")
        return message

    def acknowledge(self, message: MQTTMessage) -> None:
        self._client.ack(message.mid, message.qos)

    def close(self) -> None:
        self._client.disconnect()  # which ends the thread too

    def _connect(self) -> None:
        address = urlsplit(self._broker)
        if is_secure := address.scheme == "mqtts":
            self._client.tls_set_context(trust())
        wishes = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        wishes.SessionExpiryInterval = _SESSION_SECONDS if self._session else 0
        wishes.ReceiveMaximum = 1  # and no MaximumPacketSize: after a message over that, Mosquitto 2.0 sends no more
        port = address.port or (8883 if is_secure else 1883)
        self._client.connect(address.hostname or "", port, clean_start=not self._session, properties=wishes)

    async def _expect_consent(self, request: str, remedy: str, if_silent: Literal["retry", "unknown"]) -> None:
        code = None
        with suppress(TimeoutError):
            async with asyncio.timeout(_ANSWER_SECONDS):
                code = await self._answers.get()
        if code is None:
            raise ChannelError(f"The broker at {self._broker} did not answer. Check its scheme and port.", if_silent)
        if code.is_failure:
            failure = NotAllowed if code.value in _NOT_ALLOWED else ChannelError
            said = f"The broker at {self._broker} refused {request}: {code}."
            raise failure(said, "retry") if code.value in _PASSING else failure(f"{said} {remedy}", "fatal")

    def _soon(self, handle: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the thread may outlive the loop
            self._loop.call_soon_threadsafe(handle, *arguments)

    def _answer(self, code: ReasonCode) -> None:
        self._answers.put_nowait(code)

    def _keep(self, message: MQTTMessage) -> None:
        if message.qos or self._messages.qsize() < _MAX_WAITING:
            self._messages.put_nowait(message)

    def _end(self) -> None:
        self._answers.put_nowait(None)
        self._messages.put_nowait(None)


@asynccontextmanager
async def connected(broker: str, login: Login | None, session: str = "") -> AsyncIterator[Connection]:
    """With the id of a `session`, the broker keeps what is not yet acknowledged."""
    connection = Connection(broker, login, session)
    try:
        await connection.open()
        yield connection
    finally:
        connection.close()
