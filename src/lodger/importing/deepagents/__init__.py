"""The home of Deep Agents Code, as version 0.1.88 writes it. Each of its agents becomes a profile."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lodger.core.errors import UsageError
from lodger.extensions.front_matter import split_front_matter
from lodger.extensions.subagents import Subagent
from lodger.importing.belonging import FAULTS, Found, Left, guarded
from lodger.importing.deepagents.settings import Config, model_name, read_config, settings
from lodger.importing.files import Document, document, skills_in
from lodger.importing.providers import Providers
from lodger.importing.reading import readable_variables, text_in
from lodger.importing.settings import variables_in
from lodger.profile.files import files_in


def profiles(home: Path) -> Iterator[tuple[str | None, Found]]:
    config = Config()
    with suppress(*FAULTS):  # which `settings` reports
        config = read_config(home)
    main = config.agents.get("default") or "agent"
    others = [each.name for each in files_in(home) if (each / "AGENTS.md").is_file() and each.name != main]
    yield None, _belongings(home, main, others)
    yield from ((name, _belongings(home, name, others)) for name in others)


def _belongings(home: Path, agent: str, others: list[str]) -> Found:
    providers = Providers("deepagents", readable_variables(home / ".env"))
    found = list(settings(home, providers))
    keys = variables_in(home / ".env", home / "config.toml", home / ".mcp.json", taken=providers.taken)
    yield from guarded("key", ".env", keys)
    yield from found
    yield from guarded("file", "AGENTS.md", document(home / agent / "AGENTS.md", "AGENTS.md"))
    yield from guarded("skill", "skills", skills_in(home / agent / "skills"))
    for file in sorted((home / agent).glob("agents/*/AGENTS.md")):
        yield from guarded("file", file, _subagent(file, providers))
    for name in ("hooks.json", "extensions", "plugins"):
        if (home / name).exists():
            yield Left("extension", name, "It is written for Deep Agents Code.")
    if database := next(filter(Path.is_file, (home / ".state/sessions.db", home / "sessions.db")), None):
        yield from guarded("session", database.name, _threads(database, agent, others))


def _subagent(file: Path, providers: Providers) -> Found:
    fields, prompt = split_front_matter(text_in(file))
    model = model_name(fields["model"], providers) if fields.get("model") else None
    kind = Subagent(fields.get("name") or file.parent.name, fields.get("description", ""))  # which checks them
    lines = [f"description: {json.dumps(kind.description, ensure_ascii=False)}"]
    if model:
        lines.append(f"model: {model}")
    yield Document(f"agents/{kind.name}.md", "\n".join(["---", *lines, "---", prompt]), model)


def _threads(file: Path, agent: str, others: list[str]) -> Found:
    """The main agent also gets the threads of those that are gone."""
    try:
        from lodger.importing.deepagents.threads import threads
    except ImportError as error:
        raise UsageError("Reading threads needs the extra lodger[deepagents]. Install it, and import again.") from error
    yield from threads(file, lambda owner: owner == agent if agent in others else owner not in others)
