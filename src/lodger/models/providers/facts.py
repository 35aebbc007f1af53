"""One model's settings: what its name implies, under what the catalogue knows, under what the user wrote."""

import re

from msgspec.structs import replace

from lodger.models.catalogue import Entry
from lodger.models.model import Price
from lodger.models.providers.built_in import BUILT_IN
from lodger.models.providers.tables import ModelSettings, Provider, overlaid
from lodger.models.quirks import Quirks

_TRAINED_ON_PATCHES = ("codex", "gpt-4.1", "gpt-5", "gpt-6", "gpt-7", "gpt-8", "gpt-9")
_CACHED_BY_MARKS = ("openrouter/anthropic/", "openrouter/~anthropic/")
_DEFERS_TOOLS = r"anthropic/claude-[a-z]+-(4-[5-9]\b|[5-9])|openai/gpt-(5\.[4-9]|[6-9])"
_LONGEST_REPLY = 64_000  # hosts set the whole limit aside from a quota of tokens a minute


def settings_for(entry: Entry, provider: Provider) -> ModelSettings:
    prefix, _, model_id = entry.id.partition("/")
    own = (provider.models or {}).get(model_id, ModelSettings())
    # Claude must be given a limit. Otherwise it is left to the host, which can't be wrong about it.
    needs_limit = provider.api == "anthropic" or (provider.api == "bedrock" and "claude" in model_id)
    known = ModelSettings(
        context_window=entry.window,
        price=Price(0, 0) if runs_locally(provider, model_id) else entry.price,
        max_tokens=min(entry.output, _LONGEST_REPLY) if entry.output and needs_limit else None,
        edit_format="patch" if any(family in model_id.lower() for family in _TRAINED_ON_PATCHES) else None,
    )
    usual = BUILT_IN.get(prefix, Provider()).quirks
    written = None if provider.quirks is usual else provider.quirks
    implied = Quirks(
        cache_marks=entry.id.startswith(_CACHED_BY_MARKS) or None,
        defers_tools=(prefix in ("anthropic", "openai") and bool(re.match(_DEFERS_TOOLS, entry.id))) or None,
    )
    return replace(
        overlaid(known, own),
        quirks=overlaid(implied, usual, entry.quirks, written, own.quirks),
        headers=(provider.headers or {}) | (own.headers or {}),
    )


def runs_locally(provider: Provider, model_id: str) -> bool:
    """Ollama passes some models on to its paid service."""
    return bool(provider.server) and not (provider.server == "ollama" and model_id.endswith((":cloud", "-cloud")))
