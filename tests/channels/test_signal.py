"""Signal against a double of signal-cli's daemon."""

import pytest
from aiohttp import web
from support.signal_daemon import ACCOUNT, BOT, GROUP, OTHER, PERSON, SignalDouble, failure, mention_of

from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment, ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, MemoryHost, Seen, chatting, eventually, listening

NOTE = Attachment("note.txt", "text/plain", b"words")


@pytest.fixture
def opener():
    return SignalDouble.serving


class TestSignal(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


async def test_a_daemon_needs_no_token_but_must_hold_the_account(opener):
    async with opener() as daemon:
        daemon.token = None
        ours, other = daemon.channel(MemoryHost()), daemon.channel(MemoryHost(), account="+15555550199")
        assert await ours.check() == ACCOUNT
        for attempt in other.check, other.listen:
            with pytest.raises(ChannelError, match="account does not exist") as caught:
                await attempt()
            assert caught.value.kind == "fatal"
        await ours.close(), await other.close()


@pytest.mark.parametrize(
    ("answer", "kind", "seconds"),
    [
        (failure(-5, "rate limiting", type="RATE_LIMIT_FAILURE", retryAfterSeconds=42, token="captcha"), "retry", 42),
        (failure(-5, "rate limiting", type="RATE_LIMIT_FAILURE"), "retry", 0),
        (failure(-1, "Failed to send message", type="NETWORK_FAILURE"), "unknown", 0),
        (failure(-1, "Failed to send message", type="UNREGISTERED_FAILURE"), "fatal", 0),
        (failure(-4, "untrusted identities", type="IDENTITY_FAILURE"), "fatal", 0),
        (failure(-3, "Connection reset"), "unknown", 0),
        (failure(-32603, None), "unknown", 0),
        (web.json_response({}), "unknown", 0),
        (web.Response(text="<html>"), "unknown", 0),
        (None, "unknown", 0),
    ],
)
async def test_failures_are_classified(opener, answer, kind, seconds):
    async with chatting(opener) as (daemon, _, channel, hello):
        daemon.fail("rpc", answer)
        with pytest.raises(ChannelError) as caught:
            await channel.send(Outgoing("1", hello.place, "hi"))
        assert (caught.value.kind, caught.value.retry_after) == (kind, seconds)


async def test_only_what_people_say_is_heard_and_nothing_else_ends_the_stream(opener, caplog):
    async with chatting(opener) as (daemon, host, _, _):
        daemon.deliver(PERSON, receiptMessage={"when": 1, "isDelivery": True, "timestamps": [1]})
        daemon.deliver(PERSON, editMessage={"targetSentTimestamp": 1, "dataMessage": {"message": "edited"}})
        daemon.deliver(BOT, syncMessage={"sentMessage": {"message": "from our other device"}})
        daemon.deliver(PERSON, sourceUuid=None, dataMessage={"message": "from a bare number"})
        await daemon.say(None, reaction={"emoji": "👍"})
        await daemon.say("to ourselves", sender=BOT)
        daemon.push(b'{"exception": {"message": "Untrusted identity", "type": "UntrustedIdentityException"}}')
        for odd in b"", b"[]", b"{", b'{"envelope": {"sourceName": "\xff"}}', b'{"envelope": {"dataMessage": 1}}':
            daemon.push(odd)
        await daemon.say(text := "a\u2028b\x85c\ndata: d")
        await host.heard(text)
        assert (texts(host), daemon.count("events")) == (["hello", text], 1)
        assert "Untrusted identity" in caplog.text


async def test_it_resumes_after_the_last_message_even_if_the_daemon_has_restarted(opener):
    async with chatting(opener) as (daemon, host, _, _):
        host.messages.clear()
        await daemon.cut()
        await daemon.say("next")
        await host.heard("next")
        await daemon.cut()
        daemon.run, daemon.events = 2, []
        await daemon.say("after the restart")
        await host.heard("after the restart")
        assert texts(host) == ["next", "after the restart"]


async def test_a_daemon_that_gives_no_ids_is_heard_too(opener):
    async with opener() as daemon, listening(daemon.channel(host := MemoryHost())):
        daemon.has_ids = False
        await eventually(lambda: daemon.sockets)
        await daemon.say("hello")
        assert (await host.heard("hello")).sender == PERSON


@pytest.mark.parametrize(("bound", "value"), [("_SILENCE_SECONDS", 0.1), ("_MAX_EVENT_BYTES", 10)])
async def test_a_stream_that_is_silent_or_endless_is_given_up(opener, monkeypatch, bound, value):
    monkeypatch.setattr(f"lodger.service.channels.signal.{bound}", value)
    async with opener() as daemon:
        daemon.events.append(b"data:" + b"x" * 100)
        with pytest.raises(ChannelError, match=r"ReadTimeout|over 10 bytes"):
            await (channel := daemon.channel(MemoryHost())).listen()
        await channel.close()


async def test_in_a_group_mentions_and_replies_are_told_apart(opener):
    async with chatting(opener) as (daemon, host, channel, _):
        await daemon.say_in_group("🙂 \ufffc ask \ufffc", mentions=[mention_of(OTHER, 9), mention_of(BOT, 3)])
        await daemon.say_in_group("hi \ufffc", mentions=[mention_of(OTHER, 3)], attachment=NOTE)
        await daemon.say_in_group("yours?", quote=daemon.quote(OTHER, "theirs"))
        await daemon.say_in_group("why?", quote=daemon.quote(BOT, "ours"))
        place = (await host.heard("why?")).place
        assert [(each.text, each.is_addressed, each.quoted, each.attachments) for each in host.messages[1:]] == [
            ("🙂  ask @someone", True, "", ()),
            ("hi @someone", False, "", ()),
            ("yours?", False, "theirs", ()),
            ("why?", True, "ours", ()),
        ]
        await channel.show_typing(place)
        await channel.send(Outgoing("1", Place(place.chat), "Because."))
        assert (daemon.typing, daemon.sent) == ([GROUP], [(GROUP, Seen("Because."))])


async def test_a_file_that_cannot_be_had_becomes_a_note(opener):
    async with chatting(opener) as (daemon, host, _, _):
        large = daemon.store(Attachment("understated", "a/b", bytes(MAX_ATTACHMENT_BYTES))) | {"size": 1}
        note = daemon.store(NOTE)
        await daemon.say(None, attachments=[note, large, note | {"size": 10**9}, note | {"id": "gone"}])
        (message,) = await eventually(lambda: host.messages[1:])
        assert message.attachments == (NOTE,)
        assert message.text.splitlines() == [
            "[The file understated is too large: a message's files may have 15 MB.]",
            "[The file note.txt is too large: a message's files may have 15 MB.]",
            "[The file note.txt could not be fetched.]",
        ]


async def test_a_voice_note_and_an_odd_name_go_both_ways(opener):
    async with chatting(opener) as (daemon, host, channel, hello):
        await daemon.say("listen", voice := Attachment("a+b;base64,c=广 %41.ogg", "audio/ogg", b"OggS", True))
        await channel.send(Outgoing("1", hello.place, attachment=voice))
        assert (await host.heard("listen")).attachments == (voice,)
        assert await daemon.seen() == [Seen("", voice)]
