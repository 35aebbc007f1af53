"""Our agent, called by the A2A SDK's own client."""

import base64
import re
import subprocess
import sys
import threading

import pytest
from a2a.client import A2AClientError
from a2a.helpers import get_message_text, new_data_part
from a2a.types import ListTasksRequest, Part, Role, SubscribeToTaskRequest, TaskState
from a2a.utils import errors
from support.a2a_client import Peer, answer, state, status_text
from support.chat_server import calls, hang, refuse, say
from support.http_api import PNG, Client, api_of, refusal, until
from support.served import TOKEN, Served
from support.telegram_server import TelegramServer

WRITE = calls(("write", {"path": "note.txt", "content": "hello"}))
QUESTION = calls(("use_tool", {"name": "ask_user", "arguments": {"question": "Tea?", "options": ["Yes", "No"]}}))
CARD = "/.well-known/agent-card.json"


def approval_in(task):
    return re.search(r'"deny (\S+) REASON"', status_text(task))[1]


def notes(lodger):
    return [file.read_text() for file in lodger.home.glob("workspaces/*/note.txt")]


async def test_a_task_outlives_a_kill_of_lodger_serve(lodger):
    def client():
        url, headers = served.logged("listening")[-1]["url"], {"authorization": f"Bearer {TOKEN}"}
        return Client(base_url=url, headers=headers, timeout=60, trust_env=False)

    with TelegramServer(is_strict=False) as telegram:
        served = Served(lodger.asking().will(WRITE, say("Written.")), telegram)
        try:
            served.start()
            async with client() as http:
                task = await (await Peer.of(http)).send("Write a note.")
            assert state(task) == "input_required" and "note.txt" in status_text(task) and not notes(lodger)
            served.stop()
            served.start()
            async with client() as http:
                peer = await Peer.of(http)
                assert await peer.get(task) == task
                assert answer(await peer.send(f"approve {approval_in(task)}", task_id=task.id)) == "Written."
        finally:
            served.stop()
    assert notes(lodger) == ["hello"] and "raceback" not in served.log


async def test_a_context_remembers_and_each_task_keeps_its_own_answer(lodger):
    async with api_of(lodger.will(say("One."), say("Two."), say("Three."))) as api:
        peer = await Peer.of(api.owner)
        first = await peer.send("Count.")
        second = await peer.send("Go on.", context_id=first.context_id)
        assert "Count." in str(lodger.said) and second.context_id == first.context_id
        named = await peer.send("Anew.", context_id="order 17/é")
        assert "Count." not in str(lodger.said) and named.context_id == "order 17/é"
        assert [answer(await peer.get(each)) for each in (first, second, named)] == ["One.", "Two.", "Three."]
        assert [get_message_text(each) for each in second.history] == ["Go on."]


async def test_a_stream_has_the_task_its_progress_and_its_answer(lodger):
    is_seen = threading.Event()
    lodger.will(calls(("bash", {"command": "true"}), text="Looking."), lambda _: is_seen.wait(60) and say("Found."))
    async with api_of(lodger) as api:
        updates = []
        async for update in (await Peer.of(api.owner)).stream("Look."):
            updates.append(update)
            if status_text(update.status_update) == "Looking.":
                is_seen.set()
    assert updates[0].HasField("task") and is_seen.is_set()
    assert updates[-2].artifact_update.artifact.parts[0].text == "Found."
    assert state(updates[-1].status_update) == "completed"


async def test_pictures_files_and_data_reach_the_model(lodger):
    parts = (
        Part(raw=base64.b64decode(PNG)),
        Part(raw="é,1".encode("utf-16"), filename="a.csv"),
        new_data_part({"n": 17}),
    )
    async with api_of(lodger.will(say("Seen."))) as api:
        assert answer(await (await Peer.of(api.owner)).send("Look.", *parts)) == "Seen."
    assert all(each in str(lodger.said) for each in (PNG, "é,1", "a.csv", '{"n": 17}'))


async def test_a_message_that_is_sent_again_is_done_once(lodger):
    async with api_of(lodger.will(QUESTION, QUESTION, say("Poured."))) as api:
        peer = await Peer.of(api.owner)
        task = await peer.send("Serve.", message_id="m1")
        assert (state(task), status_text(task)) == ("input_required", "Tea?\n- Yes\n- No")
        assert await peer.send("Serve.", message_id="m1") == task
        with pytest.raises(errors.InvalidParamsError, match="another message"):
            await peer.send("Other words.", message_id="m1")
        for _ in range(2):
            assert state(await peer.send("With milk", message_id="m2", task_id=task.id)) == "input_required"
        done = await peer.send("No", message_id="m3", task_id=task.id)
        assert answer(done) == "Poured." and await peer.send("No", message_id="m3", task_id=task.id) == done
    assert lodger.said[-3::2] == ["With milk", "No"]
    assert [get_message_text(each)[:4] for each in done.history] == ["Serv", "Tea?", "With", "Tea?", "No"]


