"""What a child's log says of its draft."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from lodger.core.text import printable
from lodger.runtime.context import Context

_TOPIC = "coding.draft"
_NAMES_SHOWN = 50


class Draft(Struct, frozen=True):
    folder: str = ""  # of a copy. An overlay has none
    base: str = ""  # the commit that the copy began as
    links: tuple[str, ...] = ()  # what the copy shares with the original
    is_applying: bool = False
    outcome: str | None = None  # what merging it came to

    async def save(self, context: Context) -> None:
        await context.save(_TOPIC, self)


def draft_of(context: Context) -> Draft | None:
    return msgspec.convert(context.state.saved.get(_TOPIC), Draft | None) if context.parent else None


def named(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(printable, names[:_NAMES_SHOWN])) + more
