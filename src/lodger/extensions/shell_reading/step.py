"""What is known of one command."""

from collections.abc import Iterable
from typing import Literal, get_args

from msgspec import Struct

Level = Literal["uncontained", "always", "floor"]


class Risk(Struct, frozen=True):
    """`level` says when it asks: only where nothing contains it, or always. At the floor it is refused."""

    reason: str
    level: Level = "uncontained"


class Step(Struct, frozen=True):
    text: str  # as written, with its variables and wrappers
    spellings: tuple[str, ...] = ()  # the same without them
    risk: Risk | None = None
    is_plain: bool = False  # its text alone says what it does
    is_opaque: bool = False  # not even the program is known
    names: tuple[str, ...] = ()  # the absolute paths that it may read
    writes: tuple[str, ...] = ()
    removes: tuple[str, ...] = ()  # of those, what it deletes and no tool would make again
    hosts: tuple[str, ...] = ()
    needs_outside: bool = False  # it can't work in a sandbox
    is_inert: bool = False  # it may come along when another step leaves the sandbox
    only_looks: bool = False  # it reads files here, and can reach no other machine


def worst(risks: Iterable[Risk | None]) -> Risk | None:
    return max(filter(None, risks), key=lambda risk: get_args(Level).index(risk.level), default=None)
