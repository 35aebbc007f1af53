import asyncio
from urllib.parse import urlencode

import pytest
import pywa
from aiohttp import web
from support.callback_double import PICTURE, CallbackConformance, failure
from support.socket_double import SocketDouble
from support.whatsapp_double import NUMBER, TOKEN, USER_ID, VERIFY_TOKEN, WhatsAppDouble

from lodger.service.channels.channel import FORWARDED, Attachment, Button, Callback, Outgoing, Place
from lodger.testing.channels import chatting


@pytest.fixture
def opener():
    return WhatsAppDouble.serving


class TestWhatsApp(CallbackConformance):
    pass


@pytest.mark.parametrize("is_by_number", [True, False])
async def test_it_sends_what_pywa_sends(opener, is_by_number):
    async with chatting(opener) as (meta, _, channel, _):
        to = meta.person if is_by_number else USER_ID
        await channel.send(Outgoing("1", Place(to), "**Hi** https://example.org"))
        await channel.send(Outgoing("2", Place(to), "May I?", (Button("Yes", "/approve 1f"),)))
        await channel.send(Outgoing("3", Place(to), attachment=PICTURE))
        await channel.send(Outgoing("4", Place(to), attachment=Attachment("a.csv", "text/csv", b"a")))
        image, document = list(meta.files)

        def send_the_same():
            client = pywa.WhatsApp(NUMBER, TOKEN)
            client.api._session.base_url = f"{meta.url}/v23.0"
            client.send_message(to, "*Hi* https://example.org", preview_url=False)
            client.send_message(to, "May I?", buttons=[pywa.types.Button("Yes", "/approve 1f")])
            client.send_image(to, image)
            client.send_document(to, document, filename="a.csv")

        await asyncio.to_thread(send_the_same)
        assert meta.sent[:4] == meta.sent[4:]


@pytest.mark.parametrize(
    ("mode", "token", "status"),
    [("subscribe", VERIFY_TOKEN, 200), ("subscribe", "é", 401), ("subscribe", "", 401), ("other", VERIFY_TOKEN, 401)],
)
async def test_the_challenge_is_repeated_only_for_the_verify_token(opener, mode, token, status):
    async with chatting(opener) as (meta, _, _, _):
        query = urlencode({"hub.mode": mode, pywa.utils.HUB_VT: token, pywa.utils.HUB_CH: "1158"})
        answered, text, _ = await meta.call(Callback({}, b"", "GET", query))
        assert (answered, text == "1158") == (status, status == 200)


@pytest.mark.parametrize("mark", ["forwarded", "frequently_forwarded"])
async def test_a_forward_is_no_command(opener, mark):
    async with chatting(opener) as (meta, host, _, _):
        await meta.post(meta.message("/new", context={mark: True}))
        assert meta.read.forwarded and (await host.heard(f"{FORWARDED}\n/new")).is_forwarded


async def test_someone_who_hides_their_number_is_known_by_their_user_id(opener):
    async with chatting(opener) as (meta, host, _, _):
        await meta.post(meta.message("hi", has_number=False))
        heard = await host.heard("hi")
        assert (heard.sender, heard.place.chat, heard.sender_name) == (meta.read.from_user.bsuid, USER_ID, "Ann")


async def test_what_is_not_a_private_message_to_our_number_is_passed_over(opener):
    async with chatting(opener) as (meta, host, _, _):
        await meta.post(meta.message("hi", number="999"))
        await meta.post(meta.message("hi", group_id="G"))
        await meta.post(meta.event("reaction", {"message_id": "wamid.0", "emoji": "👍"}))
        assert await meta.status(meta.delivery(field="account_update", messages="something else")) == 200
        assert len(host.messages) == 1


async def test_a_reply_that_meta_drops_later_is_logged(opener, caplog):
    async with chatting(opener) as (meta, _, _, _):
        failed = {"id": "wamid.0", "status": "failed", "errors": [{"code": 131047, "title": "Re-engagement message"}]}
        assert await meta.status(meta.delivery(statuses=[{"id": "wamid.1", "status": "read"}, failed])) == 200
        assert caplog.messages == ["WhatsApp did not deliver a message of whatsapp: Re-engagement message (131047)."]


@pytest.mark.parametrize("limit", ["ToManyAPICalls", "RateLimitIssues", "RateLimitHit", "TooManyMessages"])
async def test_a_rate_limit_within_a_400_is_tried_again(opener, limit):
    async with chatting(opener) as (meta, _, channel, hello):
        (code,) = getattr(pywa.errors, limit).__error_codes__
        meta.fail("/messages", web.json_response({"error": {"code": code, "message": "Slow down"}}, status=400))
        assert (await failure(channel.send(Outgoing("1", hello.place, "hi")))).kind == "retry"


@pytest.mark.parametrize(
    ("length", "labels"),
    [(3_000, ["x" * 60] * 10), (9, "abcd"), (1_025, "a"), (9, ["the same for 20 characters", "the same for 20 chars"])],
)
async def test_buttons_that_cant_be_shown_are_listed(opener, length, labels):
    async with chatting(opener) as (meta, _, channel, hello):
        buttons = tuple(Button(label, f"/pick {number:058}") for number, label in enumerate(labels))
        await channel.send(Outgoing("1", hello.place, "a" * length, buttons))
        assert not meta.buttons and all(each.command in meta.shown[0].text for each in buttons)


async def test_the_token_goes_only_to_metas_file_store(opener):
    async with chatting(opener) as (meta, host, _, _), SocketDouble.serving() as other:
        meta.media_url = other.url
        await meta.say("", PICTURE)
        assert "kept elsewhere" in host.messages[-1].text and not other.requests


async def test_a_file_that_cant_be_looked_up_costs_no_message(opener):
    async with chatting(opener) as (meta, host, _, _):
        for _ in range(2):
            meta.fail("", web.Response(status=500))
        await meta.say("look", PICTURE)
        assert host.messages[-1].text == "look\n[The file a.png could not be fetched.]"


async def test_an_odd_message_does_not_cost_the_others_of_its_delivery(opener):
    async with chatting(opener) as (meta, host, _, _):
        delivery = meta.message("sound")
        delivery["entry"][0]["changes"][0]["value"]["messages"].insert(0, {"id": "1", "image": {}})
        assert (await meta.status(delivery), host.messages[-1].text) == (200, "sound")
