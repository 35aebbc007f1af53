"""A reply as it is read aloud."""

import re

from markdown_it import MarkdownIt

from lodger.extensions.voice.extension import MAX_CHARACTERS

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_ADDRESS = re.compile(r"https?://([^\s/?#]*)\S*")
_WHOLE_SENTENCES = re.compile(r".*(?:[.!?]\s|[\n\u3002])", re.DOTALL)


def aloud(markdown: str) -> str:
    """Without marks or blocks of code, and of an address only the host. A long one stops after a sentence."""
    paragraphs = (token.children or () for token in _PARSER.parse(markdown) if token.type == "inline")
    lines = ("".join(" " if each.tag == "br" else each.content for each in spans) for spans in paragraphs)
    text = _ADDRESS.sub(r"\1", "\n".join(lines))
    if len(text) > MAX_CHARACTERS:
        sentences = _WHOLE_SENTENCES.match(text[:MAX_CHARACTERS])
        text = sentences[0] if sentences else text[:MAX_CHARACTERS]
    return text.strip() if any(map(str.isalnum, text)) else ""
