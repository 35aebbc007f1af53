import pytest
from aiohttp import web
from support.callback_double import CallbackConformance, failure
from support.line_double import GROUP, LineDouble

from lodger.service.channels.channel import Button, Outgoing, Place
from lodger.testing.channels import chatting


@pytest.fixture
def opener():
    return LineDouble.serving


class TestLine(CallbackConformance):
    pass


async def test_the_first_answer_is_a_free_reply_and_the_rest_are_pushed(opener):
    async with chatting(opener) as (line, _, channel, hello):
        for key in "12":
            await channel.send(Outgoing(key, hello.place, key))
        assert (line.count("/reply"), line.count("/push")) == (1, 1)
        await line.say("more")
        line.reply_tokens.clear()
        await channel.send(Outgoing("3", hello.place, "3"))
        assert [each.text for each in line.shown] == ["1", "2", "3"]


async def test_a_push_that_is_sent_again_is_shown_once(opener):
    async with chatting(opener) as (line, _, channel, _):
        message = Outgoing("a key/0", Place(GROUP), "hi")
        line.fail("/push", None)
        await failure(channel.send(message))
        assert await channel.send(message) and len(line.shown) == 1


async def test_a_spent_allowance_is_not_waited_for(opener):
    async with chatting(opener) as (line, _, channel, _):
        line.fail("/push", web.json_response({"message": "You have reached your monthly limit."}, status=429))
        error = await failure(channel.send(Outgoing("1", Place(GROUP), "hi")))
        assert error.kind == "fatal" and "monthly limit" in str(error)


async def test_only_our_own_mention_is_taken_out(opener):
    async with chatting(opener) as (line, host, _, _):
        mentionees = [
            {"type": "all", "index": 3, "length": 4},
            {"type": "user", "index": 8, "length": 7, "isSelf": True},
        ]
        await line.post(line.message("🙂 @All @Lodger!", mentionees=mentionees))
        assert host.messages[-1].text == "🙂 @All !"


async def test_what_nobody_said_to_us_is_passed_over(opener):
    async with chatting(opener) as (line, host, _, _):
        await line.post(line.message("hi", mode="standby"))
        await line.post(line.message("hi", source={"type": "group", "groupId": GROUP}))
        assert await line.status(line.event("follow", {"isUnblocked": False})) == 200
        assert await line.status(line.event("message", {"type": "sticker", "id": "1"})) == 200
        assert await line.status({"destination": "U", "events": []}) == 200  # the console's Verify
        assert len(host.messages) == 1


async def test_a_name_that_cant_be_had_costs_no_message(opener):
    async with chatting(opener) as (line, host, _, _):
        line.fail(line.person, web.Response(status=404))
        await line.say("hi")
        assert (await host.heard("hi")).sender_name == ""


async def test_long_labels_are_cut_and_groups_see_no_typing(opener):
    async with chatting(opener) as (line, _, channel, _):
        await channel.show_typing(Place(GROUP))
        await channel.send(Outgoing("1", Place(GROUP), "Which?", (Button("x" * 60, "/model x"),)))
        assert list(line.buttons.values()) == ["/model x"] and not line.count("/start")


async def test_an_odd_event_does_not_cost_the_others_of_its_delivery(opener):
    async with chatting(opener) as (line, host, _, _):
        delivery = line.message("sound")
        delivery["events"].insert(0, {"type": "message", "message": {"text": 1}})
        assert (await line.status(delivery), host.messages[-1].text) == (200, "sound")
