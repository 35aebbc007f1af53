"""What each kind of sandbox is asked to enforce."""

from msgspec import Struct

from lodger.environments.environment import is_within
from lodger.environments.guards import Guard


class Plan(Struct, frozen=True):
    """All else on the machine may be read, and nothing else written. Paths exist, and hold no links."""

    writable: tuple[str, ...]  # folders: the project, its git folder, a cache
    scratch: str  # `tmp/` in it is writable and `output/` readable. Its siblings are other sessions'
    guards: list[Guard]
    shown: tuple[str, ...] = ()  # folders to read, for a kind whose private /tmp could cover them
    is_read_only: bool = False  # then nothing is writable, and the project is among what is shown
    lent: tuple[str, ...] = ()  # folders to read, even in one that is hidden
    walls: tuple[str, ...] = ()  # hidden down to the names in them. These alone may be missing as yet

    @property
    def hidden(self) -> list[str]:
        return [guard.path for guard in self.guards if guard.how == "hidden"]

    @property
    def hides_in_read_only_project(self) -> bool:
        return self.is_read_only and any(is_within(path, folder) for path in self.hidden for folder in self.shown)

    @property
    def readable(self) -> list[str]:
        """Of the scratch folder, and of what is hidden."""
        drafts = (path for path in self.shown if path == f"{self.scratch}/drafts")
        lent = (path for path in self.lent if any(is_within(path, each) for each in self.hidden))
        return [f"{self.scratch}/output", *drafts, *lent]
