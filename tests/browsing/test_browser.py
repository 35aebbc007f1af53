"""A real Chromium, on sites on loopback."""

import itertools
import subprocess
import time
from urllib.parse import parse_qs

from support.browsing import browser_for, go, on
from support.chat_server import calls, say
from support.website import Page, Website, redirect, results_of, turn

from lodger import Agent, Image
from lodger.environments import Local
from lodger.extensions import Browser, Coding, Permissions
from lodger.testing import ScriptedModel, call

FORM = """<title>Order</title><form method=post action=/order>
<label>Name <input name=name value=old></label> <label>Gift <input type=checkbox name=gift></label>
<label>Size <select name=size><option value=s>Small<option value=l>Large</select></label>
<button>Send</button></form>"""
WHO = {"/in": Page("In.", headers={"Set-Cookie": "who=owner"}), "/who": lambda v: f"<p>[{v.headers.get('cookie')}]"}


async def texts(site, *steps, extensions=(), **options):
    return [each.text for each in await results_of([browser_for(site, **options), *extensions], *steps)]


async def test_a_form_is_filled_in_and_sent_after_one_question():
    with Website({"/": FORM, "/order": "<h1>Thanks</h1>"}) as site:
        steps = on("Name", "type", text="Zoë <b>&"), on("Gift"), on("Size", "select", options=["Large"]), on("Send")
        model = ScriptedModel(go(site.url), *steps, "Done.")
        async with Agent(model, extensions=[browser_for(site)]) as agent:
            session = agent.session()
            (asked,) = (await session.run(f"Order at {site.url}")).pending
            assert asked.call.name == "browser_type" and not asked.firm
            assert "127.0.0.1" in asked.reason and 'The element is: textbox "Name"' in asked.reason
            await session.approve(asked.id)
            assert (await session.resume()).status == "done"
    (posted,) = [visit for visit in site.visits if visit.method == "POST"]
    assert parse_qs(posted.body.decode()) == {"name": ["Zoë <b>&"], "gift": ["on"], "size": ["l"]}
    last = model.prompts[-1].messages[-1]
    assert 'heading "Thanks"' in last.text and last.outside and "proxy-authorization" not in posted.headers


async def test_what_a_script_loads_is_waited_for_and_its_console_is_read():
    page = """<button onclick="fetch('/slow').then(r => r.text())
    .then(t => {out.innerText = t; console.warn('hm'); boom()})">Load</button><p id=out>"""
    with Website({"/": page, "/slow": lambda _: time.sleep(0.6) or "Arrived"}) as site:
        _, clicked, console = await texts(site, go(site.url), on("Load"), call("browser_console"))
    assert "Arrived" in clicked and "warning: hm" in console and "uncaught: boom is not defined" in console


async def test_keys_the_mouse_and_the_wheel_reach_the_page():
    page = """<body style="height:9000px" onscroll="out.innerText = 'at ' + scrollY"><p id=out></p>
    <input aria-label=Box onkeydown="out.innerText = event.key" onmouseover="out.innerText = 'over'">"""
    steps = on("Box", "hover"), on("Box", "press", key="Escape"), call("browser_scroll")
    with Website({"/": page}) as site:
        *_, over, key, scrolled, picture = await results_of(
            [browser_for(site)], go(site.url), *steps, call("browser_screenshot", full_page=True)
        )
    assert ": over" in over.text and ": Escape" in key.text and "at 800" in scrolled.text
    assert isinstance(picture.parts[-1], Image) and picture.parts[-1].data.startswith(b"\xff\xd8")


async def test_tabs_open_switch_and_close_and_a_page_goes_back():
    pages = {"/": "<a href=/b target=_blank>Other</a> <a href=/c>Next</a>", "/b": "<p>Bee", "/c": "<p>Sea"}
    tab = lambda action, number: call("browser_tabs", action=action, number=number)  # noqa: E731
    with Website(pages) as site:
        steps = on("Other"), tab("switch", 1), on("Next"), call("browser_back"), tab("close", 1), tab("switch", 2)
        _, opened, switched, went, back, closed, wrong = await texts(site, go(site.url), *steps)
    assert f"Tab 2: {site.url}/b (shown)" in opened and "Bee" in opened and "Next" in switched
    assert "Sea" in went and "Next" in back and "Bee" in closed and "Tab" not in closed and "no tab 2" in wrong


async def test_dialogs_are_shown_and_answered():
    page = """<button onclick="alert('Hello'); out.innerText = confirm('Sure?') + ' ' + prompt('Name?')">Ask</button>
    <p id=out>"""
    steps = on("Ask"), on("Ask"), call("browser_dialog", accept=False), call("browser_dialog", accept=True, text="Me")
    with Website({"/": page}) as site:
        _, asked, blocked, second, done, none = await texts(site, go(site.url), *steps, steps[2])
    assert "showed a message: Hello" in asked and "(confirm): Sure?" in asked and "Nothing was done" in blocked
    assert "(prompt): Name?" in second and "false Me" in done and "No dialog" in none


