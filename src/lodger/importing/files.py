"""What is kept as files: instructions, prompts, subagents, memory and skills."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from lodger.core.errors import LodgerError, UsageError
from lodger.core.masking import MASK
from lodger.core.paths import expanded
from lodger.core.text import one_line
from lodger.environments import local_files
from lodger.extensions.memory import Memory
from lodger.extensions.skills.catalogue import Catalogue
from lodger.extensions.skills.installing import Installer, Parcel
from lodger.extensions.skills.skill import Skill
from lodger.importing.belonging import Belonging, Destination, Found, Left, Presence
from lodger.importing.reading import text_in
from lodger.profile.home import OWNERS_WORKSPACE


class Document(Belonging):
    """`name` is its path in our home, and `model` one that it names."""

    kind = "file"

    def __init__(self, name: str, text: str, model: str | None = None) -> None:
        self.name = name
        self._text = text
        self._model = model

    async def presence(self, destination: Destination) -> Presence:
        destination.check_model(self._model)
        present = text_in(destination.home / self.name).strip()
        return "absent" if not present else "same" if present == self._text.strip() else "other"

    async def put(self, destination: Destination) -> None:
        local_files.write(os.path.realpath(destination.home / self.name), self._text.encode())


class MemoryEntry(Belonging):
    """Our notes belong to a folder, and theirs to none. So a note goes to the service's, and to the home folder."""

    kind = "memory"

    def __init__(self, target: Literal["user", "notes"], text: str) -> None:
        self.name = one_line(text, 60)
        self._target = target
        self._line = f"- {' '.join(text.split()).removeprefix('- ')}"

    @property
    def key(self) -> str:
        return f"{self._target} {self._line}"

    async def presence(self, destination: Destination) -> Presence:
        if MASK in destination.mask(self._line):
            self.name = one_line(destination.mask(self._line[2:]), 60)
            raise UsageError("A secret does not belong in memory.")
        memory, paths = self._places(destination)
        return "same" if any(self._line in (memory.shelf.read(path) or "").splitlines() for path in paths) else "absent"

    async def put(self, destination: Destination) -> None:
        memory, paths = self._places(destination)

        def added() -> dict[str, str]:
            return {path: "\n".join([*(memory.shelf.read(path) or "").splitlines(), self._line, ""]) for path in paths}

        memory.shelf.change_now("import", f"Imported: {self.name}", added)

    def _places(self, destination: Destination) -> tuple[Memory, set[str]]:
        memory = Memory(destination.home / "memory")
        served = expanded(destination.settings.service.folder or destination.home / "workspaces" / OWNERS_WORKSPACE)
        return memory, {memory.files(folder=folder)[self._target] for folder in (None, str(served))}


class SkillFolder(Belonging):
    kind = "skill"

    def __init__(self, skill: Skill) -> None:
        self.name = skill.name
        self._folder = skill.folder

    async def presence(self, destination: Destination) -> Presence:
        installer = Installer(destination.home / "skills")
        with self._fetched(Installer(destination.scratch / "skills")) as parcel:
            if any(kind == "tools" for kind, _, _ in parcel.contents()):
                raise UsageError(
                    f"Lodger would run its tools.py. Read that, then: lodger skills install {self._folder}"
                )
            return "absent" if not installer.is_taken(self.name) else "other" if installer.differs(parcel) else "same"

    async def put(self, destination: Destination) -> None:
        with self._fetched(installer := Installer(destination.home / "skills")) as parcel:
            installer.put(parcel)

    @contextmanager
    def _fetched(self, installer: Installer) -> Iterator[Parcel]:
        try:
            with installer.fetch(self._folder) as (parcels, problems):
                if not (found := [each for each in parcels if each.skill.name == self.name]):
                    raise UsageError(" ".join(problems))
                yield found[0]
        except LodgerError as error:
            raise UsageError(str(error)) from error


def document(file: Path, name: str) -> Found:
    if (text := text_in(file)).strip():
        yield Document(name, text)


def skills_in(folder: Path, is_stock: Callable[[Skill], bool] = lambda _: False) -> Found:
    """Those that came with the other program are written for its tools."""
    stock = []
    for skill in Catalogue().scan(str(folder)):
        if skill.problem:
            yield Left("skill", skill.name, skill.problem)
        elif is_stock(skill):
            stock.append(skill.name)
        else:
            yield SkillFolder(skill)
    if stock:
        yield Left("skill", ", ".join(stock), "They came with the other program, and you have not changed them.")
