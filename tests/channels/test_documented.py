"""What the docs say of each channel is what its class says."""

import re
from pathlib import Path

import pytest

from lodger.service.channels import KINDS, channel_class

DOCS = Path(__file__).parents[2] / "docs"
FLAGS = {"Files in": "hears_files", "Files out": "sends_files", "Buttons": "has_buttons", "Streams": "can_edit"}


def row_of(page, kind):
    """By its table's headings."""
    text = (DOCS / page).read_text()
    (line,) = re.findall(rf"(?m)^\| \[.*\]\(channels/{kind}\.md\) \|.*", text)
    headings = re.search(r"(?m)^\|.*", text)[0]
    return dict(zip(*(map(str.strip, each.split("|")[1:-1]) for each in (headings, line)), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_of_chats_matches_the_flags(kind):
    row, channel = row_of("chats.md", kind), channel_class(kind)
    assert {each: row[each] for each in FLAGS} == {
        heading: "Yes" if getattr(channel, flag) else "No" for heading, flag in FLAGS.items()
    }
    with_other_sign = re.search(r"On (.*) they begin with `!`", (DOCS / "chats.md").read_text())[1]
    assert channel.sign == ("!" if row["Channel"][1:].partition("]")[0] in with_other_sign else "/")


@pytest.mark.parametrize("kind", KINDS)
def test_each_says_what_it_was_written_from_and_tested_against(kind):
    assert all(row_of("integrations.md", kind).values())
