"""The web app in Chromium, signed in by `lodger web`."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from harnesses import Harness
from playwright.sync_api import BrowserContext, sync_playwright


@contextmanager
def web_app(harness: Harness, **screen: Any) -> Iterator[BrowserContext]:
    """Its first page is the app."""
    program = shutil.which("chromium") or sys.exit("Put chromium on PATH.")
    command = [*harness.command, "web", "--port", "0", "--no-open"]
    pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with subprocess.Popen(command, cwd=harness.project, env=harness.variables, **pipes) as service:
        try:
            assert service.stdout
            link = service.stdout.readline().strip() or sys.exit("lodger web gave no link.")
            with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program) as browser:
                context = browser.new_context(base_url=link.partition("#")[0], **screen)
                (page := context.new_page()).goto(link)
                page.get_by_label("Message").wait_for()
                yield context
        finally:
            service.kill()
