import json

import pytest
from aiohttp import web
from support.feishu_server import GROUP, FeishuDouble, failure

from lodger.service.channels.channel import Attachment, Button, ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, chatting, eventually

FILE = Attachment("a.txt", "text/plain", b"abc")


class TestFeishu(ChannelConformance):
    @pytest.fixture
    def opener(self):
        return FeishuDouble.serving


async def test_it_pings_and_joins_an_event_from_its_parts():
    async with chatting(FeishuDouble.serving) as (feishu, host, _, _):
        await feishu.say("广西" * 500, parts=3)
        await host.heard("广西" * 500)
        await eventually(lambda: feishu.pings and not feishu.unacknowledged)


async def test_what_cant_be_read_costs_no_connection():
    async with chatting(FeishuDouble.serving) as (feishu, host, _, _):
        await (await feishu.socket()).send_bytes(b"\xff\xff\xff")
        other = {"header": {"event_id": "1", "event_type": "im.message.message_read_v1"}, "event": {}}
        for payload in b"{", b"\xff", b"[]", json.dumps(other).encode():
            await feishu.push(payload)
        await feishu.post("sticker", {"file_key": "not to be had"})
        await host.heard("[A message of the kind sticker, which can't be read.]")
        assert len(host.messages) == 2 and feishu.count("/ws") == 1


async def test_a_thread_is_answered_in_itself_and_its_buttons_come_back_there():
    async with chatting(FeishuDouble.serving) as (feishu, host, channel, _):
        root = await feishu.say_in_group("topic", mention=True, thread_id="omt_1")
        await feishu.say_in_group("more", mention=True, thread_id="omt_1", root_id=root, parent_id=root)
        await channel.send(Outgoing("1", (await host.heard("more")).place, "May I?", (Button("Yes", "/approve"),)))
        await feishu.press("Yes")
        await host.heard("/approve")
        heard = {(each.place, each.is_group, each.sender_name, each.quoted) for each in host.messages[1:]}
        assert heard == {(Place(GROUP, root), True, "张三", "")}
        assert [(each["message_id"], each["reply_in_thread"]) for each in feishu.sent.values()] == [(root, True)]


async def test_a_reply_to_us_addresses_us_and_a_reply_to_another_quotes_them():
    async with chatting(FeishuDouble.serving) as (feishu, host, channel, _):
        ours = await channel.send(Outgoing("1", Place(GROUP), "report"))
        theirs = feishu.keep("text", {"text": "a claim"}, "ou_0ther")
        for text, parent in ("thanks", ours), ("really?", theirs), ("what?", "om_withdrawn"):
            await feishu.say_in_group(text, mention=False, parent_id=parent)
        await host.heard("what?")
        assert [each.is_addressed for each in host.messages[1:]] == [True, False, False]
        assert [each.quoted for each in host.messages[2:]] == ["a claim", ""]


async def test_a_bundle_and_a_reply_to_one_are_forwards():
    async with chatting(FeishuDouble.serving) as (feishu, host, _, _):
        bundle = await feishu.post("merge_forward", "Merged and Forwarded Message")
        feishu.keep("text", {"text": "/stop"}, "ou_0ther", upper_message_id=bundle)
        await feishu.say("well?", parent_id=bundle)
        await host.heard("well?")
        assert [(each.text, each.quoted, each.is_forwarded) for each in host.messages[1:]] == [
            ("[Forwarded]\n/stop", "", True),
            ("well?", "/stop", True),
        ]


async def test_a_stranger_costs_no_request():
    async with chatting(FeishuDouble.serving) as (feishu, host, _, hello):
        host.knows_all, before = False, list(feishu.requests)
        await feishu.post("merge_forward", "Merged and Forwarded Message")
        await feishu.say_in_group("hi", mention=True, parent_id=hello.id)
        await host.heard("hi")
        assert feishu.requests == before


async def test_rich_text_keeps_its_links_code_and_mentions():
    lines = [
        [{"tag": "at", "user_id": "@_user_1"}, {"tag": "a", "text": "see", "href": "https://example.org"}],
        [{"tag": "code_block", "language": "PYTHON", "text": "x = 1\n"}],
        [{"tag": "img", "image_key": "gone"}],
    ]
    async with chatting(FeishuDouble.serving) as (feishu, host, _, _):
        mention = {"key": "@_user_1", "id": {"open_id": "ou_0ther"}, "name": "李四"}
        await feishu.post("post", {"title": "Plan", "content": lines}, mentions=[mention])
        note = "[The file picture could not be fetched.]"
        await host.heard(f"Plan\n@李四[see](https://example.org)\n```\nx = 1\n```\n{note}")


@pytest.mark.parametrize(
    ("block", "tag"),
    [
        ("<at id=all></at>", "div"),
        ("- a\n  - `<at id=all></at>`", "div"),
        ("```\n<at id=all></at>\n```", "div"),
        ("![chart](https://example.org/?secret)", "div"),
        ("```python\na < b\n\nc\n```", "markdown"),
    ],
)
async def test_only_what_would_ping_or_fetch_loses_its_markup(block, tag):
    async with chatting(FeishuDouble.serving) as (feishu, _, channel, hello):
        id = await channel.send(Outgoing("1", hello.place, text := f"**Before**\n\n{block}\n\n# After"))
        elements = feishu.sent[id]["content"]["body"]["elements"]
        marked = [each["content"] for each in elements if each["tag"] == "markdown"]
        assert marked == (["**Before**", "# After"] if tag == "div" else [text])
        assert "PING" not in (await feishu.seen())[0].text


async def test_a_card_that_is_refused_goes_as_plain_text():
    async with chatting(FeishuDouble.serving) as (feishu, _, channel, hello):
        feishu.fail("/messages", failure(230099))
        id = await channel.send(Outgoing("1", hello.place, "**Many** tables"))
        assert [each["text"]["content"] for each in feishu.sent[id]["content"]["body"]["elements"]] == ["Many tables"]


async def test_a_resend_has_the_same_uuid_and_another_message_has_not():
    async with chatting(FeishuDouble.serving) as (feishu, _, channel, hello):
        for key in "1" * 99, "1" * 99, "2":
            await channel.send(Outgoing(key, hello.place, "hi"))
        assert len(await feishu.seen()) == 2


async def test_failures_are_told_apart_and_an_expired_token_is_replaced():
    async with chatting(FeishuDouble.serving) as (feishu, _, channel, hello):
        for path, response, outcome in (
            ("/messages", failure(99991400, 429, **{"x-ogw-ratelimit-reset": "7"}), ("retry", 7)),
            ("/messages", failure(230020), ("retry", 0)),
            ("/messages", failure(230002, 200), ("fatal", 0)),
            ("/messages", failure(2200, 500), ("unknown", 0)),
            ("/messages", web.Response(text="<html>"), ("unknown", 0)),
            ("/files", None, ("retry", 0)),
            ("/files", failure(99991663), ("retry", 0)),
        ):
            feishu.fail(path, response)
            with pytest.raises(ChannelError) as caught:
                await channel.send(Outgoing("1", hello.place, attachment=FILE))
            assert (caught.value.kind, caught.value.retry_after) == outcome
        feishu.tokens.clear()
        await channel.send(Outgoing("1", hello.place, attachment=FILE))
        assert [each.attachment.name for each in await feishu.seen()] == [FILE.name]
