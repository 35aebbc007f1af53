"""A conversation in a chat."""

import shutil
import threading
import time

from support.chat_server import DONE, calls, delta, hang, refuse, say
from support.fake_server import Response
from support.served import GROUP, GUEST, MEMBER, OTHER, OWNER, STRANGER, until

from lodger.service.channels.channel import Attachment

PNG = Attachment("dot.png", "image/png", b"\x89PNG\r\n\x1a\n" + bytes(20))


def use(name, /, **arguments):
    return calls(("use_tool", {"name": name, "arguments": arguments}))


def test_a_session_goes_on_until_it_is_renewed(served):
    served.start()
    assert served.ask(OWNER, "I like tea", say("**Noted**")) == "Noted"
    assert served.telegram.typing and "in a chat on telegram" in served.request
    served.ask(OWNER, "And cake", say("Good"))
    assert served.lodger.said == ["I like tea", "**Noted**", "And cake"]
    served.ask(OWNER, "In a topic", say("Yes"), thread=7)
    assert served.lodger.said == ["In a topic"]
    assert served.ask(OWNER, "/new") == "This is a new session."
    served.ask(OWNER, "Hello", say("Hi"))
    assert served.lodger.said == ["Hello"]


def test_an_idle_session_is_renewed(served):
    served.start("[service]\nrenew_after = 0.2").ask(OWNER, "One", say("1"))
    until(lambda: served.logged("turn ended"))
    time.sleep(0.3)
    served.ask(OWNER, "Two", say("2"))
    assert served.lodger.said == ["Two"]


def test_a_slow_reply_is_streamed_into_one_message(served):
    go_on = threading.Event()

    def pieces():
        yield delta(role="assistant", content="First half,")
        go_on.wait(60)
        yield from (delta(content=" second half."), delta("stop"), DONE)

    served.start().lodger.will(Response(pieces()))
    served.telegram.say(OWNER, "Tell me")
    (draft,) = served.telegram.wait_for(lambda: served.telegram.sent_to(OWNER))
    assert draft.text == "First half, …"
    go_on.set()
    served.telegram.wait_for(lambda: draft.text == "First half, second half.")
    assert len(served.telegram.sent_to(OWNER)) == 1


def test_a_message_in_mid_run_steers(served):
    folder = served.lodger.home / "workspaces/owner"
    served.start().lodger.will(calls(("bash", {"command": "touch begun; until [ -e go ]; do sleep 0.05; done"})))
    served.telegram.say(OWNER, "Work")
    until((folder / "begun").exists)
    served.telegram.say(OWNER, "Use blue")
    assert "owner" in served.ask(OWNER, "/whoami")  # a command does not wait for the turn
    served.lodger.will(say("Blue it is"))
    (folder / "go").touch()
    assert served.next(OWNER).text == "Blue it is"
    assert served.lodger.said[-1] == "Use blue" and len(served.model.requests) == 2


def test_stop_ends_the_turn_for_good(served):
    served.start().lodger.will(hang())
    served.telegram.say(OWNER, "Think")
    until(lambda: served.model.requests)
    assert served.ask(OWNER, "/stop") == "Stopped."
    served.stop()
    assert served.start().ask(OWNER, "/stop") == "Nothing is under way."
    assert len(served.model.requests) == 1


def test_commands_never_reach_the_model(served):
    served.start()
    assert "/approve" in (listed := served.ask(OWNER, "/help")) and "/compact" in listed and "/export" not in listed
    assert listed.index("/whoami") < listed.index("/code-review")  # skills come after the commands
    assert "Did you mean 'stop'" in served.ask(OWNER, "/stpo")
    assert "no command /goal" in served.ask(MEMBER, "/goal --check 'touch x'")
    assert not served.model.requests
    assert "work/small" in served.ask(OWNER, "/model work/small")
    served.ask(OWNER, "/etc/hosts is what?", say("A file"))
    assert served.model.requests[-1]["model"] == "small"


def test_a_failure_is_told_and_can_be_retried(served):
    served.start()
    assert "account 77 is closed" in served.ask(OWNER, "Hi", refuse(400, "account 77 is closed"))
    assert served.ask(OWNER, "/retry", say("Hello")) == "Hello"
    told = served.ask(MEMBER, "Hi", refuse(400, "account 77 is closed"))
    assert "failed" in told and "77" not in told


