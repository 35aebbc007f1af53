"""A reply on its way to a chat: cut into messages, and written in each platform's markup."""

import re
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from fuzz.target import ODD, Choices, Target
from lodger.service.channels.shared.html_markup import with_links, without_links
from lodger.service.channels.shared.plain import plain
from lodger.service.channels.shared.splitting import split
from lodger.service.channels.slack.markup import from_mrkdwn, to_mrkdwn
from lodger.service.channels.telegram.html import to_html

_WORD = "Ж"  # no markup holds it, so it can be counted
_INLINE = "*", "**", "_", "~~", "`", "[", "![", "]", "](", ")", "](http://a.b)", "<", ">", "&", "&lt;", "\\", '"'
_BLOCKS = "\n", "\n\n", "\n- ", "- ", "1. ", "> ", "# ", "\n```\n", "\n~~~\n", "    ", "|", "\n-|-\n", "\n---\n"
_LIVE = "@all", "<!here>", "<b>", "http://a.b", "<http://a.b>", "](tg://user)", "](javascript:a)"
_MARKDOWN = _WORD, f" {_WORD} ", " ", "a", *_INLINE, *_BLOCKS, *_LIVE, *ODD[:-1]
_READER = MarkdownIt("js-default")


def check_splitting(choices: Choices) -> None:
    text, limit = choices.text(_MARKDOWN, 60) * (1 + choices.below(12)), 130 + choices.below(100)
    parts = split(text, lambda part: len(part) <= limit)
    assert all(part.strip() and len(part) <= limit for part in parts)
    rest = iter("".join(parts))  # a fence and its label may come or go, but nothing else is lost or moved
    assert all(letter in rest for letter in re.sub(r"(?m)^ {0,3}(```|~~~).*|[\s`~]", "", text))


def check_plain(choices: Choices) -> None:
    markdown = _markdown(choices)
    _check_words(markdown, plain(markdown))


def check_telegram(choices: Choices) -> None:
    markdown = _markdown(choices)
    page = _page(markdown, to_html(markdown), {"b", "i", "s", "a", "code", "pre", "blockquote"})
    assert not any(page.findall(path) for path in (".//a//a", ".//a//code", ".//blockquote//blockquote"))
    for code in page.findall(".//code") + page.findall(".//pre"):
        code.text = "`"
    assert not re.search(r"(?<!\w)@\w", "".join(page.itertext()))


def check_slack(choices: Choices) -> None:
    markdown = _markdown(choices)
    written = to_mrkdwn(markdown)
    _check_words(markdown, written)
    assert not re.search("<(?!https?://)", written)  # which would ping


def check_html(choices: Choices) -> None:
    markdown = _markdown(choices)
    tags = {"p", "br", "hr", "em", "strong", "s", "code", "pre", "blockquote", "ul", "ol", "li"}
    tags |= {"table", "thead", "tbody", "tr", "th", "td", *(f"h{level}" for level in range(1, 7))}
    _page(markdown, with_links(markdown), tags | {"a"})
    _page(markdown, without_links(markdown), tags)


def _markdown(choices: Choices) -> str:
    nesting = choices.pick(_MARKDOWN) * choices.pick([0, 0, 0, 0, 0, 0, 25, 120])
    return nesting + choices.text(_MARKDOWN, 30) + nesting


def _page(markdown: str, html: str, tags: set[str]) -> ElementTree.Element:
    """It is well formed, has only these tags and harmless links, and keeps the words."""
    page = ElementTree.fromstring("<page>{}</page>".format(re.sub("<(br|hr)>", r"<\1/>", html)))
    assert {each.tag for each in page.iter()} <= tags | {"page"}
    assert all(link.attrib["href"].startswith(("http://", "https://")) for link in page.iter("a"))
    _check_words(markdown, html)
    return page


def _check_words(markdown: str, written: str) -> None:
    """Each that a reader of the Markdown sees is still there, if only as part of an address."""
    seen = re.sub("<[^>]*>", "", _READER.render(markdown))
    if not re.search(r"```|~~~|\||\]\((?!http)", markdown):  # a label, a surplus cell or a title may hide some
        seen = markdown
    assert written.count(_WORD) + written.count("%D0%96") >= seen.count(_WORD)


SPLITTING = Target(check_splitting, lambda text: split(text, lambda part: len(part) <= 2_000), _MARKDOWN)
PLAIN = Target(check_plain, plain, _MARKDOWN)
TELEGRAM = Target(check_telegram, to_html, _MARKDOWN)
SLACK = Target(check_slack, lambda text: (to_mrkdwn(text), from_mrkdwn(text)), _MARKDOWN)
HTML = Target(check_html, without_links, _MARKDOWN)
