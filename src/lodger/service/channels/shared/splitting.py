"""Cutting a long reply into messages, each of which is whole Markdown."""

import re
from bisect import bisect_left
from collections.abc import Callable

_FENCE = re.compile(r"^( {0,3}(`{3,20}|~{3,20}))([^`\n]{0,200})$", re.MULTILINE)
_START_OF_FENCE = re.compile(r" {0,3}(```|~~~)")
_LANGUAGE = re.compile(r"[\w+#.-]{0,20}")
_GAPS = ("\n\n", "\n", " ", "")
_LEAST = 100  # characters are taken to fit. Half is more than a fence that is opened again, so every cut gains ground


def split(markdown: str, fits: Callable[[str], bool]) -> list[str]:
    """Between paragraphs if it can, or else lines or words. A block of code is closed, and opened again."""
    parts, rest = [], markdown.strip("\n")
    while (end := _longest(rest, fits)) < len(rest):
        part, later = _cut(rest, end)
        while end > _LEAST and not fits(part):  # a closing fence takes room too
            end = max(min(end, len(part)) - 4, _LEAST)
            part, later = _cut(rest, end)
        parts.append(part)
        rest = later
    return [part for part in (*parts, rest) if part.strip()]


def _longest(text: str, fits: Callable[[str], bool]) -> int:
    reach = 256  # doubled, so that the work for one part does not grow with the whole
    while fits(text[:reach]):
        if reach >= len(text):
            return len(text)
        reach *= 2
    too_long = bisect_left(range(min(reach, len(text))), True, key=lambda end: not fits(text[:end]))
    return max(too_long - 1, _LEAST)


def _cut(text: str, end: int) -> tuple[str, str]:
    """Neither side is left with an empty block of code."""
    head, tail = _at_widest_gap(text, end)
    if not (opened := _open_fence(head)):
        return head, tail.lstrip("\n")
    has_code = head[opened.end() :].strip()
    head = f"{head}\n{opened[1]}" if has_code else head[: opened.start()]
    if (fence := _FENCE.match(tail := tail.lstrip("\n"))) and _closes(fence, opened):
        return head, tail[fence.end() :].lstrip("\n")
    language = _LANGUAGE.findall(opened[3].strip())[0]
    return head, f"{opened[1]}{language}\n{tail}"


def _at_widest_gap(text: str, end: int) -> tuple[str, str]:
    """Backticks from the middle of a line must not come to begin one, where they would be a fence."""
    for gap in _GAPS:
        at = end + 1
        while (at := text.rfind(gap, end // 2, at - 1)) > 0:
            if "\n" in gap or not _START_OF_FENCE.match(text, at + len(gap)):
                return text[:at], text[at + len(gap) :]
    makes_a_fence = _START_OF_FENCE.match(text, end) and not _START_OF_FENCE.match(text)
    return text[:end], f"\N{WORD JOINER}{text[end:]}" if makes_a_fence else text[end:]


def _open_fence(text: str) -> re.Match[str] | None:
    """The line that opens the block of code within which the text ends."""
    opened = None
    for fence in _FENCE.finditer(text):
        if opened is None:
            opened = fence
        elif _closes(fence, opened):
            opened = None
    return opened


def _closes(fence: re.Match[str], opened: re.Match[str]) -> bool:
    return fence[2].startswith(opened[2]) and not fence[3].strip()