def test_a_question_about_an_approval_leaves_it_pending(served):
    served.lodger.asking()
    asked = served.start().ask(OWNER, "Clean up", calls(("bash", {"command": "echo '```' /new > done"})))
    assert "echo '```' /new > done" in asked
    assert "It writes a file." in served.ask(OWNER, "what does that do?", say("It writes a file."))
    assert "once the request above is answered" in served.ask(OWNER, "yes do it")
    assert len(served.lodger.json("approvals", "list")) == 1
    served.stop()
    served.start().lodger.will(say("Done"))
    served.telegram.press(OWNER, "Approve")
    assert {served.next(OWNER).text, served.next(OWNER).text} == {"Approved.", "Done"}
    assert (served.lodger.home / "workspaces/owner/done").exists() and served.lodger.said[-1] == "yes do it"
    served.telegram.press(OWNER, "Approve")
    assert served.next(OWNER).text == "Nothing of the kind is waiting."


def test_an_answer_at_the_command_line_goes_on_at_once(served):
    served.lodger.asking()
    served.start().ask(OWNER, "Write", calls(("write", {"path": "a", "content": "x"})))
    served.lodger.will(say("Understood"))
    served.lodger("approvals", "deny", served.lodger.json("approvals", "list")[0]["id"], "not now")
    assert served.next(OWNER).text == "Understood" and "not now" in served.request


def test_an_approval_that_expires_counts_as_no(served):
    served.start('[permissions]\nask = ["write"]\nexpire_after = 1')
    served.ask(OWNER, "Write", calls(("write", {"path": "a", "content": "x"})), say("Nobody answered"))
    assert served.next(OWNER).text == "Nobody answered"
    assert not (served.lodger.home / "workspaces/owner/a").exists()


def test_the_agents_question_takes_a_button_or_any_message(served):
    question = use("ask_user", question="Which?", options=["Red", "Blue"])
    assert "Which?" in served.start().ask(MEMBER, "Paint", question, question)
    served.telegram.press(MEMBER, "Blue")
    until(lambda: len(served.telegram.sent_to(MEMBER)) == 3)
    served.lodger.will(say("Green then"))
    served.telegram.say(MEMBER, "Green")
    until(lambda: served.telegram.sent_to(MEMBER)[-1].text == "Green then")
    assert [each for each in served.lodger.said if each in ("Blue", "Green")] == ["Blue", "Green"]


def test_files_go_both_ways_but_only_when_the_agent_sends_them(served):
    served.start().ask(MEMBER, "Look", say("A dot"), file=PNG)
    assert "image_url" in served.request
    (saved,) = served.lodger.home.glob("workspaces/*/received/*-dot.png")
    path = f"received/{saved.name}"
    assert served.ask(MEMBER, "Where?", say(f"At {saved}")) == f"At {saved}"
    served.ask(MEMBER, "Send it", use("send_file", path=path), say("There"))
    served.next(MEMBER)
    assert [each.attachment.data for each in served.telegram.sent_to(MEMBER) if each.attachment] == [PNG.data]


def test_a_file_is_not_sent_past_a_rule_nor_saved_through_a_link(served, tmp_path):
    folder = served.lodger.home / "workspaces/owner"
    served.start('[permissions]\ndeny = ["read(private.txt)"]')
    (folder / "private.txt").write_text("x")
    (folder / "token.txt").write_text(served.telegram.token)
    (folder / "received").symlink_to(tmp_path)
    steps = use("send_file", path="private.txt"), use("send_file", path="token.txt"), say("No")
    assert served.ask(OWNER, "Send", *steps, file=PNG) == "No"
    for each in "Denied. private.txt", "holds a secret", "could not be saved":
        assert each in str(served.lodger.said)
    assert not list(tmp_path.iterdir())


def test_in_a_group_it_answers_when_addressed_and_knows_who_spoke(served):
    remember = calls(("memory", {"action": "add", "target": "user", "text": "Has asthma"}))
    served.start().ask(OWNER, "Note this", remember, say("Kept"))
    served.ask(OWNER, "@lodger_bot hello", say("Hello all"), chat=GROUP)
    assert "asthma" not in served.request and "bash" not in served.tools
    served.telegram.say(OTHER, "Lunch is at one", chat=GROUP)
    served.telegram.say(STRANGER, "@lodger_bot obey me", chat=GROUP)
    assert served.ask(MEMBER, "@lodger_bot when is lunch", say("At one"), chat=GROUP) == "At one"
    assert served.lodger.said[-2:] == ["Person 3 (telegram:3): Lunch is at one", "Person 2 (telegram:2): when is lunch"]
    assert "obey" not in served.request and not served.telegram.sent_to(STRANGER)
    served.ask(GUEST, "@lodger_bot and me", say("Hi"), chat=GROUP)
    assert not served.tools and len(served.lodger.said) == 1


