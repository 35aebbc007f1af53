"""How much one result may hold, and how long a command may take."""

from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from lodger.core.errors import UsageError
from lodger.core.state import is_nested
from lodger.core.tokens import BYTES_PER_TOKEN
from lodger.models.model import Model
from lodger.runtime.calls import MAX_NESTED_CHARACTERS
from lodger.runtime.context import Context


class Limits(Struct, frozen=True):
    lines: int
    size: int
    seconds: float

    def __post_init__(self) -> None:
        if min(self.lines, self.size, self.seconds) <= 0:
            raise UsageError("max_lines, max_bytes and timeout must be greater than zero.")

    def within(self, context: Context) -> Self:
        """What a script is given never enters the window."""
        if is_nested(context.call_id or ""):
            return replace(self, lines=MAX_NESTED_CHARACTERS, size=MAX_NESTED_CHARACTERS * 4 // 5)
        return replace(self, size=min(self.size, quarter_of_window(context.model)))


def quarter_of_window(model: Model) -> int:
    """In bytes. Any one text that is longer would crowd out the conversation."""
    return model.context_window // 4 * BYTES_PER_TOKEN


def start_of(text: str, lines: int, size: int) -> str:
    """The whole lines that fit, or else as much of the first line as does."""
    start = text[:size].encode(errors="replace")[:size].decode(errors="ignore")
    pieces = start.split("\n", lines)
    if len(pieces) > lines or (len(start) < len(text) and len(pieces) > 1):
        return start.removesuffix(pieces[-1])
    return start


def end_of(text: str, lines: int, size: int) -> str:
    """The last lines that fit. The first of them may lack its start."""
    end = text[-size:].encode(errors="replace")[-size:].decode(errors="ignore")
    pieces = lines + 1 if end.endswith("\n") else lines
    return "\n".join(end.split("\n")[-pieces:])
