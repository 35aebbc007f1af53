"""What a person is told."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from lodger.core.text import harmless, mend

IGNORED, TOO_BIG, UNREADABLE = "ignored", "too big", "unreadable"
_MAX_NAMED = 8
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}  # which nobody would miss


class Restored(Struct, frozen=True):
    """What going to another point did to the files. Paths are relative to the project. `str` gives it in words."""

    written: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    overwritten: tuple[str, ...] = ()  # those of them that held changes which the session did not make
    rescue: str = ""  # for `recover`, which brings those changes back
    left: dict[str, str] = {}  # files that should have been restored, each with why it was not
    skipped: dict[str, str] = {}  # what the snapshots don't cover, and why
    problem: str = ""
    prompt: str = ""  # of the turn that was undone

    def __str__(self) -> str:
        skipped = {path: why for path, why in self.skipped.items() if _CACHES.isdisjoint(path.split("/"))}
        lines = [
            self.written and f"Restored {named(self.written)}.",
            self.removed and f"Removed {named(self.removed)}.",
            not (self.written or self.removed or self.problem) and "The checkpoints hold no change to the files.",
            self.overwritten and f"That overwrote other changes to {named(self.overwritten)}.",
            self.overwritten and f"To bring those back: /recover {self.rescue}",
            self.left and f"Could not restore {named(self.left)}.",
            skipped and f"Not covered by checkpoints: {named(skipped)}.",
            self.problem,
        ]
        return mend("\n".join(line for line in lines if isinstance(line, str) and line))


def named(paths: Collection[str]) -> str:
    """The first few, each with its reason if `paths` is a mapping."""
    reasons = paths if isinstance(paths, Mapping) else {}
    first = sorted(paths, key=lambda path: (reasons.get(path) == IGNORED, path.count("/", 0, -1), path))[:_MAX_NAMED]
    names = ", ".join(f"{path} ({reasons[path]})" if reasons else path for path in first)
    more = f" and {len(paths) - len(first):,} more" if len(paths) > len(first) else ""
    return harmless(mend(names)).replace("\n", "\\n") + more
