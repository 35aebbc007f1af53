"""Tokens, hosts, origins and limits."""

import asyncio
import hmac
import json
import socket
import tracemalloc
from contextlib import AsyncExitStack

import pytest
from support.chat_server import say
from support.http_api import TOKEN, Client, api_of, frames, refusal, until

from lodger.core.errors import UsageError
from lodger.profile.dotenv import read_dotenv
from lodger.profile.profile import Profile
from lodger.service.service import Service
from lodger.web.guard import MAX_FAILED_LOGINS, MAX_LARGE_BODIES, MAX_STREAMS
from lodger.web.server import serving
from lodger.web.table import ROUTES

OPEN = {"/health", "/hooks/{name}", "/", "/static/{path:path}"}


async def test_every_route_that_holds_anything_needs_a_token(lodger):
    async with api_of(lodger) as api:
        stranger = api.client()
        answers = {route.path: await stranger.request(route.method, route.path) for route in ROUTES}
        assert {path for path, each in answers.items() if each.status_code != 401} == OPEN
        assert answers["/v1/models"].json()["error"]["type"] == "authentication_error"
        assert answers["/health"].json() == {"status": "ok"}
        assert (await stranger.head("/health")).status_code == 200
        await api.service.drain()
        draining = await stranger.get("/health")
        assert (draining.status_code, draining.json()) == (503, {"status": "draining"})


async def test_the_command_makes_a_token_and_never_logs_it(lodger):
    with lodger.start("serve", "--port", "0") as process:
        try:
            logged = []
            while not logged or logged[-1]["event"] != "listening":
                logged.append(json.loads(process.stderr.readline()))
            token = read_dotenv(lodger.home / ".env")["LODGER_TOKEN"]
            headers = {"authorization": f"Bearer {token}"}
            async with Client(base_url=logged[-1]["url"], headers=headers, trust_env=False, timeout=60) as client:
                assert await client.items("/api/sessions") == []
        finally:
            process.terminate()
        assert token not in str(logged) + process.stderr.read().decode()
    assert process.returncode == 0


@pytest.mark.parametrize("value", ["", "short"])
async def test_a_named_token_must_be_sound(lodger, monkeypatch, value):
    lodger.configure('[server]\ntoken_env = "DOOR"')
    monkeypatch.setenv("DOOR", value)
    with pytest.raises(UsageError, match="DOOR must hold"):
        async with serving(Service(Profile()), "127.0.0.1", 0):
            pass


async def test_a_taken_port_is_named(lodger):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UsageError, match=f"port {port}: Address already in use"):
            async with serving(Service(Profile()), "127.0.0.1", port):
                pass


async def test_the_token_follows_the_settings_and_the_old_ones_stream_ends(lodger):
    dotenv, new = lodger.home / ".env", "another-token-0123456789"
    async with api_of(lodger) as api, api.owner.stream("GET", f"{await api.owner.session()}/stream") as stream:
        dotenv.write_text(dotenv.read_text().replace(TOKEN, new))
        assert await stream.aread() == b""
        assert (await api.owner.get("/v1/models")).status_code == 401
        assert (await api.client(new).get("/v1/models")).status_code == 200
        dotenv.write_text(dotenv.read_text().replace(new, "short"))
        await api.service.reload()
        assert [(await api.client(each).get("/v1/models")).status_code for each in (new, "short")] == [401, 401]


async def test_the_token_changes_while_the_other_settings_are_refused(lodger):
    dotenv, new = lodger.home / ".env", "another-token-0123456789"
    async with api_of(lodger) as api:
        lodger.configure("[server]\nprot = 1")
        dotenv.write_text(dotenv.read_text().replace(TOKEN, new))
        await api.service.reload()
        assert [(await api.client(each).get("/v1/models")).status_code for each in (TOKEN, new)] == [401, 200]
        dotenv.write_text("")
        assert (await api.client(new).get("/v1/models")).status_code == 401 and dotenv.read_text() == ""


