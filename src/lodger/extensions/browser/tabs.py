"""A window's tabs, and what happens in them unasked: pop-ups, dialogs, downloads and console messages."""

import asyncio
from collections import deque
from contextlib import suppress
from pathlib import Path

from playwright.async_api import BrowserContext, ConsoleMessage, Dialog, Download, Error, Page, Request, WebError

from lodger.core.text import one_line
from lodger.extensions.browser.tools import MAX_FILE_BYTES
from lodger.runtime.tools import ToolError

MAX_TABS = 20
_MAX_NEWS = 10
_MAX_CONSOLE = 100


class Tabs:
    def __init__(self, browser: BrowserContext, downloads: str) -> None:
        self.browser = browser
        self.console = deque[str](maxlen=_MAX_CONSOLE)
        self.dialog: Dialog | None = None
        self.has_dialog = asyncio.Event()
        self.download: Download | None = None
        self.loading: set[Request] = set()
        self._downloads = Path(downloads)
        self._navigation: Request | None = None  # of a tab, until it is answered
        self._front: Page | None = None
        self._news: dict[str, None] = {}
        browser.on("page", self._opened)
        browser.on("dialog", self._asked)
        browser.on("console", self._logged)
        browser.on("weberror", self._raised)
        browser.on("request", self._requested)
        browser.on("response", lambda response: self._answered(response.request))
        browser.on("requestfinished", lambda request: self.loading.discard(request))
        browser.on("requestfailed", self._failed)

    @property
    def front(self) -> Page:
        if not self.browser.pages:
            raise ToolError("No tab is open. Use browser_navigate.")
        return self._front if self._front and not self._front.is_closed() else self.browser.pages[-1]

    @property
    def is_navigating(self) -> bool:
        return self._navigation is not None

    def bring_forward(self, page: Page) -> None:
        self._front = page

    def note(self, news: str) -> None:
        if len(self._news) < _MAX_NEWS:
            self._news[one_line(news, 500)] = None

    def take_news(self) -> list[str]:
        news, self._news = self._news, {}
        return [f"[{each}]" for each in news]

    def take_dialog(self) -> Dialog:
        if self.dialog is None:
            raise ToolError("No dialog is open.")
        dialog, self.dialog = self.dialog, None
        self.has_dialog.clear()
        return dialog

    async def _opened(self, page: Page) -> None:
        if len(self.browser.pages) > MAX_TABS:
            self.note(f"A tab was closed, as {MAX_TABS} are open.")
            await page.close()
        else:
            page.on("download", self._downloading)
            self._front = page

    async def _asked(self, dialog: Dialog) -> None:
        """Only a dialog with a choice waits for the model."""
        if dialog.type in ("confirm", "prompt") and self.dialog is None:
            self.dialog = dialog
            self.has_dialog.set()
        elif dialog.type == "beforeunload":
            await dialog.accept()
        else:
            self.note(f"The page showed a message: {dialog.message}")
            await dialog.dismiss()

    async def _downloading(self, download: Download) -> None:
        earlier, self.download = self.download, download
        self.note(f"A download of {download.suggested_filename} began. To keep it, use browser_download.")
        with suppress(Error, OSError):
            if earlier:
                await earlier.cancel()
                await earlier.delete()
        ending = asyncio.ensure_future(download.failure())
        with suppress(Error):
            while not (await asyncio.wait([ending], timeout=0.1))[0]:
                if self._downloaded_bytes() > MAX_FILE_BYTES:
                    await download.cancel()
            ending.result()

    def _downloaded_bytes(self) -> int:
        with suppress(OSError):  # a file is renamed when it is whole
            return sum(file.stat().st_size for file in self._downloads.iterdir())
        return 0

    def _answered(self, request: Request) -> None:
        if request is self._navigation:
            self._navigation = None

    def _logged(self, message: ConsoleMessage) -> None:
        self.console.append(one_line(f"{message.type}: {message.text}", 500))

    def _raised(self, error: WebError) -> None:
        self.console.append(one_line(f"uncaught: {error.error.message}", 500))

    def _requested(self, request: Request) -> None:
        if request.resource_type in ("document", "script", "xhr", "fetch"):
            self.loading.add(request)
        with suppress(Error):  # a pop-up's first request has no frame yet
            if request.is_navigation_request() and not request.frame.parent_frame:
                self._navigation = request

    def _failed(self, request: Request) -> None:
        self.loading.discard(request)
        self._answered(request)
        self.console.append(one_line(f"failed: {request.url} {request.failure}", 500))
