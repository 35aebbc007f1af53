"""Steps of a scripted model that works a page by what the latest snapshot shows."""

import re
import shutil

import pytest

from lodger.extensions import Browser
from lodger.testing import call


def browser_for(*sites, also=(), **options):
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    return Browser(allow_private=[*(site.address for site in sites), *also], **options)


def go(url, **options):
    return call("browser_navigate", url=url, **options)


def on(label, action="click", /, **arguments):
    def step(prompt):
        found = (re.search(rf'"{re.escape(label)}".*?\[ref=(\w+)\]', each.text) for each in reversed(prompt.messages))
        return call(f"browser_{action}", ref=next(filter(None, found))[1], **arguments)

    return step
