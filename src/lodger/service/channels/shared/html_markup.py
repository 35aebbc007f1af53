"""A reply as HTML that loads nothing, for mail and Matrix."""

import re
from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from lodger.service.channels.shared.shallow import shallow_tokens

_LIKE_AN_ADDRESS = re.compile(r"://|\w\.[^\W\d_]{2}|\d\.\d+[/:]")


class _Markdown(MarkdownIt):
    def __init__(self) -> None:
        super().__init__("js-default", {"html": False, "breaks": True})
        self.disable("image")  # what is left of one is a link to it
        self.add_render_rule("softbreak", _line_break)
        self.add_render_rule("hardbreak", _line_break)

    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://", "mailto:"))


def with_links(markdown: str) -> str:
    return _rendered(_Markdown(), markdown)


def without_links(markdown: str) -> str:
    """Addresses are shown as code. A Matrix client would fetch a preview of any link, also of a bare one."""
    return _rendered(_WITHOUT_LINKS, markdown)


def _rendered(parser: MarkdownIt, markdown: str) -> str:
    if (tokens := shallow_tokens(parser, markdown)) is None:
        return f"<pre><code>{escape(markdown)}</code></pre>"
    html: str = parser.renderer.render(tokens, parser.options, {})
    return html.strip()


def _line_break(*_: Any) -> str:
    return "<br>"


def _text(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    words = re.split(r"(\s+)", tokens[at].content)
    return "".join(f"<code>{escape(word)}</code>" if _LIKE_AN_ADDRESS.search(word) else escape(word) for word in words)


def _link_open(*_: Any) -> str:
    return ""


def _link_close(_renderer: Any, tokens: Sequence[Token], at: int, *_: Any) -> str:
    opening = next(tokens[before] for before in range(at, -1, -1) if tokens[before].type == "link_open")
    address = str(opening.attrs["href"])
    return "" if address == tokens[at - 1].content else f" (<code>{escape(address)}</code>)"


_WITHOUT_LINKS = _Markdown()
_WITHOUT_LINKS.add_render_rule("text", _text)
_WITHOUT_LINKS.add_render_rule("link_open", _link_open)
_WITHOUT_LINKS.add_render_rule("link_close", _link_close)
