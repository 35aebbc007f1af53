import pytest
from aiohttp import web
from support.discord_server import BOT, DIRECT, GROUP, PERSON, THREAD, VOICE, DiscordDouble, answer

from lodger.service.channels.channel import Attachment, Button, ChannelError, Outgoing, Place
from lodger.service.channels.shared.cursors import MAX_FOLLOWED, Cursors
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, eventually, listening

HI = Outgoing("key", Place(DIRECT), "hi")
SPEECH = Attachment("v.ogg", "audio/ogg", b"OggS\0\4" + (120_000).to_bytes(8, "little"), is_voice=True)


class TestDiscord(ChannelConformance):
    @pytest.fixture
    def opener(self):
        return DiscordDouble.serving


async def failure_of(channel, attempt):
    with pytest.raises(ChannelError) as caught:
        await attempt
    await channel.close()
    return caught.value


async def test_a_thread_is_a_chat_and_a_reply_to_us_addresses_us():
    async with chatting(DiscordDouble.serving) as (discord, host, channel, _):
        await channel.send(Outgoing("1", Place(THREAD), "report"))
        theirs = await discord.post(THREAD, "remark")
        await discord.post(THREAD, "aside", type=19, referenced_message=theirs)
        await discord.post(THREAD, "thanks", type=19, referenced_message=discord.ours()[0])
        await host.heard("thanks")
        assert [(each.place, each.is_group, each.is_addressed, each.quoted) for each in host.messages[-2:]] == [
            (Place(THREAD), True, False, "remark"),
            (Place(THREAD), True, True, "report"),
        ]


async def test_a_forwarded_message_is_quoted():
    async with chatting(DiscordDouble.serving) as (discord, host, _, _):
        await discord.post(DIRECT, "", message_snapshots=[{"message": {"content": "the news"}}])
        assert (await host.heard("[Forwarded]")).quoted == "the news"


async def test_commands_have_two_spellings():
    async with chatting(DiscordDouble.serving) as (discord, host, _, _):
        await discord.say("!stop")
        await discord.say_in_group("!new", mention=True)
        await discord.say("!!!")
        await host.heard("!!!")
        assert [each.text for each in host.messages[1:]] == ["/stop", "/new", "!!!"]


async def test_it_catches_up_in_order_over_pages_and_before_what_is_new():
    host, texts = MemoryHost(), [f"missed {number}" for number in range(230)]
    async with DiscordDouble.serving() as discord:
        async with listening(discord.channel(host)):
            await discord.say_in_group("first", mention=True)
            await host.heard("first")
        for text in texts:
            await discord.say_in_group(text, mention=False)
        discord.fail("/messages", answer({"retry_after": 0.2}, 429))
        async with listening(discord.channel(host)):
            await eventually(lambda: discord.count("/messages"))
            await discord.say_in_group("new", mention=False)
            await host.heard("new")
        assert [each.text for each in host.messages] == ["first", *texts, "new"]
        assert all(each.is_group and not each.is_addressed for each in host.messages[1:])


async def test_a_new_chats_first_message_comes_again_if_it_was_not_stored():
    async with chatting(DiscordDouble.serving) as (discord, host, _, _):
        host.refusals = 1
        await discord.say_in_group("first", mention=True)
        await discord.say_in_group("second", mention=True)
        await host.heard("second")
        assert [each.text for each in host.messages] == ["hello", "first", "second"]


async def test_a_broken_connection_resumes_its_session():
    async with chatting(DiscordDouble.serving) as (discord, host, _, _):
        await discord.cut()
        await discord.post(THREAD, "in a chat never seen")
        await host.heard("in a chat never seen")
        assert discord.sessions_left == 999


async def test_busy_groups_do_not_push_out_a_private_chat():
    host, read = MemoryHost(), []
    cursors = Cursors(host)
    await cursors.follow(Place("private"), False, 1)
    for number in range(MAX_FOLLOWED + 1):
        await cursors.follow(Place(str(number)), True, 1)

    async def history(cursor):
        read.append(cursor.place.chat)
        return []

    await Cursors(host).catch_up(history, host.receive)
    assert read == ["private", *map(str, range(1, MAX_FOLLOWED + 1))]


