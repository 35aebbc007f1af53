"""XMPP against a real Prosody."""

import asyncio
from functools import partial

import pytest
from support.certificates import DOMAIN
from support.daemons import LOOPBACK, Listener
from support.prosody import prosody, xmpp_at, xmpp_platform

from lodger.service.channels.channel import ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, eventually, listening

STREAM = b"<stream:stream xmlns='jabber:client' xmlns:stream='http://etherx.jabber.org/streams' version='1.0'>"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with prosody(tmp_path_factory.mktemp("prosody")) as server:
        yield server


@pytest.fixture
def opener(server, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(server.folder / "cert.pem"))
    return partial(xmpp_platform, server)


class TestXmpp(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


def forwarded(sender, text):
    message = f"<message xmlns='jabber:client' type='chat' from='{sender}'><body>{text}</body></message>"
    return f"<forwarded xmlns='urn:xmpp:forward:0'>{message}</forwarded>"


async def test_old_history_is_skipped_and_a_long_gap_is_filled(opener, monkeypatch):
    monkeypatch.setattr("lodger.service.channels.xmpp._PAGE", 2)
    host, missed = MemoryHost(), [f"missed {number}" for number in range(7)]
    async with opener() as platform:
        async with listening(platform.channel(earlier := MemoryHost())):
            for text in ("older", "old"):
                await platform.say(text)
            await earlier.heard("old")
        async with listening(platform.channel(host)):
            await platform.started()
        for text in missed:
            await platform.say(text)
        async with listening(platform.channel(host)):
            await host.heard(missed[-1])
    assert texts(host) == missed


async def test_it_goes_on_when_the_last_message_has_left_the_archive(opener):
    async with chatting(opener) as (platform, host, _, _):
        platform.server.file("archive", platform.bot, "list").unlink()
        await platform.say("later")
        assert await host.heard("later")


async def test_in_a_room_a_nick_is_not_an_identity(opener):
    async with chatting(opener) as (platform, host, _, _):
        other, room = await platform.user(), platform.room
        await platform.human.leave(room, "Person")
        claim = f"<x xmlns='http://jabber.org/protocol/muc#user'><item jid='{platform.person}'/></x>"
        await other.join(room, "Person", claim)
        await other.say(room, "forged", type="groupchat")
        assert (await host.heard("forged")).sender == other.jid


async def test_masked_speech_and_whispers_are_not_heard(opener):
    async with chatting(opener) as (platform, host, _, _):
        await platform.human.say(platform.masked_room, "masked", type="groupchat")
        await platform.human.say(f"{platform.room}/{platform.nick}", "whispered")
        await platform.say_in_group("open", mention=True)
        await platform.say("last")
        await host.heard("open")
        await host.heard("last")
        assert sorted(texts(host)) == ["hello", "last", "open"]


async def test_a_forward_is_marked_and_a_false_copy_is_not_heard(opener):
    async with chatting(opener) as (platform, host, _, _):
        other, words = await platform.user(), forwarded(platform.person, "/approve")
        await other.say(platform.bot, None, f"<result xmlns='urn:xmpp:mam:2' id='1'>{words}</result>")
        await other.say(platform.bot, None, f"<received xmlns='urn:xmpp:carbons:2'>{words}</received>")
        await other.say(platform.bot, "see", words)
        heard = await host.heard("[Forwarded] see")
        assert (heard.sender, heard.quoted, heard.is_forwarded) == (other.jid, "/approve", True)
        assert len(host.messages) == 2


async def test_characters_that_xml_forbids_are_left_out(opener):
    async with chatting(opener) as (platform, _, channel, hello):
        await channel.send(Outgoing("1", hello.place, "a\x1b\ud800\uffff</body>]]>"))
        assert (await eventually(platform.seen))[0].text == "a</body>]]>"


async def test_another_machine_sends_to_a_room_and_the_listener_stays_in_it(opener):
    async with chatting(opener) as (platform, host, _, _):
        await platform.channel(host).send(Outgoing("1", Place(platform.room), "from afar"))
        await eventually(lambda: any(each["body"] == "from afar" for each in platform.human.messages))
        await platform.say_in_group("thanks", mention=True)
        await host.heard("thanks")
        assert texts(host) == ["hello", "thanks"]


@pytest.mark.parametrize(("chat", "problem"), [(f"nobody@{DOMAIN}", "came back"), ("a'><b@c", "no XMPP address")])
async def test_a_reply_that_cannot_arrive_is_an_error(opener, chat, problem):
    async with chatting(opener) as (_, _, channel, _):
        with pytest.raises(ChannelError, match=problem) as caught:
            await channel.send(Outgoing("1", Place(chat), "hi"))
        assert caught.value.kind == "fatal"


async def test_an_unknown_certificate_is_refused(server):
    with pytest.raises(ChannelError, match="CERTIFICATE_VERIFY_FAILED"):
        await xmpp_at(server.port, server.register(), MemoryHost()).check()


@pytest.mark.parametrize(
    ("modules", "problem"), [('"tls"', "Turn on XEP-0313"), ('"mam"', "offers no TLS")], ids=["archive", "tls"]
)
async def test_a_server_that_lacks_something_is_refused(tmp_path, monkeypatch, modules, problem):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert.pem"))
    lax = "c2s_require_encryption = false\nallow_unencrypted_plain_auth = true"
    with prosody(tmp_path, modules, lax) as server, pytest.raises(ChannelError, match=problem):
        await xmpp_at(server.port, server.register(), MemoryHost()).check()


async def test_a_redirect_before_tls_is_not_followed():
    async def redirect(reader, writer):
        await reader.read(1_000)
        other = f"<see-other-host xmlns='urn:ietf:params:xml:ns:xmpp-streams'>{LOOPBACK}:{line.port}</see-other-host>"
        writer.write(STREAM + f"<stream:error>{other}</stream:error>".encode())

    async with Listener(redirect) as line:
        with pytest.raises(ChannelError, match="hung up"):
            await xmpp_at(line.port, f"lodger@{DOMAIN}", MemoryHost()).check()
        await asyncio.sleep(0.2)  # a client that follows it does so in the background
        assert len(line.connections) == 1


@pytest.mark.parametrize(("sender", "heard"), [("a@example.org/📱", ["odd", "next"]), ("📱@example.org", ["next"])])
async def test_an_address_that_only_servers_accept_does_not_stop_it(opener, monkeypatch, sender, heard):
    """Prosody takes these from another server, but lets no account of its own have one."""
    async with chatting(opener) as (platform, host, channel, _):
        read = channel._private

        def from_afar(id, stanza):
            if stanza["body"] == "odd":
                stanza.xml.set("from", sender)
            return read(id, stanza)

        monkeypatch.setattr(channel, "_private", from_afar)
        for text in "odd", "next":
            await platform.say(text)
        await host.heard("next")
        assert [each.text for each in host.messages[1:]] == heard
