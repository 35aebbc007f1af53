"""A list with one row selected, for completions and pickers."""

from collections.abc import Sequence

from rich.text import Text

from lodger.runtime.commands import Choice
from lodger.terminal.paint import Block, clipped, plain


class Menu:
    def __init__(self, choices: Sequence[Choice] = ()) -> None:
        self.choices = choices
        self._at = next((number for number, choice in enumerate(choices) if choice.current), 0)

    @property
    def selected(self) -> Choice | None:
        return self.choices[self._at] if self.choices else None

    def move(self, rows: int) -> None:
        """A single step wraps around, and a page stops at the end."""
        last = max(len(self.choices) - 1, 0)
        self._at = (self._at + rows) % (last + 1) if abs(rows) == 1 else max(0, min(self._at + rows, last))

    def lines(self, width: int, height: int) -> list[Block]:
        start = max(0, min(self._at - height // 2, len(self.choices) - height))
        shown = self.choices[start : start + height]
        labels = [plain(choice.label.replace("\n", " ") + (" ✓" if choice.current else "")) for choice in shown]
        details = min(max((len(choice.detail) for choice in shown), default=0), width // 3)
        column = min(max((label.cell_len for label in labels), default=0), width - details - 4)
        lines: list[Block] = []
        for number, (label, choice) in enumerate(zip(labels, shown, strict=True), start):
            label.truncate(column, overflow="ellipsis", pad=True)
            mark, style = ("→ ", "bold cyan") if number == self._at else ("  ", "")
            lines.append(clipped(Text.assemble(mark, label, style=style), "  ", plain(choice.detail, "dim")))
        if len(self.choices) > height:
            lines.append(Text(f"  {self._at + 1} of {len(self.choices):,}", "dim"))
        return lines
