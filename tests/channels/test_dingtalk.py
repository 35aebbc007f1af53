import json

import pytest
from aiohttp import web
from support.dingtalk_server import GROUP, DingTalkDouble, failure, robot

from lodger.service.channels.channel import Attachment, ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, eventually

FILE = Attachment("a.txt", "text/plain", b"abc")


class TestDingTalk(ChannelConformance):
    @pytest.fixture
    def opener(self):
        return DingTalkDouble.serving


async def test_a_message_is_acknowledged_once_it_is_stored():
    async with chatting(DingTalkDouble.serving) as (ding, host, _, _):
        await eventually(lambda: not ding.unacknowledged)
        host.refusals = 2
        await ding.say("precious")
        await eventually(lambda: not ding.unacknowledged)
        assert host.messages[-1].text == "precious"


async def test_it_answers_pings_and_moves_when_it_is_told_to():
    async with chatting(DingTalkDouble.serving) as (ding, host, _, _):
        await ding.push("SYSTEM", "ping", {"opaque": "1f"})
        await ding.push("SYSTEM", "disconnect", {"reason": "connection is expired"})
        await eventually(lambda: ding.count("/connect") == 2 and not ding.unacknowledged)
        await ding.say("again")
        await host.heard("again")


async def test_what_cant_be_read_or_answered_costs_no_connection(caplog):
    async with chatting(DingTalkDouble.serving) as (ding, host, _, _):
        for frame in "{", "[]", json.dumps({"type": "CALLBACK", "headers": {"topic": "/v1.0/im/bot/messages/get"}}):
            await ding.write(frame)
        await ding.say("unanswerable", senderStaffId=None)
        await ding.post("location", content={"text": 7})
        await host.heard("[A message of the kind location, which can't be read.]")
        assert len(host.messages) == 2 and ding.count("/connect") == 1 and "not yet published" in caplog.text


async def test_a_place_alone_is_enough_to_answer():
    async with chatting(DingTalkDouble.serving) as (ding, host, _, hello):
        await ding.say_in_group("help", mention=True)
        other_machine = ding.channel(MemoryHost())
        for place in hello.place, (await host.heard("help")).place:
            await other_machine.send(Outgoing("1", place, "hi"))
        for chat, cause in (ding.person, "user:ID or group:ID"), ("user:nobody", "knows no user:nobody"):
            with pytest.raises(ChannelError, match=cause):
                await other_machine.send(Outgoing("2", Place(chat), "hi"))
        await other_machine.close()
        assert ding.receivers == [(robot.BatchSendOTORequest, ding.person), (robot.OrgGroupSendRequest, GROUP)]


async def test_quotes_forwards_and_speech():
    async with chatting(DingTalkDouble.serving) as (ding, host, _, _):
        for kind, content in ("text", {"text": "earlier"}), ("chatRecord", '{"summary": "theirs"}'):
            quote = {"isReplyMsg": True, "repliedMsg": {"msgType": kind, "content": content}}
            await ding.post("text", text={"content": "why?", **quote})
        await ding.post("chatRecord", content={"summary": "/stop"})
        await ding.post("audio", content={"downloadCode": "unneeded", "recognition": "你好"})
        await host.heard("你好")
        assert [(each.text, each.quoted, each.is_forwarded) for each in host.messages[1:-1]] == [
            ("why?", "earlier", False),
            ("why?", "theirs", True),
            ("[Forwarded]\n/stop", "", True),
        ]


async def test_a_file_that_is_gone_becomes_a_note(caplog):
    async with chatting(DingTalkDouble.serving) as (ding, host, _, _):
        await ding.post("file", content={"downloadCode": "gone", "fileName": "a.txt"})
        await host.heard("[The file a.txt could not be fetched.]")
        for _ in range(2):
            ding.fail("messageFiles/download", web.json_response({"downloadUrl": ""}))
        await ding.say("look", FILE)
        await eventually(lambda: sum("could not be fetched" in each.text for each in host.messages) == 2)
        assert "did not answer as DingTalk does" in caplog.text


@pytest.mark.parametrize("content", [{"text": "hi"}, {"attachment": FILE}])
async def test_an_expired_token_is_replaced_and_never_shown(content):
    async with chatting(DingTalkDouble.serving) as (ding, _, channel, hello):
        await channel.check()
        token = ding.tokens.pop()
        with pytest.raises(ChannelError) as caught:
            await channel.send(Outgoing("1", hello.place, **content))
        assert caught.value.kind == "retry" and token not in str(caught.value)
        await channel.send(Outgoing("1", hello.place, **content))
        assert len(await ding.seen()) == 1


async def test_failures_are_told_apart():
    held_back = robot.BatchSendOTOResponseBody(flow_controlled_staff_id_list=["manager4220"]).to_map()
    async with chatting(DingTalkDouble.serving) as (ding, _, channel, hello):
        for path, response, kind in (
            ("batchSend", failure(403, "Forbidden.AccessDenied.QpsLimitForApi"), "retry"),
            ("batchSend", web.json_response(held_back), "retry"),
            ("batchSend", failure(403, "Forbidden.AccessDenied.AccessTokenPermissionDenied"), "fatal"),
            ("batchSend", None, "unknown"),
            ("upload", None, "retry"),
            ("upload", web.json_response({"errcode": 40005, "errmsg": "type"}), "fatal"),
        ):
            ding.fail(path, response)
            with pytest.raises(ChannelError) as caught:
                await channel.send(Outgoing("1", hello.place, attachment=FILE))
            assert caught.value.kind == kind


async def test_a_refused_connection_does_not_show_its_ticket():
    async with DingTalkDouble.serving() as ding:
        ding.fail("/connect", web.Response(status=403))
        with pytest.raises(ChannelError, match=r"^DingTalk refused the connection with status 403\. [^/?]*$"):
            await (channel := ding.channel(MemoryHost())).listen()
        await channel.close()
