"""Jobs."""

import time

import pytest
from support.chat_server import calls, hang, refuse, say
from support.served import GROUP, MEMBER, OWNER, until


def add(served, *arguments):
    return served.lodger("cron", "add", *arguments).stdout.strip()


def statuses(served, job):
    return [run["status"] for run in served.lodger.json("cron", "history", job)]


def use(name, /, **arguments):
    return calls(("use_tool", {"name": name, "arguments": arguments}))


@pytest.mark.parametrize(
    ("schedule", "after", "times"),
    [
        ("0 9 * * 1-5", "2026-10-23T09:00+02:00", "2026-10-26T09:00:00+01:00 2026-10-27T09:00:00+01:00"),
        ("30 2 * * *", "2026-10-24T12:00", "2026-10-25T02:30:00+02:00 2026-10-26T02:30:00+01:00"),  # it comes twice
        ("30 2 * * *", "2026-10-25T02:10+01:00", "2026-10-26T02:30:00+01:00 2026-10-27T02:30:00+01:00"),
        ("30 2 * * *", "2026-03-28T12:00", "2026-03-29T03:00:00+02:00 2026-03-30T02:30:00+02:00"),  # and never
        ("  Every 1 hour 30 min ", "2026-10-25T01:00", "2026-10-25T02:30:00+02:00 2026-10-25T03:00:00+01:00"),
        ("30m", "2026-01-01T00:00Z", "2026-01-01T01:30:00+01:00"),
        ("8:05", "2026-01-01T09:00", "2026-01-02T08:05:00+01:00"),
        ("2027-01-01 09:00Z", "2026-01-01", "2027-01-01T10:00:00+01:00"),
        ("@daily", "2026-01-01", "2026-01-02T00:00:00+01:00 2026-01-03T00:00:00+01:00"),
    ],
)
def test_the_next_times(lodger, schedule, after, times):
    printed = lodger("cron", "next", schedule, "--tz", "Europe/Berlin", "--after", after, "--count", "2").stdout
    assert printed.split() == times.split()


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["soon", "x"], "is not a schedule"),
        (["every 0m", "x"], "is not a schedule"),
        (["9999999999w", "x"], "is not a schedule"),
        (["61 * * * *", "x"], "Bad minute"),
        (["2020-01-01T09:00", "x"], "never comes"),
        (["1h", " "], "needs a prompt"),
        (["1h", "x", "--tz", "../etc"], "no time zone"),
        (["1h", "x", "--deliver", "nowhere:1"], "CHANNEL:CHAT"),
        (["1h", "x", "--skill", "nothing"], "no skill"),
    ],
)
def test_a_wrong_job_is_refused(lodger, arguments, complaint):
    assert complaint in lodger("cron", "add", *arguments, status=2).stderr
    assert lodger.json("cron", "list") == []


def test_the_agent_makes_a_job_and_knows_later_what_it_sent(served):
    steps = use("add_job", schedule="2s", prompt="Report the weather"), say("Scheduled"), say("Rain at noon")
    assert served.start().ask(MEMBER, "Tell me the weather soon", *steps) == "Scheduled"
    assert served.next(MEMBER).text == "Rain at noon"
    assert len(served.lodger.said) == 1 and "Report the weather" in served.request  # a fresh session
    assert "bash" not in served.tools and "reminders" not in served.request  # with a member's rights, making no jobs
    served.ask(MEMBER, "For how long", say("An hour"))
    assert "Rain at noon" in served.lodger.said[-2]
    assert "finished" in served.ask(MEMBER, "/jobs")


def test_the_agent_is_held_to_a_pace_and_asks_for_a_check(served):
    steps = use("add_job", schedule="every 5s", prompt="x"), use("add_job", schedule="1h", prompt="x", check="make")
    assert "again and again" in served.start().ask(OWNER, "Watch it", *steps)
    assert "at most every 60 s" in served.request and served.lodger.json("cron", "list") == []


def test_a_job_has_its_own_model_skill_and_folder_and_goes_to_the_owners_chat(served):
    served.start().ask(OWNER, "/start")
    job = add(served, "1d", "Brief me", "-m", "work/small", "--skill", "research", "--folder", ".")
    served.lodger.will(say("The briefing"))("cron", "run", job)
    assert served.next(OWNER).text == "The briefing" and served.model.requests[-1]["model"] == "small"
    assert "Follow the skill research" in served.request and str(served.lodger.project) in served.request
    until(lambda: statuses(served, job) == ["done"])


def test_a_folder_in_an_unknown_home_is_refused(lodger):
    assert "is not a folder" in lodger("cron", "add", "1d", "Brief me", "--folder", "~no-such-user", status=2).stderr


def test_a_job_can_stay_silent_or_be_skipped_at_no_cost(served):
    job = add(served, "1d", "Anything new?", "--check", "cat news", "--folder", ".", "--deliver", "telegram:1")
    served.start().lodger("cron", "run", job)
    until(lambda: statuses(served, job) == ["skipped"])
    assert not served.model.requests and served.lodger.json("sessions", "list") == []
    (served.lodger.project / "news").write_text("The cat is back")
    served.lodger.will(say("[SILENT]"))("cron", "run", job)
    until(lambda: statuses(served, job) == ["skipped", "silent"])
    assert "The cat is back" in served.request and not served.telegram.sent_to(OWNER)


