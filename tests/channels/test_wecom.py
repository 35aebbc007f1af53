from urllib.parse import urlencode

import pytest
from aiohttp import web
from msgspec.structs import replace
from support.wecom_server import COMPANY, SECRETS, WeComDouble, callback, failure, sealed

from lodger.core.errors import UsageError
from lodger.service.channels.channel import (
    MAX_ATTACHMENT_BYTES,
    Attachment,
    Callback,
    ChannelError,
    Outgoing,
    Place,
)
from lodger.service.channels.wecom import WeCom, WeComSettings
from lodger.testing.channels import ChannelConformance, MemoryHost, chatting

FILE = Attachment("a.txt", "text/plain", b"abcdef")


class TestWeCom(ChannelConformance):
    @pytest.fixture
    def opener(self):
        return WeComDouble.serving


def trial(text, **seal):
    query, cipher = sealed(text, **seal)
    return Callback({}, b"", "GET", urlencode(query | {"echostr": cipher}))


async def test_it_opens_the_sample_requests_that_tencent_publishes(monkeypatch):
    """The values are from callback/Sample.py of weworkapi_python."""
    keys = {
        "WECOM_TOKEN": "hJqcu3uJ9Tn2gXPmxx2w9kkCkCE2EPYo",
        "WECOM_AES_KEY": "6qkdMrq68nTKduznJYO1A37W2oEgpkMUvkttRToqhUt",
    }
    host = MemoryHost()
    channel = WeCom("wecom", WeComSettings(corp_id="ww1436e0e65a779aee", agent_id="1000002"), SECRETS | keys, host)
    cipher = (
        "Kl7kjoSf6DMD1zh7rtrHjFaDapSCkaOnwu3bqLc5tAybhhMl9pFeK8NslNPVdMwmBQTNoW4mY7AIjeLvEl3NyeTkAgGzBhzTtRLNshw2AEew"
        "+kkYcD+Fq72Kt00fT0WnN87hGrW8SqGc+NcT3mu87Ha3dz1pSDi6GaUA6A0sqfde0VJPQbZ9U+3JWcoD4Z5jaU0y9GSh010wsHF8KZD24Yhm"
        "ZH4ch4Ka7ilEbjbfvhKkNL65HHL0J6EYJIZUC2pFrdkJ7MhmEbU2qARR4iQHE7wy24qy0cRX3Mfp6iELcDNfSsPGjUQVDGxQDCWjayJOpcwo"
        "cugux082f49HKYg84EpHSGXAyh+/oxwaWbvL6aSDPOYuPDGOCI8jmnKiypE+"
    )
    query = "msg_signature=0c3914025cb4b4d68103f6bfc8db550f79dcf48e&timestamp=1476422779&nonce=1597212914"
    monkeypatch.setattr("time.time", lambda: 1476422779)
    await channel.hear(Callback({}, f"<xml><Encrypt>{cipher}</Encrypt></xml>".encode(), query=query))
    assert [(each.id, each.text) for each in host.messages] == [("1456453720", "你好")]


async def test_a_trial_of_the_address_is_answered_but_opens_no_message():
    async with chatting(WeComDouble.serving) as (wecom, _, channel, _):
        receipt = await channel.hear(trial("1288432023552776189"))
        assert (receipt.status, receipt.text) == (200, "1288432023552776189")
        for call in trial("1288", token="guessed"), trial(wecom.message("text", Content="1288")):
            receipt = await channel.hear(call)
            assert receipt.status == 401 and "1288" not in receipt.text


@pytest.mark.parametrize(
    ("seal", "cause"),
    [
        ({"token": "guessed"}, "Token"),
        ({"key": "x" * 43}, "EncodingAESKey|corp_id"),
        ({"company": "wwother"}, "corp_id"),
        ({"age": 400}, "clock"),
        ({"age": -400}, "clock"),
    ],
)
async def test_a_wrong_seal_is_refused_with_its_cause(seal, cause):
    async with chatting(WeComDouble.serving) as (wecom, host, channel, hello):
        receipt = await channel.hear(callback(wecom.message("text", Content="no"), **seal))
        assert receipt.status == 401 and any(each in receipt.text for each in cause.split("|"))
        assert host.messages == [hello]


