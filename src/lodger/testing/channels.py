"""What every channel must do."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from functools import partial
from typing import Any, Protocol

from msgspec import Struct

from lodger.core.errors import LodgerError
from lodger.runtime.threads import resolved
from lodger.service.channels.channel import Attachment, Button, Channel, ChannelError, Host, Incoming, Outgoing
from lodger.service.channels.shared.splitting import split

_PATIENCE_SECONDS = 30
_PICTURE = Attachment(
    "dot.gif", "image/gif", bytes.fromhex("474946383961010001000000002c00000000010001000002024401003b")
)
_FILES = (
    _PICTURE,
    Attachment("prices 广西.csv", "text/csv", b"a,b\r\n"),
    Attachment("v.ogg", "audio/ogg", b"OggS\0", True),
)


class Seen(Struct):
    """One of a channel's messages as the person sees it: `text` is without markup, and as last edited."""

    text: str = ""
    attachment: Attachment | None = None


class Platform(Protocol):
    """A server, real or a double, with an account for the channel and one for a person, whose id is `person`."""

    person: str
    has_groups: bool
    keeps_missed: bool  # whether what is said while the channel is away, or is not acknowledged, comes later

    def channel(self, host: Host, *, with_wrong_secret: bool = False) -> Channel: ...

    async def say(self, text: str, attachment: Attachment | None = None) -> None:
        """The person writes to the channel, in private."""

    async def impersonate(self, text: str) -> None:
        """Someone else writes in the person's name, as best they can: with that display name, or a wrong signature."""

    async def say_in_group(self, text: str, *, mention: bool) -> None: ...

    async def press(self, label: str) -> None:
        """A button of the latest message."""

    async def seen(self) -> list[Seen]: ...

    async def cut(self) -> None:
        """Breaks the channel's connections."""


class MemoryHost:
    def __init__(self) -> None:
        self.messages: list[Incoming] = []
        self.refusals = 0  # how many messages are yet to meet a full disk
        self.knows_all = True
        self._kept: dict[str, Any] = {}

    async def receive(self, message: Incoming) -> None:
        if self.refusals:
            self.refusals -= 1
            raise LodgerError("The store can't grow.")
        if all((each.place.chat, each.id) != (message.place.chat, message.id) for each in self.messages):
            self.messages.append(message)

    async def knows(self, sender: str) -> bool:
        return self.knows_all

    async def recall(self, key: str) -> Any:
        return self._kept.get(key)

    async def remember(self, key: str, value: Any) -> None:
        self._kept[key] = value

    def files_beyond(self, count: int) -> list[Attachment]:
        """On some platforms a file is a message of its own."""
        return [file for message in self.messages for file in message.attachments][count:]

    async def heard(self, text: str) -> Incoming:
        found: list[Incoming] = await eventually(lambda: [each for each in self.messages if each.text == text])
        return found[0]


async def eventually(look: Callable[[], Any]) -> Any:
    """The first thing that is not empty or None, from a function that is sync or async."""
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while not (found := await resolved(look())):
            await asyncio.sleep(0.02)
    return found


@asynccontextmanager
async def listening(channel: Channel) -> AsyncIterator[Channel]:
    """As the service keeps a channel, but with less patience."""

    async def listen() -> None:
        while True:
            with suppress(LodgerError):
                await channel.listen()
            await asyncio.sleep(0.05)

    task = asyncio.create_task(listen())
    try:
        yield channel
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        await channel.close()


Opener = Callable[[], AbstractAsyncContextManager[Platform]]


@asynccontextmanager
async def chatting(opener: Opener) -> AsyncIterator[tuple[Platform, MemoryHost, Channel, Incoming]]:
    """The person has said hello to a channel that listens."""
    host = MemoryHost()
    async with opener() as platform, listening(platform.channel(host)) as channel:
        await platform.say("hello")
        yield platform, host, channel, await host.heard("hello")


async def _shown(platform: Platform, is_wanted: Callable[[Seen], object]) -> list[Seen]:
    async def look() -> list[Seen]:
        seen = await platform.seen()
        return seen if any(map(is_wanted, seen)) else []

    found: list[Seen] = await eventually(look)
    return found