async def test_only_the_exact_words_answer_an_approval(lodger):
    lodger.server.then = say("Nothing to keep.")  # for the review that a denial brings
    async with api_of(lodger.asking().will(WRITE, say("Left it."))) as api:
        peer = await Peer.of(api.owner)
        task = await peer.send("Write.")
        id = approval_in(task)
        for words in "yes", "approve other", f"approve {id} if it is safe":
            now = await peer.send(words, task_id=task.id)
            assert state(now) == "input_required" and now.status.timestamp != task.status.timestamp
        with pytest.raises(errors.UnsupportedOperationError, match="waits for input"):
            await peer.send("Something else.", context_id=task.context_id)
        assert answer(await peer.send(f"deny {id} Not there.", task_id=task.id)) == "Left it."
    assert not notes(lodger) and "Not there." in str(lodger.server.requests[1])


async def test_a_members_call_waits_for_the_owner(lodger):
    async with api_of(lodger.asking().will(WRITE, say("Written."))) as api:
        peer = await Peer.of(await api.person())
        task = await peer.send("Write.")
        assert state(task) == "auth_required"
        with pytest.raises(errors.UnsupportedOperationError, match="waits for a person"):
            await peer.send(f"approve {approval_in(task)}", task_id=task.id)
        updates = peer.streaming.subscribe(SubscribeToTaskRequest(id=task.id))
        assert state((await anext(updates)).task) == "auth_required" and not notes(lodger)
        await api.owner.post(f"/api/approvals/{approval_in(task)}/approve")
        assert state([each async for each in updates][-1].status_update) == "completed"
    assert notes(lodger) == ["hello"]


async def test_what_is_firmly_for_a_person_is_not_approved_by_a_message(lodger):
    extension = {"name": "write_extension", "arguments": {"name": "dice", "content": "tools = []\n"}}
    async with api_of(lodger.will(calls(("use_tool", extension)))) as api:
        peer = await Peer.of(api.owner)
        task = await peer.send("Extend yourself.")
        assert state(task) == "auth_required"
        with pytest.raises(errors.UnsupportedOperationError, match="waits for a person"):
            await peer.send(f"approve {approval_in(task)}", task_id=task.id)
        assert state(await peer.cancel(task)) == "canceled" and await api.owner.items("/api/approvals") == []


async def test_a_limit_pauses_a_task_and_a_message_goes_on(lodger):
    (lodger.home / "extensions").mkdir()
    (lodger.home / "extensions/short.py").write_text(
        "from lodger.extensions import StepLimit\nextension = StepLimit(1)"
    )
    async with api_of(lodger.will(calls(("bash", {"command": "true"})), say("Done."))) as api:
        peer = await Peer.of(api.owner)
        task = await peer.send("Work.")
        assert state(task) == "input_required" and status_text(task).startswith("Paused.")
        assert answer(await peer.send("Go on.", task_id=task.id)) == "Done."


async def test_cancelling_a_queued_task_leaves_the_one_at_work(lodger):
    async with api_of(lodger.will(hang(), say("Done."))) as api:
        peer = await Peer.of(api.owner)
        working = await peer.send("Slow.", wait=False)
        await until(lambda: lodger.server.requests)
        queued = await peer.send("Never mind.", wait=False, context_id=working.context_id, message_id="m")
        assert state(queued) == "submitted" and state(await peer.cancel(queued)) == "canceled"
        assert state(await peer.send("Never mind.", context_id=working.context_id, message_id="m")) == "canceled"
        assert state(await peer.get(working)) == "working"
        with pytest.raises(errors.UnsupportedOperationError, match="waits for no input"):
            await peer.send("Hurry.", task_id=working.id)
        assert state(await peer.cancel(working)) == "canceled"
        done = await peer.send("Quick.", context_id=working.context_id)
        with pytest.raises(errors.TaskNotCancelableError):
            await peer.cancel(done)
    assert "Never mind." not in str(lodger.said)


async def test_only_the_owner_is_told_why_a_task_failed(lodger):
    lodger.server.then = refuse(403, "account 7 is shut")
    async with api_of(lodger) as api:
        tasks = [await (await Peer.of(each)).send("Go.") for each in (api.owner, await api.person())]
    assert [(state(each), "account 7" in status_text(each)) for each in tasks] == [("failed", True), ("failed", False)]


