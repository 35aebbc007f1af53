"""Answers that come late, out of order or not at all, in real Chromium."""

import pytest
from playwright.sync_api import expect
from support.chat_server import calls, hang, say
from support.served import until

DELEGATES = ("use_tool", {"name": "task", "arguments": {"prompt": "Count the files."}})


def fail_once(page, url):
    page.route(url, lambda route: route.abort(), times=1)


def test_a_late_list_does_not_bring_back_what_was_approved(lodger, app):
    lodger.asking().will(calls(("write", {"path": "a", "content": ""})))("-p", "Write.", status=3)
    page = app.open("inbox", service_workers="block")
    app.shows("Run write?")
    (approvals := app.hold("**/api/approvals")).wait()
    app.click("Approve")
    app.shows("Nothing waits for you")
    approvals.release()
    assert page.get_by_role("button", name="Approve").count() == 0


def test_usage_shows_the_period_that_was_chosen_last(app):
    app.open("usage", service_workers="block")
    app.shows("in 30 days")
    longest = app.hold("**/usage?days=90")
    app.click("90 days")
    app.click("7 days")
    app.shows("in 7 days")
    longest.release()
    app.shows("in 7 days")


@pytest.mark.parametrize("place", ["", "usage"])
def test_a_view_that_is_opened_first_has_the_sessions_once_they_come(lodger, app, place):
    lodger.will(say("Hello."))("-p", "Greetings.")
    page = app.open(place, service_workers="block")
    sessions = app.hold("**/api/sessions?*")
    page.reload()
    page.wait_for_timeout(500)
    sessions.release()
    if place:
        expect(app.main.get_by_role("link")).to_have_text("Greetings.")
    else:
        expect(app.main.locator("#folders option").last).to_have_attribute("value", str(lodger.project))


@pytest.mark.parametrize(("text", "url"), [("Hello.", "**/messages"), ("/name ", "**/api/sessions/*/commands")])
def test_a_late_answer_leaves_the_person_where_they_have_gone(lodger, app, text, url):
    lodger.will(say("Hi."))
    page = app.open(service_workers="block")
    page.get_by_role("textbox", name="Message").fill(text)
    answer = app.hold(url)
    app.click("Send")
    answer.wait()
    app.click("Board", "link")
    answer.release()
    assert page.url.endswith("#/board")


def test_a_task_that_is_slow_to_open_opens_once_and_only_on_the_board(lodger, app):
    lodger("board", "add", "Paint", "--backlog")
    page = app.open("board", service_workers="block")
    task = app.hold("**/api/tasks/1")
    app.main.get_by_text("Paint").dblclick()
    task.release()
    assert page.locator("dialog").count() == 1
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_have_count(0)
    task = app.hold("**/api/tasks/1")
    app.main.get_by_text("Paint").click()
    task.wait()
    app.click("Usage", "link")
    task.release()
    assert page.locator("dialog").count() == 0


def test_a_message_to_a_task_is_kept_if_the_task_could_not_be_asked_for(lodger, app):
    lodger.will(hang())("board", "add", "Paint")
    page = app.open("board", service_workers="block")
    until(lambda: lodger.server.requests)
    app.main.get_by_text("Paint").click()
    app.click("Watch", "link")
    (box := page.get_by_role("textbox", name="Message")).fill("In blue.")
    fail_once(page, "**/api/tasks/1")
    box.press("Enter")
    expect(page.locator(".toast")).to_contain_text("out of reach")
    expect(box).to_have_value("In blue.")


def test_the_commands_and_the_tree_are_asked_for_again_after_a_failure(lodger, app):
    lodger.will(say("Hello."))("-p", "Hi.")
    page = app.open_latest(service_workers="block")
    fail_once(page, "**/commands")
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/commands")):
        page.get_by_role("textbox", name="Message").press("/")
    page.keyboard.type("usag", delay=100)
    expect(page.get_by_role("option")).to_have_count(1)
    fail_once(page, "**/tree")
    app.click("Tree", "link")
    expect(app.main.get_by_role("button", name="Hello.")).to_be_visible()


def test_a_subagent_that_is_slow_to_begin_is_still_seen(lodger, app):
    lodger.configure('[permissions]\nask = ["task"]').will(calls(DELEGATES))
    lodger.will(calls(("read", {"path": "a"}), text="Looking."), hang())
    page = app.open()
    app.write("Delegate.")
    app.shows("Run task?")
    with page.expect_response(lambda response: response.status == 404):
        page.reload()  # which opens its card
    for _ in range(20):  # more often than a missing subagent is asked for once its call has ended
        page.evaluate("dispatchEvent(new Event('online'))")
        page.wait_for_timeout(250)
    app.click("Approve")
    expect(app.main.locator(".subagent")).to_contain_text("Looking.")


def test_an_outage_stays_announced_beside_a_subagent_that_is_folded_away(lodger, app):
    lodger.will(calls(DELEGATES), hang())
    page = app.open()
    app.write("Delegate.")
    app.shows("Open its session")
    app.main.locator(".call summary").first.click()
    app.stop()
    app.shows("out of reach")
    hides = """notice => new Promise(tell => {
        new MutationObserver(() => notice.hidden && tell(true)).observe(notice, { attributes: true });
        setTimeout(tell, 3000, false);
    })"""
    assert not page.locator(".offline").evaluate(hides)


def test_earlier_messages_leave_one_watch_on_a_subagent(lodger, app):
    lodger.will(*(calls(("read", {"path": f"file-{number}"})) for number in range(25)), say("Read."))("-p", "Go.")
    lodger.will(calls(DELEGATES), hang())
    page = app.open_latest()
    app.write("Delegate.")
    app.shows("Open its session")
    app.click("Show earlier messages")
    expect(app.main.locator(".transcript").first).to_contain_text("file-0")
    app.main.locator(".call summary", has_text="Count the files.").first.click()
    page.wait_for_timeout(500)
    before = len(app.requests)
    page.wait_for_timeout(2500)
    assert not [url for url in app.requests[before:] if "/branch" in url]


def test_a_session_that_is_opened_out_of_view_takes_no_connection(lodger, app):
    lodger.will(say("Hello."))("-p", "Hi.")
    page = app.open("inbox")
    page.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")
    page.get_by_role("link", name="Hi.").click()
    app.shows("Hello.")
    page.wait_for_timeout(300)
    assert not [url for url in app.requests if "/stream" in url]
    with page.expect_request("**/stream?*"):
        page.evaluate("delete document.hidden, document.dispatchEvent(new Event('visibilitychange'))")


def test_a_job_whose_answer_never_comes_can_be_added_again_and_counts_once(lodger, app):
    page = app.open("schedule", service_workers="block")
    app.click("New job")
    page.get_by_label("What to do").fill("Water the plants.")
    page.get_by_label("When").fill("3h")
    page.clock.install()
    unanswered = []

    def lose_the_first_answer(route):
        if route.request.method == "POST" and not unanswered:
            unanswered.append(route.fetch())
        else:
            route.continue_()

    page.route("**/api/jobs", lose_the_first_answer)
    app.click("Add job")
    until(lambda: page.wait_for_timeout(20) or unanswered)
    page.clock.fast_forward("01:00")
    expect(page.get_by_role("alert").filter(has_text="out of reach")).to_be_visible()
    app.click("Add job")
    expect(page.locator("dialog")).to_have_count(0)
    assert len(lodger.json("cron", "list")) == 1
