import json

import pytest
from support.mcp_peers import SHOP, agent_with, everything, odd, results_in, use

from lodger.extensions import McpServer


def form(*required, **fields):
    return {"type": "object", "properties": fields, "required": required}


TEXT, AGE = {"type": "string"}, {"type": "integer", "minimum": 1}
SIZE = {"type": "string", "oneOf": [{"const": "s", "title": "Small"}, {"const": "l", "title": "Large"}]}
TOPPINGS = {"type": "array", "items": {"type": "string", "enum": ["ham", "egg"]}}
PERSON = form("name", name=TEXT, age=AGE | {"default": 30}, paid={"type": "boolean"})


async def answered(session, *answers):
    for answer in answers:
        (asked,) = await session.pending()
        await session.answer(asked.id, answer)
        result = await session.resume()
    return result


async def test_the_reference_server_asks_and_gets_its_answer():
    async with agent_with({"all": everything()}, use("all__trigger-elicitation-request")) as agent:
        session = agent.session()
        (asked,) = (await session.run("Go.")).pending
        assert asked.kind == "question" and "The MCP server all asks" in asked.reason and "- name:" in asked.reason
        assert (await answered(session, "name: The Tester; integer: 7")).status == "done"
        assert "Name: The Tester" in (await results_in(session))[0].text


@pytest.mark.parametrize(
    ("schema", "answer", "content"),
    [
        (form("name", name=TEXT), "a; b: c", {"name": "a; b: c"}),
        (PERSON, "Tester", {"name": "Tester", "age": 30}),
        (PERSON, "Name = x, y; AGE: 4\r\npaid: No", {"name": "x, y", "age": 4, "paid": False}),
        (PERSON, '{"name": "age: 1", "paid": true}', {"name": "age: 1", "age": 30, "paid": True}),
        (form(size=SIZE), "large", {"size": "l"}),
        (form(with_=TOPPINGS), "Ham, egg", {"with_": ["ham", "egg"]}),
        (form(age=AGE | {"default": 2}, name=TEXT), "OK.", {"age": 2}),
        (form(), "yes", {}),
    ],
)
async def test_an_answer_in_words_fills_the_form(schema, answer, content):
    async with agent_with({"odd": odd()}, use("odd__ask", form=schema)) as agent:
        session = agent.session()
        await session.run("Go.")
        await answered(session, answer)
        assert json.loads((await results_in(session))[0].text) == {"action": "accept", "content": content}


async def test_an_unfit_answer_is_asked_for_again_and_the_person_may_decline():
    async with agent_with({"odd": odd()}, use("odd__ask", form=PERSON), use("odd__ask", form=form(size=SIZE))) as agent:
        session = agent.session()
        await session.run("Go.")
        assert (await answered(session, "ok")).pending[0].reason.startswith("It needs name.")
        assert (await answered(session, "x; age: 0")).pending[0].reason.startswith("age is a whole number from 1.")
        assert (await answered(session, f"x; age: {10**400}")).pending[0].reason.startswith("age is a whole number")
        assert (await answered(session, "decline")).pending[0].state["options"] == ["Small", "Large"]
        assert (await results_in(session))[0].text == '{"action": "decline"}'


async def test_the_server_hears_of_a_denial(tmp_path):
    async with agent_with({"odd": odd(tmp_path / "log")}, use("odd__ask", form=PERSON), use("odd__echo")) as agent:
        session = agent.session()
        await session.deny((await session.run("Go.")).pending[0].id)
        assert (await session.resume()).status == "done"
    assert '"action":"decline"' in (tmp_path / "log").read_text()


async def test_among_calls_side_by_side_the_one_that_asked_waits():
    together = [use("odd__steady"), use("odd__ask", form=PERSON), use("odd__echo")]
    async with agent_with({"odd": odd(timeout=2)}, together) as agent:
        session = agent.session()
        (asked,) = (await session.run("Go.")).pending
        assert asked.call.name == "mcp__odd__ask" and (await answered(session, "Tester")).status == "done"


async def test_a_newer_servers_question_outlives_the_process(tmp_path):
    servers = {"shop": McpServer(command=SHOP, env={"SEAL": "k" * 32})}
    async with agent_with(servers, use("shop__order", item="tea"), store=tmp_path / "db") as agent:
        assert "Where to?" in (await agent.session("a").run("Go.")).pending[0].reason
    async with agent_with(servers, store=tmp_path / "db") as agent:
        await answered(agent.session("a"), "street: High Street; floor: 2")
        assert (await results_in(agent.session("a")))[0].text == "tea goes to High Street, floor 2"


@pytest.mark.parametrize(
    ("server", "ask"), [(odd(), use("any__ask", form=PERSON)), (McpServer(command=SHOP), use("any__order", item="tea"))]
)
async def test_an_answer_that_a_restarted_server_missed_is_kept_for_the_same_call(tmp_path, server, ask):
    async with agent_with({"any": server}, ask, store=tmp_path / "db") as agent:
        await agent.session("a").run("Go.")
    async with agent_with({"any": server}, ask, ask, store=tmp_path / "db", auto_approve=True) as agent:
        result = await answered(agent.session("a"), "Tester")
        missed, repeated = await results_in(agent.session("a"))
    assert "make the same call again" in missed.text and "Tester" in repeated.text
    assert result.pending, "it is used once"
