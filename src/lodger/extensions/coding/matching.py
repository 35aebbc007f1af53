"""Finding the text that a model means, and putting other text in its place.

Three searches are tried, and the first that finds anything decides: for the exact text, then with other
spacing and quotes, then with other indentation as well. Each takes any kind of line end for any other.
None forgives a different word, or a different number of lines.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice, pairwise
from typing import NamedTuple

from lodger.extensions.coding.indentation import Reindent, indent_of, reindenter
from lodger.extensions.coding.nearest import nearest_lines
from lodger.runtime.tools import ToolError

_LINE_END = re.compile(r"(?:\r\n|(?<!\r)\n|\r(?!\n))")
_LINE_START = r"(?<![^\r\n])"
_SPACE = r"[^\S\r\n]"
_QUOTES = "'\"\u2018\u2019\u201a\u201c\u201d\u201e"
_LINES_NAMED = 10
_MAX_PLACES = 100_000
_MAX_NEW_CHARACTERS = 10_000_000


class Replaced(NamedTuple):
    text: str
    places: int
    is_exact: bool


class _Found(NamedTuple):
    match: re.Match[str]
    reindent: Reindent


def replace(text: str, old: str, new: str, *, everywhere: bool) -> Replaced:
    """`old` and `new` end their lines in a bare newline; `text` may end them in any way."""
    if old == new:
        raise ToolError("old_text and new_text do not differ.")
    for tolerance, pattern in enumerate(_patterns(old.split("\n"))):
        found = list(islice(_search(re.compile(pattern), text, old), (_MAX_PLACES if everywhere else _LINES_NAMED) + 1))
        if len(found) > 1 and not everywhere:
            raise ToolError(_ambiguity(text, found))
        if len(found) > _MAX_PLACES or len(found) * len(new) > _MAX_NEW_CHARACTERS:
            raise ToolError("old_text occurs too often to replace it all. Use a script for a change of this size.")
        if found:
            return Replaced(*_rewrite(text, found, old, new), is_exact=tolerance == 0)
    raise ToolError(f"old_text was not found.{nearest_lines(_LINE_END.split(text), old.splitlines())}")


def _patterns(lines: list[str]) -> Iterator[str]:
    yield _LINE_END.pattern.join(map(re.escape, lines))
    if any(line.strip() for line in lines):
        yield _tolerant(lines, any_indent=False)
        yield _tolerant(lines, any_indent=True)


def _tolerant(lines: list[str], *, any_indent: bool) -> str:
    def line_pattern(line: str) -> str:
        if not line.strip():
            return ""
        indent = r"[ \t]*+" if any_indent else re.escape(indent_of(line))
        return indent + f"{_SPACE}++".join(map(_word_pattern, line.split()))

    first, last = lines[0], lines[-1]
    line_end = f"{_SPACE}*+{_LINE_END.pattern}"
    patterns = [line_pattern(line) + line_end for line in lines[:-1]]
    if not first.strip():
        patterns[0] = re.escape(first) + _LINE_END.pattern  # other spaces before this line end lie outside the match
    elif not last and len(lines) > 1:
        patterns[-1] = rf"{line_pattern(lines[-2])}(?:{line_end}|\Z)"  # a file may lack its last line end
    return _opening(first, any_indent) + "".join(patterns) + line_pattern(last) + _closing(last)


def _word_pattern(word: str) -> str:
    return "".join(f"[{_QUOTES}]" if letter in _QUOTES else re.escape(letter) for letter in word)


def _opening(first: str, any_indent: bool) -> str:
    """A tolerant match starts neither inside a word nor inside an indentation."""
    if not first.strip():
        return ""
    if any_indent:
        return _LINE_START
    return r"(?<![ \t])" if indent_of(first) else r"(?<!\w)" if re.match(r"\w", first) else ""


def _closing(last: str) -> str:
    if not last.strip():
        return re.escape(last)
    if last[-1].isspace():
        return rf"(?:{_SPACE}++|(?![^\r\n]))"
    return r"(?!\w)" if re.match(r"\w", last[-1]) else ""


def _search(pattern: re.Pattern[str], text: str, old: str) -> Iterator[_Found]:
    """Overlapping matches too, since they make an edit just as ambiguous."""
    start = 0
    while match := pattern.search(text, start):
        if reindent := reindenter(old.split("\n"), _LINE_END.split(match[0])):
            yield _Found(match, reindent)
        start = match.start() + 1


def _ambiguity(text: str, found: list[_Found]) -> str:
    lines = [len(_LINE_END.findall(text, 0, match.start())) + 1 for match, _ in found[:_LINES_NAMED]]
    times = len(found) if len(found) <= _LINES_NAMED else f"over {_LINES_NAMED}"
    return (
        f"old_text occurs {times} times (lines {', '.join(map(str, lines))}). "
        "Add some of the text around it, or set replace_all."
    )


def _rewrite(text: str, found: list[_Found], old: str, new: str) -> tuple[str, int]:
    """The text with its matches replaced, and their number."""
    plan = list(_aligned(old.split("\n"), new.split("\n")))
    line_end = _line_end_near(found[0].match)
    pieces, position = [], 0
    for match, reindent in found:
        if match.start() >= position:
            replacement = _replacement(match[0], plan, reindent, line_end)
            if old.endswith("\n") and not match[0].endswith(("\r", "\n")):
                replacement = replacement.removesuffix("\n").removesuffix("\r")
            pieces += [text[position : match.start()], replacement]
            position = match.end()
    return _joined([*pieces, text[position:]]), len(pieces) // 2


class _NewLine(NamedTuple):
    text: str
    over: int  # the line of the old text at whose place it stands
    is_changed: bool


def _aligned(old: list[str], new: list[str]) -> Iterator[_NewLine]:
    for change, old_start, _, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        for over, line in enumerate(new[new_start:new_end], old_start):
            yield _NewLine(line, over, change != "equal")


def _replacement(matched: str, plan: list[_NewLine], reindent: Reindent, line_end: str) -> str:
    """A line that the model gave only as context stays as the file has it, quotes, spaces and all."""
    present = [*_LINE_END.split(matched), ""]  # the extra line follows a last line end that the file lacks
    lines = [reindent(line.text) if line.is_changed else present[line.over] for line in plan]
    ends = _LINE_END.findall(matched) or [line_end]
    ended = (text + ends[min(line.over, len(ends) - 1)] for text, line in zip(lines[:-1], plan, strict=False))
    return _joined([*ended, lines[-1]])


def _joined(pieces: list[str]) -> str:
    """Where line ends are mixed, a CR and an LF that meet must not become one line end."""
    pairs = pairwise(["", *filter(None, pieces)])
    return "".join(f"\n{piece}" if last.endswith("\r") and piece[0] == "\n" else piece for last, piece in pairs)


def _line_end_near(match: re.Match[str]) -> str:
    end = _LINE_END.search(match.string, match.end()) or _LINE_END.search(match.string)
    return end[0] if end else "\n"
