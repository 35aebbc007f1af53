import asyncio
import json

import pytest
from google.apps import chat_v1
from google.auth.transport.requests import Request
from google.oauth2.service_account import Credentials
from support.callback_double import BearerConformance, failure
from support.googlechat_double import GoogleChatDouble

from lodger.core.errors import LodgerError
from lodger.service.channels.channel import FORWARDED, Button, Outgoing, Place
from lodger.testing.channels import MemoryHost, chatting


@pytest.fixture
def opener():
    return GoogleChatDouble.serving


class TestGoogleChat(BearerConformance):
    pass


async def test_it_signs_in_as_googles_own_library_does(opener):
    async with chatting(opener) as (google, _, channel, _):
        await channel.check()
        ours, key = google.grant, json.loads(google.variables[google.secret])
        theirs = Credentials.from_service_account_info(key, scopes=["https://www.googleapis.com/auth/chat.bot"])
        await asyncio.to_thread(theirs.refresh, Request())
        assert google.count("/token") == 2 and ours == google.grant


@pytest.mark.parametrize(
    "claims",
    [
        {"email": "service-456@gcp-sa-gsuiteaddons.iam.gserviceaccount.com"},
        {"email": "chat@system.gserviceaccount.com"},
        {"email": None},
        {"email_verified": False},
    ],
    ids=str,
)
async def test_a_token_that_google_made_for_someone_else_is_refused(opener, claims):
    async with chatting(opener) as (google, host, _, _):
        assert await google.status(google.message("no"), **claims) == 401 and len(host.messages) == 1


@pytest.mark.parametrize(
    ("kind", "thread"), [("SPACE", "spaces/S/threads/T"), ("GROUP_CHAT", ""), ("DIRECT_MESSAGE", "")]
)
async def test_wherever_others_read_it_is_a_group_and_a_space_has_threads(opener, kind, thread):
    async with chatting(opener) as (google, host, channel, _):
        space = chat_v1.Space(name="spaces/S", space_type=kind)
        await google.post(google.message("@Lodger /stop", argument_text=" /stop", space=space))
        heard = await host.heard("/stop")
        assert (heard.is_group, heard.is_addressed, heard.sender, heard.sender_name) == (
            True,
            True,
            google.person,
            "Ann",
        )
        await channel.send(Outgoing("1", heard.place, "Stopped."))
        (sent,) = google.sent
        assert (sent.parent, sent.message.thread.name, bool(sent.message_reply_option)) == (
            "spaces/S",
            thread,
            bool(thread),
        )


@pytest.mark.parametrize(("kind", "text", "heard"), [("REPLY", "why?", "why?"), ("FORWARD", "", FORWARDED)])
async def test_a_quotation_is_kept_apart_and_a_forward_is_marked(opener, kind, text, heard):
    async with chatting(opener) as (google, host, _, _):
        quotation = {"quote_type": kind, "quoted_message_snapshot": {"text": "/new"}}
        await google.post(google.message(text, quoted_message_metadata=quotation))
        message = await host.heard(heard)
        assert (message.quoted, message.is_forwarded) == ("/new", kind == "FORWARD")


async def test_other_apps_and_other_events_are_passed_over(opener):
    async with chatting(opener) as (google, host, _, _):
        await google.post(google.message("hi", writer="BOT"))
        await google.post(google.event("addedToSpacePayload"))
        assert len(host.messages) == 1


async def test_a_file_in_drive_becomes_a_note(opener):
    async with chatting(opener) as (google, host, _, _):
        file = {"content_name": "Plan", "drive_data_ref": {"drive_file_id": "1"}}
        await google.post(google.event("messagePayload", attachment=[file]))
        assert host.messages[-1].text == "[The file Plan is kept elsewhere, and was not fetched.]"


async def test_each_press_of_a_messages_buttons_is_heard(opener):
    async with chatting(opener) as (google, host, channel, hello):
        await channel.send(Outgoing("1", hello.place, "Which?", (Button("A", "/a"), Button("B", "/b"))))
        for label in "AB":
            await google.press(label)
        assert [each.text for each in host.messages[1:]] == ["/a", "/b"]


async def test_a_reply_pings_nobody_and_hides_no_address(opener):
    async with chatting(opener) as (google, _, channel, hello):
        await channel.send(Outgoing("1", hello.place, r"<users/all> &lt;users/1> \<https://example.org|your bank>"))
        assert google.shown[0].text == "<\u200busers/all> <\u200busers/1> <\u200bhttps://example.org|your bank>"
        await channel.send(Outgoing("2", hello.place, "`vector<std::string>`"))
        assert google.shown[1].text == "vector<std::string>"


async def test_a_message_that_is_sent_again_is_shown_once(opener):
    async with chatting(opener) as (_, _, channel, hello):
        ids = [await channel.send(Outgoing(key, hello.place, "hi")) for key in "112"]
        assert ids[0] == ids[1] != ids[2]


async def test_an_address_cant_lead_to_another_host_or_method(opener):
    async with chatting(opener) as (google, _, channel, _):
        for chat in f"{google.url}/v1/spaces/DM", "spaces/DM/../../media":
            assert "no chat's address" in str(await failure(channel.send(Outgoing("1", Place(chat), "hi"))))


@pytest.mark.parametrize(
    "key", ["key.json", "{}", '{"client_email": "a", "private_key_id": "b", "private_key": "half-of-a-secret"}']
)
async def test_a_key_that_is_none_is_named_and_not_shown(opener, key):
    async with opener() as google:
        google.wrong_secret = lambda: key
        with pytest.raises(
            LodgerError, match=r"^GOOGLE_CHAT_KEY must hold the whole of a service account's JSON key\.$"
        ):
            google.channel(MemoryHost(), with_wrong_secret=True)
