"""Prompt templates: Markdown that becomes a slash command with arguments."""

import re

from lodger.core.errors import UsageError
from lodger.core.text import one_line
from lodger.extensions.front_matter import split_front_matter
from lodger.runtime.commands import Command, Invocation, Send
from lodger.runtime.extension import Extension

_PLACE = (  # $10 and $1.50 are prices
    r"(?P<escape>\\?)\$(?:(?P<plain>ARGUMENTS\b|@|[1-9](?![.,]?\d))"
    r"|\{(?P<named>ARGUMENTS|@|[1-9]):-(?P<default>(?:(?!\$\{)[^}])*)\}|\{@:(?P<first>[1-9]\d?)(?::(?P<count>\d\d?))?\})"
)
_ARGUMENT = (  # a quote counts only at the edge of a word, and if it is closed before the next one opens
    r"""(?s)(?:"((?:(?!\s"\S).)*?)"|'((?:(?!\s'\S).)*?)'|“([^“]*?)”)(?!\S)|(\S+)"""
)


class Template(Extension):
    """The command `/name`, which sends `text` with its arguments filled in."""

    def __init__(self, name: str, text: str) -> None:
        fields, body = split_front_matter(text)
        self._body = body.strip()
        if not self._body:
            raise UsageError("The template has no text.")
        description = one_line(fields.get("description") or self._body.partition("\n")[0].lstrip("# "))
        usage = one_line(fields.get("argument-hint", ""))
        self.commands = [Command(self._send, name=name, description=description, usage=usage)]

    def _send(self, invocation: Invocation) -> Send:
        return Send(_filled(self._body, invocation.text))


def _filled(body: str, typed: str) -> str:
    """In one pass, so that a `$1` in an argument stays as it is."""
    words = ["".join(word.groups("")) for word in re.finditer(_ARGUMENT, typed)]
    values = {"ARGUMENTS": typed, "@": typed} | {str(number): word for number, word in enumerate(words, 1)}

    def value_of(place: re.Match[str]) -> str:
        if place["escape"]:
            return place[0][1:]
        if place["first"]:
            return " ".join(words[int(place["first"]) - 1 :][: int(place["count"] or len(words))])
        return values.get(place["plain"] or place["named"]) or place["default"] or ""

    filled = re.sub(_PLACE, value_of, body)
    takes_arguments = any(not place["escape"] for place in re.finditer(_PLACE, body))
    return filled if takes_arguments or not typed else f"{filled}\n\n{typed}"
