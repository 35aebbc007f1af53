"""The edit matcher and the patch format."""

import re
from contextlib import suppress
from difflib import unified_diff

from fuzz.target import ODD, Choices, Target
from lodger.core.text import decode
from lodger.extensions.coding.patches import parse_patch, patched
from lodger.extensions.coding.splicing import Edit, splice
from lodger.runtime.tools import ToolError

_LINE = "a", "b", "ab", " ", "  ", "\t", "'", '"', "\u201c", "(", "\\", *ODD
_CODE = *_LINE, "\n", "\n", "\n    ", "\n\t", "\r\n", "\r"
_BEGIN, _END, _UPDATE = "*** Begin Patch\n", "*** End Patch\n", "*** Update File: f\n"
_HEADINGS = _BEGIN, _END, _UPDATE, "*** Add File: ", "*** Delete File: ", "*** Move to: ", "*** End of File\n"
_PATCH = *_HEADINGS, "@@", "@@ -1 +1 @@", "\\ No newline", "\n+", "\n-", "\n ", *_CODE


def check_edit(choices: Choices) -> None:
    text, new = f"first line\n{choices.text(_CODE)}", f"<{choices.text(_CODE, 6)}>"
    codec = choices.pick(["utf-8", "utf-8-sig", "utf-16"])
    shown = _as_shown(text)
    copied = shown[choices.below(len(shown)) :][: 1 + choices.below(20)]
    after, _ = splice(text.encode(codec), [Edit(copied, new, replace_all=True)])
    assert _as_shown(after.decode(codec)) == shown.replace(copied, _as_shown(new))

    guessed = choices.text(_CODE, 6) or "a"
    with suppress(ToolError):
        after, _ = splice(text.encode(codec), [Edit(guessed, f"{guessed}X", replace_all=bool(choices.below(2)))])
        assert "X" in decode(after) and _essence(decode(after).replace("X", "")) == _essence(text)


def check_patch(choices: Choices) -> None:
    lines = [f"{choices.text(_LINE, 3)}{number}{choices.text(_LINE, 2)}" for number in range(1 + choices.below(8))]
    wanted = [
        each for line in lines for each in choices.pick([[line], [line], [], [line, f"X{choices.text(_LINE, 3)}"]])
    ]
    hunks = "".join(f"{line}\n" for line in list(unified_diff(lines, wanted, n=1, lineterm=""))[2:])
    line_end = choices.pick(["\n", "\r\n"])
    before, after = ("".join(line + line_end for line in each) for each in (lines, wanted))
    if hunks:
        assert patched(before, parse_patch(_BEGIN + _UPDATE + hunks + _END)[0].hunks) == after

    text = choices.text(_CODE)
    with suppress(ToolError):
        for change in parse_patch(_BEGIN + choices.pick(["", _UPDATE]) + f"{choices.text(_PATCH, 12)}\n{_END}"):
            assert change.as_calls()
            gain = sum(len(_essence("".join(hunk.new))) - len(_essence("".join(hunk.old))) for hunk in change.hunks)
            assert len(_essence(patched(text, change.hunks))) == len(_essence(text)) + gain


def _as_shown(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text)


def _essence(text: str) -> str:
    """Without what a tolerant match forgives."""
    return re.sub('["\u201c]', "'", "".join(text.split()))


def _edit(text: str) -> None:
    for old in "a b\n  c", text[:8] + "c", text[:8]:
        with suppress(ToolError):
            splice(text.encode(), [Edit(old, "new", replace_all=True)])


def _patch(text: str) -> None:
    for patch in text, f"{_BEGIN}{_UPDATE}{text}\n{_END}":
        with suppress(ToolError):
            parse_patch(patch)
    with suppress(ToolError):
        patched(text, parse_patch(f"{_BEGIN}{_UPDATE}@@ b\n a\n-b\n+c\n{_END}")[0].hunks)


EDIT = Target(check_edit, _edit, _CODE)
PATCH = Target(check_patch, _patch, _PATCH)
