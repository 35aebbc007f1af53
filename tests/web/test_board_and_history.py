"""The routes that the web app needs beyond a plain client's."""

from support.chat_server import say
from support.http_api import api_of, refusal


async def test_a_branch_is_paged_from_its_end_and_leaves_out_what_was_undone(lodger):
    lodger.server.then = say("Yes.")
    async with api_of(lodger) as api:
        session = await api.owner.session()
        for text in "one", "two", "three":
            await api.owner.say(session, text)
            if text == "two":
                await api.owner.create(f"{session}/commands", line="/undo")
        events = await api.owner.items(f"{session}/branch", limit=3)
        while events[0]["parent"]:
            events = await api.owner.items(f"{session}/branch", limit=3, until=events[0]["parent"]) + events
        assert events == await api.owner.items(f"{session}/branch")
        assert [each["parts"][0]["text"] for each in events if each["type"] == "input"] == ["one", "three"]
        prompts = [each for each in await api.owner.items(f"{session}/tree") if each["kind"] == "prompt"]
        assert {each["text"]: each["is_on_branch"] for each in prompts} == {"one": True, "two": False, "three": True}


async def test_tasks_are_added_once_and_bad_ones_are_refused(lodger):
    async with api_of(lodger.configure("[board]\nworkers = 0")) as api:
        for _ in range(2):
            await api.owner.post("/api/tasks", json={"title": "A"}, headers={"idempotency-key": "k"})
        refused = {"repository": str(lodger.project)}, {"profile": "nobody"}, {"after": ["9"]}, {"title": ""}
        for fields in refused:
            assert refusal(await api.owner.post("/api/tasks", json={"title": "B"} | fields)) == (400, "invalid_request")
        assert "cycle" in (await api.owner.post("/api/tasks/1", json={"after": ["1"], "status": "done"})).text
        assert [(each["title"], each["status"]) for each in await api.owner.items("/api/tasks")] == [("A", "todo")]


async def test_a_tasks_session_is_the_workers_until_it_is_done(lodger):
    lodger.will(say("Written."), say("Gladly."))("board", "add", "Write", "--review")
    lodger("worker", "--until-idle")
    async with api_of(lodger) as api:
        session = f"/api/sessions/{(await api.owner.read('/api/tasks/1'))['session']}"
        assert refusal(await api.owner.post(f"{session}/messages", json={"text": "Hello"})) == (409, "conflict")
        assert refusal(await api.owner.post(f"{session}/commands", json={"line": "/retry"})) == (409, "conflict")
        await api.owner.create("/api/tasks/1", status="done")
        assert (await api.owner.say(session, "Thanks."))["output"] == "Gladly."


async def test_each_sees_only_their_own_usage(lodger):
    lodger.server.then = say("Yes.")
    async with api_of(lodger) as api:
        member = await api.person()
        for client in member, api.owner:
            await client.say(await client.session(), "Hello")
        assert [len(await client.items("/api/usage", days=2)) for client in (member, api.owner)] == [1, 2]
