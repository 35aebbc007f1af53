"""Workers and API servers on several machines."""

import base64
import json
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest
from support.chat_server import calls, delta, hang, say
from support.cluster import Cluster
from support.postgres import sql
from support.served import CHANNEL, OWNER, until
from support.telegram_server import TelegramServer

VIRTUAL = 'environment = "virtual"'


def test_a_turn_is_sent_to_one_server_done_by_a_worker_and_seen_live_at_another(cluster):
    cluster.model.steps.append(hang(delta(content="Once upon")))
    one, other = cluster.api("one"), cluster.api("other")
    cluster.worker("a")
    with other.stream("GET", f"{(session := one.session())}/stream") as stream:
        one.say(session, "Tell a tale.", wait=False)
        news = (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: "))
        assert next(each for each in news if each["type"] == "text_delta")["text"] == "Once upon"
        other.post(f"{session}/cancel").raise_for_status()
        assert [each["type"] for each in islice(news, 2)] == ["reply", "turn_ended"]


def test_an_approval_is_answered_at_any_server(cluster):
    cluster.tables += '[permissions]\nask = ["write"]\n'
    cluster.model.steps += [calls(("write", {"path": "a", "content": "Hi"})), say("Written.")]
    one, other = cluster.api("one"), cluster.api("other")
    cluster.worker("a")
    (asked,) = one.say(session := one.session(), "Write.")["pending"]
    other.post(f"/api/approvals/{asked['id']}/approve").raise_for_status()
    until(lambda: one.read(session)["status"] == "done")
    assert (cluster.machine("a").home / "workspaces/owner/a").read_text() == "Hi"


def test_retries_that_reach_several_servers_at_once_add_one_job(cluster):
    servers, body = [cluster.api("one"), cluster.api("other")], {"schedule": "3h", "prompt": "Look."}

    def add(api):
        return api.post("/api/jobs", json=body, headers={"Idempotency-Key": "a"}).raise_for_status().json()["id"]

    with ThreadPoolExecutor(10) as pool:
        ids = set(pool.map(add, servers * 5))
    assert [job["id"] for job in servers[0].read("/api/jobs")["items"]] == list(ids) and len(ids) == 1


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP])
def test_a_virtual_session_goes_on_elsewhere_with_its_files(cluster, how):
    cluster.top = VIRTUAL
    cluster.model.steps += [calls(("write", {"path": "a", "content": "heron"})), hang()]
    cluster.model.steps += [calls(("read", {"path": "a"})), say("Read.")]
    api, first = cluster.api("api"), cluster.worker("a")
    api.say(session := api.session(), "Go.", wait=False)
    until(lambda: len(cluster.model.requests) == 2)
    cluster.worker("b")
    first.send(how)
    until(lambda: api.read(session)["status"] == "done")
    assert "heron" in cluster.model.requests[-1]["messages"][-1]["content"]
    if how == signal.SIGSTOP:  # it lets go of what it has lost, and works again
        first.send(signal.SIGCONT)
        assert cluster.processes[-1].end(signal.SIGTERM) == 0
        cluster.model.steps.append(say("Again."))
        assert api.say(session, "More.")["output"] == "Again."


def test_a_session_stays_with_the_machine_that_has_its_folder_and_waits_for_it_visibly(cluster):
    cluster.model.then = say("Done.")
    api, home = cluster.api("api"), cluster.worker("a")
    cluster.model.steps.append(calls(("write", {"path": "a.txt", "content": "Hi"})))
    api.say(session := api.session(), "Write.")
    other = cluster.worker("b")
    file = {"name": "notes.csv", "data": base64.b64encode(b"a,b").decode()}
    assert "+Hi" in api.create(f"{session}/commands", line="/diff")["outcome"]["text"]
    for _ in range(4):
        api.say(api.session(), "Look.", files=[file])  # all of a person's sessions share one folder
    assert not other.logged("turn ended")
    assert next((cluster.machine("a").home / "workspaces/owner/received").iterdir()).read_bytes() == b"a,b"

    assert home.end(signal.SIGTERM) == 0
    api.say(session, "Still there?", wait=False)
    until(lambda: other.logged("session waits"))
    assert "waits for the machine a" in api.read(session)["absence"] and api.read(session)["queued"]
    assert "no running worker" in api.post(f"{session}/commands", json={"line": "/diff"}).text
    assert cluster.machine("b").json("store", "machines") == [
        {"id": "a", "is_running": False},
        {"id": "b", "is_running": True},
    ]
    cluster.worker("a")
    until(lambda: not api.read(session)["queued"] and api.read(session)["status"] == "done")
    assert api.delete(session).status_code == 204 and api.get(session).status_code == 404


