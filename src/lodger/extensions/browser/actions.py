"""Each thing that can be done to a page, in Playwright's terms.

None waits for a navigation that it sets off: if that were slow, a click that took effect would seem to have failed.
"""

import mimetypes
from typing import Literal

import httpx2
from playwright.async_api import Error, FloatRect, Locator

from lodger.core.content import Image
from lodger.extensions.browser.doorway import Doorway
from lodger.extensions.browser.tabs import MAX_TABS, Tabs
from lodger.extensions.web.urls import host_of
from lodger.runtime.tools import ToolError

WIDTH, HEIGHT = 1_280, 800
_TALLEST = 6_000  # providers refuse a picture of over 8,000 pixels a side


class Actions:
    def __init__(self, tabs: Tabs, doorway: Doorway) -> None:
        self._tabs = tabs
        self._doorway = doorway

    async def navigate(self, url: httpx2.URL, new_tab: bool) -> None:
        browser = self._tabs.browser
        if new_tab and len(browser.pages) >= MAX_TABS:
            raise ToolError(f"{MAX_TABS} tabs are open. Close one first.")
        if new_tab or not browser.pages:
            self._tabs.bring_forward(await browser.new_page())
        self._doorway.gated.add(host_of(url))
        try:
            response = await self._tabs.front.goto(str(url), wait_until="domcontentloaded")
        except Error as error:
            if "Download is starting" not in error.message:
                raise
        else:
            if response and response.status >= 400:
                self._tabs.note(f"It answered with status {response.status}.")

    async def back(self) -> None:
        await self._tabs.front.go_back(wait_until="commit")

    async def tab(self, action: Literal["switch", "close"], number: int) -> None:
        if number > len(pages := self._tabs.browser.pages):
            raise ToolError(f"There is no tab {number}. The last is {len(pages)}.")
        if action == "close":
            await pages[number - 1].close()
        else:
            self._tabs.bring_forward(pages[number - 1])
            await pages[number - 1].bring_to_front()

    async def click(self, ref: str, double: bool) -> None:
        await (await self.element(ref)).click(click_count=2 if double else 1, no_wait_after=True)

    async def type(self, ref: str, text: str, submit: bool) -> None:
        field = await self.element(ref)
        await field.fill(text)
        if submit:
            await field.press("Enter", no_wait_after=True)

    async def select(self, ref: str, options: list[str]) -> None:
        await (await self.element(ref)).select_option(options)

    async def press(self, ref: str, key: str) -> None:
        await (await self.element(ref)).press(key, no_wait_after=True)

    async def hover(self, ref: str) -> None:
        await (await self.element(ref)).hover()

    async def scroll(self, direction: Literal["down", "up"]) -> None:
        """With the wheel, since many pages scroll a pane and not the window."""
        await self._tabs.front.mouse.move(WIDTH / 2, HEIGHT / 2)
        await self._tabs.front.mouse.wheel(0, HEIGHT if direction == "down" else -HEIGHT)

    async def upload(self, ref: str, name: str, data: bytes) -> None:
        element, kind = await self.element(ref), mimetypes.guess_type(name)[0] or "application/octet-stream"
        async with self._tabs.front.expect_file_chooser() as chooser:
            await element.click()
        await (await chooser.value).set_files({"name": name, "mimeType": kind, "buffer": data})

    async def screenshot(self, full_page: bool) -> Image:
        clip: FloatRect = {"x": 0, "y": 0, "width": WIDTH, "height": _TALLEST}
        return Image(await self._tabs.front.screenshot(full_page=full_page, clip=clip, type="jpeg"), "image/jpeg")

    async def element(self, ref: str) -> Locator:
        element = self._tabs.front.locator(f"aria-ref={ref}")
        if not await element.count():
            raise ToolError(f"The page has no element {ref} now. Take a fresh browser_snapshot.")
        return element
