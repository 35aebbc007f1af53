import shutil
import signal
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from support.served import until

expect.set_options(timeout=30_000)


class Held:
    """The answer to the next request for this address, which the page gets only on `release`."""

    def __init__(self, page, url):
        self.page, self.answers = page, []
        page.route(url, lambda route: self.answers.append((route, route.fetch())), times=1)

    def wait(self):
        until(lambda: self.page.wait_for_timeout(20) or self.answers)  # only a call to Playwright runs its handlers

    def release(self):
        self.wait()
        route, response = self.answers[0]
        route.fulfill(response=response)
        self.page.wait_for_timeout(500)  # for the page to act on it


class App:
    """`lodger web`, and a page that its link has signed in."""

    def __init__(self, lodger, browser):
        self.lodger, self.browser, self.port = lodger, browser, "0"
        self.process, self.faults, self.requests = None, [], []

    def start(self):
        """Gives the link."""
        self.process = self.lodger.start("web", "--no-open", "--port", self.port)
        threading.Thread(target=self.process.stderr.read, daemon=True).start()
        link = self.process.stdout.readline().decode().strip()
        self.url = link.partition("/#")[0]
        self.port = self.url.rpartition(":")[2]
        return link

    def stop(self):
        if self.process:
            with self.process:
                self.process.send_signal(signal.SIGKILL)
                self.process.wait()

    def visitor(self, **screen):
        context = self.browser.new_context(base_url=self.url, **screen)
        context.on("weberror", lambda failure: self.faults.append(failure.error))
        context.on("console", lambda note: "Content Security" in note.text and self.faults.append(note.text))
        context.on("request", lambda request: self.requests.append(request.url))
        return context.new_page()

    def open(self, place="", **screen):
        link = self.start()
        self.page = page = self.visitor(**screen)
        page.goto(link)
        expect(page.get_by_role("textbox", name="Message")).to_be_visible()
        page.goto(f"/#/{place}")
        expect(page.get_by_text("What shall we do?")).to_have_count(0 if place else 1)
        self.main = page.get_by_role("main")
        return page

    def open_latest(self, **screen):
        return self.open(f"session/{self.lodger.json('sessions', 'list')[0]['id']}", **screen)

    def hold(self, url):
        """The page must have been opened with `service_workers="block"`."""
        return Held(self.page, url)

    def write(self, text, key="Enter"):
        box = self.page.get_by_role("textbox", name="Message")
        box.fill(text)
        box.press(key)
        expect(box).to_have_value("")

    def click(self, name, role="button"):
        self.page.get_by_role(role, name=name, exact=True).last.click()

    def shows(self, text):
        expect(self.page.get_by_text(text).filter(visible=True).first).to_be_visible()


@pytest.fixture
def app(lodger):
    if not (program := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    options = {"executable_path": program, "ignore_default_args": ["--hide-scrollbars"]}
    with sync_playwright() as playwright, playwright.chromium.launch(**options) as browser:
        yield (app := App(lodger.configure("[learning]\nreviews = false"), browser))
        app.stop()
    assert not app.faults
    assert all(url.startswith((f"{app.url}/", "data:")) for url in app.requests)
