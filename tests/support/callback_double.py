"""What the doubles of platforms that call /hooks/NAME share, and what each such channel must do."""

import asyncio
import itertools
import json
import re
from functools import cache
from pathlib import Path

import httpx2
import jwt
import pytest
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from jwt.algorithms import RSAAlgorithm
from msgspec.structs import replace
from support.socket_double import SocketDouble

from lodger.service.channels import make_channel
from lodger.service.channels.channel import MAX_ATTACHMENT_BYTES, Attachment, Callback, ChannelError, Outgoing
from lodger.testing.channels import ChannelConformance, chatting

PICTURE = Attachment("a.png", "image/png", b"\x89PNG")


@cache
def private_key(name):
    return rsa.generate_private_key(65537, 2048)


def pem(name):
    return private_key(name).private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


def published(name):
    return RSAAlgorithm.to_jwk(private_key(name).public_key(), as_dict=True) | {"kid": name, "use": "sig"}


def without_light_marks(text):
    """As WhatsApp and Google Chat show it."""
    return re.sub(r"(?s)```(.+?)```|`([^`\n]+)`|([*_~])([^\n]+?)\3", lambda m: m[1] or m[2] or m[4], text)


async def failure(sending):
    with pytest.raises(ChannelError) as caught:
        await sending
    return caught.value


class CallbackDouble(SocketDouble):
    """A subclass has a `kind`, `settings()`, `variables`, `routes()`, and these, which make a request's body:

    `message(text, attachment=None)`, `pressing(command)` and `in_group(text, mention)`. `signed(body, is_forged)`
    makes that a `Callback`, which `vet` has the SDK accept. `sending` is how the path for a new message ends.
    """

    keeps_missed = False
    secret = ""  # the variable whose wrong value `check` must find

    def __init__(self):
        super().__init__()
        self.shown = []
        self.sent = []  # the bodies
        self.buttons = {}  # the latest message's commands, by label
        self.files = {}
        self.hook = None  # the address of a real service, which is then called in place of a channel
        self.ids = itertools.count(1)
        self._channel = None
        self._missed = []

    def channel(self, host, *, with_wrong_secret=False, **settings):
        variables = self.variables | ({self.secret: self.wrong_secret()} if with_wrong_secret else {})
        channel = make_channel(self.kind, self.settings() | settings, variables, Path("config.toml"), host)
        listen, close = channel.listen, channel.close

        async def come():
            while self._missed:
                await self.post(self._missed.pop(0))
            await listen()

        async def go():
            self._channel = None
            await close()

        channel.listen, channel.close, self._channel = come, go, channel
        return channel

    def wrong_secret(self):
        return "a-wrong-secret"

    def keep(self, attachment):
        self.files[id := str(next(self.ids))] = attachment
        return id

    def file(self, request):
        if not (file := self.files.get(request.match_info["id"])):
            raise web.HTTPNotFound
        return web.Response(body=file.data, content_type=file.media_type)

    async def call(self, callback):
        """Gives the status, the text and the media type."""
        if not self.hook:
            receipt = await self._channel.hear(callback)
            return receipt.status, receipt.text, receipt.media_type
        async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
            url = f"{self.hook}?{callback.query}".rstrip("?")
            answer = await http.request(callback.method, url, headers=callback.headers, content=callback.body)
        return answer.status_code, answer.text, answer.headers["content-type"].partition(";")[0]

    async def status(self, body, **how):
        return (await self.call(self.signed(encoded(body), **how)))[0]

    async def post(self, body):
        """Twice, if the first try meets a server error."""
        if not (self.hook or self._channel):
            self._missed += [body] * self.keeps_missed
            return
        await self.vet(callback := self.signed(encoded(body)))
        if (answer := await self.call(callback))[0] >= 500:
            answer = await self.call(callback)
        assert answer == self.acknowledgement

    async def say(self, text, attachment=None):
        await self.post(self.message(text, attachment))

    async def impersonate(self, text):
        assert await self.status(self.message(text), is_forged=True) == 401

    async def say_in_group(self, text, *, mention):
        await self.post(self.in_group(text, mention))

    async def press(self, label):
        await self.post(self.pressing(self.buttons[label]))

    async def seen(self):
        return self.shown

    @web.middleware
    async def _intercept(self, request, handler):
        self.sockets[request.transport] = request.transport
        try:
            return await super()._intercept(request, handler)
        except web.HTTPException:
            raise
        except Exception as error:  # as when the SDK can't read what was sent
            self.broken_rules.append(repr(error))
            raise


