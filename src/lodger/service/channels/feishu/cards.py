"""A reply as a card, the one kind of Feishu's messages that has buttons and can be edited without limit."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import Any

from markdown_it import MarkdownIt

from lodger.service.channels.channel import Outgoing
from lodger.service.channels.shared.plain import plain

_PARSER = MarkdownIt("js-default", {"html": False})
_ACTIVE = re.compile(r"<|!\[")  # Feishu's Markdown has tags, of which <at> pings, and refuses pictures by address
_MENTION = re.compile(r"<\s*at\b", re.IGNORECASE)


def card(message: Outgoing, *, is_group: bool, has_markup: bool = True) -> dict[str, Any]:
    """A press does not say in which kind of chat or which thread it was, so each button does."""
    elements: list[dict[str, Any]] = []
    for is_inert, run in groupby(_blocks(message.text), key=lambda block: has_markup and block[1]):
        text = "\n".join(source for source, _ in run).strip("\n")
        elements.append(
            {"tag": "markdown", "content": text} if is_inert else {"tag": "div", "text": _plain(plain(text))}
        )
    for button in message.buttons:
        value = {"command": button.command, "is_group": is_group, "thread": message.place.thread}
        elements.append({"tag": "button", "text": _plain(button.label), "type": "default", "value": value})
    return {"schema": "2.0", "config": {"update_multi": True}, "body": {"elements": elements}}


def _blocks(markdown: str) -> Iterator[tuple[str, bool]]:
    """The source of each outermost block, and whether Feishu would do no more than show it."""
    lines = re.split(r"\r\n?|\n", markdown)
    kinds = {each.map[0]: each.type for each in _PARSER.parse(markdown) if each.level == 0 and each.map}
    for start, end in pairwise(sorted({0, *kinds, len(lines)})):
        source = "\n".join(lines[start:end])
        yield source, not (_MENTION if kinds.get(start) == "fence" else _ACTIVE).search(source)


def _plain(text: str) -> dict[str, str]:
    return {"tag": "plain_text", "content": text}
