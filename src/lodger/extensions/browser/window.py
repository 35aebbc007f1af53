"""One session's Chromium: starting it, doing one action under a deadline, and telling what the page then shows."""

import asyncio
import os
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from tempfile import TemporaryDirectory
from typing import Any, Self

from playwright.async_api import Browser, Error, Frame, Page, async_playwright

from lodger.core.content import Image
from lodger.core.events import ToolResult
from lodger.core.text import one_line
from lodger.extensions.browser.actions import HEIGHT, WIDTH, Actions
from lodger.extensions.browser.doorway import Doorway
from lodger.extensions.browser.keeping import Keeper
from lodger.extensions.browser.tabs import Tabs
from lodger.extensions.browser.tools import ADDRESS, MAX_FILE_BYTES
from lodger.extensions.web.paging import page_of
from lodger.extensions.web.private import PrivateAddresses
from lodger.runtime.context import Context
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import ToolError

_ARGUMENTS = ("--force-webrtc-ip-handling-policy=disable_non_proxied_udp", "--disable-quic")  # UDP goes round a proxy
_VARIABLES = re.compile(r"PATH|HOME|USER|TZ|LANG|LC_.*|XDG_.*|(WAYLAND_)?DISPLAY|XAUTHORITY")
_FILLED_TEXTBOX = re.compile(r"(?m)^(( *- '?textbox.*\[ref=(\w+)\]'?):(?: .*|\n(?: +- (?:/placeholder|text): .*\n?)+))")
_ELEMENT_SECONDS = 5  # for one to become usable
_QUIET_SECONDS, _SETTLING_SECONDS = 0.15, 3
_CLOSING_SECONDS = 5
_DOWNLOAD_SECONDS = 300
_MAX_SNAPSHOT = 2_000_000


