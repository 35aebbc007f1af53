"""The extension, which keeps a window for each session that browses. Playwright is imported when the first opens."""

import os
from collections.abc import Iterable
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from lodger.core.errors import UsageError
from lodger.extensions.browser.tools import BrowserTools
from lodger.extensions.web.private import PrivateAddresses
from lodger.runtime.commands import Command, Invocation
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import ToolError, ToolSet

if TYPE_CHECKING:
    from lodger.extensions.browser.window import Window

_PROGRAMS = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "microsoft-edge", "brave-browser"),
    *(f"/Applications/{name}.app/Contents/MacOS/{name}" for name in ("Chromium", "Google Chrome", "Microsoft Edge")),
)


class Browser(Extension):
    """The hidden tools `browser_navigate`, `browser_click` and so on. It takes the extra `lodger[browser]`.

    Each scope has its own cookies and site storage, which are kept in the agent's store.

    program: Chromium or one of its kin. By default the first that is installed.
    headless: False shows the window, in which a person can watch, or sign in to a site.
    sandbox: False turns Chromium's own off, for a container that can't have one. Under root it is always off.
    allow_private: hosts and networks that pages may reach though they are not public, such as "localhost:3000".
    timeout: the seconds that one action may take.
    """

    def __init__(
        self,
        *,
        program: str | os.PathLike[str] | None = None,
        headless: bool = True,
        sandbox: bool = True,
        allow_private: Iterable[str] = (),
        timeout: float = 30,
    ) -> None:
        if not (isinstance(timeout, int | float) and 0 < timeout <= 300):
            raise UsageError(f"timeout is a number of seconds up to 300, not {timeout!r}.")
        self._program = os.fspath(program) if program else None
        self._options = {"headless": headless, "chromium_sandbox": sandbox and os.getuid() != 0}
        self._private, self._timeout = PrivateAddresses(allow_private), timeout
        self._windows: dict[str, Window] = {}
        self.tools = [ToolSet("browser", BrowserTools(self._windows, self._open).tools)]
        self.commands = [Command(self._browser, usage="forget")]

    async def close(self, context: Context) -> None:
        if window := self._windows.pop(context.session_id, None):
            await window.close()

    async def _open(self, context: Context) -> "Window":
        await self.close(context)
        if lack := what_it_lacks(self._program):
            raise ToolError(lack)
        await in_thread(lambda: import_module("lodger.extensions.browser.window"))
        from lodger.extensions.browser.window import Window

        options = self._options | {"executable_path": find_program(self._program)}
        window = self._windows[context.session_id] = await Window.open(context, options, self._private, self._timeout)
        return window

    async def _browser(self, invocation: Invocation) -> str:
        """Have the browser forget its cookies and sign-ins."""
        from lodger.extensions.browser.keeping import forget

        if invocation.text != "forget":
            raise UsageError("To sign the browser out of every site: /browser forget")
        scope, _ = await invocation.session.whose()
        await forget(invocation.session.store, scope)
        for window in [self._windows.pop(id) for id, each in list(self._windows.items()) if each.scope == scope]:
            await window.close()
        return "The browser has forgotten its cookies and site storage."


def find_program(chosen: str | None) -> str | None:
    """Every start asks this, and `shutil` is slow to import."""
    names = [os.path.expanduser(chosen)] if chosen else _PROGRAMS  # noqa: PTH111 - unlike Path's, it bears a bad ~name
    folders = [f"{each}/" for each in os.get_exec_path() if each.startswith("/")]
    paths = (folder + name for name in names for folder in ([""] if "/" in name else folders))
    return next((path for path in paths if os.access(path, os.X_OK)), None)


def what_it_lacks(chosen: str | None) -> str | None:
    if not find_spec("playwright"):
        return "The browser takes an extra: pip install 'lodger[browser]'"
    if not find_program(chosen):
        return f"There is no program {chosen}." if chosen else "The browser needs Chromium or Chrome. Install one."
    return None
