"""What the model can do in the browser, and what the gate is told of each."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta
from msgspec.structs import replace

from lodger.core.events import ToolResult
from lodger.extensions.coding.extension import files_of
from lodger.extensions.permissions.outward import to_use_site
from lodger.extensions.web.extension import to_open
from lodger.runtime.context import Context
from lodger.runtime.extension import Need
from lodger.runtime.tools import FileTool, Tool, ToolError

if TYPE_CHECKING:
    from lodger.extensions.browser.window import Window

ADDRESS = "browser.address"  # saved after each action, for a process that has no window
MAX_FILE_BYTES = 50_000_000
Ref = Annotated[str, Meta(pattern=r"^(f\d{1,6})?e\d{1,9}\Z"), "Of an element in the latest snapshot, such as e12"]


class BrowserTools:
    def __init__(self, windows: Mapping[str, Window], open_window: Callable[[Context], Awaitable[Window]]) -> None:
        self._windows = windows
        self._open_window = open_window
        looking = self.browser_snapshot, self.browser_screenshot, self.browser_scroll, self.browser_console
        acting = self.browser_click, self.browser_type, self.browser_select, self.browser_press, self.browser_dialog
        self.tools = [
            Tool(self.browser_navigate, when_read_only="also", needs=self._to_navigate),
            *(Tool(each, when_read_only="also") for each in (*looking, self.browser_tabs, self.browser_back)),
            *(Tool(each, needs=self._to_act) for each in (*acting, self.browser_hover)),
            FileTool(self.browser_upload, "read", needs=self._to_act),
            FileTool(self.browser_download, "write", needs=lambda *_: []),
        ]

    async def browser_navigate(self, context: Context, url: str, new_tab: bool = False) -> ToolResult:
        """Open a web page in a real browser, to use a site or run its JavaScript. Gives a snapshot with refs."""
        from lodger.extensions.web.urls import checked_url

        address, window = checked_url(url), self._windows.get(context.session_id)
        window = window if window and window.is_open else await self._open_window(context)
        return await window.act(context, lambda actions: actions.navigate(address, new_tab))

    async def browser_snapshot(self, context: Context, page: Annotated[int, Meta(ge=1)] = 1) -> ToolResult:
        """Read the browser's page as it is now: its text and elements, with their refs."""
        return await self._window(context).look(context, page)

    async def browser_screenshot(self, context: Context, full_page: bool = False) -> ToolResult:
        """Take a picture of the browser's page."""
        return await self._window(context).act(context, lambda actions: actions.screenshot(full_page))

    async def browser_click(self, context: Context, ref: Ref, double: bool = False) -> ToolResult:
        """Click a link, button, checkbox or other element in the browser."""
        return await self._window(context).act(context, lambda actions: actions.click(ref, double))

    async def browser_type(
        self, context: Context, ref: Ref, text: Annotated[str, Meta(max_length=100_000)], submit: bool = False
    ) -> ToolResult:
        """Fill in a form's field in the browser, in place of what it holds. `submit` then presses Enter."""
        return await self._window(context).act(context, lambda actions: actions.type(ref, text, submit))

    async def browser_select(self, context: Context, ref: Ref, options: list[str]) -> ToolResult:
        """Choose options of a dropdown in the browser, by their labels."""
        return await self._window(context).act(context, lambda actions: actions.select(ref, options))

    async def browser_press(
        self, context: Context, ref: Ref, key: Annotated[str, Meta(max_length=50), "Such as Escape or Control+a"]
    ) -> ToolResult:
        """Press a key on an element in the browser."""
        return await self._window(context).act(context, lambda actions: actions.press(ref, key))

    async def browser_hover(self, context: Context, ref: Ref) -> ToolResult:
        """Move the mouse over an element in the browser, as to open a menu."""
        return await self._window(context).act(context, lambda actions: actions.hover(ref))

    async def browser_scroll(self, context: Context, direction: Literal["down", "up"] = "down") -> ToolResult:
        """Scroll the browser's page by a screen, to load more of it or before a screenshot."""
        # It takes no distance, which the page could read as a number of the model's choosing.
        return await self._window(context).act(context, lambda actions: actions.scroll(direction))

    async def browser_back(self, context: Context) -> ToolResult:
        """Go back to the previous page in the browser."""
        return await self._window(context).act(context, lambda actions: actions.back())

    async def browser_tabs(
        self, context: Context, action: Literal["switch", "close"], number: Annotated[int, Meta(ge=1)]
    ) -> ToolResult:
        """Switch to one of the browser's tabs, or close it. A snapshot lists them."""
        return await self._window(context).act(context, lambda actions: actions.tab(action, number))

    async def browser_dialog(
        self, context: Context, accept: bool, text: Annotated[str, Meta(max_length=100_000)] = ""
    ) -> ToolResult:
        """Answer the confirm or prompt dialog that the browser's page has opened."""
        return await self._window(context).answer_dialog(context, accept, text)

    async def browser_upload(self, context: Context, ref: Ref, path: str) -> ToolResult:
        """Upload a file in the browser, through the element that asks for one."""
        window, data = self._window(context), await files_of(context).read(context, path, MAX_FILE_BYTES)
        return await window.act(context, lambda actions: actions.upload(ref, PurePosixPath(path).name, data))

    async def browser_download(self, context: Context, path: str) -> str:
        """Save the file that the browser began to download, after a click or a navigation."""
        data = await self._window(context).downloaded()
        await files_of(context).write(context, path, data)
        return f"Saved {len(data):,} bytes to {path}."

    async def browser_console(self, context: Context) -> ToolResult:
        """Read the browser's latest console messages, script errors and failed requests."""
        return ToolResult.of("\n".join(self._window(context).tabs.console) or "The console is empty.", outside=True)

    def _window(self, context: Context) -> Window:
        if (window := self._windows.get(context.session_id)) and window.is_open:
            return window
        if address := context.state.saved.get(ADDRESS):
            raise ToolError(f"The browser has been closed, and nothing was done. Begin again at {address}")
        raise ToolError("No page is open. Begin with browser_navigate.")

    def _to_navigate(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        return to_open(context, arguments["url"])

    async def _to_act(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        """What is typed, and even which link is chosen, goes to the site whose frame holds the element."""
        if arguments.get("accept") is False:
            return []
        window, ref = self._windows.get(context.session_id), arguments.get("ref")
        if not (window and window.is_open):
            last_address = context.state.saved.get(ADDRESS)
            return [to_use_site(context, last_address)] if last_address else []
        needs = [to_use_site(context, address) for address in await window.addresses_for(ref)]
        name = window.name_of(ref) if ref else ""
        about = f" The element is: {name}" if name else ""
        return [replace(n, default=replace(n.default, reason=n.default.reason + about)) for n in needs if n.default]
