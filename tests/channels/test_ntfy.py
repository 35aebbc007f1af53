"""ntfy against a real server."""

import asyncio
from functools import partial

import pytest
from support.ntfy_server import ntfy_platform

from lodger.service.channels.channel import ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, listening


@pytest.fixture
def opener(tmp_path):
    return partial(ntfy_platform, tmp_path)


class TestNtfy(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


async def next_second():
    await asyncio.sleep(1.1)


@pytest.mark.parametrize("access", ["read-write", "write-only", "read-only"])
async def test_an_open_topic_is_refused_and_gets_no_message_from_the_test_of_it(opener, access):
    async with opener() as platform:
        platform.server.let_everyone(platform.person, access)
        channel = platform.channel(MemoryHost())
        for attempt in (channel.check, channel.listen):
            with pytest.raises(ChannelError, match=f"ntfy access everyone {platform.person} deny"):
                await attempt()
        await channel.close()
        assert not await platform.cached()


async def test_what_was_written_while_the_topic_stood_open_is_never_heard(opener):
    host = MemoryHost()
    async with opener() as platform:
        channel = platform.channel(host)
        listener = asyncio.create_task(channel.listen())
        await platform.started()
        platform.server.let_everyone(platform.person, "read-write")
        (await platform.publish("forged", user=None)).raise_for_status()
        with pytest.raises(ChannelError, match="Anyone may"):
            await listener
        platform.server.let_everyone(platform.person, "deny")
        await next_second()
        async with listening(channel):
            await platform.started()
            await platform.cut()
            await platform.say("genuine")
            await host.heard("genuine")
    assert texts(host) == ["genuine"]


async def test_neither_history_nor_what_was_heard_comes_after_a_restart(opener):
    host = MemoryHost()
    async with opener() as platform:
        await platform.publish("old")
        await next_second()
        async with listening(platform.channel(host)):
            await platform.say("first")
            await host.heard("first")
            await platform.publish("not cached", cache="no")
            await host.heard("not cached")
        host.messages.clear()
        async with listening(platform.channel(host)):
            await platform.say("second")
            await host.heard("second")
    assert texts(host) == ["second"]


async def test_a_title_and_odd_line_ends_are_kept(opener):
    async with chatting(opener) as (platform, host, _, _):
        await platform.publish("a\x85b\u2028c", title="Door")
        assert await host.heard("Door\na\x85b\u2028c")


async def test_a_file_on_another_server_is_not_fetched(opener):
    async with chatting(opener) as (platform, host, _, _):
        await platform.publish("look", attach=f"http://127.0.0.1:{platform.server.port}/v1/health", filename="a.txt")
        assert await host.heard("look\n[The file a.txt is kept elsewhere, and was not fetched.]")


async def test_an_account_without_access_is_told_what_it_needs(opener):
    async with opener() as platform:
        channel = platform.channel(MemoryHost(), user="other")
        with pytest.raises(ChannelError, match="read-write access"):
            await channel.check()
        await channel.close()


async def test_it_writes_to_no_other_topic(opener):
    async with chatting(opener) as (_, _, channel, _):
        with pytest.raises(ChannelError, match="writes only to"):
            await channel.send(Outgoing("1", Place("chat-other"), "hi"))
