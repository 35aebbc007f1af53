"""Sessions, in real Chromium."""

import base64

import pytest
from playwright.sync_api import expect
from support.chat_server import calls, delta, hang, refuse, say
from support.http_api import PNG
from support.served import until
from support.terminal import ENTER, Terminal

PRESS_AS_THEY_SLIDE = """(button) => {
    const press = () => document.querySelector(`.approval ${button}`).click();
    new MutationObserver(press).observe(document.querySelector(".approval").parentNode, { childList: true });
    press();
}"""
QUOTE = """
from lodger import Copy

def quote(invocation):
    "Copy a line."
    return Copy("Use <b>this</b>.")

commands = [quote]
"""


def latest(lodger):
    return lodger.json("sessions", "list")[0]["id"]


def test_a_message_its_calls_and_their_diff(lodger, app):
    (lodger.project / "a.txt").write_text("old\n")
    edit = {"path": "a.txt", "edits": [{"old_text": "old", "new_text": "new"}]}
    lodger.will(calls(("bash", {"command": "echo $((6 * 7))"})), calls(("edit", edit)), say("It is **done**."))
    page = app.open()
    page.get_by_label("Folder").fill(str(lodger.project))
    app.write("Change it.")
    expect(app.main.locator("strong")).to_have_text("done")
    expect(app.main.locator(".diff-line")).to_have_text(["-old", "+new"])
    app.main.get_by_text("echo $((6 * 7))").click()
    expect(app.main.locator(".result")).to_contain_text("42")
    expect(page.get_by_role("navigation")).to_contain_text("Change it.")
    assert (lodger.project / "a.txt").read_text() == "new\n"


def test_a_reply_streams_and_can_be_stopped(lodger, app):
    lodger.will(hang(delta(content="Once upon")))
    app.open()
    app.write("Tell a tale.")
    app.shows("Once upon")
    app.page.reload()
    app.shows("Once upon")
    app.click("Stop")
    app.shows("Stopped")
    expect(app.main.get_by_text("Once upon")).to_have_count(1)


def test_steering_comes_at_the_next_step_and_a_follow_up_after_the_turn(lodger, app):
    waits = calls(("bash", {"command": "echo wait$((1))ng; until [ -e go ]; do sleep 0.05; done"}))
    lodger.will(say("Hello."))("-p", "Hi.")
    lodger.will(waits, say("First."), say("Second."))
    app.open_latest()
    app.write("Begin.")
    app.shows("wait1ng")
    app.write("Afterwards.", "Alt+Enter")
    app.write("Meanwhile.")
    expect(app.main.get_by_text("Waiting to be read")).to_have_count(2)
    (lodger.project / "go").touch()
    expect(app.main.locator(".bubble, .reply")).to_have_text(
        ["Hi.", "Hello.", "Begin.", "Meanwhile.", "First.", "Afterwards.", "Second."]
    )


def test_uploads_reach_the_folder_and_the_model(lodger, app):
    lodger.will(say("Seen."))
    page = app.open()
    page.get_by_label("Folder").fill(str(lodger.project))
    files = [("dot.png", "image/png", base64.b64decode(PNG)), ("../notes.csv", "text/csv", b"a,b")]
    page.locator("[type=file]").set_input_files(
        [dict(zip(("name", "mimeType", "buffer"), each, strict=True)) for each in files]
    )
    app.write("Look.")
    app.shows("Seen.")
    expect(app.main.get_by_alt_text("A picture")).to_have_js_property("naturalWidth", 1)
    assert PNG in str(lodger.said) and next(lodger.project.rglob("*notes.csv")).read_bytes() == b"a,b"


def test_a_call_that_the_terminal_asks_about_is_approved_in_the_inbox(lodger, app):
    lodger.asking().will(calls(("write", {"path": "a.txt", "content": "Hi"})), say("Written."))
    app.open("inbox")
    with Terminal(lodger) as terminal:
        terminal.type("Write it.", ENTER).wait_for("a.txt")
        expect(app.main.get_by_role("region", name="Waiting for you")).to_contain_text("a.txt")
        assert not (lodger.project / "a.txt").exists()
        app.click("Approve")
        terminal.wait_for("Written.")
    app.shows("Nothing waits for you")
    assert (lodger.project / "a.txt").read_text() == "Hi"


