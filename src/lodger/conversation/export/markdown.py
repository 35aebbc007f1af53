"""A transcript as Markdown, in which no message can spill into the next or bring HTML of its own."""

import re
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from lodger.conversation.export.transcript import Answer, Aside, Block, Prompt, Remark, Step, Transcript, described
from lodger.core.content import Content, Media
from lodger.core.text import fenced, harmless


class _Lenient(MarkdownIt):
    """Sees every link that a careless viewer would."""

    def validateLink(self, url: str) -> bool:
        return True


_PARSER = _Lenient("commonmark")


def as_markdown(transcript: Transcript) -> str:
    facts = (f"- {name}: {_literal(value)}" for name, value in transcript.facts.items())
    paragraphs = [f"# {_literal(transcript.title)}", "\n".join(facts)]
    is_after_prompt = False
    for block in transcript.blocks:
        if is_after_prompt and not isinstance(block, Prompt):
            paragraphs.append("## Lodger")
        is_after_prompt = isinstance(block, Prompt)
        paragraphs += _paragraphs(block)
    return "\n\n".join(paragraphs) + "\n"


def _paragraphs(block: Block) -> Iterator[str]:
    match block:
        case Prompt(author, time, parts):
            yield f"## {_literal(author)}, {time}"
            yield from (_content(part) if isinstance(part, Media) else _prose(part.text) for part in parts)
        case Answer(text):
            yield _prose(text)
        case Aside(label, text):
            yield from (f"*{_literal(label)}*", _fenced(text))
        case Remark(text):
            yield f"*{_literal(text)}*"
        case Step():
            yield f"**{_literal(block.title)}**" + ("" if block.status == "done" else f" ({block.status})")
            if block.arguments:
                yield _fenced(block.arguments, "json")
            yield from map(_content, block.output)
            if block.diff:
                yield _fenced(block.diff, "diff")


def _content(part: Content) -> str:
    return f"*{described(part)}*" if isinstance(part, Media) else _fenced(part.text)


def _prose(text: str) -> str:
    """As written if that is safe, and otherwise as source."""
    text = harmless(text).strip("\n")
    definitions: dict[str, Any] = {}  # of links, which would reach into other messages
    tokens = _PARSER.parse(f"{text}\n\n---", definitions)
    is_closed = tokens[-1].type == "hr"
    return text if is_closed and not definitions and all(map(_is_inert, tokens)) else _fenced(text, "markdown")


def _is_inert(token: Token) -> bool:
    if token.type == "link_open":
        return bool(re.match(r"https?:|mailto:|[^:]*$", str(token.attrs["href"]), re.IGNORECASE))
    return token.type not in ("html_block", "html_inline", "image") and all(map(_is_inert, token.children or ()))


def _fenced(text: str, language: str = "text") -> str:
    return fenced(harmless(text).rstrip("\n"), language)


def _literal(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&#~]", r"\\\g<0>", " ".join(harmless(text).split()))
