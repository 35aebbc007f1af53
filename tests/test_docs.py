"""The docs' links lead somewhere, and what is made from the code is fresh. tests/manual runs their examples."""

import re

import pytest
import reference
import settings_reference
from msgspec import Struct
from support.pages import PAGES, ROOT


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_files_and_headings(page):
    page = ROOT / page
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_contents_name_every_page():
    named = {f"docs/{file}" for file in re.findall(r"\]\(([^)#]+)", (ROOT / "docs/README.md").read_text())}
    assert {page for page in PAGES if page.startswith("docs/")} - named == {"docs/README.md"}


@pytest.mark.parametrize("file", reference.PAGES)
def test_the_references_are_up_to_date(file):
    assert (reference.DOCS / file).read_text() == reference.PAGES[file](), "Run scripts/reference.py."


class Table(Struct):
    # It stands above.
    first: str = "#"
    second: str = "# no comment"


def test_a_setting_must_say_what_it_means():
    assert settings_reference.meaning(Table, "first") == "It stands above"
    with pytest.raises(ValueError, match=r"Table\.second needs a comment"):
        settings_reference.meaning(Table, "second")


def test_every_slow_suite_that_is_listed_exists():
    patterns = (ROOT / "tests/slow.txt").read_text().partition("\n")[2].split()
    assert [pattern for pattern in patterns if not any((ROOT / "tests").glob(pattern))] == []
