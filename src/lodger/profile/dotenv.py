"""The .env file. Its values stay out of `os.environ`, so no command inherits them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from lodger.core.errors import UsageError
from lodger.profile.files import read_text

_LINE = r"""
    [^\S\n]*+ (?: (?:export[^\S\n]+)? (?P<name>[A-Za-z_][\w.]*) [^\S\n]* = (?P<value> [^\S\n]*+
        (?: "(?P<double>(?:\\.|[^"\\])*)" | '(?P<single>[^']*)' | “(?P<curly>[^”\n]*)”
          | (?! ["'“] | (?<=\s)\# ) (?P<bare> \S++ (?:[^\S\n]++ [^\s\#]\S*+)* ) ) )? )?
    [^\S\n]*+ (?: \# [^\n]*+ )? (?:\n|\Z)
"""
_ESCAPES = {"n": "\n", "t": "\t", '"': '"', "\\": "\\", "$": "$"}


def read_dotenv(file: Path) -> dict[str, str]:
    text = read_text(file)
    try:
        return parse_dotenv(text)
    except UsageError as error:
        raise UsageError(f"{file}, {error}") from None


def with_environment(saved: dict[str, str]) -> dict[str, str]:
    """The process's own variables outrank the file's, unless they are empty."""
    return saved | {name: value for name, value in os.environ.items() if value}


def parse_dotenv(text: str) -> dict[str, str]:
    return {line["name"]: _value(line) for line in _lines(text) if line["name"]}


def assigned(text: str, name: str, value: str) -> str:
    """Only the value is replaced, so that an `export` before it and a comment after it stay."""
    written = value if re.fullmatch(r"[\w.:/+=-]+", value) else '"{}"'.format(re.sub(r'["\\$]', r"\\\g<0>", value))
    lines = list(_lines(text))
    if any(line["name"] == name for line in lines):
        return "".join(_with_value(line, written) if line["name"] == name else line[0] for line in lines)
    line_end = "\n" if text and not text.endswith("\n") else ""
    return f"{text}{line_end}{name}={written}\n"


def _lines(text: str) -> Iterator[re.Match[str]]:
    """A quoted value may make one of them span several."""
    position = 0
    while position < len(text):
        line = re.compile(_LINE, re.VERBOSE | re.DOTALL).match(text, position)
        if not line:  # named by its number alone, as it may hold a key
            number = text.count("\n", 0, position) + 1
            raise UsageError(f"line {number}: expected NAME=value, with any quote closed.")
        yield line
        position = line.end()


def _value(line: re.Match[str]) -> str:
    if line["double"]:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[0]), line["double"])
    return line["single"] or line["curly"] or line["bare"] or ""


def _with_value(line: re.Match[str], written: str) -> str:
    before, _, after = line[0].partition("=")
    after = after.removeprefix(line["value"] or "")
    gap = " " if after.startswith("#") else ""  # only a quote may touch its comment
    return f"{before}={written}{gap}{after}"