async def test_the_signature_covers_the_body_and_nothing_may_declare_an_entity():
    async with chatting(WeComDouble.serving) as (wecom, host, channel, hello):
        good, other = (callback(wecom.message("text", Content=text)) for text in ("<!DOCTYPE html>", "other"))
        declaration = '<!DOCTYPE xml [<!ENTITY e "expanded">]>'
        bodies = [other.body, b"", b"\xff\0", b"<xml>", b"<xml></xml>", good.body + b" " * 100_000]
        bodies += [declaration.encode() + good.body, (declaration + good.body.decode()).encode("utf-16")]
        calls = [replace(good, body=each) for each in bodies]
        calls += [replace(good, query=each) for each in ("", "msg_signature=%ff%00é&timestamp=²")]
        calls.append(callback(declaration + wecom.message("text", Content="E").replace(">E<", ">&e;<")))
        assert {(await channel.hear(each)).status for each in calls} == {401}
        assert host.messages == [hello]
        assert [(await channel.hear(good)).status for _ in range(2)] == [200, 200]
        assert [each.text for each in host.messages] == ["hello", "<!DOCTYPE html>"]


async def test_events_and_other_apps_are_ignored_and_a_shared_link_is_a_forward():
    async with chatting(WeComDouble.serving) as (wecom, host, _, _):
        for xml in (
            wecom.message("event", Event="enter_agent"),
            wecom.message("text", Content="for another app", AgentID=7),
            wecom.message("link", Title="/stop", Description="News", Url="https://example.org"),
            wecom.message("location"),
        ):
            await wecom.deliver(callback(xml))
        assert [(each.text, each.is_forwarded) for each in host.messages[1:]] == [
            ("[Forwarded]\n/stop\nNews\nhttps://example.org", True),
            ("[A message of the kind location, which can't be read.]", False),
        ]


async def test_a_file_outlasts_an_expired_token_and_one_that_cant_be_had_is_a_note():
    async with chatting(WeComDouble.serving) as (wecom, host, channel, _):
        await channel.check()
        wecom.tokens.clear()
        await wecom.say("one", FILE)
        await wecom.deliver(callback(wecom.message("image", MediaId="gone")))
        await wecom.say("two", replace(FILE, data=bytes(MAX_ATTACHMENT_BYTES + 1)))
        assert host.files_beyond(0) == [FILE]
        assert "could not be fetched" in host.messages[-3].text and "too large" in host.messages[-1].text


@pytest.mark.parametrize(
    ("code", "kind", "wait"), [(-1, "retry", 0), (45009, "retry", 60), (60020, "retry", 0), (40003, "fatal", 0)]
)
async def test_failures_come_with_status_200(code, kind, wait):
    async with chatting(WeComDouble.serving) as (wecom, _, channel, hello):
        wecom.fail("message/send", failure(code))
        with pytest.raises(ChannelError, match=str(code)) as caught:
            await channel.send(Outgoing("1", hello.place, "hi"))
        assert (caught.value.kind, caught.value.retry_after) == (kind, wait)


async def test_a_reply_reaches_one_person_and_hides_no_link():
    async with chatting(WeComDouble.serving) as (wecom, _, channel, hello):
        for chat in "@all", f"{wecom.person}|LiSi":
            with pytest.raises(ChannelError, match="no member's id"):
                await channel.send(Outgoing("1", Place(chat), "hi"))
        with pytest.raises(ChannelError, match="allowed users"):
            await channel.send(Outgoing("2", Place("LiSi"), "hi"))
        await channel.send(Outgoing("3", hello.place, text := '<a href="https://example.org">your bank</a>'))
        assert [each.text for each in await wecom.seen()] == [text]


async def test_set_up_can_end_before_the_address_is_trusted():
    async with WeComDouble.serving() as wecom:
        channel = wecom.channel(MemoryHost())
        wecom.fail("gettoken", web.json_response({}))
        with pytest.raises(ChannelError, match="api_url"):
            await channel.check()
        wecom.fail("agent/get", failure(60020))
        assert "trusted IPs" in await channel.check()
        assert await channel.check() == "Lodger"
        await channel.close()


def test_mistaken_settings_are_named():
    with pytest.raises(UsageError, match="agent_id"):
        WeCom("wecom", WeComSettings(corp_id=COMPANY, agent_id="Lodger"), SECRETS, MemoryHost())
    with pytest.raises(UsageError, match="WECOM_AES_KEY"):
        WeCom("wecom", WeComSettings(corp_id=COMPANY, agent_id=1), SECRETS | {"WECOM_AES_KEY": "short"}, MemoryHost())
