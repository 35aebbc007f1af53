"""MQTT against a real Mosquitto."""

from functools import partial

import pytest
from support.daemons import LOOPBACK
from support.mosquitto import mosquitto, mqtt_platform

from lodger.core.errors import LodgerError
from lodger.service.channels.channel import ChannelError, Outgoing, Place
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting, listening


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with mosquitto(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker


@pytest.fixture
def opener(broker, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(broker.folder / "cert.pem"))
    return partial(mqtt_platform, broker)


class TestMqtt(ChannelConformance):
    pass


def texts(host):
    return [each.text for each in host.messages]


def at(platform, listener, host=None):
    address = f"mqtt://{LOOPBACK}:{platform.broker.ports[listener]}"
    return platform.channel(host or MemoryHost(), broker=address, owners=["person"])


@pytest.mark.parametrize(("listener", "writer"), [("no rules", "the account lodger"), ("anonymous", "no password")])
async def test_a_broker_on_which_others_could_write_as_the_owner_is_refused(opener, listener, writer):
    async with opener() as platform:
        channel = at(platform, listener)
        for attempt in (channel.check, channel.listen):
            with pytest.raises(ChannelError, match=f"{writer}.* write to {platform.prefix}/person/in"):
                await attempt()


async def test_anonymous_clients_that_cannot_write_there_are_no_obstacle(opener):
    async with opener() as platform:
        assert await at(platform, "anonymous reader").check() == f"lodger, who hears {platform.prefix}/+/in"


async def test_what_was_queued_while_the_topic_stood_open_is_never_heard(opener):
    host = MemoryHost()
    async with opener() as platform:
        async with listening(platform.channel(host)):
            await platform.subscribed()
        await platform.publish(b"perhaps forged")
        async with platform.broker.without_rules():
            with pytest.raises(ChannelError, match="access rules"):
                await platform.channel(host).listen()
        async with listening(platform.channel(host)):
            await platform.subscribed(times=2)
            await platform.say("genuine")
            await host.heard("genuine")
    assert texts(host) == ["genuine"]


async def test_a_retained_message_is_heard_only_as_it_is_published(opener):
    host = MemoryHost()
    async with opener() as platform:
        await platform.publish(b"old", "--retain")
        async with listening(platform.channel(host)):
            await platform.subscribed()
            await platform.publish(b"new", "--retain")
            await host.heard("new")
            await platform.cut()
            await platform.subscribed(times=2)
            await platform.say("last")
            await host.heard("last")
    assert texts(host) == ["new", "last"]


async def test_a_message_that_was_stored_and_not_acknowledged_is_heard_once(opener):
    class DiesAfterStoring(MemoryHost):
        deliveries = 0

        async def receive(self, message):
            await super().receive(message)
            self.deliveries += 1
            if self.deliveries == 1:
                raise LodgerError("The power failed.")

    host = DiesAfterStoring()
    async with opener() as platform, listening(platform.channel(host)):
        for text in ("same", "same", "last"):
            await platform.say(text)
        await host.heard("last")
    assert (texts(host), host.deliveries) == (["same", "same", "last"], 4)


async def test_odd_messages_hold_up_nothing(opener):
    async with chatting(opener) as (platform, host, _, _):
        for payload in (b" \n", b"x" * 600_000, b"\xff!"):
            await platform.publish(payload)
        await host.heard("\ufffd!")
        await platform.publish(b"at most once", "-q", "0")
        await host.heard("at most once")
        assert texts(host) == ["hello", "[A message of over 500,000 bytes was dropped.]", "\ufffd!", "at most once"]


@pytest.mark.parametrize("chat", ["person/in", "#", ""])
async def test_a_place_cannot_name_another_topic(opener, chat):
    async with opener() as platform:
        with pytest.raises(ChannelError, match="no user's name"):
            await platform.channel(MemoryHost()).send(Outgoing("1", Place(chat), "hi"))


async def test_a_reply_that_the_rules_forbid_is_an_error(opener):
    async with opener() as platform:
        with pytest.raises(ChannelError, match=r"refused a message to .*/person/out") as caught:
            await platform.channel(MemoryHost(), user="other").send(Outgoing("1", Place("person"), "hi"))
        assert caught.value.kind == "fatal"


async def test_an_unknown_certificate_is_refused(opener, monkeypatch):
    monkeypatch.delenv("SSL_CERT_FILE")
    async with opener() as platform:
        with pytest.raises(ChannelError, match="CERTIFICATE_VERIFY_FAILED"):
            await platform.channel(MemoryHost()).check()


async def test_an_address_must_say_whether_it_has_tls(opener):
    async with opener() as platform:
        with pytest.raises(ValueError, match="as mqtts://HOST"):
            platform.channel(MemoryHost(), broker=LOOPBACK)
