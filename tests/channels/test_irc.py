"""IRC against a real InspIRCd with Atheme, and a real ngIRCd."""

from functools import partial

import pytest
from support.daemons import LOOPBACK
from support.irc_network import irc_at, irc_network, irc_platform, ngircd

from lodger.service.channels.channel import ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, eventually, listening


@pytest.fixture(scope="module")
def network():
    with irc_network() as network:
        yield network


@pytest.fixture
def opener(network, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(network.folder / "cert.pem"))
    monkeypatch.setattr("lodger.service.channels.irc._PASTE_SECONDS", 0.1)
    return partial(irc_platform, network)


class TestIrc(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


async def test_a_server_that_knows_only_nicks_is_refused(tmp_path):
    with ngircd(tmp_path) as port, pytest.raises(ChannelError, match="anyone can take a nick") as caught:
        await irc_at(f"irc://{LOOPBACK}:{port}", MemoryHost()).check()
    assert caught.value.kind == "fatal"


async def test_an_unknown_certificate_is_refused(network):
    with pytest.raises(ChannelError, match="CERTIFICATE_VERIFY_FAILED"):
        await irc_at(f"ircs://{LOOPBACK}:{network.tls}", MemoryHost()).check()


async def test_whoever_takes_a_nick_gets_neither_its_replies_nor_its_rights(opener):
    async with chatting(opener) as (platform, host, channel, hello):
        await platform.other.register()
        await platform.impersonate("forged")
        assert (await host.heard("forged")).sender == f"o{platform.person}"
        with pytest.raises(ChannelError, match="not signed in") as caught:
            await channel.send(Outgoing("1", hello.place, "secret"))
        assert caught.value.kind == "retry"
        await platform.say("I have a new nick")
        await channel.send(Outgoing("1", hello.place, "secret"))
        assert await eventually(platform.human.texts) == ["secret"]
        assert not platform.other.texts()


async def test_a_reply_cannot_become_a_command(opener):
    async with chatting(opener) as (platform, _, channel, hello):
        text = "a\r\nQUIT :x\rPART #x&#13;&#10;NICK y\n\x01VERSION\x01\n:b \ud800\nend"
        await channel.send(Outgoing("1", hello.place, text))
        await eventually(lambda: "end" in platform.human.texts())
        assert platform.human.texts() == ["a", "QUIT :x", "PART #x", "NICK y", "VERSION", ":b ?", "end"]
        assert await platform.is_bot_in_room()


@pytest.mark.parametrize("chat", ["a\r\nQUIT", "a,b", "#unlisted"])
async def test_a_place_is_one_account_or_a_listed_room(opener, chat):
    async with chatting(opener) as (_, _, channel, _):
        with pytest.raises(ChannelError, match="is no account") as caught:
            await channel.send(Outgoing("1", Place(chat), "hi"))
        assert caught.value.kind == "fatal"


async def test_colours_go_and_commands_stay_apart_and_requests_are_ignored(opener):
    async with chatting(opener) as (platform, host, _, _):
        await platform.say("\x01VERSION\x01\n\x02bold\x02 \x0304,01red\x03\n!stop\nafter")
        await host.heard("after")
        assert texts(host) == ["hello", "bold red", "/stop", "after"]


async def test_the_history_that_a_room_replays_is_not_heard(opener):
    host = MemoryHost()
    async with opener() as platform:
        await platform.human.do(f"MODE {platform.room} +H 10:1h", f"PRIVMSG {platform.room} :{platform.bot}: old")
        async with listening(platform.channel(host)):
            await platform.say_in_group("new", mention=True)
    assert texts(host) == ["new"]


async def test_a_room_that_refuses_a_reply_is_an_error_until_we_are_back(opener, monkeypatch):
    monkeypatch.setattr("lodger.service.channels.irc._UPKEEP_SECONDS", 0.1)
    async with chatting(opener) as (platform, _, channel, _):
        room = platform.room
        await platform.human.do(f"MODE {room} +i", f"KICK {room} {platform.bot}")
        with pytest.raises(ChannelError, match="can't be written to"):
            await channel.send(Outgoing("1", Place(room), "hi"))
        await platform.human.do(f"MODE {room} -i")
        await eventually(platform.is_bot_in_room)
        await channel.send(Outgoing("1", Place(room), "hi"))
        assert await eventually(platform.human.texts) == ["hi"]


async def test_it_takes_its_nick_back(opener, monkeypatch):
    monkeypatch.setattr("lodger.service.channels.irc._UPKEEP_SECONDS", 0.1)
    async with opener() as platform:
        await platform.other.rename(platform.bot)
        async with listening(platform.channel(host := MemoryHost())):
            await eventually(lambda: len(platform.human.got("JOIN")) == 2)
            await platform.other.rename(f"o{platform.person}")
            await platform.say("hello")
    assert texts(host) == ["hello"]


async def test_another_machine_sends_and_hears_the_answer_but_not_the_room(opener):
    async with chatting(opener) as (platform, host, _, hello):
        second = platform.channel(host)
        for place in (hello.place, Place(platform.room)):
            await second.send(Outgoing("1", place, "from afar"))
        await eventually(lambda: len(platform.human.texts()) == 2)
        await platform.say_in_group("once", mention=True)
        await platform.say("thanks", to=platform.human.got("PRIVMSG")[0].hostmask.nickname)
        await second.close()
        assert texts(host) == ["hello", "once", "thanks"]


def test_an_address_must_say_whether_it_has_tls():
    with pytest.raises(ValueError, match="as ircs://HOST"):
        irc_at(LOOPBACK, MemoryHost())
