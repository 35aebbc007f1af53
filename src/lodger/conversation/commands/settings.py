"""/model, /thinking and /reload."""

from typing import get_args

from lodger.conversation.commands.situation import Situation
from lodger.core.content import Thinking
from lodger.core.errors import UsageError
from lodger.profile.profile import Profile, download_notice
from lodger.runtime.commands import Choice, Choose, Configure, Invocation


def model(situation: Situation, invocation: Invocation) -> Choose | Configure:
    current = situation.agent.model.name
    if invocation.text == "local" and (notice := download_notice()):
        return Choose(notice, [Choice("Download it", "/model local download"), Choice("Stay", f"/model {current}")])
    if invocation.text in ("local", "local download"):
        return Configure(model="local")
    if "/" in invocation.text:
        return Configure(model=invocation.text)
    choices = [
        Choice(name, f"/model {name}", summary, current=name == current)
        for name, summary in _models(situation.profile, current, invocation.text.split()).items()
    ]
    if not choices:
        raise UsageError("No provider with a key lists such a model. Write it as PROVIDER/NAME, or see: lodger models")
    return Choose("Model (for others: /model WORDS, or /model PROVIDER/NAME)", choices)


def _models(profile: Profile, current: str, words: list[str]) -> dict[str, str]:
    """Each with its window and price: the usual ones, or those that have their key and match the words."""
    from lodger.models.providers.offers import offers

    found = {
        offer.id: offer.summary
        for offer in offers(profile.settings.providers, profile.variables)
        if not offer.needs and offer.matches(words)
    }
    return found if words else {name: found.get(name, "") for name in (current, *profile.model_names)}


def thinking(situation: Situation, invocation: Invocation) -> Choose | Configure:
    levels: tuple[Thinking, ...] = get_args(Thinking)
    if not invocation.text:
        return Choose("Thinking", [Choice(n, f"/thinking {n}", current=n == situation.thinking) for n in levels])
    for level in levels:
        if level == invocation.text:
            return Configure(thinking=level)
    raise UsageError(f"The levels are {', '.join(levels)}.")


def reload(situation: Situation, invocation: Invocation) -> Configure:
    return Configure(reload=True)
