"""The lines around the editor: what is going on, what is queued, and where we stand."""

import math
import time
from collections.abc import Sequence
from pathlib import Path

from rich.text import Text

from lodger.conversation.conversation import Conversation
from lodger.conversation.wording import duration, rounded
from lodger.core.deltas import Delta, Progress, Retrying
from lodger.core.events import Event, Input, ModelFailed
from lodger.core.paths import home_relative
from lodger.core.state import READ_ONLY, State
from lodger.core.text import dollars, one_line
from lodger.terminal.paint import Block, clipped, plain

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_QUEUE_LINES = 4


def spinner() -> str:
    return _SPINNER[int(time.monotonic() * 10) % len(_SPINNER)]


class Activity:
    """What we are waiting for."""

    def __init__(self) -> None:
        self._since = self._retry_at = 0.0
        self._news: Retrying | Progress | None = None
        self._failure = ""

    def begin(self) -> None:
        self._since, self._news = time.monotonic(), None

    def see(self, item: Event | Delta) -> None:
        self._news = item if isinstance(item, Retrying | Progress) else None
        if isinstance(item, Retrying):
            self._retry_at = time.monotonic() + item.seconds
        elif isinstance(item, ModelFailed):
            self._failure = item.message

    def text(self) -> str:
        match self._news:
            case Retrying(_, attempt, attempts) if (left := self._retry_at - time.monotonic()) > 0:
                return f"Try {attempt} of {attempts} in {math.ceil(left)}s · {one_line(self._failure)}"
            case Progress(label, done, total):
                return f"{min(done / total, 1):.0%} · {label}" if total else label
        return f"Working {duration(time.monotonic() - self._since)} · esc stops"


def rule(width: int, title: str = "", style: str = "") -> Text:
    line = Text.assemble(("── ", "dim"), plain(title, style), " ") if title else Text()
    line.truncate(width, overflow="ellipsis")
    return clipped(line, ("─" * (width - line.cell_len), "dim"))


def queue_lines(queued: Sequence[Input]) -> list[Block]:
    names = {"steer": "next step", "follow_up": "afterwards"}
    lines: list[Block] = [
        clipped((f"{names[said.delivery]}: ", "cyan"), plain(one_line(said.text, 300) or "[image]", "dim"))
        for said in queued[-_QUEUE_LINES:]
    ]
    more = f"{len(queued) - _QUEUE_LINES} more · " if len(queued) > _QUEUE_LINES else ""
    return [Text(), *lines, clipped((f"{more}alt+↑ takes them back", "dim"))] if lines else []


def status_lines(conversation: Conversation, state: State, branch: str, width: int) -> list[Block]:
    """One line where it fits, else two."""
    model, usage = conversation.agent.model, state.usage
    place = home_relative(conversation.profile.folder) + (f" ({branch})" if branch else "")
    place += " · read-only" if state.saved.get(READ_ONLY) else ""
    name = f"{model.name} {conversation.thinking or ''}".strip()
    share = state.tokens / model.context_window
    figures = Text(f"{share:.0%} of {rounded(model.context_window)}", "yellow" if share > 0.75 else "dim")
    spent = [f"↑{rounded(usage.input)} ↓{rounded(usage.output)}"] if usage.input else []
    spent += [f"cache {usage.cache_read / usage.input:.0%}"] if usage.input else []
    spent += [dollars(usage.cost)] if usage.cost else []
    gap = " · " if width > 50 else " "
    figures = Text.assemble(figures, ("".join(gap + each for each in spent), "dim"))
    room = width - len(f"{name} · ") - figures.cell_len - 2
    if room >= min(len(place), 30):
        return [_ends(place, room, Text.assemble(plain(f"{name} · ", "dim"), figures), width)]
    return [_ends(place, max(width - len(name) - 2, width // 3), plain(name, "dim"), width), clipped(figures)]


def git_branch(folder: Path) -> str:
    """Read from the files, since running git would run whatever the repository's settings name."""
    try:
        git = next(path for each in (folder, *folder.parents) if (path := each / ".git").exists())
        if git.is_file():  # a worktree or a submodule
            git = git.parent / _first_line(git).removeprefix("gitdir: ")
        head = _first_line(git / "HEAD")
    except (StopIteration, OSError, ValueError):
        return ""
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]


def _first_line(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open(errors="replace") as stream:
        return stream.readline(4_096).strip()


def _ends(left: str, room: int, right: Text, width: int) -> Text:
    start = plain(left if len(left) <= room else f"…{left[len(left) - room + 1 :]}", "dim")
    return clipped(start, " " * max(width - start.cell_len - right.cell_len, 1), right)
