"""Markdown as plain text loses its marks and nothing else."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lodger.service.channels.shared.plain import plain


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("", ""),
        ("**bold** *slanted* ~~gone~~ `a*b*c`", "bold slanted gone a*b*c"),
        ("# Title\nOne\ntwo  \nthree\n\n\n\n---\nFour", "Title\n\nOne\ntwo\nthree\n\n---\n\nFour"),
        ("```python\nif a:\n\n    **b\n```", "if a:\n\n    **b"),
        ("```\nnever closed", "never closed"),
        ("    indented *code*", "indented *code*"),
        ("* a\n  * b\n    c\n* d", "- a\n  - b\n    c\n- d"),
        ("9. a\n10. b\n    c", "9. a\n10. b\n    c"),
        ("0. a\n1. b", "0. a\n1. b"),
        ("> a\n> b\n> > c", "> a\n> b\n> \n> > c"),
        ("|a|b|\n|-|-|\n|**1**||", "a | b\n1 | "),
        (r"\*not\* &amp; 2 * 3 snake_case_name", "*not* & 2 * 3 snake_case_name"),
        ('<b>x</b> <!-- y --> "quoted" (c) -- ...', '<b>x</b> <!-- y --> "quoted" (c) -- ...'),
    ],
)
def test_marks_go_and_structure_stays(markdown, text):
    assert plain(markdown) == text


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("[the *docs*](https://a.test/b?c=1&d=2)", "the docs (https://a.test/b?c=1&d=2)"),
        ("[https://bank.test](https://thief.test)", "https://bank.test (https://thief.test)"),
        ("[docs][1]\n\n[1]: https://a.test", "docs (https://a.test)"),
        ("<https://a.test> <me@a.test> https://a.test/_b_c", "https://a.test me@a.test https://a.test/_b_c"),
        ("<https://a.test/a%20b>", "https://a.test/a%20b"),
        (
            "![a cat](https://a.test/c.png) ![](https://a.test/d.png)",
            "a cat (https://a.test/c.png) (https://a.test/d.png)",
        ),
        ("[nowhere]()", "nowhere"),
    ],
)
def test_a_link_shows_where_it_leads_once(markdown, text):
    assert plain(markdown) == text


@pytest.mark.parametrize(
    "deep", [">" * 2_000, "- " * 1_000, "[" * 2_000, "*" * 2_000, "![" * 1_000], ids=lambda each: each[:2]
)
def test_deep_nesting_loses_no_words(deep):
    assert "kept" in plain(f"{deep}kept{deep[::-1]}")


@given(st.lists(st.sampled_from(["*", "**", "_", "~~", "`", "\n", "\n\n", "\n> ", "\n- ", "\n1. ", "\n# ", " ", "X"])))
def test_no_mix_of_marks_loses_a_word(pieces):
    markdown = "".join(pieces).replace("```", "").replace("~~~", "")  # the word after a fence is its language
    assert plain(markdown).count("X") == markdown.count("X")
