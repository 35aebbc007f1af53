"""How a call looks: while it runs, when it has its result, and when it waits for approval."""

import re
from pathlib import Path
from typing import Any

import msgspec
from rich.text import Text

from lodger.conversation.wording import duration, headline
from lodger.core.codec import to_json
from lodger.core.content import Call
from lodger.core.events import ToolResult
from lodger.core.text import decode, one_line
from lodger.extensions.coding.diff import unified_diff
from lodger.terminal.markdown import markdown
from lodger.terminal.paint import Block, Hanging, Verbatim, as_displayed, clipped, plain

_OUTPUT_LINES = 5
_DIFF_LINES = {"write": 10, "edit": 40, "apply_patch": 40}
_COLOURS = {"+": "green", "-": "red"}
_MAX_COMPARED_BYTES = 1_000_000


def running(call: Call, output: str, seconds: float, spinner: str) -> list[Block]:
    timer = f"  {duration(seconds)}" if seconds >= 1 else ""
    lines = as_displayed(output)[-_OUTPUT_LINES:]
    return [clipped((f"{spinner} ", "cyan"), _title(call, 60), (timer, "dim")), *map(_output_line, lines)]


def finished(call: Call, result: ToolResult, seconds: float, *, unfolded: bool) -> tuple[list[Block], bool]:
    """The card, and whether any of it is folded away."""
    if isinstance(display := result.details.get("display"), str):
        return [Hanging(Text("● ", "green"), plain(call.name, "bold")), *markdown(display)], False
    diff = result.details.get("diff")
    body = _diff(diff) if isinstance(diff, str) else [plain(line, "dim") for line in as_displayed(result.text)]
    if isinstance(diff, str):
        added, removed = (sum(line.style == colour for line in body) for colour in ("green", "red"))
        shown, remark = _DIFF_LINES.get(call.name, 20), f"+{added} -{removed}"
    elif call.name == "read" and not result.is_error:
        shown, remark = 0, _lines(len(body))
    else:
        shown, remark = _OUTPUT_LINES, duration(seconds) if seconds >= 1 else ""
    mark = Text("✗ ", "red") if result.is_error else Text("● ", "green")
    title = Hanging(mark, Text.assemble(_title(call, 2_000 if unfolded else 200), (remark and f"  {remark}", "dim")))
    if unfolded:
        return [title, *(Hanging(Text("  "), line) for line in body)], False
    lines: list[Block] = [clipped("  ", line) for line in (body[-shown:] if call.name == "bash" else body[:shown])]
    if shown and (hidden := len(body) - len(lines)):
        hint = clipped((f"  … {_lines(hidden)} more (ctrl+o)", "dim"))
        lines.insert(0 if call.name == "bash" else len(lines), hint)
    return [title, *lines], len(body) > shown or any(len(line) > 70 for line in body)


def proposal(call: Call, folder: Path) -> list[Block]:
    """Everything that approving would allow, with nothing folded or cut."""
    rest = dict(call.arguments)
    match call.name, call.arguments:
        case "bash", {"command": str()}:
            body = [plain(line, "bold") for line in rest.pop("command").split("\n")]
        case "submit_plan", {"plan": str()}:
            body = [plain(line) for line in rest.pop("plan").split("\n")]
        case "apply_patch", {"input": str()}:
            body = [plain(line, _COLOURS.get(line[:1], "")) for line in rest.pop("input").split("\n")]
        case "write", {"path": str(path), "content": str()}:
            body = _change(_present_text(folder / path), rest.pop("content"), numbered=True)
        case "edit", {"edits": list(edits)} if all(_is_edit(edit) for edit in edits):
            body = [line for edit in rest.pop("edits") for line in _edit(edit)]
        case _:
            body = []
    listed = [Text.assemble(plain(f"{name}: ", "dim"), plain(_shown(value))) for name, value in rest.items()]
    return [Verbatim(Text.assemble("  ", line)) for each in listed + body for line in each.split(allow_blank=True)]


def _title(call: Call, width: int) -> Text:
    name, _, argument = headline(call).partition(" ")
    return Text.assemble(plain("$" if name == "bash" else name, "bold"), " ", plain(one_line(argument, width)))


def _output_line(line: str) -> Text:
    return clipped("  ", plain(line[:1_000], "dim"))


def _diff(diff: str, numbered: bool = True) -> list[Text]:
    lines: list[Text] = []
    old = new = 0
    headings = r"(?m)^--- .*\n\+\+\+ (?:b/)?(.*)\n(?=@@ )"
    named = re.sub(headings, r"=\1\n" if len(re.findall(headings, diff)) > 1 else "", diff)
    for line in named.removesuffix("\n").split("\n") if named else ():
        if line.startswith("="):
            lines.append(plain(line[1:], "bold"))
        elif hunk := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(hunk[1]), int(hunk[2])
            lines += [Text("   ⋮", "dim")] if lines and lines[-1].style != "bold" else []
        elif not line.startswith("\\"):
            mark = line[:1]
            number = f"{old if mark == '-' else new:>4} " if numbered else ""
            lines.append(plain(f"{number}{mark} {line[1:]}", _COLOURS.get(mark, "dim")))
            old, new = old + (mark != "+"), new + (mark != "-")
    return lines


def _change(before: str, after: str, numbered: bool) -> list[Text]:
    return _diff(unified_diff("", before, after, limit=None), numbered)


def _edit(edit: dict[str, Any]) -> list[Text]:
    heading = Text("everywhere:" if edit.get("replace_all") else "once:", "dim")
    return [heading, *_change(f"{edit['old_text']}\n", f"{edit['new_text']}\n", numbered=False)]


def _is_edit(edit: Any) -> bool:
    return isinstance(edit, dict) and all(isinstance(edit.get(name), str) for name in ("old_text", "new_text"))


def _present_text(file: Path) -> str:
    try:
        return decode(file.read_bytes()) if file.is_file() and file.stat().st_size <= _MAX_COMPARED_BYTES else ""
    except (OSError, ValueError):
        return ""


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.format(to_json(value)).decode()


def _lines(count: int) -> str:
    return "1 line" if count == 1 else f"{count:,} lines"
