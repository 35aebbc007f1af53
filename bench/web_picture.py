"""Remakes the README's picture of the web app: `python bench/web_picture.py [FOLDER]`.

With a folder, it also saves every screen there: light and dark, wide and at a phone's width.
"""

import sys
import tempfile
from itertools import product
from pathlib import Path
from typing import Literal

from browser import web_app
from harnesses import install
from picture import shop
from playwright.sync_api import Page, ViewportSize
from standin import StandIn
from web_scene import furnish, script

PICTURE = Path(__file__).parents[1] / "assets/web.png"
_SIZES = {"wide": ViewportSize(width=1280, height=860), "phone": ViewportSize(width=390, height=800)}
_THEMES: tuple[Literal["light", "dark"], ...] = ("light", "dark")
# The address, and the text to click on there.
_SCREENS = {
    "start": ("", None),
    "chat": ("session/{discount}", None),
    "subagent": ("session/{prices}", "Which files compute prices?"),
    "tree": ("tree/{prices}", None),
    "inbox": ("inbox", None),
    "board": ("board", None),
    "task": ("board", "Write the refund policy page"),
    "new-task": ("board", "New task"),
    "schedule": ("schedule", "Run now"),
    "memory": ("memory", "made"),
    "skills": ("skills", "made"),
    "usage": ("usage", None),
    "search": ("search/discount", None),
}


def photograph(page: Page, screen: str, sessions: dict[str, str], file: Path) -> None:
    address, target = _SCREENS[screen]
    page.goto(f"/#/{address.format_map(sessions)}")
    page.reload()
    if target:
        page.get_by_role("main").get_by_text(target).first.click()
    page.wait_for_timeout(700)
    page.screenshot(path=file, animations="disabled", caret="hide")


def main(folder: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch, StandIn() as model:
        model.script = script
        model.usage = {"prompt_tokens": 1900, "completion_tokens": 60, "prompt_tokens_details": {"cached_tokens": 1400}}
        sessions = furnish(harness := install(shop, Path(scratch).resolve(), model.url))
        with web_app(harness, viewport=_SIZES["wide"]) as browser:
            browser.on("weberror", lambda failure: print(failure.error, file=sys.stderr))
            photograph(page := browser.pages[0], "chat", sessions, PICTURE)
            for size, theme, screen in product(_SIZES, _THEMES, _SCREENS) if folder else ():
                page.set_viewport_size(_SIZES[size])
                page.emulate_media(color_scheme=theme)
                photograph(page, screen, sessions, Path(folder or "", f"{screen}-{size}-{theme}.png"))


if __name__ == "__main__":
    main(Path(sys.argv[1]) if sys.argv[1:] else None)
