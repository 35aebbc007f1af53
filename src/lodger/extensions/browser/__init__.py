"""A real browser for the model: the user's Chromium, driven by Playwright."""

from lodger.extensions.browser.extension import Browser

__all__ = ["Browser"]