def encoded(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


class CallbackConformance(ChannelConformance):
    async def test_a_signature_that_is_missing_or_odd_is_refused(self, opener):
        async with chatting(opener) as (platform, host, _, _):
            good = platform.signed(encoded(platform.message("forged")))
            given = good.headers[platform.signature_header]
            odd = ["", "é\udc80", given[:-8], f"{given}AAAA", "Bearer ", "Bearer é\udc80.a.b", "Bearer e30.e30.AA"]
            for headers in [{}, *({platform.signature_header: each} for each in odd)]:
                assert (await platform.call(replace(good, headers=headers)))[0] == 401
            assert (await platform.call(Callback({}, b"\xff\xfe=%ff")))[0] == 401
            assert (await platform.call(replace(good, method="GET")))[0] in (401, 405)
            assert len(host.messages) == 1

    @pytest.mark.parametrize("body", [b"", b"[]", b"{}", b'{"a": "\xff"}', b'{"a":' + b"[" * 100_000], ids=range(5))
    async def test_a_signed_body_that_makes_no_sense_is_no_message(self, opener, body):
        async with chatting(opener) as (platform, host, _, _):
            assert await platform.status(body) == platform.status_of_nonsense
            assert len(host.messages) == 1

    async def test_it_acknowledges_only_what_is_stored_and_a_replay_is_the_same_message(self, opener):
        async with chatting(opener) as (platform, host, _, _):
            body, host.refusals = platform.message("once"), 1
            assert [await platform.status(body) for _ in range(3)] == [503, 200, 200]
            assert [each.text for each in host.messages] == ["hello", "once"]

    @pytest.mark.parametrize(
        ("status", "kind", "wait"), [(429, "retry", 7), (500, "unknown", 0), (400, "fatal", 0), (None, "unknown", 0)]
    )
    async def test_a_failure_says_whether_to_try_again(self, opener, status, kind, wait):
        async with chatting(opener) as (platform, _, channel, hello):
            await channel.send(Outgoing("0", hello.place, "first"))
            said = " ".join(channel.secrets)
            platform.fail(
                platform.sending, status and web.Response(status=status, text=said, headers={"Retry-After": "7"})
            )
            error = await failure(channel.send(Outgoing("1", hello.place, "hi")))
            assert (error.kind, error.retry_after) == (kind, wait)
            assert not any(secret[:40] in str(error) for secret in channel.secrets)

    async def test_a_file_that_is_too_large_or_gone_becomes_a_note(self, opener):
        async with chatting(opener) as (platform, host, _, _):
            await platform.say("", Attachment("a.png", "image/png", bytes(MAX_ATTACHMENT_BYTES + 1)))
            assert "is too large" in host.messages[-1].text
            body = platform.message("", PICTURE)
            platform.files.clear()
            await platform.post(body)
            assert "could not be fetched" in host.messages[-1].text and not host.files_beyond(0)


class BearerConformance(CallbackConformance):
    """For a double whose `signed` takes `key` and claims, which has `keys` at /keys, and whose tokens are `granted`."""

    @pytest.fixture
    def clock(self, monkeypatch):
        now = [0.0]
        monkeypatch.setattr("lodger.service.channels.shared.published_keys.monotonic", lambda: now[0])
        return now

    @pytest.mark.parametrize(
        "claims",
        [{"iss": "https://example.org"}, {"iss": None}, {"aud": "another"}, {"aud": None}, {"exp": 1}, {"exp": None}],
        ids=str,
    )
    async def test_a_token_must_be_from_the_issuer_for_us_and_in_date(self, opener, claims):
        async with chatting(opener) as (platform, host, _, _):
            assert await platform.status(platform.message("no"), **claims) == 401
            assert len(host.messages) == 1

    async def test_a_token_does_not_choose_how_it_is_checked(self, opener):
        async with chatting(opener) as (platform, _, _, _):
            good = platform.signed(encoded(platform.message("no")))
            claims = jwt.decode(good.headers["authorization"].split()[1], options={"verify_signature": False})
            for algorithm, key in ("none", None), ("HS256", published("first")["n"]):
                token = jwt.encode(claims, key, algorithm, {"kid": "first"})
                assert (await platform.call(replace(good, headers={"authorization": f"Bearer {token}"})))[0] == 401

    async def test_keys_are_followed_as_they_change_but_not_at_a_strangers_will(self, opener, clock):
        async with chatting(opener) as (platform, _, _, _):
            platform.keys = [published("second")]
            statuses = await asyncio.gather(*(platform.status(platform.message("a"), key="second") for _ in range(9)))
            assert (set(statuses), platform.count("/keys")) == ({401}, 1)
            clock[0] += 60
            assert await platform.status(platform.message("b"), key="second") == 200
            platform.keys = []
            clock[0] += 4_000
            assert await platform.status(platform.message("c"), key="second") == 401

    async def test_without_fresh_keys_the_platform_is_asked_to_come_again(self, opener, clock, caplog):
        async with chatting(opener) as (platform, _, _, _):
            clock[0] += 4_000
            platform.fail("/keys", web.Response(status=500))
            assert [await platform.status(platform.message("a")) for _ in range(2)] == [503, 503]
            assert "can't be fetched" in caplog.text
            clock[0] += 60
            assert await platform.status(platform.message("a")) == 200

    async def test_an_access_token_is_kept_until_it_is_refused(self, opener):
        async with chatting(opener) as (platform, _, channel, hello):
            for key in "12":
                await channel.send(Outgoing(key, hello.place, "hi"))
            assert platform.count("/token") == 1
            platform.granted.clear()
            message = Outgoing("3", hello.place, "hi")
            errors = await asyncio.gather(*(failure(channel.send(message)) for _ in range(2)))
            assert [each.kind for each in errors] == ["retry", "retry"]
            await channel.send(message)
            for kind in "retry", "fatal":
                platform.fail(platform.sending, web.Response(status=401))
                assert (await failure(channel.send(message))).kind == kind