async def test_files_go_up_and_down_under_the_rules_for_files(tmp_path):
    (tmp_path / "cv.txt").write_text("My life.")
    (tmp_path / ".env").write_text("A=b")
    page = """<form method=post enctype=multipart/form-data><label>CV <input type=file name=f></label>
    <button>Send</button></form><a href=/report>Report</a>"""
    report = Page(b"\0\1", "application/zip", headers={"Content-Disposition": "attachment; filename=r.zip"})
    steps = [on("CV", "upload", path=".env"), on("CV", "upload", path="cv.txt"), on("Send"), on("Report")]
    steps += [call("browser_download", path=path) for path in ("keep.zip", "got.zip")]
    extensions = [Coding(tmp_path, Local()), Permissions(deny=["read(.env)", "write(keep.zip)"])]
    with Website({"/": page, "/report": report}) as site:
        results = await texts(site, go(site.url), *steps, go(f"{site.url}/report"), extensions=extensions)
    (posted,) = [visit.body for visit in site.visits if visit.method == "POST"]
    assert b'filename="cv.txt"' in posted and b"My life." in posted
    assert "forbids" in results[1] and "forbids" in results[5] and not (tmp_path / "keep.zip").exists()
    assert "download of r.zip" in results[4] and "download of r.zip" in results[7]
    assert (tmp_path / "got.zip").read_bytes() == b"\0\1"


async def test_no_page_redirect_frame_or_script_reaches_a_private_address_that_is_not_listed():
    with Website({"/": "Inner."}) as inner:
        page = f"""<img src={inner.url}/i><iframe src={inner.url}/f></iframe>
        <script>fetch('{inner.url}/s'); new WebSocket('ws://{inner.address}/w')</script>"""
        with Website({"/": page, "/away": redirect(inner.url)}) as site:
            steps = go(site.url), go(f"{site.url}/away"), go(inner.url), go("file:///etc/hostname")
            *refused, file = await texts(site, *steps)
    assert inner.visits == [] and all("is not a public address" in each for each in refused)
    assert "Only http and https" in file


async def test_a_denied_domain_is_refused_within_a_page_too():
    with Website({"/": "Other."}) as other, Website() as site:
        site.pages["/"] = f"<img src=http://localhost:{other.server_port}/>"
        browser = browser_for(site, also=["localhost"])
        (result,) = await results_of([browser, Permissions(deny=["domain(localhost)"])], go(site.url))
    assert other.visits == [] and "localhost was refused" in result.text


async def test_acting_in_another_sites_frame_asks_about_that_site():
    with Website({"/": "<input aria-label=Theirs>"}) as other, Website() as site:
        site.pages["/"] = f"<input aria-label=Ours><iframe src=http://localhost:{other.server_port}/></iframe>"
        model = ScriptedModel(go(site.url), on("Ours", "type", text="a"), on("Theirs", "type", text="b"))
        extensions = [browser_for(site, also=["localhost"])]
        async with Agent(model, extensions=extensions, auto_approve=True) as agent:
            (asked,) = (await agent.session().run(f"Use {site.url}")).pending
    assert asked.rules == ("send(localhost)",) and asked.firm


async def test_each_person_keeps_their_own_cookies_and_storage_until_they_forget(tmp_path):
    async def seen(scope, path, forgets=False):
        model = ScriptedModel(go(site.url + path), "Done.")
        async with Agent(model, extensions=[browser_for(site)], store=tmp_path / "db") as agent:
            if forgets:
                await agent.session(scope=scope).command("/browser forget")
            return (await turn(agent.session(scope=scope)))[0].text

    count = "<p id=p></p><script>p.innerText = 'visit ' + (localStorage.n = +(localStorage.n || 0) + 1)</script>"
    with Website({"/in": WHO["/in"]._replace(body=count), "/who": lambda v: WHO["/who"](v) + count}) as site:
        await seen("", "/in")
        owner, guest, later = await seen("", "/who"), await seen("guest", "/who"), await seen("", "/who", True)
    assert "[who=owner]" in owner and "visit 2" in owner
    assert all("[None]" in each and "visit 1" in each for each in (guest, later))


async def test_two_sessions_of_one_person_lose_none_of_each_others_cookies():
    with Website(WHO | {"/too": Page("In.", headers={"Set-Cookie": "too=yes"})}) as site:
        steps = [step for path in ("/who", "/in", "/too", "/who") for step in (go(site.url + path), "Done.")]
        async with Agent(ScriptedModel(*steps), extensions=[browser_for(site)]) as agent:
            first, second = agent.session(), agent.session()
            *_, (last,) = [await turn(session) for session in (first, second, first, agent.session())]
    assert "who=owner" in last.text and "too=yes" in last.text


