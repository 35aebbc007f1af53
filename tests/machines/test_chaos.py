"""Three workers and 500 sessions, through kills, freezes and a crash of the database."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx2
import pytest
from support.chat_server import calls, say
from support.cluster import Cluster
from support.postgres import sql
from support.served import until

SESSIONS, JOBS = 500, 12
EXTENSION = '''
import asyncio, os

async def mark(name: str) -> None:
    """Has an effect."""
    with open({marks!r}, "a") as marks:
        marks.write(name + "\\n")
    await asyncio.sleep(0.2)

tools = [mark]
'''
# Notes who wrote each event, and in which epoch the session's lock was held just then.
AUDIT = """CREATE TABLE audit (writer TEXT, epoch BIGINT);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO audit SELECT current_setting('application_name'),
            (SELECT epoch FROM locks WHERE name = sha256(convert_to(NEW.session, 'UTF8')));
        RETURN NEW;
    END $$;
    CREATE TRIGGER note AFTER INSERT ON events FOR EACH ROW EXECUTE FUNCTION note()"""


def reply(request):
    time.sleep(0.3)
    prompt, *later = request["messages"][1:]
    return say("Done.") if later else calls(("mark", {"name": str(prompt["content"]).split("<")[1].split(">")[0]}))


def insisting(request):
    """As a client would, until it is told that it has been taken."""

    def attempt():
        with suppress(httpx2.TransportError):
            answer = request()
            assert answer.is_success or answer.status_code == 503, answer.text
            return answer.is_success and answer

    return until(attempt)


@pytest.mark.timeout(400)
def test_nothing_is_lost_or_done_twice(postgres, lodger, tmp_path):
    lodger.server.then, chance = reply, random.Random(11)
    with Cluster(url := postgres.url(), lodger) as cluster:
        cluster.top = 'environment = "virtual"'
        cluster.tables += "[service]\nmax_sessions = 8\n[server]\nrequests_per_minute = 100000\n"
        cluster.files = {"extensions/mark.py": EXTENSION.format(marks=str(tmp_path / "marks"))}
        api, workers = cluster.api("api"), {name: cluster.worker(name) for name in "abc"}
        sql(url, AUDIT)
        sessions = [api.session() for _ in range(SESSIONS)]
        jobs = [api.create("/api/jobs", schedule=f"{3 * n + 2}s", prompt=f"<job{n}>")["id"] for n in range(JOBS)]

        def send_all():
            for number, session in enumerate(sessions):
                sending = {"json": {"text": f"<{number}>"}, "headers": {"idempotency-key": "k"}}
                insisting(lambda: api.post(f"{session}/messages", **sending))  # noqa: B023
                time.sleep(0.06)

        with ThreadPoolExecutor(1) as pool:
            sender = pool.submit(send_all)
            for mishap in "kill", "freeze", "restart", "kill", "crash", "freeze", "kill":
                time.sleep(chance.uniform(1, 2.5))
                name = chance.choice("abc")
                if mishap == "kill":
                    workers[name].end()
                    workers[name] = cluster.worker(name)
                elif mishap == "freeze":  # until the others have taken it for dead
                    workers[name].send(signal.SIGSTOP)
                    time.sleep(9)
                    workers[name].send(signal.SIGCONT)
                else:
                    postgres.stop(signal.SIGINT if mishap == "restart" else signal.SIGQUIT)
                    postgres.start()
            sender.result()
        until(lambda: sql(url, "SELECT count(*) FROM procrastinate_jobs") == [(0,)], 240)

        assert all(worker.popen.poll() is None for worker in workers.values())
        assert [[run["status"] for run in api.read(f"/api/jobs/{id}")["history"]] for id in jobs] == [["done"]] * JOBS
        marks, takeovers = Counter((tmp_path / "marks").read_text().split()), 0
        assert set(marks.values()) == {1}
        for each in (everything := api.read("/api/sessions?limit=1000")["items"]):
            events = api.read(f"/api/sessions/{each['id']}/events")["items"]
            kinds = Counter(event["type"] for event in events)
            assert (each["status"], kinds["input"], kinds["tool_result"], kinds["turn_ended"]) == ("done", 1, 1, 1)
            result = next(event for event in events if event["type"] == "tool_result")
            assert each["title"].strip("<>") in marks or "outcome is unknown" in result["parts"][0]["text"]
            takeovers += kinds["resumed"]
        assert len(everything) == SESSIONS + JOBS and takeovers >= 5
        writers = sql(url, "SELECT epoch, count(DISTINCT writer) FROM audit GROUP BY epoch")
        assert len(writers) > 5 and all(epoch and count == 1 for epoch, count in writers)
