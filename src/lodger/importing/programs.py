"""The agents that can be imported from, and where they live."""

import os
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from msgspec import Struct

from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.importing.belonging import Found


class Program(Struct, frozen=True):
    """`variable` moves its home from the `usual` place. A home holds at least one of `signs`."""

    name: str
    title: str
    usual: str
    variable: str
    signs: tuple[str, ...]

    def home(self, given: Path | None = None) -> Path:
        """The path may also be that of a folder above it, such as another machine's home."""
        folder = Path(os.path.realpath(expanded(given or os.environ.get(self.variable) or self.usual)))
        for each in (folder, folder / self.usual.removeprefix("~/"), folder / Path(self.usual).name):
            if any(os.path.exists(each / sign) for sign in self.signs):  # noqa: PTH110 - it bears a closed folder
                return each
        raise UsageError(f"{folder} is no home of {self.title}: it has none of {', '.join(self.signs)}.")

    def profiles(self, home: Path) -> Iterator[tuple[str | None, Found]]:
        """What each has. The main one has no name."""
        yield from import_module(f"lodger.importing.{self.name}").profiles(home)


PROGRAMS = {
    each.name: each
    for each in (
        Program("hermes", "Hermes", "~/.hermes", "HERMES_HOME", ("config.yaml", "state.db", "memories")),
        Program("pi", "Pi", "~/.pi/agent", "PI_CODING_AGENT_DIR", ("settings.json", "models.json", "sessions")),
        Program(
            "deepagents", "Deep Agents Code", "~/.deepagents", "DEEPAGENTS_HOME", ("config.toml", ".state", "agent")
        ),
    )
}