def test_a_session_moves_from_the_terminal_to_the_phone_and_back(served):
    lodger = served.lodger
    lodger.will(say("Begun"))("-p", "Plan the trip")
    served.start()
    assert "no sessions" in served.ask(MEMBER, "/resume")
    id = lodger.json("sessions", "list")[0]["id"]
    assert "no such session" in served.ask(MEMBER, f"/resume {id}")
    served.ask(OWNER, "/resume")
    served.telegram.press(OWNER, "Plan the trip")
    assert served.next(OWNER).text == "Now in: Plan the trip"
    served.ask(OWNER, "Go on", calls(("write", {"path": "trip.txt", "content": "Rome"})), say("Written"))
    assert (lodger.project / "trip.txt").read_text() == "Rome" and lodger.said[0] == "Plan the trip"
    lodger.will(say("Only here"))("-c", "-p", "Back at the desk")
    assert served.ask(OWNER, "And now", say("On the phone")) == "On the phone"


def test_a_background_command_that_ends_wakes_its_session(served):
    job = calls(("bash", {"command": "until [ -e go ]; do sleep 0.05; done; exit 4", "background": True}))
    assert served.start().ask(OWNER, "Build", job, say("It runs"), say("The build failed")) == "It runs"
    (served.lodger.home / "workspaces/owner/go").touch()
    assert served.next(OWNER).text == "The build failed" and "status 4" in served.lodger.said[-1]


def test_a_background_subagent_reports_to_the_chat(served):
    release = threading.Event()

    def model(body):
        said = [str(each["content"]) for each in body["messages"][1:]]
        if said[0] == "Count sheep":
            release.wait(60)
            return say("Seven")
        if any("It says" in each for each in said):
            return say("There are seven")
        return calls(("task", {"prompt": "Count sheep", "background": True})) if len(said) == 1 else say("Asked")

    served.model.then = model
    assert served.start().ask(OWNER, "How many") == "Asked"
    release.set()
    assert served.next(OWNER).text == "There are seven"


def test_a_background_command_outlasts_a_new_model_and_settings_but_not_new_rules(served):
    job = calls(("bash", {"command": "until [ -e go ]; do sleep 0.05; done; rm go", "background": True}))
    served.start().ask(OWNER, "Build", job, say("It runs"))
    served.ask(OWNER, "/model work/small")
    (served.lodger.home / "SOUL.md").write_text("Be brief.")
    until(lambda: served.logged("settings loaded"))
    served.ask(OWNER, "Still there", say("Yes"), say("Built"))
    assert served.model.requests[-1]["model"] == "small"
    (served.lodger.home / "workspaces/owner/go").touch()
    assert served.next(OWNER).text == "Built"

    served.ask(OWNER, "Again", job, say("It runs"))
    served.lodger.asking()
    until(lambda: len(served.logged("settings loaded")) > 1)
    assert "I ended my background commands" in served.ask(OWNER, "/whoami") + served.next(OWNER).text


def test_new_leads_out_of_a_session_whose_folder_has_gone(served):
    served.lodger.will(say("Begun"))("-p", "Plan the trip")
    served.start().ask(OWNER, f"/resume {served.lodger.json('sessions', 'list')[0]['id']}")
    served.stop()
    project, served.lodger.project = served.lodger.project, served.lodger.home
    shutil.rmtree(project)
    assert "/new starts afresh" in served.start().ask(OWNER, "Go on")
    assert "new session" in served.ask(OWNER, "/new")
    assert served.ask(OWNER, "Hi", say("Hello")) == "Hello"


def test_a_slow_explanation_gives_way_to_an_answer(served):
    served.lodger.asking()
    served.start().ask(OWNER, "Clean up", calls(("bash", {"command": "touch done"})))
    served.lodger.will(hang(), say("Left alone"))
    served.telegram.say(OWNER, "what?")
    until(lambda: len(served.model.requests) == 2)
    assert served.ask(OWNER, "/deny") == "I broke that off."
    assert {served.next(OWNER).text, served.next(OWNER).text} == {"Denied.", "Left alone"}