async def test_a_client_with_an_old_token_bars_nobody(lodger):
    dotenv, new = lodger.home / ".env", "another-token-0123456789"
    async with api_of(lodger) as api:
        await api.owner.read("/api/jobs")
        dotenv.write_text(dotenv.read_text().replace(TOKEN, new))
        for stale in api.owner, api.client("from-before-the-start"):
            assert {(await stale.get("/api/jobs")).status_code for _ in range(2 * MAX_FAILED_LOGINS)} == {401}
        assert await api.client(new).items("/api/jobs") == []


async def test_hosts_and_origins(lodger):
    lodger.configure('[server]\nallow_hosts = ["agent.example"]\nallow_origins = ["https://app.example"]')
    async with api_of(lodger) as api:

        async def statuses(header, *values):
            return {(await api.owner.get("/v1/models", headers={header: each})).status_code for each in values}

        assert await statuses("host", "localhost:1", "[::1]:80", "Agent.Example", "agent.example:443") == {200}
        assert await statuses("host", "other.example", "localhost.example", "192.0.2.1", "a@localhost", "") == {403}
        assert await statuses("origin", api.url, "https://app.example") == {200}
        assert await statuses("origin", "null", "http://app.example", "http://127.0.0.1:1") == {403}
        asking = {"origin": "https://app.example", "access-control-request-headers": "authorization, x-mine"}
        preflight = await api.client().options("/api/sessions", headers=asking)
        assert preflight.status_code == 204
        assert preflight.headers["access-control-allow-headers"] == "authorization, x-mine"
        refused = await api.client().get("/api/sessions", headers=asking)
        assert refused.headers["access-control-allow-origin"] == "https://app.example"


async def test_requests_are_counted_by_person(lodger):
    async with api_of(lodger.configure("[server]\nrequests_per_minute = 2")) as api:
        member = await api.person()
        answers = [await member.get("/api/jobs") for _ in range(3)]
        assert [each.status_code for each in answers] == [200, 200, 429]
        assert 0 < int(answers[-1].headers["retry-after"]) <= 30
        assert await api.owner.items("/api/jobs") == []
        assert [(await api.client().post("/hooks/none")).status_code for _ in range(3)] == [404, 404, 429]


async def test_wrong_tokens_bar_an_address_but_not_those_already_in(lodger):
    async with api_of(lodger) as api:
        await api.owner.read("/api/jobs")
        newcomer = await api.person()
        statuses = [(await api.client(f"wrong-{n}").get("/api/jobs")).status_code for n in range(2 * MAX_FAILED_LOGINS)]
        assert set(statuses[:MAX_FAILED_LOGINS]) == {401} and statuses[-1] == 429
        assert refusal(await newcomer.get("/api/jobs")) == (429, "rate_limited")
        assert await api.owner.items("/api/jobs") == []


async def test_streams_are_limited_and_given_back(lodger):
    async with api_of(lodger) as api:
        member = await api.person()
        path = f"{await member.session()}/stream"

        async def opens():
            async with member.stream("GET", path) as response:
                return response.status_code == 200

        async with AsyncExitStack() as streams:
            for _ in range(MAX_STREAMS):
                await streams.enter_async_context(member.stream("GET", path))
            assert not await opens()
        await until(opens)


async def test_bodies_are_limited_also_in_chunks(lodger):
    async def chunks():
        for _ in range(11):
            yield b" " * 100_000

    async with api_of(lodger) as api:
        for path in "/api/sessions", "/hooks/any":
            assert refusal(await api.owner.post(path, content=b" " * 1_000_001)) == (413, "too_large")
            assert refusal(await api.owner.post(path, content=chunks())) == (413, "too_large")