async def test_bots_edits_notices_and_nonsense_are_passed_over():
    async with chatting(DiscordDouble.serving) as (discord, host, _, _):
        await discord.post(DIRECT, "beep", author=BOT | {"id": "3"})
        await discord.post(DIRECT, "pinned", type=6)
        await discord.dispatch("MESSAGE_UPDATE", discord.messages[0] | {"id": "5", "content": "edited"})
        await discord.post(DIRECT, ["no", "text"])
        await discord.post(DIRECT, "too much for the library", attachments=[{}])
        await discord.say("last")
        await host.heard("last")
        assert len(host.messages) == 2


async def test_a_button_works_after_a_restart():
    host, buttons = MemoryHost(), (*[Button("x" * 90, "/help")] * 6, Button("Yes", "/approve 1f"))
    async with DiscordDouble.serving() as discord:
        await (before := discord.channel(host)).send(Outgoing("1", Place(GROUP), "May I?", buttons))
        await before.close()
        async with listening(discord.channel(host)):
            await discord.press("Yes")
            press = await host.heard("/approve 1f")
            await eventually(lambda: not discord.unanswered)
        assert (press.place, press.sender, press.is_group) == (Place(GROUP), PERSON["id"], True)


async def test_a_message_that_is_sent_again_is_shown_once():
    async with DiscordDouble.serving() as discord:
        channel = discord.channel(MemoryHost())
        discord.fail("/messages", None)
        assert (await failure_of(channel, channel.send(HI))).kind == "unknown"
        ids = [await channel.send(HI), await channel.send(Outgoing(HI.key, Place(GROUP), "hi"))]
        await channel.close()
        assert ids == [each["id"] for each in discord.ours()]


async def test_voice_goes_both_ways_or_else_as_a_file():
    async with chatting(DiscordDouble.serving) as (discord, host, channel, hello):
        await discord.say("", SPEECH)
        assert (await host.heard("")).attachments == (SPEECH,)
        await channel.send(Outgoing("1", hello.place, attachment=SPEECH))
        discord.fail("/messages", answer({"message": "You cannot send voice messages in this channel"}, 400))
        await channel.send(Outgoing("2", hello.place, attachment=SPEECH))
        sent = [(each["flags"] & VOICE, each["attachments"][0].get("duration_secs")) for each in discord.ours()]
        assert sent == [(VOICE, 2.5), (0, None)]


async def test_a_file_that_is_not_fetched_leaves_a_note():
    async with chatting(DiscordDouble.serving) as (discord, host, _, _):
        gone, large = discord.store(SPEECH), discord.store(SPEECH) | {"size": 10**8}
        discord.fail(gone["id"], web.Response(status=404))
        await discord.post(DIRECT, "see", attachments=[gone, large])
        (heard,) = await eventually(lambda: host.messages[1:])
        assert heard.text.startswith("see\n[The file v.ogg could not be fetched.]\n[The file v.ogg is too large")
        assert not heard.attachments and not discord.count(large["id"])


@pytest.mark.parametrize(
    ("fault", "kind", "wait"),
    [
        (lambda: answer({"retry_after": 1.5, "global": False}, 429), "retry", 1.5),
        (lambda: web.Response(status=429, text="<html>", headers={"Retry-After": "60"}), "retry", 60),
        (lambda: answer({"message": "Missing Permissions", "code": 50013}, 403), "fatal", 0),
        (lambda: web.Response(status=502), "unknown", 0),
        (lambda: web.Response(text="<html>"), "unknown", 0),
    ],
)
async def test_a_failure_is_classified_and_not_retried(fault, kind, wait):
    async with DiscordDouble.serving() as discord:
        discord.fail("/messages", fault())
        error = await failure_of(channel := discord.channel(MemoryHost()), channel.send(HI))
        assert (error.kind, error.retry_after, len(discord.requests)) == (kind, wait, 1)


async def test_a_server_that_is_down_can_be_tried_again():
    async with DiscordDouble.serving() as discord:
        channel = discord.channel(MemoryHost())
    assert (await failure_of(channel, channel.send(HI))).kind == "retry"


async def test_a_missing_intent_is_named():
    async with DiscordDouble.serving() as discord:
        discord.allows_content = False
        error = await failure_of(channel := discord.channel(MemoryHost()), channel.listen())
        assert error.kind == "fatal" and "Message Content Intent" in str(error)


async def test_it_spares_the_days_last_sessions():
    async with DiscordDouble.serving() as discord:
        discord.sessions_left = 3
        error = await failure_of(channel := discord.channel(MemoryHost()), channel.listen())
        assert (error.kind, error.retry_after, discord.count("/gateway")) == ("retry", 60, 0)
