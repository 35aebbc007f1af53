"""What a script prints, kept within a bound however much that is."""

from collections.abc import Callable

_START, _END = 40_000, 10_000  # characters


class Printout:
    def __init__(self, show: Callable[[str], None]) -> None:
        self._show = show
        self._start = self._end = ""
        self._characters = 0

    def add(self, _stream: str, text: str) -> None:
        room = _START - len(self._start)
        if room:
            self._show(text[:room])
        self._start += text[:room]
        self._end = (self._end + text[room:][-_END:])[-_END:]
        self._characters += len(text)

    @property
    def text(self) -> str:
        lost = self._characters - len(self._start) - len(self._end)
        gap = f"\n[{lost:,} characters are left out. Print less.]\n" if lost else ""
        return f"{self._start}{gap}{self._end}".rstrip("\n")
