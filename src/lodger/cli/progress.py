"""What print mode shows on standard error while the agent works."""

import sys

from lodger.cli.console import note
from lodger.conversation.wording import COMPACTED, PICKING_UP, headline, retrying
from lodger.core.deltas import Delta, Notice, Progress, Retrying
from lodger.core.events import Compacted, Event, ModelFailed, Resumed, ToolResult, ToolStarted
from lodger.core.text import harmless, one_line

_BAR_WIDTH = 24


class ProgressLines:
    def __init__(self) -> None:
        self._failure = ""
        self._bar: tuple[str, int] | None = None

    def __call__(self, item: Event | Delta) -> None:
        if isinstance(item, Progress) and item.total:
            self._draw_bar(item.label, min(item.done * 100 // item.total, 100))
            return
        self.end_bar()
        match item:
            case ToolStarted():
                note(f"- {one_line(headline(item.call))}")
            case ToolResult(is_error=True):
                note(f"  {item.name}: {one_line(item.text)}")
            case ModelFailed():
                self._failure = item.message
            case Retrying():
                note(retrying(item, one_line(self._failure)))
            case Compacted():
                note(COMPACTED)
            case Resumed(after="crash"):
                note(PICKING_UP)
            case Notice(text):
                note(text)
            case Progress(label):
                note(f"{label}...")

    def end_bar(self) -> None:
        if self._bar and sys.stderr.isatty():
            note("")
        self._bar = None

    def _draw_bar(self, label: str, percent: int) -> None:
        """Redrawn in place on a terminal. A log file gets a line for each tenth."""
        if self._bar and self._bar[0] != label:
            self.end_bar()
        before, self._bar = self._bar, (label, percent)
        if not sys.stderr.isatty():
            if not before or before[1] // 10 != percent // 10:
                note(f"{label}: {percent}%")
        elif before != self._bar:
            bar = "#" * (percent * _BAR_WIDTH // 100)
            print(
                f"\r{harmless(one_line(label, 46))} [{bar:{_BAR_WIDTH}}] {percent}%",
                end="",
                file=sys.stderr,
                flush=True,
            )
