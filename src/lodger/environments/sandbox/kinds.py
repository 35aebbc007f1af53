"""The kinds of sandbox. Each is a module here, and none is imported until it is wanted."""

import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Protocol, cast

from lodger.environments.environment import Containment
from lodger.environments.sandbox.plan import Plan

_BEST_FIRST = ("seatbelt",) if sys.platform == "darwin" else ("bubblewrap", "landlock")
NONE_HERE = "No sandbox is available here." + (" Install bubblewrap for one." if sys.platform == "linux" else "")


class Kind(Protocol):
    def is_available(self) -> bool:
        """A quick look. Only starting it shows whether it works."""

    def launcher(self, plan: Plan, proxy_port: int) -> list[str]:
        """What to put before a command line, to confine it."""

    def containment(self) -> Containment: ...


def available(name: str | None = None) -> Iterator[Kind]:
    kinds = (cast(Kind, import_module(f"{__package__}.{each}")) for each in ([name] if name else _BEST_FIRST))
    return (kind for kind in kinds if kind.is_available())
