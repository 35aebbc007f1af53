"""Markdown within one line: emphasis, code and links."""

import re
from functools import cache
from typing import TYPE_CHECKING

from rich.text import Text

from lodger.terminal.paint import plain

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_STYLES = {"strong": "bold", "em": "italic", "s": "strike", "link": "underline"}


def styled(line: str, style: str = "") -> Text:
    """Entities are decoded here, so the result is made harmless here too."""
    if not re.search(r"[*_`~\[\\&<]", line):
        return plain(line, style)
    text, target = Text(style=style), ""
    active: list[str] = []
    for token in _parser().parseInline(line)[0].children or ():
        kind = token.type.removesuffix("_open").removesuffix("_close")
        if token.markup == "__" and token.nesting:  # far more often __init__.py than emphasis
            text.append("__", " ".join(active))
        elif token.nesting > 0:
            active.append(_STYLES.get(kind, ""))
            target = str(token.attrs.get("href", target))
        elif token.nesting < 0:
            active.pop()
            if kind == "link" and not text.plain.endswith(target):  # spelt out, so that no link hides where it leads
                text.append(plain(f" ({target})", "dim"))
        elif kind == "image":
            text.append(plain(f"[image: {token.content}] ({token.attrs['src']})", "dim"))
        else:
            colour = "cyan" if kind == "code_inline" else ""
            text.append(plain(token.content.replace("\n", " "), " ".join([*active, colour])))
    return text


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("strikethrough")