def test_repeated_failure_pauses_a_job_and_tells_the_owner(served):
    served.model.then = refuse(400, "no credit")
    served.start().ask(OWNER, "/start")
    job = add(served, "every 1s", "Beat")
    assert "failed 3 times in a row, and is paused" in (told := served.next(OWNER).text) and "no credit" in told
    assert served.lodger.json("cron", "list")[0]["status"] == "paused" and len(served.model.requests) == 3
    served.model.then = say("Alive")
    served.lodger("cron", "resume", job)
    assert served.next(OWNER).text == "Alive"
    served.lodger("cron", "remove", job)
    assert "no job" in served.lodger("cron", "history", job, status=2).stderr


def test_a_jobs_budget_ends_its_run(served):
    served.start("[providers.work.models.big]\nprice = { input = 1e3, output = 0 }").ask(OWNER, "/start")
    served.lodger.will(calls(("bash", {"command": "true"})))
    add(served, "1s", "Spend", "--max-cost", "0.01")
    assert "the cap is $0.010" in served.next(OWNER).text and len(served.model.requests) == 1


def test_a_job_that_outlasts_its_tick_and_a_kill_runs_once(served):
    served.start().lodger.will(hang())
    job = add(served, "every 1s", "Slow", "--deliver", "telegram:1")
    until(lambda: statuses(served, job)[:3] == ["running", "skipped", "skipped"])
    served.lodger("cron", "pause", job)
    served.stop()
    served.lodger.will(say("Finished"))
    assert served.start().next(OWNER).text == "Finished"
    until(lambda: statuses(served, job)[0] == "done")
    assert len(served.lodger.json("sessions", "list")) == 1


@pytest.mark.parametrize(("grace", "status", "told"), [(600, "done", "Awake"), (0, "missed", "missed it: Wake me")])
def test_a_job_that_fell_due_while_it_was_down(served, grace, status, told):
    served.model.then = say("Awake")
    job = add(served, "1s", "Wake me", "--deliver", "telegram:1")
    time.sleep(2.1)
    assert told in served.start(f"[service]\ngrace = {grace}").next(OWNER).text
    until(lambda: statuses(served, job) == [status])
    assert len(served.model.requests) == (status == "done")


def test_an_approval_in_a_jobs_subagent_is_answered_from_the_chat(served):
    served.lodger.asking()
    served.start().ask(OWNER, "/start")
    served.lodger.will(calls(("task", {"prompt": "Do it"})), calls(("bash", {"command": "touch made"})))
    job = add(served, "1s", "Delegate")
    assert f"The job {job} asks" in served.next(OWNER).text
    served.lodger.will(say("Made"), say("All done"))
    served.telegram.press(OWNER, "Approve")
    assert {served.next(OWNER).text, served.next(OWNER).text} == {"Approved.", "All done"}
    assert (served.lodger.home / "workspaces/owner/made").exists()


def test_the_chat_knows_what_a_job_asks_and_can_answer_without_its_id(served):
    served.lodger.asking()
    served.start().lodger.will(calls(("bash", {"command": "touch made"})))
    job = add(served, "1s", "Make it", "--deliver", "telegram:1")
    served.next(OWNER)
    served.ask(OWNER, "what does that do?", say("It makes a file"))
    assert "touch made" in served.request
    assert "has not ended" in served.ask(OWNER, f"/resume {served.lodger.json('cron', 'history', job)[0]['id']}")
    assert {served.ask(OWNER, "/approve", say("Made")), served.next(OWNER).text} == {"Approved.", "Made"}


def test_removing_a_job_stops_its_run(served):
    served.start().lodger.will(hang())
    job = add(served, "1s", "Slow")
    until(lambda: served.model.requests)
    served.lodger("cron", "remove", job)
    assert until(lambda: served.logged("turn ended"))[0]["status"] == "cancelled"


def test_a_member_is_not_told_why_a_job_failed(served):
    steps = use("add_job", schedule="2s", prompt="Report"), say("Scheduled"), refuse(400, "account zz77 is closed")
    served.start().ask(MEMBER, "Soon", *steps)
    assert "failed" in served.next(MEMBER).text
    job = served.lodger.json("cron", "list")[0]["id"]
    until(lambda: statuses(served, job) == ["failed"])
    served.ask(MEMBER, "Why", use("list_jobs", id=job), say("Unknown"))
    assert "service's log" in served.request and "zz77" not in served.request
    assert "zz77" in served.ask(OWNER, "/start")


def test_a_job_says_so_if_it_has_nowhere_to_deliver_or_no_time_left(served):
    added = served.lodger("cron", "add", "1s", "Once")
    assert "only to its history" in added.stderr
    served.lodger("cron", "pause", job := added.stdout.strip())
    time.sleep(1)
    assert "time has passed" in served.lodger("cron", "resume", job).stderr


def test_a_delivery_is_told_in_its_own_thread(served):
    steps = use("add_job", schedule="2s", prompt="Report"), say("Scheduled"), say("Rain at noon")
    served.start().ask(OWNER, "@lodger_bot soon", *steps, chat=GROUP, thread=5)
    assert served.next(GROUP).text == "Rain at noon"
    for thread in 7, 5:
        served.ask(OWNER, "@lodger_bot and?", say(f"In {thread}"), chat=GROUP, thread=thread)
        assert ("Rain at noon" in served.request) == (thread == 5)