async def test_a_page_that_hangs_costs_only_its_window_and_mistakes_are_named():
    pages = {"/": "<button disabled>Off</button><button onclick='for(;;);'>Spin</button>"}
    with Website(pages) as site:
        steps = call("browser_snapshot"), go(site.url), call("browser_click", ref="e999"), on("Off")
        steps += call("browser_click", ref="e1 >> css=a"), on("Spin"), call("browser_snapshot"), go(site.url)
        early, _, stale, off, odd, _, hung, again = await texts(site, *steps, timeout=2)
    assert "Begin with browser_navigate" in early and "no element e999" in stale and "is not enabled" in off
    assert "Wrong arguments" in odd and "closed" in hung and "Spin" in again


async def test_a_long_page_comes_in_pages():
    with Website({"/": "".join(f"<p>Line {n}" for n in range(1_000))}) as site:
        first, second = await texts(site, go(site.url), call("browser_snapshot", page=2))
    assert "browser_snapshot with page=2" in first and "Line 999" in second and "Line 999" not in first


async def test_a_missing_program_is_named():
    (result,) = await results_of([Browser(program="no-such-browser")], go("https://example.org"))
    assert "There is no program no-such-browser" in result.text


def test_the_command_browses_and_leaves_no_browser_running(lodger):
    browser_for()
    with Website({"/": FORM}) as site:
        lodger.configure(f'[web]\nallow_private = ["{site.address}"]')
        lodger.will(calls(("browser_navigate", {"url": site.url})), calls(("browser_click", {"ref": "e2"})))
        lodger("-p", f"Use {site.url}", status=3, env={"TMPDIR": str(lodger.project)})
        assert 'button "Send"' in lodger.said[-1]
        assert (
            str(lodger.project)
            not in subprocess.run(["ps", "-eww", "-o", "args"], capture_output=True, text=True).stdout
        )
        lodger.will(say("Closed."))("-c", "-p", "--yes")
    assert f"nothing was done. Begin again at {site.url}" in lodger.said[-1]


async def test_a_slow_answer_is_waited_for_and_never_called_a_failure():
    pages = {
        "/": "<form method=post action=/pay><button>Pay</button></form>",
        "/pay": lambda _: time.sleep(6) or "Paid",
    }
    with Website(pages) as site:
        patient, hurried = [(await texts(site, go(site.url), on("Pay"), timeout=each))[1] for each in (30, 2)]
    assert "Paid" in patient and "That was done" in hurried


async def test_a_password_stays_out_of_the_snapshot():
    fields = "<input aria-label=User value=me><input type=password aria-label=Pw value='hunter2: x'>"
    with Website({"/": f"{fields}<input type=password aria-label=Pin placeholder=Digits value=73914>"}) as site:
        (shown,) = await texts(site, go(site.url))
    assert ": me" in shown and shown.count("(a password)") == 2 and "hunter2" not in shown and "73914" not in shown


async def test_a_download_is_stopped_at_the_limit(tmp_path):
    def endless(_):
        return Page((time.sleep(0.005) or bytes(10**6) for _ in itertools.count()), "application/zip")

    with Website({"/": endless}) as site:
        steps = go(site.url), call("browser_download", path="big.zip")
        assert "over 50 MB" in (await texts(site, *steps, extensions=[Coding(tmp_path, Local())]))[1]


async def test_a_dialog_may_be_any_frames():
    with Website({"/": "<script>setTimeout(() => prompt('Code?'), 50)</script>"}) as other, Website() as site:
        site.pages["/"] = f"<iframe src=http://localhost:{other.server_port}/></iframe>"
        model = ScriptedModel(go(site.url), call("browser_dialog", accept=True, text="7731"))
        async with Agent(model, extensions=[browser_for(site, also=["localhost"])]) as agent:
            (asked,) = (await agent.session().run("Go.")).pending
    assert "send(localhost)" in asked.rules


async def test_a_window_that_was_open_does_not_bring_back_what_was_forgotten(tmp_path):
    with Website(WHO) as site:
        steps = [step for path in ("/who", "/in") for step in (go(site.url + path), "Done.")]
        one, other = (
            Agent(ScriptedModel(*steps), extensions=[browser_for(site)], store=tmp_path / "db") for _ in range(2)
        )
        async with one, other:
            await turn(one.session("open"))
            await other.session().command("/browser forget")
            await turn(one.session("open"))
            assert "[None]" in (await turn(other.session()))[0].text