class Window:
    def __init__(self, browser: Browser, tabs: Tabs, doorway: Doorway, keeper: Keeper, seconds: float) -> None:
        self.tabs, self.scope = tabs, keeper.scope
        self._browser, self._keeper, self._seconds = browser, keeper, seconds
        self._actions = Actions(tabs, doorway)
        self._owned = AsyncExitStack()
        self._action: asyncio.Future[Image | None] | None = None  # a dialog may hold it up beyond its call
        self._snapshot = ""

    @classmethod
    async def open(cls, context: Context, options: dict[str, Any], private: PrivateAddresses, seconds: float) -> Self:
        keeper = Keeper(context.store, (await context.info()).scope)
        variables = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
        async with AsyncExitStack() as stack:
            doorway = Doorway(context, private, lambda why: tabs.note(why))
            stack.push_async_callback(doorway.close)
            downloads = stack.enter_context(TemporaryDirectory(prefix="lodger-downloads-", ignore_cleanup_errors=True))
            playwright = await stack.enter_async_context(async_playwright())
            try:
                browser = await playwright.chromium.launch(
                    **options,
                    args=_ARGUMENTS,
                    env={**variables},
                    proxy=doorway.settings,
                    handle_sigint=False,
                    downloads_path=downloads,
                )
                storage, size = await keeper.load(), {"width": WIDTH, "height": HEIGHT}
                tabs = Tabs(await browser.new_context(storage_state=storage, viewport=size), downloads)  # type: ignore[arg-type]
            except Error as error:
                may_be_sandbox = options["chromium_sandbox"] and "sandbox" in error.message.lower()
                hint = " In a container, it may need sandbox = false." if may_be_sandbox else ""
                raise ToolError(f"The browser did not start: {_gist(error)}{hint}") from None
            tabs.browser.set_default_timeout(1_000 * min(_ELEMENT_SECONDS, seconds))
            tabs.browser.set_default_navigation_timeout(1_000 * seconds)
            window = cls(browser, tabs, doorway, keeper, seconds)
            window._owned = stack.pop_all()
        return window

    @property
    def is_open(self) -> bool:
        return self._browser.is_connected()

    async def close(self) -> None:
        async with self._owned:
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(_CLOSING_SECONDS):
                    await self._keeper.save(await self.tabs.browser.storage_state())

    async def act(self, context: Context, action: Callable[[Actions], Awaitable[Image | None]]) -> ToolResult:
        if self.tabs.dialog:
            return self._result(f"Nothing was done. {self._about_dialog()}", is_error=True)
        self._action = asyncio.ensure_future(action(self._actions))
        self._action.add_done_callback(lambda done: done.cancelled() or done.exception())
        return await self._outcome(context)

    async def look(self, context: Context, page: int) -> ToolResult:
        """Later pages are of the same snapshot, so that they fit together."""
        if page > 1 and self._snapshot:
            return self._result(page_of(self._snapshot, page, context.model, "browser_snapshot"))
        return await self._outcome(context)

    async def answer_dialog(self, context: Context, accept: bool, text: str) -> ToolResult:
        dialog = self.tabs.take_dialog()
        with suppress(Error):  # a person may have answered it in the window
            await (dialog.accept(text) if accept else dialog.dismiss())
        self._action = None  # if the dialog stayed open for long, it has run out of time though it took effect
        return await self._outcome(context)

    async def addresses_for(self, ref: str | None) -> list[str]:
        """Of the frame that holds an element. Where that can't be told, as for a dialog, of every frame."""
        if not self.tabs.browser.pages:
            return []
        dialog = self.tabs.dialog
        if ref and not dialog:
            with suppress(Error, TimeoutError):
                async with asyncio.timeout(_ELEMENT_SECONDS):
                    try:
                        element = await self._actions.element(ref)
                        frame = await (await element.element_handle()).owner_frame()
                    except ToolError:  # the call will do nothing but say so
                        frame = None
                    return [_address(frame or self.tabs.front.main_frame)]
        page = dialog.page if dialog and dialog.page else self.tabs.front
        return list(dict.fromkeys(map(_address, page.frames)))

    def name_of(self, ref: str) -> str:
        """Its role and its label, as the model last saw them."""
        found = re.search(rf"(?m)^ *- '?(.*?) *(\[\w+\] )*\[ref={ref}\]", self._snapshot)
        return one_line(found[1], 120) if found else ""

    async def downloaded(self) -> bytes:
        if not (download := self.tabs.download):
            raise ToolError("Nothing has been downloaded. Click the link first, or navigate to the file.")
        try:
            async with asyncio.timeout(_DOWNLOAD_SECONDS):
                file = await download.path()
        except (Error, TimeoutError):
            await download.cancel()
            file = None
        if not file or file.stat().st_size > MAX_FILE_BYTES:
            raise ToolError(f"The download failed, or is over {MAX_FILE_BYTES // 10**6} MB or {_DOWNLOAD_SECONDS} s.")
        return await in_thread(file.read_bytes)

    async def _outcome(self, context: Context) -> ToolResult:
        """A page answers nothing while its dialog is open, so that ends the wait too."""
        action, self._action = self._action, None
        work = asyncio.create_task(self._shown(context, action))
        asked = asyncio.create_task(self.tabs.has_dialog.wait())
        seconds = 2 * self._seconds + _SETTLING_SECONDS
        try:
            await asyncio.wait([work, asked], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            work.cancel()
            asked.cancel()
        if self.tabs.dialog:
            return self._result(self._about_dialog())
        try:
            return self._result(work.result())
        except (Error, ToolError) as error:
            return self._result(f"Error: {_gist(error)}", is_error=True)
        except asyncio.InvalidStateError:
            with suppress(Error):
                await self._browser.close()
            return self._result(f"Error: The page hung for {self._seconds:g} s, so the browser was closed.", True)

    async def _shown(self, context: Context, action: Awaitable[Image | None] | None) -> str | Image:
        self.tabs.loading.clear()  # only what this action sets off is worth waiting for
        if action and (picture := await action):
            return picture
        if not await self._settle():
            return "That was done, but the site has not answered yet. Don't repeat it. Take a snapshot later."
        await self._keeper.save({"cookies": await self.tabs.browser.cookies()})
        if not (pages := self.tabs.browser.pages):
            return "No tab is open."
        front = self.tabs.front
        if context.state.saved.get(ADDRESS) != front.url[:2_000]:
            await context.save(ADDRESS, front.url[:2_000])
        heading = [one_line(await front.title(), 200), one_line(front.url, 2_000), *_tab_lines(pages, front)]
        tree = await _without_passwords(front, await front.aria_snapshot(mode="ai", timeout=1_000 * self._seconds))
        self._snapshot = "\n".join(filter(None, [*heading, tree[:_MAX_SNAPSHOT]]))
        return page_of(self._snapshot, 1, context.model, "browser_snapshot")

    async def _settle(self) -> bool:
        """Until the page has stopped loading what it needs, which some never do. False if no page has come yet."""
        began, was_loading = time.monotonic(), True
        while was_loading or self.tabs.loading:
            was_loading = bool(self.tabs.loading)
            if time.monotonic() - began > (self._seconds if self.tabs.is_navigating else _SETTLING_SECONDS):
                break
            await asyncio.sleep(_QUIET_SECONDS)
        return not self.tabs.is_navigating

    def _about_dialog(self) -> str:
        assert self.tabs.dialog
        return (
            f"The page asks ({self.tabs.dialog.type}): {one_line(self.tabs.dialog.message, 1_000)}\nUse browser_dialog."
        )

    def _result(self, content: str | Image, is_error: bool = False) -> ToolResult:
        news = "\n".join(self.tabs.take_news())
        return ToolResult.of(*filter(None, [news]), content, is_error=is_error, outside=True)


def _tab_lines(pages: list[Page], front: Page) -> list[str]:
    if len(pages) == 1:
        return []
    return [
        f"Tab {number}: {one_line(page.url, 200)}{' (shown)' if page is front else ''}"
        for number, page in enumerate(pages, 1)
    ]


async def _without_passwords(page: Page, tree: str) -> str:
    """A person may have typed one, or the site filled it in."""
    for line, before, ref in _FILLED_TEXTBOX.findall(tree)[:100]:
        with suppress(Error):
            if await page.locator(f"aria-ref={ref}").evaluate("field => field.type === 'password' && !!field.value"):
                tree = tree.replace(line.rstrip("\n"), f"{before}: (a password)")
    return tree


def _address(frame: Frame) -> str:
    """A frame without an address of its own belongs to the one around it."""
    url = frame.url.removeprefix("blob:")
    return _address(frame.parent_frame) if frame.parent_frame and not url.startswith("http") else url


def _gist(error: Exception) -> str:
    """Playwright adds a log of its attempts, of which the last line with a cause says most."""
    first, *log = str(error).split("\n")
    causes = [line.strip(" -") for line in log if re.search(r"intercepts|is not |did not find|ERROR|FATAL", line)]
    return one_line(" ".join([re.sub(r"^\w+\.\w+: (Error: )?", "", first), *causes[-1:]]), 600)
