"""A scheduled job's subagent needs an approval, which is given in a chat."""

from support.chat_server import calls, say
from support.served import OWNER, until

ASKS = calls(("task", {"prompt": "Note the weather"})), calls(("bash", {"command": "echo rain >> weather"}))
GOES_ON = say("It rains"), say("Take an umbrella")


def run_briefing(served):
    job = served.lodger("cron", "add", "0 7 1 1 *", "Brief me").stdout.strip()
    served.lodger.will(*ASKS)("cron", "run", job)
    return lambda: served.lodger.json("cron", "history", job)


def assert_delivered(served, history):
    assert {served.next(OWNER).text, served.next(OWNER).text} == {"Approved.", "Take an umbrella"}
    assert served.lodger.said[-1] == "It rains"
    assert (served.lodger.home / "workspaces/owner/weather").read_text() == "rain\n"
    until(lambda: [run["status"] for run in history()] == ["done"])


def test_the_button_works_after_a_kill(served):
    served.lodger.asking()
    served.start().ask(OWNER, "/start")
    history = run_briefing(served)
    asked = served.next(OWNER).text
    assert "The job" in asked and "subagent general" in asked and "echo rain" in asked
    served.stop()
    served.start().lodger.will(*GOES_ON)
    served.telegram.press(OWNER, "Approve")
    assert_delivered(served, history)


def test_it_may_ask_before_the_owner_has_ever_written(served):
    served.lodger.asking()
    history = run_briefing(served.start())
    until(lambda: any("waits for you" in run["detail"] for run in history()))
    served.telegram.say(OWNER, "/start")
    assert "echo rain" in served.next(OWNER).text + served.next(OWNER).text
    served.lodger.will(*GOES_ON)
    served.telegram.say(OWNER, "/approve")
    assert_delivered(served, history)
