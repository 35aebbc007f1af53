"""What a target is, and how a fuzzer's bytes become its input."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import NamedTuple, TypeVar

T = TypeVar("T")
ODD = "é", "\N{GRINNING FACE}", "\N{NO-BREAK SPACE}", "\u2028", "\f"


class Choices:
    """Each byte makes one choice, so a small change to the bytes is a small change to the input."""

    def __init__(self, data: bytes) -> None:
        self._bytes = iter(data)

    def below(self, limit: int) -> int:
        return next(self._bytes, 0) % limit

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def raw(self, most: int) -> bytes:
        return bytes(islice(self._bytes, self.below(most + 1)))

    def text(self, pieces: Sequence[str], most: int = 40) -> str:
        return "".join(pieces[byte % len(pieces)] for byte in self.raw(most))

    def chunks(self, data: bytes) -> list[bytes]:
        """As a network might deliver it."""
        cuts = sorted(byte * len(data) // 255 for byte in self.raw(20))
        return [data[start:end] for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True)]


class Target(NamedTuple):
    check: Callable[[Choices], None]  # raises if a property fails
    parse: Callable[[str], object]  # its time must grow in proportion to the text
    pieces: Sequence[str]  # the syntax that such texts are made of
