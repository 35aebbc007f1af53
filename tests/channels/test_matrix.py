"""Matrix against a real Synapse."""

from functools import partial

import pytest
from support.synapse import matrix_platform, synapse

from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment, ChannelError, Outgoing, Place
from lodger.service.channels.shared.splitting import split
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, eventually, listening


@pytest.fixture(scope="module")
def opener(tmp_path_factory):
    with synapse(tmp_path_factory.mktemp("synapse")) as port:
        yield partial(matrix_platform, port)


class TestMatrix(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


def reply_to(id):
    return {"m.relates_to": {"m.in_reply_to": {"event_id": id}}}


async def answer_to_invitation(platform, room):
    async def look():
        return (await platform.human.membership(room, platform.bot)).replace("invite", "")

    return await eventually(look)


async def test_old_history_is_skipped_and_a_gap_is_filled(opener, monkeypatch):
    monkeypatch.setattr("lodger.service.channels.matrix.timeline._PAGE_EVENTS", 2)
    host, missed = MemoryHost(), [f"missed {number}" for number in range(25)]
    async with opener() as platform:
        await platform.human.say(platform.room, "old")
        async with listening(platform.channel(host)):
            await platform.say("new")
            await host.heard("new")
        for text in missed:
            await platform.say(text)
        async with listening(platform.channel(host)):
            await host.heard(missed[-1])
    assert texts(host) == ["new", *missed]


async def test_a_new_room_is_heard_from_the_invitation_on(opener):
    host, early = MemoryHost(), [f"early {number}" for number in range(21)]
    async with opener() as platform:
        async with listening(platform.channel(host)):
            await platform.started()
        room = await platform.human.create_room()
        await platform.human.say(room, "before the invitation")
        await platform.human.call("POST", f"rooms/{room}/invite", {"user_id": platform.bot.id})
        for text in early:
            await platform.human.say(room, text)
        async with listening(platform.channel(host)):
            await host.heard(early[-1])
    assert texts(host) == early


async def test_strangers_get_a_few_rooms_an_hour_and_none_without_pairing(opener, monkeypatch):
    monkeypatch.setattr("lodger.service.channels.matrix._STRANGERS_ROOMS_AN_HOUR", 1)
    host = MemoryHost()
    host.knows_all = False
    async with opener() as platform:

        async def invite():
            return await answer_to_invitation(platform, await platform.human.create_room(platform.bot))

        async with listening(platform.channel(host, pairing=False)):
            assert await answer_to_invitation(platform, platform.room) == "leave"
            await platform.started()
        async with listening(platform.channel(host)):
            assert [await invite(), await invite()] == ["join", "leave"]
            host.knows_all = True
            assert await invite() == "join"


async def test_a_room_that_was_a_group_before_we_came_or_since_is_never_private(opener):
    async with chatting(opener) as (platform, host, _, _):
        human, third = platform.human, await platform.register("Third")
        older = await human.create_room()
        for room in (platform.room, older):
            await human.call("POST", f"rooms/{room}/invite", {"user_id": third.id})
            for step in ("join", "leave"):
                await third.call("POST", f"rooms/{room}/{step}", {})
        await human.call("POST", f"rooms/{older}/invite", {"user_id": platform.bot.id})
        for room in (platform.room, older):
            await human.say(room, f"alone in {room}")
            assert (await host.heard(f"alone in {room}")).is_group


async def test_a_thread_is_a_place(opener):
    async with chatting(opener) as (platform, host, channel, hello):
        relation = {"rel_type": "m.thread", "event_id": hello.id, "is_falling_back": True}
        relation["m.in_reply_to"] = {"event_id": hello.id}
        await platform.human.say(platform.room, "aside", {"m.relates_to": relation})
        aside = await host.heard("aside")
        assert (aside.place, aside.quoted, aside.sender_name) == (Place(platform.room, hello.id), "", "Person")
        id = await channel.send(Outgoing("1", aside.place, "noted"))
        thread = await platform.human.request("GET", f"client/v1/rooms/{platform.room}/relations/{hello.id}/m.thread")
        assert [each["event_id"] for each in thread.json()["chunk"]] == [id, aside.id]


async def test_a_reply_addresses_us_and_quotes_the_last_edit(opener):
    async with chatting(opener) as (platform, host, channel, _):
        await platform.say_in_group("chatter", mention=False)
        chatter = await host.heard("chatter")
        room, id = chatter.place.chat, await channel.send(Outgoing("1", chatter.place, "It is…"))
        for text in ("It is 4", "It is 42."):
            await channel.edit(id, Outgoing("1", chatter.place, text))
        await platform.human.say(room, f"> <{platform.bot.id}> It is…\n\nwhy?", reply_to(id))
        await platform.human.say(room, "to myself", reply_to(chatter.id))
        await platform.human.say(room, "to nothing", reply_to("$gone"))
        await platform.human.say(room, f"{platform.bot.id}: !stop")
        await platform.human.say(room, f"about {platform.bot.id} only", {"m.mentions": {}})
        await host.heard("about only")
        assert [(each.text, each.is_addressed, each.quoted) for each in host.messages[2:]] == [
            ("why?", True, "It is 42."),
            ("to myself", False, "chatter"),
            ("to nothing", False, ""),
            ("/stop", True, ""),
            ("about only", False, ""),
        ]


async def test_notices_edits_and_malformed_events_are_passed_over(opener):
    async with chatting(opener) as (platform, host, _, hello):
        edit = {"m.relates_to": {"rel_type": "m.replace", "event_id": hello.id}, "m.new_content": {"body": "hullo"}}
        for more in ({"msgtype": "m.notice"}, edit, {"info": 7}, reply_to("..")):
            await platform.human.say(platform.room, "ignore me", more)
        await platform.say("! not a command")
        await host.heard("! not a command")
        assert texts(host) == ["hello", "! not a command"]


async def test_it_says_once_that_it_can_not_decrypt(opener):
    async with chatting(opener) as (platform, host, _, _):
        for _ in range(2):
            await platform.human.put(platform.room, {"algorithm": "m.megolm.v1.aes-sha2"}, "m.room.encrypted")
        await platform.say("plain")
        await host.heard("plain")
        (notice,) = await platform.seen()
        assert "can't read encrypted" in notice.text


async def test_a_resend_is_dropped_and_pings_nobody(opener):
    async with chatting(opener) as (platform, _, channel, hello):
        message = Outgoing("turn/1?", hello.place, f"@room {platform.person}")
        assert await channel.send(message) == await channel.send(message)
        (event,) = await platform.events()
        assert event["content"]["m.mentions"] == {}
        await channel.show_typing(hello.place)
        room = (await platform.human.call("GET", "sync"))["rooms"]["join"][platform.room]
        assert {"user_ids": [platform.bot.id]} in [each["content"] for each in room["ephemeral"]["events"]]


async def test_what_fits_can_be_edited_in_and_a_foreign_room_is_fatal(opener):
    async with chatting(opener) as (platform, _, channel, hello):
        id = await channel.send(Outgoing("1", hello.place, "…"))
        for text in ("& " * 5_000, "广" * 10_000, "\\x" * 8_000):
            await channel.edit(id, Outgoing("1", hello.place, split(text, channel.fits)[0]))
        with pytest.raises(ChannelError, match="403") as refused:
            await channel.send(Outgoing("2", Place(await platform.human.create_room()), "hi"))
        assert refused.value.kind == "fatal"


async def test_voice_stays_voice_and_a_missing_file_becomes_a_note(opener, caplog):
    async with chatting(opener) as (platform, host, channel, hello):
        voice = Attachment("v.ogg", "audio/ogg", b"OggS", is_voice=True)
        await platform.say("v.ogg", voice)
        assert (await host.heard("")).attachments == (voice,)
        await channel.send(Outgoing("1", hello.place, attachment=voice))
        assert [each.attachment for each in await platform.seen()] == [voice]
        await platform.say("big", Attachment("big.bin", "application/zip", bytes(MAX_ATTACHMENT_BYTES + 1)))
        for url in ("mxc://lodger.test/missing", "mxc://../config"):
            await platform.human.say(platform.room, "a.txt", {"msgtype": "m.file", "url": url})
        await eventually(lambda: len(host.messages) == 5)
        big, missing, elsewhere = texts(host)[2:]
        assert big == "big\n[The file big.bin is too large: a message's files may have 15 MB.]"
        assert missing == elsewhere == "[The file a.txt could not be fetched.]"
        assert "404" in caplog.text and "not stored in Matrix" in caplog.text
