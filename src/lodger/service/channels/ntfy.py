"""ntfy. A message there has no sender, so one person has one topic, which the server must keep from everyone else."""

import asyncio
import mimetypes
from collections.abc import AsyncIterator, Mapping
from typing import Annotated

import httpx2
import msgspec
from msgspec import Meta, Struct

from lodger.service.channels.channel import Channel, ChannelError, ChannelSettings, Host, Incoming, Outgoing, Place
from lodger.service.channels.shared.downloads import Downloads, RemoteFile
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.rest import RejectedError, Rest, Url, lines

_TOPIC = r"[-_A-Za-z0-9]{1,64}"
_OUR_TAG = "lodger"  # replies share the topic, so that the apps show a conversation
_MAX_TEXT_BYTES = 4_000  # at 4,096 the server makes a file of it
_MAX_EVENT_BYTES = 1_000_000
_SILENCE_SECONDS = 150  # the server sends a keepalive every 45


class NtfySettings(ChannelSettings, frozen=True, kw_only=True):
    server: Url  # its address, as in its `base-url`
    topic: Annotated[str, Meta(pattern=rf"^{_TOPIC}\Z")]  # the only one that it reads and writes
    token_env: str = "NTFY_TOKEN"  # the token's variable


class _File(Struct):
    name: str
    url: str
    type: str = "application/octet-stream"
    size: int = 0


class _Event(Struct):
    id: str
    time: int
    event: str
    title: str = ""
    message: str = ""
    tags: tuple[str, ...] = ()
    attachment: _File | None = None


class _Cursor(Struct):
    """A second, and what was heard in it. An id alone would not do: if it is not cached, the server sends all."""

    time: int
    ids: list[str] = []


class _Server(Rest):
    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        if response.status_code == 403:
            return RejectedError("ntfy answered 403. Give the token's account read-write access to the topic.")
        return super().failure(response, body)


class _Stranger(Rest):
    """Asks with no token."""

    class TurnedAway(ChannelError):
        pass

    def failure(self, response: httpx2.Response, body: bytes) -> ChannelError:
        if response.status_code in (401, 403):
            return self.TurnedAway("It wants a token.", "fatal")
        return super().failure(response, body)

    async def may(self, method: str, path: str) -> bool:
        """Access is checked before the priority, so even an open topic gets no message from this."""
        try:
            await self.fetch(method, path, headers={"Priority": "invalid"})
        except self.TurnedAway:
            return False
        except RejectedError:
            pass
        return True


class Ntfy(Channel):
    Settings = NtfySettings
    guide = (
        "Make a topic that only you and Lodger may read and write, and an access token for Lodger"
        " (docs/channels/ntfy.md has the commands). An open topic is refused. Your id is the topic's name."
    )
    asks = {"server": "The server's address, such as https://ntfy.sh", "topic": "Topic", "token_env": "Access token"}
    id_form = _TOPIC

    def __init__(self, name: str, settings: NtfySettings, variables: Mapping[str, str], host: Host) -> None:
        super().__init__(name, settings, variables, host)
        token = self.token(settings.token_env)
        self._topic = settings.topic
        self._cursor_key = f"since:{settings.server} {settings.topic}"
        self._server = _Server("ntfy", settings.server, self.secrets, {"Authorization": f"Bearer {token}"})
        self._stranger = _Stranger("ntfy", settings.server, ())
        self._downloads = Downloads(host, [settings.server], {})

    async def check(self) -> str:
        await self._server.ask("GET", f"/{self._topic}/auth", dict[str, object])
        if await self._is_open():
            raise self._open_topic()
        return f"the topic {self._topic}"

    async def listen(self) -> None:
        await self._guard()
        cursor = msgspec.convert(await self.host.recall(self._cursor_key), _Cursor | None)
        since = {"since": cursor.time} if cursor else {}
        async with self._server.stream(
            "GET", f"/{self._topic}/json", params=since, timeout=_SILENCE_SECONDS
        ) as response:
            async for event in _events(response):
                cursor = cursor or _Cursor(event.time)
                if event.event == "message" and event.id not in cursor.ids:
                    await self._hear(event)
                    cursor = _Cursor(event.time) if event.time > cursor.time else cursor
                    cursor.ids.append(event.id)
                if event.event != "keepalive":
                    await self.host.remember(self._cursor_key, msgspec.to_builtins(cursor))

    async def send(self, message: Outgoing) -> str:
        if message.place.chat != self._topic:
            raise ChannelError(f"{self.name} writes only to {self._topic}, not to {message.place.chat!r}.", "fatal")
        file = message.attachment
        content = file.data if file else _body(message.text)
        params = {"tags": _OUR_TAG} | ({"filename": file.name} if file else {})
        return (await self._server.ask("POST", f"/{self._topic}", _Event, content=content, params=params)).id

    def fits(self, markdown: str) -> bool:
        return len(markdown) <= self.limit and len(_body(markdown)) <= _MAX_TEXT_BYTES

    async def close(self) -> None:
        await asyncio.gather(self._server.close(), self._stranger.close())

    async def _hear(self, event: _Event) -> None:
        if _OUR_TAG in event.tags:
            return
        await self._guard()  # the rules may have changed since we connected
        message = Incoming(event.id, Place(self._topic), self._topic, f"{event.title}\n{event.message}".strip())
        files = [_linked(event.attachment)] if event.attachment else []
        await self.host.receive(await self._downloads.attach(message, files))

    async def _guard(self) -> None:
        if await self._is_open():
            await self.host.remember(self._cursor_key, None)  # what is cached by now may be anyone's
            raise self._open_topic()

    async def _is_open(self) -> bool:
        may = self._stranger.may
        return await may("POST", f"/{self._topic}") or await may("GET", f"/{self._topic}/auth")

    def _open_topic(self) -> ChannelError:
        return ChannelError(
            f"Anyone may read or write the topic {self._topic}, and a writer would pass for you. Reserve it with no"
            f" access for others, or run on the server: ntfy access everyone {self._topic} deny",
            "fatal",
        )


async def _events(response: httpx2.Response) -> AsyncIterator[_Event]:
    async for line in lines(response, _MAX_EVENT_BYTES):
        try:
            yield msgspec.json.decode(line, type=_Event)
        except msgspec.DecodeError as error:
            raise ChannelError(f"The server did not answer as ntfy does: {error}.", "retry") from None


def _body(markdown: str) -> bytes:
    """Plain, because in Markdown an app would fetch the pictures that a reply names."""
    return plain(markdown).encode(errors="replace")


def _linked(file: _File) -> RemoteFile:
    """The server guesses a type from the content, and a name says more."""
    return RemoteFile(file.name, file.url, mimetypes.guess_type(file.name)[0] or file.type, file.size)
