"""Pi's agent folder, as version 1.10 writes it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lodger.core.paths import expanded
from lodger.importing.belonging import FAULTS, Found, Left, guarded
from lodger.importing.files import document, skills_in
from lodger.importing.pi.sessions import session_in
from lodger.importing.pi.settings import Preferences, hosts, keys, mcp_servers, preferences
from lodger.importing.providers import Providers
from lodger.importing.reading import json_in, shaped
from lodger.profile.files import files_in

_INSTRUCTIONS = ("AGENTS.override.md", "AGENTS.md", "AGENTS.MD", "CLAUDE.md", "CLAUDE.MD")


def profiles(home: Path) -> Iterator[tuple[None, Found]]:
    yield None, _belongings(home)


def _belongings(home: Path) -> Found:
    providers, chosen = Providers("pi"), Preferences()
    with suppress(*FAULTS):  # which `preferences` reports
        chosen = shaped(json_in(home / "settings.json"), Preferences)
    yield from guarded("setting", "models.json", hosts(home, providers))
    yield from guarded("key", "auth.json", keys(home, providers))
    yield from guarded("setting", "settings.json", preferences(home, providers))
    yield from guarded("setting", "mcp.json", mcp_servers(home))
    yield from _instructions(home)
    for file in (file for place in _places(home, "prompts", chosen.prompts) for file in _files(place, ".md")):
        yield from guarded("file", file, document(file, f"prompts/{file.name}"))
    for place in _places(home, "skills", chosen.skills):
        yield from guarded("skill", place, skills_in(place.parent if place.name == "SKILL.md" else place))
    for name in (*(file.name for file in files_in(home / "extensions")), *chosen.extensions):
        yield Left("extension", name, "It is TypeScript. Lodger's extensions are Python, and the agent can write one.")
    for place in _places(home, "sessions", [chosen.session_dir] if chosen.session_dir else []):
        for file in sorted(place.glob("**/*.jsonl")):
            yield from guarded("session", file, session_in(file))


def _instructions(home: Path) -> Found:
    if name := next((name for name in _INSTRUCTIONS if (home / name).is_file()), None):
        yield from guarded("file", name, document(home / name, "AGENTS.md"))
    yield from guarded("file", "APPEND_SYSTEM.md", document(home / "APPEND_SYSTEM.md", "SOUL.md"))
    if (home / "SYSTEM.md").is_file():
        yield Left("file", "SYSTEM.md", "It replaces Pi's prompt. Copy what still holds into SOUL.md.")


def _places(home: Path, usual: str, others: list[str]) -> list[Path]:
    """A leading + adds a path. Those with - or ! take away, and are no folders."""
    return list(dict.fromkeys(home / expanded(each.removeprefix("+")) for each in (usual, *others)))


def _files(place: Path, suffix: str) -> list[Path]:
    return [place] if place.is_file() else files_in(place, suffix)