def test_a_question_of_a_program_that_has_ended_is_answered_and_the_turn_goes_on(lodger, app):
    question = {"name": "ask_user", "arguments": {"question": "Which?", "options": ["Red", "Blue"]}}
    lodger.will(calls(("use_tool", question)), say("Painted."))("-p", "Paint it.", status=3)
    app.open_latest()
    app.click("Blue")
    app.click("Go on")
    app.shows("Painted.")
    assert lodger.said[-1] == "Blue"


def test_a_failed_turn_says_why_and_can_be_tried_again(lodger, app):
    lodger.will(refuse(400, "No such model"), say("Better."))
    app.open()
    app.write("Hello.")
    app.shows("No such model")
    app.click("Try again")
    app.shows("Better.")


def test_a_subagent_is_seen_while_it_works(lodger, app):
    task = {"name": "task", "arguments": {"prompt": "Count the files."}}
    lodger.will(calls(("use_tool", task)), calls(("bash", {"command": "ls"}), text="Looking."), hang())
    app.open()
    app.write("Delegate.")
    expect(app.main.locator(".subagent")).to_contain_text("Looking.")
    app.click("Open its session", "link")
    app.shows("A subagent of this session")


def test_it_catches_up_after_the_service_was_killed(lodger, app):
    lodger.will(say("One."), say("Two."), say("Three."))
    app.open()
    app.write("First.")
    app.shows("One.")
    app.stop()
    app.shows("out of reach")
    lodger("-r", latest(lodger), "-p", "Second.")
    box = app.page.get_by_role("textbox", name="Message")
    box.fill("Third.")
    box.press("Enter")
    expect(app.page.locator(".toast")).to_contain_text("out of reach")
    app.start()
    app.shows("Two.")
    box.press("Enter")  # it has kept the text
    expect(app.main.locator(".bubble, .reply")).to_have_text(["First.", "One.", "Second.", "Two.", "Third.", "Three."])
    expect(app.page.get_by_role("alert")).to_be_hidden()


def test_search_and_the_tree_lead_to_an_earlier_point(lodger, app):
    lodger.will(say("Plums."))("-p", "Name a fruit.")
    lodger.will(say("Leeks."))("-c", "-p", "And a vegetable.")
    page = app.open("inbox")
    page.keyboard.press("/")
    page.get_by_role("searchbox").fill("plums")
    app.main.get_by_role("link").click()
    app.shows("This is an earlier point.")
    app.click("Tree", "link")
    app.click("Plums.")
    page.get_by_role("dialog").get_by_role("button").nth(1).click()
    expect(app.main.locator(".bubble, .reply")).to_have_text(["Name a fruit.", "Plums."])
    lodger.will(say("Oats."))
    app.write("And a grain.")
    app.shows("Oats.")
    app.click("Tree", "link")
    expect(app.main.locator("circle.off")).to_have_count(2)
    assert "Leeks." not in lodger.said


def test_a_long_session_opens_at_its_end_and_shows_more_on_request(lodger, app):
    lodger.will(*(calls(("read", {"path": f"file-{number}"})) for number in range(40)), say("The end."))("-p", "Go.")
    app.open_latest()
    expect(app.main.get_by_text("The end.")).to_be_in_viewport()
    assert app.main.locator(".call").count() < 25
    app.click("Show earlier messages")
    expect(app.main.locator(".call")).to_have_count(40)


def test_commands_renaming_and_deleting(lodger, app):
    lodger.will(say("Hello."))("-p", "Hi.")
    page = app.open_latest()
    box = page.get_by_role("textbox", name="Message")
    box.press_sequentially("/usag")
    expect(page.get_by_role("option")).to_have_count(1)
    box.press("Enter")
    box.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("work/big")
    page.keyboard.press("Escape")
    app.click("Rename")
    page.get_by_label("Title").fill("Greetings")
    page.keyboard.press("Enter")
    expect(app.main.get_by_role("heading")).to_have_text("Greetings")
    app.click("Delete")
    app.click("Delete")
    until(lambda: not lodger.json("sessions", "list"))


