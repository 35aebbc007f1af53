"""A remote agent as a subagent: one built with the A2A SDK's server classes, and our own."""

import asyncio
import re
import sys

import pytest
from a2a.helpers import new_data_part, new_text_message
from starlette.responses import RedirectResponse, Response
from support.a2a_server import far_agent
from support.chat_server import calls, say
from support.checks import of
from support.http_api import TOKEN, api_of, until

from lodger import Agent, ToolResult, UsageError
from lodger.extensions import Permissions, RemoteAgent, Subagents
from lodger.testing import ScriptedModel, call

TASK = call("task", agent="far", prompt="Find order 17.")
SETTINGS = '[a2a.far]\nurl = "{url}"\ndescription = "Knows the orders."\ntoken_env = "FAR_TOKEN"'


def delegating(url, *steps, store=None, rules=None, **options):
    """It ends by repeating the last thing that it was told."""
    model = ScriptedModel(*(steps or [TASK]), then=lambda prompt: prompt.messages[-1].text)
    subagents = Subagents(RemoteAgent("far", url, "Knows the orders.", **options))
    return Agent(model, extensions=[subagents, rules or Permissions()], store=store)


async def answering(job):
    await job.begin()
    await job.finish("It has ", "shipped.", new_data_part({"order": 17}))


async def asking(job):
    await job.begin()
    await (job.updater.requires_input(job.saying("Which year?")) if job.is_new else job.finish(f"Sent in {job.text}."))


async def endless(job):
    await job.begin()
    await asyncio.Event().wait()


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON"])
async def test_its_answer_comes_back_as_outside_content(binding):
    async with far_agent(answering, binding) as far, delegating(far.url, token="far-secret-0123") as agent:
        session = agent.session()
        assert (await session.run("Ask.")).text == 'It has shipped.\n\n{"order": 17}'
        [result] = of(ToolResult, await session.events())
        assert result.outside and (await session.state()).has_read_outside
    assert far.heard == ["Find order 17."] and set(far.tokens) == {"Bearer far-secret-0123"}


@pytest.mark.parametrize(("words", "result"), [("Hello.", "Hello."), ("", "[The subagent said nothing.]")])
async def test_it_may_answer_with_no_task(words, result):
    async with far_agent(lambda job: job.queue.enqueue_event(new_text_message(words))) as far:
        assert (await delegating(f"{far.url}/.well-known/agent-card.json").run("Ask.")).text == result


async def test_it_works_in_the_background():
    async with far_agent(answering) as far:
        agent = delegating(far.url, call("task", agent="far", prompt="Find it.", background=True))
        session = agent.session()
        assert "It has shipped." in (await session.run("Ask.")).text and (await session.state()).has_read_outside


async def test_its_question_waits_for_the_person_even_across_a_restart(tmp_path):
    async with far_agent(asking) as far:
        async with delegating(far.url, store=tmp_path / "db") as agent:
            [asked] = (await agent.session("s").run("Ask.")).pending
        assert (asked.kind, asked.reason) == ("question", "The subagent far: Which year?")
        async with delegating(far.url, lambda prompt: prompt.messages[-1].text, store=tmp_path / "db") as agent:
            await agent.session("s").answer(asked.id, "2026")
            assert (await agent.session("s").resume()).text == "Sent in 2026."
    assert far.heard == ["Find order 17.", "2026"] and not far.cancelled


@pytest.mark.parametrize("how", ["deny", "cancel"])
async def test_a_question_that_gets_no_answer_cancels_its_task(how):
    async with far_agent(asking) as far, delegating(far.url) as agent:
        session = agent.session()
        [asked] = (await session.run("Ask.")).pending
        await (session.deny(asked.id) if how == "deny" else session.cancel())
        await session.resume()
        assert len(far.cancelled) == 1


async def test_cancelling_descends():
    async with far_agent(endless) as far, delegating(far.url) as agent:
        session = agent.session()
        turn = asyncio.create_task(session.run("Ask."))
        await until(lambda: len(far.tokens) > 2)  # the card, the message, and a look at the task
        await session.cancel()
        assert (await turn).status == "cancelled" and len(far.cancelled) == 1


async def test_a_task_that_takes_too_long_is_cancelled():
    async with far_agent(endless) as far:
        assert "no answer within 3 s" in (await delegating(far.url, timeout=3).run("Ask.")).text
        assert len(far.cancelled) == 1


@pytest.mark.parametrize("has_id", [True, False])
async def test_a_kill_does_not_send_the_task_twice(lodger, has_id):
    may_finish = asyncio.Event()

    async def slow(job):
        if has_id:
            await job.begin()
        await may_finish.wait()
        if not has_id:
            await job.begin()
        await job.finish("It has shipped.")

    async with far_agent(slow) as far:
        lodger.configure(SETTINGS.format(url=far.url)).will(calls(("task", TASK.arguments)), say("Good news."))
        with lodger.start("-p", "Ask.", env={"FAR_TOKEN": "far-secret-0123"}) as process:
            process.stdin.close()
            await until(lambda: far.heard and len(far.tokens) >= (3 if has_id else 2))
            process.kill()
        may_finish.set()
        resumed = await asyncio.to_thread(lodger, "-c", "-p", env={"FAR_TOKEN": "far-secret-0123"})
    assert resumed.stdout == "Good news.\n" and "It has shipped." in lodger.said[-1]
    assert far.heard == ["Find order 17."] and "far: Knows the orders." in str(lodger.server.requests[0]["tools"])


