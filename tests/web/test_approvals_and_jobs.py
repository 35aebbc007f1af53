"""Answering what waits, and scheduling."""

from support.chat_server import calls, refuse, say
from support.http_api import api_of, refusal, until

WRITE = calls(("write", {"path": "note.txt", "content": "hello"}))
QUESTION = calls(("use_tool", {"name": "ask_user", "arguments": {"question": "Tea?", "options": ["Yes", "No"]}}))
ORDERING = '''
from lodger import Wait


def order() -> Wait:
    """Order tea."""
    return Wait("How many?", {"options": None})


tools = [order]
'''


async def paused(client):
    session = await client.session()
    result = await client.say(session, "Go.")
    assert result["status"] == "paused"
    return session, f"/api/approvals/{result['pending'][0]['id']}"


async def test_the_owner_approves_a_members_call(lodger):
    async with api_of(lodger.asking().will(WRITE, say("Written."))) as api:
        member = await api.person()
        session, approval = await paused(member)
        assert [(await each.items("/api/approvals"))[0]["may_approve"] for each in (member, api.owner)] == [False, True]
        assert refusal(await member.post(f"{approval}/approve")) == (403, "forbidden")
        assert refusal(await member.post(f"{approval}/answer", json={"text": "Done"})) == (400, "invalid_request")
        assert (await api.owner.post(f"{approval}/approve")).status_code == 204
        assert refusal(await api.owner.post(f"{approval}/approve")) == (404, "not_found")
        await member.comes_to(session, "done")
    assert [file.read_text() for file in lodger.home.glob("workspaces/*/note.txt")] == ["hello"]


async def test_a_role_may_be_allowed_to_approve_but_not_to_edit(lodger):
    lodger.asking().configure("[roles.member]\nmay_approve = true").will(WRITE, say("Written."))
    async with api_of(lodger) as api:
        session, approval = await paused(member := await api.person())
        assert refusal(await member.post(f"{approval}/approve", json={"arguments": {}})) == (403, "forbidden")
        assert (await member.post(f"{approval}/approve")).status_code == 204
        await member.comes_to(session, "done")


async def test_denying_and_answering(lodger):
    lodger.server.then = say("Nothing to keep.")  # for the review that a denial brings
    async with api_of(lodger.asking().will(WRITE, QUESTION, say("Here."))) as api:
        session, approval = await paused(member := await api.person())
        assert (await member.say(session, "Well?"))["status"] == "paused"
        await member.post(f"{approval}/deny", json={"reason": "Not there."})
        [question] = await until(lambda: member.items("/api/approvals"))
        assert question["options"] == ["Yes", "No"] and "Not there." in str(lodger.said)
        await member.post(f"/api/approvals/{question['id']}/answer", json={"text": "With milk"})
        await member.comes_to(session, "done")
    assert "With milk" in str(lodger.server.requests[2])


async def test_a_job_from_start_to_end(lodger):
    async with api_of(lodger.will(say("Watered."), refuse(403, "account 7 is shut"))) as api:
        member = await api.person()
        added = await member.create("/api/jobs", schedule="every 2h", prompt="Water.", timezone="Europe/Berlin")
        job = f"/api/jobs/{added['id']}"
        assert await member.items("/api/jobs") == [added]
        assert [(await member.create(f"{job}/{each}"))["status"] for each in ("pause", "resume")] == [
            "paused",
            "active",
        ]

        async def last_run(status):
            return next((run for run in (await member.read(job))["history"] if run["status"] == status), None)

        await member.post(f"{job}/run")
        run = await until(lambda: last_run("done"))
        assert run["detail"] == "Watered." and await member.items(f"/api/sessions/{run['id']}/events")
        assert refusal(await member.post(f"{job}/run")) == (429, "rate_limited")
        assert (await member.delete(job)).status_code == 204
        assert await member.items("/api/jobs") == []
        job = f"/api/jobs/{(await member.create('/api/jobs', schedule='3h', prompt='Feed.'))['id']}"
        await member.post(f"{job}/run")
        assert "account 7" not in (await until(lambda: last_run("failed")))["detail"]


async def test_a_key_adds_one_job_for_each_person(lodger):
    async with api_of(lodger) as api:
        member = await api.person()

        async def add(client, key):
            body = {"schedule": "3h", "prompt": "Look."}
            return (await client.post("/api/jobs", json=body, headers={"Idempotency-Key": key})).json()["id"]

        first, again, second = [await add(member, key) for key in "aab"]
        assert first == again and [job["id"] for job in await member.items("/api/jobs")] == [first, second]
        assert await add(api.owner, "a") not in (first, second)


async def test_what_only_the_owners_jobs_may_have(lodger, tmp_path):
    async with api_of(lodger) as api:
        member, guest = await api.person(), await api.person("guest")

        async def statuses(client, *changes):
            bodies = [{"schedule": "3h", "prompt": "Look."} | each for each in changes]
            return {(await client.post("/api/jobs", json=body)).status_code for body in bodies}

        owners = {"check": "true"}, {"folder": str(tmp_path)}, {"model": "work/small"}
        assert await statuses(api.owner, *owners, {"schedule": "every 59s"}) == {201}
        assert await statuses(member, *owners, {"deliver": "chat:1"}) == await statuses(guest, {}) == {403}
        assert await statuses(member, {"schedule": "every 59s"}) == {400}
        wrong = {"schedule": "soon"}, {"timezone": "../x"}, {"folder": "/\0"}, {"deliver": "chat:1"}, {"skills": ["no"]}
        assert await statuses(api.owner, *wrong) == {400}


async def test_a_question_whose_state_has_options_of_another_kind_is_listed(lodger):
    (lodger.home / "extensions").mkdir()
    (lodger.home / "extensions/order.py").write_text(ORDERING)
    async with api_of(lodger.will(calls(("order", {})))) as api:
        await paused(api.owner)
        [question] = await api.owner.items("/api/approvals")
        assert (question["reason"], question["options"]) == ("How many?", [])