@pytest.mark.parametrize("button", [".primary", ".danger"])
def test_a_double_click_answers_only_the_call_that_was_read(lodger, app, button):
    for name in "ab":
        lodger.will(calls(("write", {"path": name, "content": ""})))
    lodger.asking()
    for _ in range(2):
        lodger("-p", "Write.", status=3)
    page = app.open("inbox")
    expect(page.get_by_role("button", name="Approve")).to_have_count(2)
    page.evaluate(PRESS_AS_THEY_SLIDE, button)
    app.shows("Recorded")
    assert len(lodger.json("approvals", "list")) == 1


def test_without_a_clipboard_what_was_to_be_copied_is_shown(lodger, app):
    (lodger.home / "extensions").mkdir()
    (lodger.home / "extensions/quote.py").write_text(QUOTE)
    lodger.will(say("Hello."))("-p", "Hi.")
    page = app.open_latest()
    page.evaluate("delete Navigator.prototype.clipboard")
    app.write("/quote ")
    expect(page.get_by_role("dialog").locator("pre")).to_have_text("Use <b>this</b>.")


def test_a_message_whose_answer_was_lost_counts_once_after_a_reload(lodger, app):
    lodger.will(say("Once."))
    page = app.open(service_workers="block")
    page.route("**/messages", lambda route: (route.fetch(), route.abort()), times=1)
    box = page.get_by_role("textbox", name="Message")
    box.fill("/tmp is full")
    box.press("Enter")
    app.shows("no command /tmp")
    expect(box).to_have_value("/tmp is full")
    box.fill("Pay it.")
    box.press("Enter")
    app.shows("out of reach")
    page.reload()
    box.press("Enter")
    expect(app.main.locator(".bubble, .reply")).to_have_text(["Pay it.", "Once."])
    assert len(lodger.json("sessions", "list")) == 1


def test_a_new_session_is_not_the_one_that_a_command_made_before(lodger, app):
    lodger.will(say("One."), say("Two."))
    page = app.open()
    page.get_by_role("textbox", name="Message").fill("/name ")
    app.click("Send")
    expect(page.get_by_role("heading", name="Untitled")).to_be_visible()
    app.write("First.")
    app.shows("One.")
    app.click("New session", "link")
    app.shows("What shall we do?")
    app.write("Second.")
    app.shows("Two.")
    assert "First." not in lodger.said


def test_a_draft_of_several_lines_comes_back_at_its_height(lodger, app):
    lodger.will(say("Hello."))("-p", "Hi.")
    page = app.open_latest(service_workers="block")
    (box := page.get_by_role("textbox", name="Message")).fill("a\nb\nc\nd")
    height = box.evaluate("box => getComputedStyle(box).height")
    branch = app.hold("**/branch?*")
    page.reload()
    branch.release()
    expect(box).to_have_css("height", height)


def test_earlier_messages_leave_the_reply_under_way(lodger, app):
    lodger.will(*(calls(("read", {"path": f"file-{number}"})) for number in range(25)), say("Read."))("-p", "Go.")
    lodger.will(hang(delta(content="Once upon")))
    app.open_latest()
    app.write("Tell a tale.")
    app.shows("Once upon")
    app.click("Show earlier messages")
    expect(app.main.locator(".call")).to_have_count(25)
    app.shows("Once upon")


def test_a_session_is_not_at_work_while_its_second_call_waits(lodger, app):
    lodger.asking().will(calls(*(("write", {"path": name, "content": ""}) for name in "ab")))
    page = app.open()
    app.write("Write both.")
    page.get_by_role("button", name="Approve").first.click()
    expect(app.main.locator(".call[data-state=done]")).to_have_count(1)
    expect(page.get_by_role("button", name="Approve")).to_have_count(1)
    expect(app.main.get_by_text("Working")).to_have_count(0)


def test_a_diff_counts_lines_that_look_like_its_header(lodger, app):
    (lodger.project / "a.sql").write_text("-- old\nselect 1\n")
    edit = {"path": "a.sql", "edits": [{"old_text": "-- old", "new_text": "++ new"}]}
    lodger.will(calls(("edit", edit)), say("Done."))("-y", "-p", "Edit.")
    app.open_latest()
    expect(app.main.locator(".diff-size")).to_have_text("+1\u22121")
