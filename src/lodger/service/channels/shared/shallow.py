"""Parsing a reply's Markdown, unless it is nested so deeply that it is better sent as it was written."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

_MAX_DEPTH = 40  # far deeper, the parser drops text and a tree of the tokens overflows the stack


def shallow_tokens(parser: MarkdownIt, markdown: str) -> list[Token] | None:
    blocks = parser.parse(markdown)
    return blocks if _depth(blocks) <= _MAX_DEPTH else None


def _depth(tokens: list[Token]) -> int:
    return max((token.level + _depth(token.children or []) for token in tokens), default=0)
