import asyncio

import pytest
from support.callback_double import PICTURE, CallbackConformance, failure
from support.dialogue import Dialogue
from support.socket_double import SocketDouble
from support.twilio_double import ACCOUNT, NUMBER, PUBLIC_URL, TOKEN, TwilioDouble
from twilio.rest import Client

from lodger.service.channels.channel import Outgoing
from lodger.testing.channels import MemoryHost, chatting, listening


@pytest.fixture
def opener():
    return TwilioDouble.serving


class TestSms(CallbackConformance):
    pass


async def test_it_asks_what_twilios_own_client_asks(opener):
    async with chatting(opener) as (twilio, _, channel, hello):
        await channel.check()
        await channel.send(Outgoing("1", hello.place, "a+b & To=c 🙂"))
        client = Client(ACCOUNT, TOKEN)
        client.api.base_url = twilio.url
        (owned,) = await asyncio.to_thread(client.incoming_phone_numbers.list, phone_number=NUMBER)
        await asyncio.to_thread(client.messages.create, twilio.person, from_=owned.phone_number, body="a+b & To=c 🙂")
        assert twilio.sent[0] == twilio.sent[1] and twilio.requests[:2] == twilio.requests[2:]


@pytest.mark.parametrize(
    ("public_url", "signed_url", "status"),
    [
        (PUBLIC_URL, "https://lodger.example.org:443/hooks/sms", 200),
        ("https://lodger.example.org:8443/hooks/sms", PUBLIC_URL, 200),
        (f"{PUBLIC_URL}?a=b%20c#rc=3&rp=all", PUBLIC_URL, 200),
        (PUBLIC_URL, "https://lodger.example.org/hooks/other", 401),
        (PUBLIC_URL, "http://lodger.example.org/hooks/sms", 401),
    ],
)
async def test_the_signature_covers_the_public_address(opener, public_url, signed_url, status):
    async with opener() as twilio, listening(twilio.channel(MemoryHost(), public_url=public_url)):
        twilio.query = "a=b%20c"
        assert await twilio.status(twilio.message("hi"), url=signed_url) == status


async def test_only_a_phones_message_to_our_number_is_heard(opener):
    async with chatting(opener) as (twilio, host, _, _):
        await twilio.post(twilio.message("hi", To="+15550100009"))
        await twilio.post(twilio.message("hi", From="BANK"))
        await twilio.post(twilio.message("", From=NUMBER, To=twilio.person, MessageStatus="delivered"))
        assert len(host.messages) == 1


async def test_a_number_that_is_not_the_accounts_is_named(opener):
    async with opener() as twilio, listening(twilio.channel(MemoryHost(), number="+15550100009")) as channel:
        assert "has no number +15550100009" in str(await failure(channel.check()))


async def test_files_come_only_from_twilio_and_its_stores(opener):
    async with chatting(opener) as (twilio, host, _, _), SocketDouble.serving() as other:
        await twilio.post(twilio.message("", PICTURE, MediaUrl0=other.url))
        twilio.mirror = other.url
        await twilio.say("", PICTURE)
        assert ["[The file file.png" in each.text for each in host.messages[1:]] == [True, True]
        assert not other.requests


async def test_setup_makes_no_owner_and_says_why(opener, lodger):
    def set_up():
        with Dialogue([*lodger.program, "setup", "sms"], lodger.project, {}) as talk:
            talk.answer("Account SID", ACCOUNT).answer("Auth token", TOKEN).answer("Twilio number", NUMBER)
            talk.answer("you gave Twilio", PUBLIC_URL).expect("can be faked").expect("approve CODE\r\n")
            assert talk.end() == 0

    async with opener() as twilio:
        lodger.configure(f'[channels.sms]\nbase_url = "{twilio.url}"')
        await asyncio.to_thread(set_up)
    settings = (lodger.home / "config.toml").read_text()
    assert NUMBER in settings and "owners" not in settings
