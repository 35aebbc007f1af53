"""What must hold for each route in the table, including those that are added later."""

import re

import pytest
from jsonschema import Draft202012Validator
from openapi_spec_validator import validate
from support.chat_server import calls, say
from support.http_api import TOKEN, api_of, refusal

from lodger.web.table import ROUTES

PRIVATE = "kumquat"
BODIES = {
    "post_message": {"text": "Hello", "wait": True},
    "answer": {"text": "Yes"},
    "add_job": {"schedule": "3h", "prompt": "Look."},
    "complete_chat": {"messages": [{"role": "user", "content": "Hello"}]},
    "create_response": {"input": "Hello"},
    "run_command": {"line": "/usage"},
    "add_task": {"title": "Look.", "status": "backlog"},
    "comment_on_task": {"text": "Hello"},
    "log_in": {"token": TOKEN},
}
# What these reach is of all who have the owner's role.
OWNERS = ("/metrics", "/api/memory", "/api/skills", "/api/changes", "/api/tasks")


async def belongings(lodger, client):
    """Ids, by the start of the paths that take them."""
    lodger.will(calls(("write", {"path": PRIVATE, "content": PRIVATE})))
    result = await client.say(await client.session(), PRIVATE)
    job = await client.create("/api/jobs", schedule="3h", prompt=PRIVATE)
    return {
        "/api/sessions/": result["session_id"],
        "/api/approvals/": result["pending"][0]["id"],
        "/api/jobs/": job["id"],
    }


def path_of(route, id):
    name = "testing" if "skills" in route.path else "lodger"
    return route.path.replace("{path:path}", "main.js").format(id=id, name=name, of="memory")


async def with_a_task(api, ids):
    return ids | {"/api/tasks/": (await api.owner.create("/api/tasks", **BODIES["add_task"]))["id"]}


async def visit(client, route, id):
    path = path_of(route, id)
    query = {"q": PRIVATE} if path == "/api/search" else {}
    return await client.request(route.method, path, params=query, json=BODIES.get(route.handler.__name__))


@pytest.mark.parametrize(("holder", "visitor"), [("member", "member"), ("owner", "member"), ("member", "owner")])
async def test_nobody_reaches_anothers_data(lodger, holder, visitor):
    lodger.asking().server.then = say("Hello.")
    async with api_of(lodger) as api:
        holding, visiting = await api.person(holder), await api.person(visitor)
        ids = await belongings(lodger, holding)
        before = [await holding.items(path.rstrip("/")) for path in ids]
        for route in ROUTES:
            if visitor == "owner" and route.path.startswith(("/api/approvals", "/api/usage", *OWNERS)):
                continue
            if route.path.startswith(OWNERS):
                assert refusal(await visit(visiting, route, "1")) == (403, "forbidden"), route.path
            elif "{id}" in route.path:
                real = await visit(visiting, route, ids[route.path.partition("{")[0]])
                assert refusal(real) == (404, "not_found"), route.path
                assert real.text == (await visit(visiting, route, "0123456789ab")).text
            else:
                answer = await visit(visiting, route, "")
                assert answer.is_success or route.path == "/hooks/{name}", answer.text
                assert not any(each in answer.text for each in (PRIVATE, *ids.values())), route.path
        assert (await visiting.get("/metrics")).status_code == (200 if visitor == "owner" else 403)
        assert [await holding.items(path.rstrip("/")) for path in ids] == before
    assert PRIVATE not in str(lodger.server.requests[1:])


async def test_no_command_shows_a_member_anothers_data(lodger):
    lodger.asking().server.then = say("Hello.")
    async with api_of(lodger) as api:
        theirs, member = (await belongings(lodger, api.owner))["/api/sessions/"], await api.person()
        await member.say(session := await member.session(), "Hello")
        for command in await member.items(f"{session}/commands"):
            for text in "", theirs[:6], PRIVATE[:4]:
                answer = await member.post(f"{session}/commands", json={"line": f"/{command['id']} {text}"})
                assert answer.status_code < 500 and theirs not in answer.text and PRIVATE not in answer.text, command


async def test_bad_input_is_refused_with_its_cause(lodger):
    bodies = b"{", b"[]", b"\xff", b"[" * 100_000, b'{"text": 1e999, "input": 7, "messages": [1]}', b"1" * 5_000
    async with api_of(lodger.asking()) as api:
        ids = await with_a_task(api, await belongings(lodger, api.owner))
        for route in ROUTES:
            path = path_of(route, ids.get(route.path.partition("{")[0], ""))
            tries = [{"content": body} for body in bodies] if route.types.get("body") not in (None, bytes) else []
            if "query" in route.types:
                tries += [{"params": {name: "9" * 30}} for name in ("after", "limit", "offset")]
            for each in tries:
                answer = await api.owner.request(route.method, path, **each)
                assert refusal(answer) == (400, "invalid_request"), (path, answer.text)
            if "{id}" in route.path:
                assert (await visit(api.owner, route, "%00%ff%0a" * 500)).status_code == 404
        messages = f"/api/sessions/{ids['/api/sessions/']}/messages"
        for body, cause in ({"txet": "a"}, "txet"), ({"text": " "}, "empty"), ({"images": [{"data": "AA=="}]}, "PNG"):
            assert cause in (await api.owner.post(messages, json=body)).json()["error"]["message"]
        assert await api.owner.items("/api/search", q='"\0* OR (') == []
        assert refusal(await api.owner.put("/api/jobs")) == (405, "wrong_method")


async def test_the_description_is_valid_and_true(lodger):
    lodger.asking().server.then = say("Hello.")
    async with api_of(lodger) as api:
        description = await api.owner.read("/api/openapi.json")
        validate(description)
        ids = await with_a_task(api, await belongings(lodger, api.owner))
        routes = [route for route in ROUTES if not re.search("^/$|^/v1/|^/static/|stream", route.path)]
        for route in sorted(routes, key=lambda route: route.method == "DELETE"):
            answer = await visit(api.owner, route, ids.get(route.path.partition("{")[0], "0"))
            responses = description["paths"][route.path][route.method.lower()]["responses"]
            content = responses[str(answer.status_code) if answer.is_success else "default"].get("content", {})
            assert bool(content) == bool(answer.content), route.path
            if shape := content.get("application/json"):
                Draft202012Validator(description | shape["schema"]).validate(answer.json())
