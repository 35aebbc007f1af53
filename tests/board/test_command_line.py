"""`lodger board`, `lodger worker` and `/board`, and the service's workers."""

import signal
import subprocess
from pathlib import Path

import pytest
from support.chat_server import calls, hang, refuse, say
from support.savings import SAVINGS
from support.served import OWNER, Served, until
from support.telegram_server import TelegramServer


def task(lodger, id="1"):
    return lodger.json("board", "show", id)


def test_a_task_from_adding_to_done(lodger):
    assert lodger("board", "add", "Write a note", "--review", "--priority", "2").stdout == "1\n"
    lodger("board", "add", "Send \x1b[2Jit", "--after", "#1")
    listed = lodger("board", "list").stdout
    assert "after 1" in listed and "\x1b" not in listed
    assert "cycle" in lodger("board", "edit", "1", "--after", "2", status=2).stderr
    lodger("board", "comment", "1", "Keep it short.")
    lodger.will(calls(("write", {"path": "note", "content": "Hi"})), say("Written."))("worker", "--until-idle")
    assert "Keep it short." in str(lodger.said) and Path(task(lodger)["workspace"], "note").read_text() == "Hi"
    assert "Result: Written." in lodger("board", "show", "1").stdout
    assert [each["id"] for each in lodger.json("board", "list", "--status", "review")] == ["1"]
    lodger("board", "remove", "2")
    assert "no task '2'" in lodger("board", "move", "2", "done", status=2).stderr


@pytest.mark.parametrize("saving", SAVINGS)
def test_details_may_be_piped_as_people_save_them(lodger, saving):
    lodger("board", "add", "A", "--details", "-", piped=SAVINGS[saving]("Café\nau lait\n"))
    assert task(lodger)["details"].splitlines() == ["Café", "au lait"]


def test_the_slash_command(lodger):
    assert "task 1" in lodger("-p", "/board add Paint the door\nIn blue.").stdout
    lodger("-p", "/board comment 1 Dark blue.")
    assert "in backlog" in lodger("-p", "/board move 1 Backlog").stdout
    assert "Paint the door" in lodger("-p", "/board").stdout
    assert all(each in lodger("-p", "/board 1").stdout for each in ("In blue.", "Dark blue."))
    assert "no column 'away'" in lodger("-p", "/board move 1 away", status=2).stderr


def test_a_task_is_done_with_the_settings_of_its_profile(lodger):
    assert "nobody" in lodger("board", "add", "A", "--assign", "nobody", status=2).stderr
    (profile := lodger.home / "profiles/writer").mkdir(parents=True)
    (profile / "config.toml").write_text((lodger.home / "config.toml").read_text().replace("work/big", "work/poet"))
    (profile / ".env").write_text((lodger.home / ".env").read_text())
    lodger("board", "add", "A", "--assign", "writer")
    lodger.will(say("Done."))("worker", "--until-idle")
    assert lodger.server.requests[0]["model"] == "poet" and task(lodger)["status"] == "done"


def test_a_limit_blocks_a_task(lodger):
    lodger.configure("[board]\nmax_steps = 2").server.then = calls(("bash", {"command": "true"}))
    lodger("board", "add", "Endless")
    lodger("worker", "--until-idle")
    assert task(lodger)["status"] == "blocked" and len(lodger.server.requests) == 2
    lodger("board", "move", "1", "todo")
    lodger.will(say("At last."))("worker", "--until-idle")
    assert task(lodger)["result"] == "At last."


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_the_task_of_an_ended_worker_goes_on_where_it_was(lodger, how):
    lodger("board", "add", "A")
    with lodger.will(calls(("bash", {"command": "echo once >> marks"})), hang()).start("worker") as worker:
        try:
            until(lambda: len(lodger.server.requests) == 2)
        finally:
            worker.send_signal(how)
    lodger.will(say("Done."))("worker", "--until-idle")
    done = task(lodger)
    assert (done["status"], done["round"], Path(done["workspace"], "marks").read_text()) == ("done", 1, "once\n")


@pytest.fixture
def served(lodger):
    with TelegramServer() as telegram:
        yield (served := Served(lodger, telegram))
        served.stop()


def test_the_service_works_the_board_and_tells_the_owner_of_trouble(lodger, served):
    served.start("[board]\nretry_delay = 0\nmax_failures = 2")
    assert "task 1" in served.ask(OWNER, "/board add Mend *it*", *[refuse(401, "Bad key")] * 2)
    told = served.next(OWNER).text
    assert "Task 1, Mend *it*, is blocked" in told and "Bad key" in told
    assert "in todo" in served.ask(OWNER, "/board move 1 todo", say("Mended."))
    until(lambda: task(lodger)["result"] == "Mended.")


def test_a_tasks_approval_is_answered_from_chat(lodger, served):
    lodger.asking()
    served.start().ask(OWNER, "/board add Note", calls(("write", {"path": "note", "content": "Hi"})), say("Done."))
    assert "Task 1, Note, asks" in served.next(OWNER).text
    served.telegram.say(OWNER, f"/approve {lodger.json('approvals', 'list')[0]['id']}")
    until(lambda: task(lodger)["status"] == "done")
    assert Path(task(lodger)["workspace"], "note").read_text() == "Hi"


def test_the_services_workers_die_with_it(lodger, served):
    lodger.will(hang())("board", "add", "A")
    served.start()
    until(lambda: lodger.server.requests)
    served.stop()
    lodger.will(say("Done."))("worker", "--until-idle")  # it would wait for as long as another held the task
    assert task(lodger)["status"] == "done"


def test_in_the_sandbox_a_task_builds_on_the_branch_before_it(lodger):
    def git(*arguments):
        command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org", *arguments]
        return subprocess.check_output(command, cwd=lodger.project, text=True)

    git("init", "-q")
    git("commit", "-q", "--allow-empty", "-m", "Begin")
    lodger("board", "add", "First")
    lodger("board", "add", "Second", "--after", "1")
    for command in "echo one > a", "cp a b":
        lodger.will(calls(("bash", {"command": command})), say("Done."))
    lodger("worker", "--until-idle")
    assert git("show", f"{task(lodger, '2')['branch']}:b") == "one\n" and git("status", "--short") == ""
    assert "no session to continue" in lodger.will(say("Hi."))("-c", "-p", "Hello").stderr