async def test_tasks_are_listed_filtered_and_paged(lodger):
    async with api_of(lodger.will(say("A."), say("B."), QUESTION)) as api:
        peer = await Peer.of(api.owner)
        ids = [(await peer.send("Go.", context_id=context)).id for context in ("x", "x", "y")][::-1]

        async def listed(**request):
            page = await peer.sdk.list_tasks(ListTasksRequest(**request))
            return [task.id for task in page.tasks], page

        found, page = await listed(page_size=2, include_artifacts=True)
        assert (found, page.total_size, answer(page.tasks[1])) == (ids[:2], 3, "B.")
        found, last = await listed(page_token=page.next_page_token, history_length=0)
        assert found == ids[2:] and not (last.next_page_token or last.tasks[0].artifacts or last.tasks[0].history)
        assert (await listed(context_id="x"))[0] == ids[1:]
        assert (await listed(status=TaskState.TASK_STATE_INPUT_REQUIRED))[0] == ids[:1]
        assert (await listed(status_timestamp_after=page.tasks[1].status.timestamp))[0] == ids[:2]


async def test_nobody_reaches_anothers_task_or_context(lodger):
    async with api_of(lodger.will(QUESTION, say("Hello."))) as api:
        assert refusal(await api.client().get(CARD)) == refusal(await api.client().post("/a2a"))
        with pytest.raises(A2AClientError, match="401"):
            await Peer.of(api.client("wrong"))
        holder, other = await Peer.of(api.owner), await Peer.of(await api.person())
        task = await holder.send("kumquat")
        for attempt in other.get(task), other.cancel(task), other.send("Yes", task_id=task.id):
            with pytest.raises(errors.TaskNotFoundError):
                await attempt
        assert not (await other.sdk.list_tasks(ListTasksRequest(context_id=task.context_id))).tasks
        assert answer(await other.send("What was said?", context_id=task.context_id)) == "Hello."
        assert "kumquat" not in str(lodger.said) and await holder.get(task) == task
        await api.owner.delete(f"/api/sessions/{task.context_id}")
        with pytest.raises(errors.TaskNotFoundError):
            await holder.get(task)


async def test_bad_requests_get_the_protocols_errors(lodger):
    def rpc(method, **params):
        return {"json": {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}}

    def sending(**fields):
        return rpc("SendMessage", message={"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "Hi"}]} | fields)

    cases = [
        ({"content": b"{"}, -32700, "not JSON"),
        ({"content": b"[]"}, -32600, "wrong"),
        ({"json": {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": [1]}}, -32602, "params"),
        (rpc("Dance"), -32601, "SendMessage"),
        (rpc("message/send"), -32009, "1.0"),
        (rpc("GetTask", id="x") | {"headers": {"A2A-Version": "2.0"}}, -32009, "1.0"),
        (rpc("CreateTaskPushNotificationConfig"), -32003, "not supported"),
        (rpc("SendMessage"), -32602, "lack message"),
        (rpc("GetTask", id="\0"), -32001, "not found"),
        (rpc("ListTasks", pageSize=101), -32602, "100"),
        (rpc("ListTasks", pageToken="é"), -32602, "pageToken"),
        (sending(parts=[{"text": " "}]), -32602, "empty"),
        (sending(parts=[{"text": 5}]), -32602, "wrong"),
        (sending(parts=[{"text": "a"}] * 101), -32602, "100 parts"),
        (sending(parts=[{"data": [0] * 60_000}]), -32602, "50,000 values"),
        (sending(parts=[{"raw": "AAABAgMAAAA="}]), -32005, "PNG"),
        (sending(role=Role.Name(Role.ROLE_AGENT)), -32602, "ROLE_USER"),
        (sending(contextId="c" * 201), -32602, "contextId"),
    ]
    async with api_of(lodger) as api:
        for request, code, cause in cases:
            error = (await api.owner.post("/a2a", **request)).raise_for_status().json()["error"]
            assert error["code"] == code and cause in error["message"], (code, cause, error)
        assert await api.owner.items("/api/sessions") == []


async def test_without_the_extra_the_answer_says_how_to_get_it(lodger, monkeypatch):
    monkeypatch.setitem(sys.modules, "a2a", None)
    async with api_of(lodger) as api:
        for response in await api.owner.get(CARD), await api.owner.post("/a2a"):
            assert refusal(response) == (501, "not_installed") and "lodger[a2a]" in response.text


def test_the_sdk_is_off_the_start_up_path(lodger):
    lodger.configure('[a2a.far]\nurl = "http://127.0.0.1:9"\ndescription = "Far."')
    code = "import sys, lodger, lodger.web.server; lodger.load_agent(); assert 'a2a' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=lodger.project)
