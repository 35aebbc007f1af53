"""The board, the schedule, what was learnt and the charts, in real Chromium."""

from playwright.sync_api import expect
from support.chat_server import calls, hang, say
from support.fake_server import Answer
from support.served import until

PLACES = ("", "inbox", "board", "schedule", "memory", "skills", "usage", "search")


def skill(action, **more):
    return calls(("use_tool", {"name": "skill", "arguments": {"action": action, "name": "notes", **more}}))


def lane(app, name):
    return app.main.get_by_role("region", name=name)


def test_a_change_to_a_skill_is_shown_and_reverted(lodger, app):
    lodger.will(skill("create", description="Write notes.", text="Be brief."), skill("show"))
    lodger.will(skill("edit", old_text="brief", text="wordy"), say("Saved."))("-y", "-p", "Learn.")
    file = lodger.home / "skills/notes/SKILL.md"
    assert "Be wordy." in file.read_text()
    app.open("skills")
    (change := app.main.locator(".change").first).locator("summary").click()
    expect(change.locator("del.diff-line")).to_have_text("-Be brief.")
    change.get_by_role("button", name="Revert").click()
    app.shows("reverted")
    assert "Be brief." in file.read_text()


def test_a_held_memory_is_accepted_in_the_inbox(lodger, app):
    settings = lodger.home / "config.toml"
    settings.write_text(settings.read_text().replace("reviews = false", "reviews = false\nhold = true"))
    memory = {"name": "memory", "arguments": {"action": "add", "target": "user", "text": "Likes tea."}}
    lodger.will(calls(("use_tool", memory)), say("Noted."))("-p", "Tea.")
    app.open("inbox")
    app.click("Accept")
    app.shows("Nothing waits for you")
    app.click("Memory", "link")
    expect(app.main.get_by_role("article")).to_contain_text("Likes tea.")


def test_a_card_moves_by_dragging_and_by_keys_and_a_worker_takes_it(lodger, app):
    lodger.will(say("It is painted."), say("It is blue."))("board", "add", "Paint", "--backlog", "--review")
    page = app.open("board")
    lane(app, "Backlog").get_by_role("button").drag_to(lane(app, "Blocked"))
    lane(app, "Blocked").get_by_role("button").press("Shift+ArrowLeft")
    lane(app, "Review").get_by_role("button").press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("It is painted.")
    page.get_by_role("textbox", name="Comment").fill("In blue.")
    app.click("Send back")
    expect(page.get_by_role("dialog")).to_contain_text("It is blue.")
    assert "In blue." in str(lodger.said)
    app.click("Move")
    page.get_by_label("Column").select_option("Done")
    app.click("Move")
    until(lambda: lodger.json("board", "show", "1")["status"] == "done")


def test_a_task_is_added_and_a_cycle_is_refused_in_its_form(lodger, app):
    lodger("board", "add", "First", "--backlog")
    page = app.open("board")
    app.click("New task")
    page.get_by_label("Title").fill("Second")
    page.get_by_label("After").fill("#1")
    app.click("Add task")
    expect(lane(app, "To do")).to_contain_text("after #1")
    lane(app, "Backlog").get_by_role("button").click()
    app.click("Edit")
    page.get_by_label("After").fill("2")
    app.click("Save")
    app.shows("That would make a cycle")


def test_what_is_written_to_a_task_at_work_is_a_comment(lodger, app):
    lodger.will(hang())("board", "add", "Paint")
    app.open("board")
    until(lambda: lodger.server.requests)
    lane(app, "Running").get_by_role("button").click()
    app.click("Watch", "link")
    app.write("In blue.")
    assert [each["text"] for each in lodger.json("board", "show", "1")["comments"]] == ["In blue."]
    app.click("Stop")
    until(lambda: lodger.json("board", "show", "1")["status"] == "blocked")


def test_a_job_is_added_and_run_and_its_history_leads_to_its_session(lodger, app):
    lodger.will(say("All is calm."))
    page = app.open("schedule")
    app.click("New job")
    page.get_by_label("What to do").fill("Look around.")
    page.get_by_label("When").fill("every 2h")
    app.click("Add job")
    app.click("Run now")
    expect(app.main.locator(".strip .done")).to_have_count(1)
    app.main.get_by_text("1 run").click()
    app.main.get_by_role("link").click()
    expect(app.main.locator(".reply")).to_have_text("All is calm.")


def test_the_charts_show_what_the_ledger_has(lodger, app):
    settings = lodger.home / "config.toml"
    price = 'api_key_env = "WORK_API_KEY"\nmodels.big.price = { input = 1, output = 0, cache_read = 0 }'
    settings.write_text(settings.read_text().replace('api_key_env = "WORK_API_KEY"', price))
    lodger.will(Answer("Hello.", input=100_000, cached=75_000))("-p", "Hi.")
    app.open("usage")
    expect(app.main.get_by_role("img", name="work/big: $0.025")).to_be_visible()
    expect(app.main.get_by_role("img", name="From the cache: 75%")).to_be_visible()


def test_every_place_fits_a_phone_and_the_drawer_leads_there(lodger, app):
    lodger.will(say(f"{'word' * 100}\n\n```\n{'code ' * 100}\n```"))("-p", "long" * 100)
    page = app.open(viewport={"width": 360, "height": 700}, is_mobile=True, has_touch=True)
    for place in (*PLACES, f"session/{lodger.json('sessions', 'list')[0]['id']}"):
        page.goto(f"/#/{place}")
        expect(app.main.get_by_role("heading").first).to_be_visible()
        page.wait_for_timeout(200)
        frames = page.locator("html, .page, .messages").evaluate_all("all => all.map(each => each.scrollWidth)")
        assert max(frames) <= 360, place
    app.click("Menu")
    app.click("Board", "link")
    expect(app.main.get_by_role("heading", name="Board")).to_be_visible()
    expect(page.get_by_role("navigation")).to_be_hidden()


def test_the_theme_follows_the_system_until_one_is_chosen(app):
    page = app.open("inbox", color_scheme="dark")
    expect(page.locator("html")).to_have_css("background-color", "rgb(27, 27, 25)")
    app.click("Change the theme")
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(251, 249, 245)")
    expect(app.main).to_be_focused()
    page.keyboard.type("gb")
    expect(app.main.get_by_role("heading", name="Board")).to_be_visible()


def test_a_long_dialog_stays_open_when_its_scrollbar_is_pressed(lodger, app):
    page = app.open("inbox", viewport={"width": 900, "height": 300})
    page.keyboard.press("?")
    box = (dialog := page.get_by_role("dialog")).bounding_box()
    page.mouse.click(box["x"] + box["width"] - 5, box["y"] + box["height"] / 2)
    expect(dialog).to_be_visible()
    page.mouse.click(5, 5)
    expect(dialog).to_have_count(0)


def test_skills_of_one_name_do_not_multiply(lodger, app):
    for group in "ab":
        (folder := lodger.home / "skills" / group / "notes").mkdir(parents=True)
        (folder / "SKILL.md").write_text("---\nname: [\n---\n")
    page = app.open("skills")
    expect(notes := app.main.get_by_role("button", name="notes broken")).to_have_count(2)
    with page.expect_response("**/api/skills"):
        page.evaluate("dispatchEvent(new Event('online'))")
    page.wait_for_timeout(500)
    assert notes.count() == 2
