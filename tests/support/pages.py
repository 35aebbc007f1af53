"""The project's Markdown pages, and the examples in them."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted(
    str(page.relative_to(ROOT))
    for pattern in ("*.md", "docs/**/*.md", "examples/*/README.md")
    for page in ROOT.glob(pattern)
)


def fenced(page):
    """Each block's language and text. Those of the API reference are signatures, and no examples."""
    found = re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```$", "" if page == "docs/api.md" else (ROOT / page).read_text())
    return [(language, textwrap.dedent(text)) for language, text in found]


def blocks(page, language):
    return [text for each, text in fenced(page) if each == language]


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]