async def test_a_short_outage_is_outlasted():
    async with far_agent(answering) as far:
        far.instead = lambda path: Response(status_code=503) if len(far.tokens) == 3 else None
        assert "It has shipped." in (await delegating(far.url).run("Ask.")).text


async def test_once_outside_content_is_read_sending_asks_and_rules_can_forbid_it():
    async with far_agent(answering) as far:
        [asked] = (await delegating(far.url, TASK, TASK).run("Ask twice.")).pending
        assert asked.firm and "127.0.0.1" in asked.reason and len(far.heard) == 1
        for rule in "domain(127.0.0.1)", "a2a__far":
            assert "forbids" in (await delegating(far.url, rules=Permissions(deny=[rule])).run("Ask.")).text
        assert len(far.heard) == 1
        assert (await delegating(far.url, TASK, TASK, rules=Permissions(allow=["send(127.0.0.1)"])).run("Ask.")).text
        assert len(far.heard) == 3


async def test_a_failure_over_there_is_reported_with_its_words():
    async def failing(job):
        await job.begin()
        await job.updater.failed(job.saying("The ledger is locked."))

    async with far_agent(failing) as far:
        session = delegating(far.url).session()
        assert "Its task failed. The ledger is locked." in (await session.run("Ask.")).text
        assert (await session.state()).has_read_outside


@pytest.mark.parametrize("at_card", [True, False])
@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response(status_code=401), "needs a token"),
        (Response(status_code=404), "404"),
        (Response("<html>"), "JSON"),
        (Response("[1]"), "remote agent far"),
        (Response('{"jsonrpc": "2.0", "id": 1, "result": {"task": 5}}'), "remote agent far"),
        (Response(b" " * 33_000_000), "over the limit"),
        (RedirectResponse("/elsewhere"), "not followed"),
    ],
    ids=["401", "404", "html", "list", "shape", "huge", "redirect"],
)
async def test_what_is_not_an_agent_is_an_error_with_its_cause(response, cause, at_card):
    async with far_agent(answering) as far:
        far.instead = lambda path: response if at_card or path == "/" else None
        session = delegating(far.url).session()
        text = (await session.run("Ask.")).text
        assert cause in text and "remote agent far" in text and (await session.state()).has_read_outside


async def test_a_card_cannot_send_the_task_to_another_origin():
    async with far_agent(answering) as far, far_agent(answering) as other:
        far.card.supported_interfaces[0].url = other.url
        assert "another origin" in (await delegating(far.url, token="far-secret-0123").run("Ask.")).text
        assert other.tokens == []


async def test_our_own_server_with_an_approval_over_there(lodger):
    lodger.asking().will(calls(("write", {"path": "note.txt", "content": "17"})), say("Noted."))
    async with api_of(lodger) as api, delegating(api.url, token=TOKEN) as agent:
        session = agent.session()
        [asked] = (await session.run("Ask.")).pending
        await session.answer(asked.id, "What is this?")
        [asked] = (await session.resume()).pending
        await session.answer(asked.id, re.search(r'"(approve \S+)"', asked.reason)[1])
        assert (await session.resume()).text == "Noted."
    assert [file.read_text() for file in lodger.home.glob("workspaces/*/note.txt")] == ["17"]


async def test_an_approval_that_is_the_other_owners_is_waited_for(lodger):
    lodger.asking().will(calls(("write", {"path": "note.txt", "content": "17"})), say("Noted."))
    async with api_of(lodger) as api:
        seen = []
        session = delegating(api.url, token=(await api.person()).token).session()
        turn = asyncio.create_task(session.run("Ask.", on_event=seen.append))
        await until(lambda: "waits for permission over there" in str(seen))
        [approval] = await api.owner.items("/api/approvals")
        await api.owner.post(f"/api/approvals/{approval['id']}/approve")
        assert (await turn).text == "Noted."


def test_one_that_lacks_its_token_is_hidden(lodger):
    lodger.configure(SETTINGS.format(url="http://127.0.0.1:9")).will(say("Hello."))
    lodger("-p", "Hi.")
    assert "Knows the orders" not in str(lodger.server.requests[0])


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"url": "127.0.0.1:9"}, "http://"),
        ({"url": "http://me:hunter2@127.0.0.1:9"}, "login"),
        ({"token": "hunter2 x"}, "space"),
        ({"timeout": 0}, "above 0"),
        ({"name": "far away"}, "can't name"),
    ],
)
def test_a_mistake_is_refused_at_once_and_no_secret_is_repeated(wrong, cause):
    with pytest.raises(UsageError, match=cause) as raised:
        RemoteAgent(**{"name": "far", "url": "http://127.0.0.1:9", "description": "Far."} | wrong)
    assert "hunter2" not in str(raised.value)


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "a2a", None)
    with pytest.raises(UsageError, match=r"lodger\[a2a\]"):
        RemoteAgent("far", "http://127.0.0.1:9", "Far.")
