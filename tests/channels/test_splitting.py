"""A long reply is cut into messages that fit, and that read as the whole did."""

from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from lodger.service.channels.shared.splitting import split

PARSER = MarkdownIt("commonmark", {"html": False})


def within(limit, render=str):
    return lambda text: len(render(text).encode("utf-16-le")) // 2 <= limit


def code_in(*texts):
    return [token for text in texts for token in PARSER.parse(text) if token.type == "fence"]


def ink(*texts):
    return "".join("".join(texts).split())


def lines_of(*words):
    runs = st.tuples(st.sampled_from(words), st.integers(1, 40)).map(lambda pair: pair[0] * pair[1])
    return st.lists(runs, min_size=1, max_size=6).map(lambda each: "w" + "".join(each))


prose = lines_of("word ", "广西", "🙂", "a<b&", " ``` ", " ~~~ ", "\nw")
code = st.builds(
    "{0}{1}\n{2}\n{0}".format,
    st.sampled_from(["````", "~~~", "  ````", "`" * 12]),
    st.sampled_from(["", "python"]),
    lines_of("x = 1", " ", "🙂", "\n", "\n    y", "\n```\nz"),
)
replies = st.lists(st.tuples(prose | code, st.sampled_from(["\n", "\n\n", "\n" * 500])).map("".join), max_size=8)
measures = st.builds(within, st.integers(450, 900), st.just(escape)) | st.builds(within, st.integers(220, 500))


@given(replies.map("".join), measures)
def test_parts_fit_and_code_stays_code(reply, fits):
    parts = split(reply, fits)
    assert all(part.strip() and fits(part) for part in parts)
    assert all(block.content.strip() for block in code_in(*parts))
    assert ink(*(block.content for block in code_in(*parts))) == ink(*(block.content for block in code_in(reply)))
    assert {block.info for block in code_in(*parts)} == {block.info for block in code_in(reply)}
    assert ink(*(token.content for part in parts for token in PARSER.parse(part))) == ink(
        *(token.content for token in PARSER.parse(reply))
    )


@given(
    st.lists(st.sampled_from(["`", "```", "~~~", "\n", "\r\n", " ", "x", "x" * 90]), max_size=150), st.integers(0, 300)
)
def test_it_ends_and_loses_nothing_whatever_the_text_and_the_limit(pieces, limit):
    text = "".join(pieces) + "\nend"
    parts = split(text, within(limit))
    assert len(parts) <= len(text) and parts[-1].rstrip("\n`~ ").endswith("d")
    prose_only = text.replace("`", "").replace("~", "")
    assert ink(*split(prose_only, within(limit))) == ink(prose_only)


def test_it_ends_in_a_block_of_code_of_which_nothing_fits():
    assert "".join(split("```\n" + "x" * 950, lambda text: False)).count("x") == 950


@pytest.mark.parametrize("gap", ["\n\n", "\n", " "])
def test_it_cuts_at_the_widest_gap(gap):
    first, second = "a" * 120, "b" * 20 + " " * (gap != " ") + "c" * 100
    assert split(first + gap + second, within(200)) == [first, second]


def test_what_fits_is_left_alone_and_a_blank_is_no_message():
    assert split("    indented\n\n```\nunclosed", within(200)) == ["    indented\n\n```\nunclosed"]
    assert split(" \n\n ", within(200)) == []


@pytest.mark.parametrize("piece", ["x", "word ", "🙂", "\n", "`", "```\nx\n", "A paragraph.\n\n"])
def test_the_work_on_a_megabyte_is_in_proportion(piece):
    text, measured = "a" + piece * (1_000_000 // len(piece)) + "z", []
    parts = split(text, lambda part: measured.append(len(part)) or len(part) <= 4_096)
    assert sum(measured) < 25 * len(text)
    assert len(parts) < 300 and max(map(len, parts)) <= 4_096


@pytest.mark.parametrize("line", ["```json " + "[1, 2], " * 900 + "```", "~" * 5_000], ids=["backticks", "tildes"])
def test_a_long_line_that_begins_like_a_fence_is_kept(line):
    assert ink(*split(line, within(2_000))) == ink(line)