@pytest.mark.parametrize(
    ("path", "start", "item", "status"),
    [
        ("/api/sessions/any/messages", b'{"text": "cut \\ud83d", "x": [', b"{}", 400),
        ("/api/sessions/any/messages", b'{"images": [', b'{"data":""}', 413),
        ("/v1/chat/completions", b'{"messages": [], "tools": [', b"{}", 400),
        ("/v1/chat/completions", b'{"messages": [], "tool_choice": [', b"{}", 400),
        ("/v1/responses", b'{"input": "a", "conversation": [', b"{}", 400),
        ("/v1/responses", b'{"input": [', b'{"role":"user"}', 413),
    ],
)
async def test_a_body_of_many_small_things_takes_little_memory(lodger, path, start, item, status):
    body = start + b",".join([item] * (4_000_000 // len(item))) + b"]}"
    async with api_of(lodger) as api:
        tracemalloc.start()
        try:
            assert (await api.owner.post(path, content=body)).status_code == status
            assert tracemalloc.get_traced_memory()[1] < 6 * len(body)
        finally:
            tracemalloc.stop()


async def test_large_bodies_are_limited_by_person_and_given_back(lodger):
    padding, go_on = b" " * 1_100_000, asyncio.Event()

    async def slowly():
        yield padding
        await go_on.wait()

    async with api_of(lodger) as api:
        member, path = await api.person(), "/v1/responses"
        posts = [asyncio.create_task(member.post(path, content=slowly())) for _ in range(MAX_LARGE_BODIES + 1)]

        async def is_refused(client, body):
            return (await client.post(path, content=body)).status_code == 429

        await until(lambda: 'status="429"' in api.service.metrics.text({}))
        assert not await is_refused(member, b" ") and not await is_refused(api.owner, padding)
        go_on.set()
        assert sorted(each.status_code for each in await asyncio.gather(*posts)) == [400] * MAX_LARGE_BODIES + [429]
        assert not await is_refused(member, padding)


async def test_a_connection_that_says_nothing_is_dropped(lodger, monkeypatch):
    monkeypatch.setattr("lodger.web.server._STALL_SECONDS", 0.1)
    async with api_of(lodger) as api:
        reader, writer = await asyncio.open_connection("127.0.0.1", api.owner.base_url.port)
        assert await asyncio.wait_for(reader.read(), 30) == b""
        writer.close()


async def test_the_end_closes_open_streams_cleanly(lodger):
    async with api_of(lodger) as api, AsyncExitStack() as later:
        async with serving(api.service, "127.0.0.1", 0) as url:
            stream = await later.enter_async_context(
                api.owner.stream("GET", f"{url}{await api.owner.session()}/stream")
            )
        assert [each async for each in frames(stream)] == []


async def test_a_signed_hook_needs_no_token_and_no_known_host(lodger, monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", secret := "a-secret-for-hooks")
    lodger.configure('[channels.ci]\nkind = "webhook"').will(say("Noted."))
    body = b'{"build": "went green"}'
    headers = {
        "host": "public.example",
        "x-hub-signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}",
    }
    async with api_of(lodger) as api:
        assert refusal(await api.client().post("/hooks/ci", content=body)) == (401, "hook_refused")
        assert (await api.client().post("/hooks/ci", content=body, headers=headers)).status_code == 202
        await until(lambda: lodger.server.requests)
    assert "went green" in str(lodger.said)


async def test_strangers_at_the_same_address_do_not_shut_out_a_platform(lodger, monkeypatch):
    monkeypatch.setenv("WEBHOOK_SECRET", secret := "a-secret-for-hooks")
    lodger.configure('[server]\nrequests_per_minute = 2\n[channels.ci]\nkind = "webhook"\nevents = ["none"]')

    async def status(key, body=b"{}"):
        headers = {"x-hub-signature-256": f"sha256={hmac.new(key.encode(), body, 'sha256').hexdigest()}"}
        return (await api.client().post("/hooks/ci", content=body, headers=headers)).status_code

    async with api_of(lodger) as api:
        assert [await status(secret) for _ in range(3)] == [202, 202, 202]
        assert [await status("wrong") for _ in range(3)] == [401, 401, 429]
        assert [await status(secret), await status(secret, b"{}".ljust(100_000))] == [202, 429]
