"""Text stays text, and only the signed-in get in. The fixture fails any test whose page asks for another host."""

import pytest
from playwright.sync_api import Error, expect
from support.chat_server import calls, say

MARKUP = '<img src=x onerror="window.hit=1"><script>window.hit=1</script>'


def test_what_anyone_wrote_stays_text_in_every_place(lodger, app):
    memory = {"name": "memory", "arguments": {"action": "add", "target": "user", "text": MARKUP}}
    lodger.asking().will(
        calls(("use_tool", memory), text=MARKUP), calls(("bash", {"command": f"echo '{MARKUP}\u202e'"}))
    )
    lodger("-p", MARKUP, status=3)
    lodger("board", "add", MARKUP, "--backlog")
    lodger("cron", "add", "2h", MARKUP)
    session = lodger.json("sessions", "list")[0]["id"]
    page = app.open()
    for place in (f"session/{session}", f"tree/{session}", "board", "schedule", "memory", "search/onerror", "inbox"):
        page.goto(f"/#/{place}")
        expect(app.main).to_contain_text(MARKUP)
        assert app.main.locator("img, script").count() == 0 and page.evaluate("window.hit") is None
    expect(app.main).to_contain_text("\\u202e")


def test_markdown_is_drawn_but_loads_nothing_and_links_only_to_pages(lodger, app):
    picture = f"{lodger.server.url}/pixel.png"
    text = "# Plan\n\n1. *one*\n   - `two`\n\n| a | b |\n|---|--:|\n| 1 | 2 |\n\n"
    text += f"![leak]({picture}) [run](javascript:hit=1)"
    lodger.will(say(text), say("[" * 30_000 + "*a _b " * 10_000 + "\n" + "> " * 5_000 + "\n\nSurvived."))
    app.open()
    app.write("Hello.")
    expect(app.main.locator("ol > li > ul code")).to_have_text("two")
    expect(app.main.get_by_role("cell")).to_have_text(["1", "2"])
    expect(app.main.locator(".reply a")).to_have_text(["Image: leak"])
    app.shows("[run](javascript:hit=1)")
    app.write("More.")
    app.shows("Survived.")


def test_hiding_characters_are_spelt_out_in_code_and_in_a_call_that_runs(lodger, app):
    command = "until [ -e go ]; do printf 'out\\342\\200\\256put'; sleep 0.2; done # \U000e0041"
    lodger.will(calls(("bash", {"command": command}), text="See `a\u202eb`."), say("Done."))
    page = app.open()
    page.get_by_label("Folder").fill(str(lodger.project))
    app.write("Run.")
    expect(app.main.locator(".reply code")).to_have_text("a\\u202eb")
    expect(app.main.locator(".live")).to_contain_text("out\\u202eput")
    expect(app.main.locator(".call summary")).to_contain_text("# \\u{e0041}")
    (lodger.project / "go").touch()
    app.shows("Done.")


def test_a_link_whose_label_is_an_address_is_one_link(lodger, app):
    lodger.will(say(f"[{lodger.server.url}/short]({lodger.server.url}/long)"))("-p", "Link.")
    app.open_latest()
    expect(app.main.locator(".reply a")).to_have_attribute("href", f"{lodger.server.url}/long")


def test_the_browser_itself_refuses_markup_and_other_hosts(lodger, app):
    page = app.open()
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    refused = """url => new Promise(tell => {
        onsecuritypolicyviolation = event => event.blockedURI == url && tell(event.effectiveDirective);
        new Image().src = url;
    })"""
    assert page.evaluate(refused, f"{lodger.server.url}/pixel.png") == "img-src"
    app.faults.clear()
    app.requests.clear()


def test_a_link_signs_in_once_and_a_token_signs_in_too(lodger, app):
    page = app.open()
    (cookie,) = page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Strict") and "code" not in page.url
    link = lodger("web", "--no-open").stdout.strip()  # for the service that is running
    (second := app.visitor()).goto(link)
    second.get_by_role("button", name="Sign out").click()
    expect(second.get_by_label("Token")).to_be_visible()
    second.goto(link)
    expect(second.get_by_text("That link has been used")).to_be_visible()
    second.get_by_label("Token").fill(lodger("pairing", "token", "phone").stdout.strip())
    second.keyboard.press("Enter")
    expect(second.get_by_role("link", name="Inbox")).to_be_visible()
    expect(second.get_by_role("link", name="Board")).to_have_count(0)


def test_it_can_be_installed_and_opens_without_the_service(app):
    page = app.open()
    page.evaluate("navigator.serviceWorker.ready.then(() => {})")
    tools = page.context.new_cdp_session(page)
    obstacles = {each["errorId"] for each in tools.send("Page.getInstallabilityErrors")["installabilityErrors"]}
    assert obstacles <= {"in-incognito"} and tools.send("Page.getAppManifest")["errors"] == []
    page.reload()
    expect(page.get_by_role("textbox", name="Message")).to_be_visible()
    app.stop()
    page.reload()
    app.shows("Lodger is out of reach")
    app.start()
    expect(page.get_by_role("textbox", name="Message")).to_be_visible()
