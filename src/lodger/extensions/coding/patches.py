"""The patch format that GPT models learnt: reading one, and applying its hunks to a text."""

import re
from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from lodger._lazy import pattern
from lodger.core.content import Call
from lodger.core.text import mend
from lodger.runtime.tools import ToolError

FORMAT = """\
*** Begin Patch
*** Update File: PATH
@@ optional line above the change
 context
-old
+new
*** Add File: PATH
+line
*** Delete File: PATH
*** End Patch"""
_MAX_FILES = 100
_BODY = pattern(r"(?ms)(?>.*?^[^\S\n]*\*\*\* Begin Patch *\n)(.*)^\*\*\* End Patch")
_HEADING = pattern(r"\*\*\* (Add|Update|Delete) File: *(\S.*)")


class Hunk(Struct):
    anchors: list[str] = []  # lines that come before it, in order
    old: list[str] = []
    new: list[str] = []
    is_at_end: bool = False


class Change(Struct):
    action: Literal["Add", "Update", "Delete"]
    path: str
    moves_to: str | None = None
    hunks: list[Hunk] = []

    @property
    def content(self) -> str:
        return "".join(_text(hunk.new) for hunk in self.hunks)

    def as_calls(self) -> list[Call]:
        """The nearest that `write` and `edit` come to it."""
        if self.action != "Update":
            return [Call("write", {"path": self.path, "content": self.content})]
        edits = [{"old_text": _text(hunk.old) or "\n", "new_text": _text(hunk.new)} for hunk in self.hunks or [Hunk()]]
        return [Call("edit", {"path": path, "edits": edits}) for path in filter(None, (self.path, self.moves_to))]


def parse_patch(patch: str) -> list[Change]:
    body = _BODY.match(mend(patch).replace("\r\n", "\n"))
    if not body:
        raise ToolError(f"A patch has this form:\n{FORMAT}")
    changes: list[Change] = []
    spacing = r"(?m)^(?<!\n\n)\n+(?=\*\*\* |@@|\Z)|^(\\ No newline.*|\*\*\* End Patch.*)\n"
    for line in re.sub(spacing, "", body[1]).removesuffix("\n").split("\n"):
        if heading := _HEADING.fullmatch(line.rstrip()):
            changes.append(Change(heading[1], heading[2]))  # type: ignore[arg-type]
        elif not changes or not _extend(changes[-1], line):
            raise ToolError(f"Nothing was changed: the line {line!r:.200} does not fit this form:\n{FORMAT}")
    if len(changes) > _MAX_FILES:
        raise ToolError(f"A patch may change at most {_MAX_FILES} files.")
    return changes


def patched(text: str, hunks: Sequence[Hunk]) -> str:
    """Each hunk applies at the first place that fits, after its anchors and the hunk before it."""
    from lodger.extensions.coding.matching import replace

    lines, position = _lines(text), 0
    for hunk in hunks:
        start = _place_of(hunk, lines, position)
        place = "".join(lines[start : start + len(hunk.old)])
        if not hunk.old:
            line_end = "\r\n" if "\r\n" in text else "\n"
            if start and not lines[start - 1].endswith("\n"):
                lines[start - 1] += line_end
            place = "".join(line + line_end for line in hunk.new)
        elif hunk.old != hunk.new:
            old, new = (_text(each)[: None if place.endswith("\n") else -1] for each in (hunk.old, hunk.new))
            place = replace(place, old, new, everywhere=False).text  # which keeps line ends, and mends indentation
        lines[start : start + len(hunk.old)] = _lines(place)
        position = start + len(_lines(place))
    return "".join(lines)


def _place_of(hunk: Hunk, lines: list[str], position: int) -> int:
    """Where its anchors or the order don't settle it, its lines must be in just one place."""
    from lodger.extensions.coding.nearest import nearest_lines

    after = _after_anchors(hunk.anchors, lines, position) or _after_anchors(hunk.anchors, lines, 0)
    if not hunk.old:
        if after is None:
            raise ToolError(f"it has no line {hunk.anchors[-1]!r}.")
        return after if hunk.anchors else len(lines)
    places = _places(lines, hunk.old)
    if after is not None and (ahead := [at for at in places if at >= after - bool(hunk.anchors)]):
        return ahead[-1 if hunk.is_at_end else 0]
    if len(places) > 1:
        raise ToolError(f"a hunk fits at the lines {[at + 1 for at in places[:9]]}. Give it more context.")
    if not places:
        raise ToolError(f"a hunk's lines are not in it. {nearest_lines([line.rstrip() for line in lines], hunk.old)}")
    return places[0]


def _after_anchors(anchors: list[str], lines: list[str], position: int) -> int | None:
    for anchor in anchors:
        begins_so = re.compile(rf"\s*{re.escape(anchor)}(?!\w)").match
        found = next((at for at in range(position, len(lines)) if begins_so(lines[at])), None)
        if found is None:
            return None
        position = found + 1
    return position


def _extend(change: Change, line: str) -> bool:
    if change.action == "Delete" or (change.action == "Add" and line[:1] not in ("+", "", "*")):
        return False
    if line.startswith("*** Move to:"):
        change.moves_to = line.partition(":")[2].strip()
        return True
    if not change.hunks or (line.startswith("@@") and (change.hunks[-1].old or change.hunks[-1].new)):
        change.hunks.append(Hunk())
    hunk, mark = change.hunks[-1], line[:1] or " "  # a blank line of context often loses its space
    if line.startswith("@@"):
        hunk.anchors += filter(None, [re.sub(r"^@@( -\d[^@]*@@)?|@@\s*$", "", line).strip()])
    elif line.rstrip() == "*** End of File":
        hunk.is_at_end = True
    elif mark in " -+":
        hunk.old += [line[1:]] * (mark != "+")
        hunk.new += [line[1:]] * (mark != "-")
    else:
        return False
    return True


def _places(lines: list[str], wanted: list[str]) -> list[int]:
    strictest_first: list[Callable[[str], str]] = [str.rstrip, str.strip]
    for trim in strictest_first:
        have, want = list(map(trim, lines)), list(map(trim, wanted))
        if found := [at for at, line in enumerate(have) if line == want[0] and have[at : at + len(want)] == want]:
            return found
    return []


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def _text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