class ChannelConformance:
    """Subclass this in a pytest module that runs async tests. Its `opener` fixture opens a fresh `Platform`."""

    async def test_it_checks_its_secret_and_never_shows_it(self, opener: Opener) -> None:
        async with opener() as platform:
            good, bad = platform.channel(MemoryHost()), platform.channel(MemoryHost(), with_wrong_secret=True)
            secrets = set(good.secrets)  # a change in them is taken for a change of settings
            assert await good.check() and secrets and good.secrets == secrets
            (error,) = await asyncio.gather(bad.check(), return_exceptions=True)
            assert isinstance(error, ChannelError) and error.kind == "fatal"
            assert not any(secret in str(error) for secret in bad.secrets)
            await asyncio.gather(good.close(), bad.close())

    async def test_it_hears_a_person_in_order_and_not_itself(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, channel, hello):
            assert (hello.sender, hello.is_group, hello.is_addressed) == (platform.person, False, True)
            await channel.send(Outgoing("1", hello.place, "hi"))
            texts = ["广西 🙂 a<b & c", "/stop", "two\nlines"]
            for text in texts:
                await platform.say(text)
            await host.heard(texts[-1])
            assert [each.text for each in host.messages] == ["hello", *texts]

    async def test_nobody_else_is_heard_as_the_person(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, _, _):
            await platform.impersonate("forged")
            await platform.say("genuine")
            await host.heard("genuine")
            assert [each.text for each in host.messages if each.sender == platform.person] == ["hello", "genuine"]

    async def test_what_came_while_it_was_away_is_heard_and_can_be_answered(self, opener: Opener) -> None:
        host = MemoryHost()
        async with opener() as platform:
            async with listening(platform.channel(host)):
                await platform.say("before")
                before = await host.heard("before")
            if platform.keeps_missed:
                await platform.say("meanwhile")
            async with listening(platform.channel(host)) as channel:
                if not platform.keeps_missed:
                    await platform.say("meanwhile")
                await channel.send(Outgoing("1", before.place, "still here"))
                await host.heard("meanwhile")
                await _shown(platform, lambda each: each.text == "still here")

    async def test_a_message_that_was_not_stored_comes_again(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, _, _):
            host.refusals = 1
            await platform.say("precious")
            await host.heard("precious")
            assert not host.refusals

    async def test_it_goes_on_after_a_broken_connection(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, _, _):
            await platform.cut()
            await platform.say("again")
            assert (await host.heard("again")).sender == platform.person

    async def test_text_stays_text(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, _, channel, hello):
            await channel.send(Outgoing("1", hello.place, "**Bold** `a<b>&c` <script>x</script> 1 < 2 <!channel>"))
            (seen,) = await _shown(platform, lambda each: each.text)
            assert seen.text == "Bold a<b>&c <script>x</script> 1 < 2 <!channel>"

    async def test_long_replies_arrive_whole(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, _, channel, hello):
            text = "!" * 4_096 + "\n\n" + "🙂" * 2_100 + "\n\n```python\n" + "x = a < b & c\n" * 400 + "```\n\nThe end"
            for number, part in enumerate(split(text, channel.fits)):
                await channel.send(Outgoing(str(number), hello.place, part))
            shown = "".join(each.text for each in await _shown(platform, lambda each: "The end" in each.text))
            assert [shown.count(each) for each in ("!", "🙂", "x = a < b & c", "`")] == [4_096, 2_100, 400, 0]

    async def test_it_edits_if_it_says_that_it_can(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, _, channel, hello):
            await channel.show_typing(hello.place)
            id = await channel.send(Outgoing("1", hello.place, "Thi…"))
            for key in "23" if channel.can_edit else "":
                await channel.edit(id, Outgoing(key, hello.place, "This is *all*."))
            wanted = "This is all." if channel.can_edit else "Thi…"
            assert len(await _shown(platform, lambda each: each.text == wanted)) == 1

    async def test_files_go_the_ways_that_it_says(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, channel, hello):
            for number, file in enumerate(_FILES if channel.hears_files else ()):
                await platform.say(f"file {number}", file)
                await host.heard(f"file {number}")
                (got,) = await eventually(partial(host.files_beyond, number))
                assert (got.data, got.media_type) == (file.data, file.media_type)
            for number, file in enumerate(_FILES if channel.sends_files else ()):
                await channel.send(Outgoing(str(number), hello.place, attachment=file))
            await channel.send(Outgoing("last", hello.place, "That is all."))
            seen = await _shown(platform, lambda each: each.text == "That is all.")
            sent = [each.attachment.data for each in seen if each.attachment]
            assert sent == [file.data for file in _FILES if channel.sends_files]

    async def test_a_strangers_files_are_not_fetched(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, channel, _):
            host.knows_all = False
            await platform.say("look", _PICTURE if channel.hears_files else None)
            await platform.say("well?")
            await host.heard("well?")
            assert await host.heard("look") and not host.files_beyond(0)

    async def test_a_button_comes_back_as_its_command(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, channel, hello):
            buttons = Button("Yes", "/approve 1f"), Button("No", "/deny 1f")
            await channel.send(Outgoing("1", hello.place, "May I?", buttons if channel.has_buttons else ()))
            await _shown(platform, lambda each: "May I?" in each.text)
            await (platform.press("No") if channel.has_buttons else platform.say("/deny 1f"))
            assert (await host.heard("/deny 1f")).sender == platform.person

    async def test_in_a_group_it_knows_when_it_is_addressed(self, opener: Opener) -> None:
        async with chatting(opener) as (platform, host, _, _):
            for text, mention in (("chatter", False), ("help us", True)) if platform.has_groups else ():
                await platform.say_in_group(text, mention=mention)
                heard = await host.heard(text)
                assert (heard.is_group, heard.is_addressed, heard.sender) == (True, mention, platform.person)
                assert heard.sender_name
