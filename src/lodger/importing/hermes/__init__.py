"""Hermes's home, as version 0.19 writes it."""

import re
from collections.abc import Iterator
from hashlib import md5
from pathlib import Path
from typing import Literal

from lodger.core.paths import expanded
from lodger.extensions.skills.skill import Skill
from lodger.importing.belonging import Found, Left, guarded
from lodger.importing.files import Document, MemoryEntry, skills_in
from lodger.importing.hermes.chats import channels, paired_people
from lodger.importing.hermes.jobs import jobs
from lodger.importing.hermes.sessions import sessions
from lodger.importing.hermes.settings import Config
from lodger.importing.reading import text_in
from lodger.importing.settings import variables_in
from lodger.profile.files import files_in

_MEMORIES: dict[str, Literal["user", "notes"]] = {"USER.md": "user", "MEMORY.md": "notes"}


def profiles(home: Path) -> Iterator[tuple[str | None, Found]]:
    yield None, _belongings(home)
    yield from ((folder.name, _belongings(folder)) for folder in files_in(home / "profiles") if folder.is_dir())


def _belongings(home: Path) -> Found:
    config = Config(home)
    settings = list(guarded("setting", "config.yaml", config.read()))
    taken = config.models.providers.taken
    yield from guarded("key", ".env", variables_in(home / ".env", home / "config.yaml", taken=taken))
    yield from settings
    yield from guarded("setting", "channels", channels(home))
    yield from guarded("person", "pairing", paired_people(home))
    yield from guarded("file", "SOUL.md", _soul(home))
    for name, target in _MEMORIES.items():
        yield from guarded("memory", name, _memories(home / "memories" / name, target))
    for folder in (home / "skills", *(home / expanded(each) for each in config.skill_folders)):
        yield from guarded("skill", folder, _skills(folder, config.disabled_skills))
    yield from guarded("job", "cron/jobs.json", jobs(home, config))
    for each in (*files_in(home / "plugins"), *files_in(home / "hooks")):
        yield Left("extension", str(each.relative_to(home)), "It is code for Hermes.")
    if (home / "auth.json").is_file():
        yield Left("key", "auth.json", "Its sign-ins belong to Hermes. Run: lodger setup")
    if (home / "state.db").is_file():
        yield from guarded("session", "state.db", sessions(home / "state.db"))


def _soul(home: Path) -> Found:
    if (text := text_in(home / "SOUL.md")).startswith("You are Hermes Agent") and "\n" not in text.strip():
        yield Left("file", "SOUL.md", "It is the one that came with Hermes.")
    elif text.strip():
        yield Document("SOUL.md", text)


def _memories(file: Path, target: Literal["user", "notes"]) -> Found:
    entries = re.split(r"(?m)^[ \t]*§[ \t]*$", text_in(file))
    yield from (MemoryEntry(target, entry) for entry in dict.fromkeys(map(str.strip, entries)) if entry)


def _skills(folder: Path, disabled: list[str]) -> Found:
    """The manifest has a hash of each stock skill as it was delivered."""
    delivered = {line.rpartition(":")[2] for line in text_in(folder / ".bundled_manifest").split()}

    def is_stock(skill: Skill) -> bool:
        digest = md5(usedforsecurity=False)
        for file in filter(Path.is_file, sorted(Path(skill.folder).rglob("*")) if delivered else ()):
            digest.update(bytes(file.relative_to(skill.folder)) + file.read_bytes())
        return digest.hexdigest() in delivered

    for each in skills_in(folder, is_stock):
        yield Left("skill", each.name, "It is disabled in Hermes.") if each.name in disabled else each