def test_a_terminals_session_and_a_task_in_a_repository_stay_where_they_began(cluster):
    cluster.model.then = say("Done.")
    a, b = cluster.machine("a"), cluster.machine("b")
    a("-p", "Hello.")
    assert "machine a, and this is b" in b("-r", "Hello.", "-p", "More.", status=2).stderr
    assert "machine a" in b("sessions", "undo", "Hello.", status=2).stderr
    (a.project / ".git").mkdir()
    a("board", "add", "Here", "--backlog")
    a("board", "add", "Anywhere", "--scratch")
    a("board", "move", "1", "todo")
    b("worker", "--until-idle")
    tasks = [(each["status"], each["machine"]) for each in b.json("board", "list")]
    assert tasks == [("todo", "a"), ("done", "b")]


def test_a_virtual_task_goes_on_elsewhere(cluster):
    cluster.top = VIRTUAL
    cluster.model.steps += [hang(), say("Done.")]
    cluster.machine("a")("board", "add", "Paint", "--scratch")
    doomed = cluster.start("a", "worker", "--until-idle")
    until(lambda: cluster.model.requests)
    doomed.end()
    cluster.machine("b")("worker", "--until-idle")
    assert cluster.machine("b").json("board", "show", "1")["result"] == "Done."


def test_a_job_with_a_folder_runs_on_its_machine(cluster):
    cluster.model.steps += [calls(("write", {"path": "ran", "content": ""})), say("Done.")]
    a, other = cluster.machine("a"), cluster.worker("b")
    a("cron", "run", a("cron", "add", "3h", "Look.", "--folder", str(a.project)).stdout.strip())
    cluster.worker("a")
    until(lambda: (a.project / "ran").exists())
    assert not other.logged("turn ended")


def test_a_chat_has_one_holder_and_another_takes_over(cluster):
    cluster.model.then = say("Hello.")
    with TelegramServer() as telegram:
        cluster.top, cluster.secrets = VIRTUAL, f"TELEGRAM_BOT_TOKEN={telegram.token}\n"
        cluster.tables += CHANNEL.format(url=telegram.url)
        holder = cluster.worker("a")
        until(lambda: holder.logged("channel started"))
        other = cluster.worker("b")
        for number in range(1, 5):
            if number == 3:
                until(lambda: sql(cluster.url, "SELECT count(*) FROM procrastinate_jobs") == [(0,)])
                assert not other.logged("channel started")
                holder.end()
            telegram.say(OWNER, f"Message {number}")
            telegram.wait_for(lambda number=number: len(telegram.sent_to(OWNER)) == number)
        assert other.logged("channel started") and len(cluster.model.requests) == 4
        other.end()


def test_an_unreachable_database_is_a_clear_error_and_workers_wait_for_it(postgres, lodger):
    with Cluster(postgres.url(), lodger.will(say("Back."))) as cluster:
        postgres.stop()
        refusal = cluster.machine("a")("-p", "Hello.", status=1).stderr
        assert f"127.0.0.1:{postgres.port}/postgres can't be reached" in refusal and "refused" in refusal
        worker = cluster.start("a", "worker").ready("waiting for the store")
        postgres.start()
        api = cluster.api("api")
        assert api.say(api.session(), "Hello.")["output"] == "Back." and worker.logged("turn ended")
        for change, status in (postgres.stop, 503), (postgres.start, 200):
            change()
            until(lambda status=status: api.get("/health").status_code == status)
