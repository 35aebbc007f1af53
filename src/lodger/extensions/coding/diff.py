"""A unified diff for the screen, made in bounded time."""

import io
from collections.abc import Iterator, Sequence
from difflib import Match, SequenceMatcher

from lodger.core.text import clip

_CONTEXT = 3
_MAX_CHARACTERS = 100_000
_MAX_SPAN = 50_000  # lines in one comparison
_BUDGET = 500_000  # lines in all of them


class _BoundedMatcher(SequenceMatcher[str]):
    """difflib can take minutes. This gives up instead, which makes the diff longer but no less true."""

    budget = _BUDGET

    def find_longest_match(self, alo: int = 0, ahi: int | None = None, blo: int = 0, bhi: int | None = None) -> Match:
        span = (ahi or 0) - alo
        self.budget -= span
        if span > _MAX_SPAN or self.budget < 0:
            return Match(alo, blo, 0)
        return super().find_longest_match(alo, ahi, blo, bhi)


def unified_diff(path: str, before: str, after: str, limit: int | None = _MAX_CHARACTERS) -> str:
    if before == after:
        return ""
    old, new = io.StringIO(before).readlines(), io.StringIO(after).readlines()
    skipped = max(_equal_lines(old, new) - _CONTEXT, 0)
    old, new = old[skipped:], new[skipped:]
    if (unchanged := _equal_lines(old[::-1], new[::-1]) - _CONTEXT) > 0:
        old, new = old[:-unchanged], new[:-unchanged]
    diff = f"--- {path}\n+++ {path}\n{''.join(_hunks(old, new, skipped))}"
    return clip(diff, limit) if limit else diff


def _equal_lines(old: Sequence[str], new: Sequence[str]) -> int:
    differences = (number for number, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(differences, min(len(old), len(new)))


def _hunks(old: list[str], new: list[str], skipped: int) -> Iterator[str]:
    for hunk in _BoundedMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = hunk[0], hunk[-1]
        yield f"@@ -{_range(old_start, old_end, skipped)} +{_range(new_start, new_end, skipped)} @@\n"
        for change, old_start, old_end, new_start, new_end in hunk:
            yield from _marked(" " if change == "equal" else "-", old[old_start:old_end])
            if change != "equal":
                yield from _marked("+", new[new_start:new_end])


def _range(start: int, end: int, skipped: int) -> str:
    """An empty range is named by the line before it."""
    return f"{skipped + (start + 1 if end > start else start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line if line.endswith("\n") else f"{mark}{line}\n\\ No newline at end of file\n"
