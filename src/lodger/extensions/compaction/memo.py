"""What is left of the messages that compaction took away."""

from collections.abc import Sequence
from typing import Any, Self

import msgspec
from msgspec import Struct

from lodger.core.content import Text
from lodger.core.events import Input, Message, Reply
from lodger.core.text import clip
from lodger.runtime.inputs import is_attachment

MEMO = "compaction.memo"  # the topic that it is saved under
_HEADER = """\
[For reference: a record of the earlier part of this conversation, which was cut to save room. It asks for \
nothing new. The user's rules in it still hold, unless a later message changes them.]"""
_GAP = "[some messages left out]"


class Memo(Struct, frozen=True):
    notes: str = ""  # the model's
    quotes: tuple[str, ...] = ()  # the user's messages
    files: tuple[str, ...] = ()

    @classmethod
    def of(cls, saved: Any) -> Self:
        return msgspec.convert(saved or {}, cls)

    def after(self, messages: Sequence[Message], notes: str, room: int) -> "Memo":
        """The memo once these messages are gone too. It takes about a quarter of `room` characters at most."""
        said = [m for m in messages if isinstance(m, Input) and not (m.automatic or m.outside)]
        texts = [part.text for message in said for part in message.parts if isinstance(part, Text)]
        # Files and output must not crowd out what the user typed.
        quotes = [*self.quotes, *(clip(text, room // (200 if is_attachment(text) else 14)) for text in texts)]
        calls = [call for message in messages if isinstance(message, Reply) for call in message.calls]
        paths = [(call.name, call.arguments.get("path") or call.arguments.get("file_path")) for call in calls]
        files = [*self.files, *(f"{path} ({name})" for name, path in paths if isinstance(path, str))]
        newest_files = _fitting(list(dict.fromkeys(reversed(files))), room // 50)
        return Memo(clip(notes, room // 10), _both_ends(quotes, room // 6), tuple(reversed(newest_files)))

    @property
    def text(self) -> str:
        sections = {
            "Notes": self.notes,
            "The user's messages, word for word": "\n".join(f"<message>\n{q}\n</message>" for q in self.quotes),
            "Files touched": "\n".join(self.files),
        }
        return "\n\n".join([_HEADER, *(f"# {title}\n{body}" for title, body in sections.items() if body)])


def _both_ends(quotes: list[str], room: int) -> tuple[str, ...]:
    """Standing rules are mostly given first, and live requests last."""
    if len(_fitting(quotes, room)) == len(quotes):
        return tuple(quotes)
    oldest = _fitting(quotes, room // 2)
    newest = _fitting(quotes[len(oldest) :][::-1], room // 2)[::-1]
    return (*(quote for quote in oldest if quote != _GAP), _GAP, *(quote for quote in newest if quote != _GAP))


def _fitting(items: list[str], room: int) -> list[str]:
    """As many as fit from the start, counting a little for what surrounds each."""
    for count, item in enumerate(items):
        room -= len(item) + 20
        if room < 0:
            return items[:count]
    return items
