"""Replies as HTML, for mail and Matrix."""

import pytest

from lodger.service.channels.shared.html_markup import with_links, without_links


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("one\ntwo", "one<br>two"),
        ("<img src=x>", "&lt;img src=x&gt;"),
        ("![alt](https://a.test/x)", '!<a href="https://a.test/x">alt</a>'),
        ("[run](javascript:x)", "[run](javascript:x)"),
    ],
)
def test_mail_loads_and_runs_nothing(markdown, html):
    assert with_links(markdown) == f"<p>{html}</p>"


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("[the *page*](https://a.test/?x&y)", "the <em>page</em> (<code>https://a.test/?x&amp;y</code>)"),
        ("<https://a.test>", "<code>https://a.test</code>"),
        ("see a.test/secret or http://host", "see <code>a.test/secret</code> or <code>http://host</code>"),
        ("It costs 1.50, e.g. now.", "It costs 1.50, e.g. now."),
    ],
)
def test_matrix_has_no_link_to_preview(markdown, html):
    assert without_links(markdown) == f"<p>{html}</p>"
