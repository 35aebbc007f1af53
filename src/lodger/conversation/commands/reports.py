"""/help, /context and /usage."""

from collections import Counter

from lodger.conversation.commands.situation import Situation
from lodger.core.codec import to_json
from lodger.core.content import Usage
from lodger.core.events import Consulted, Input, Message, Reply
from lodger.core.state import is_summary
from lodger.core.text import dollars
from lodger.core.tokens import BYTES_PER_TOKEN, tokens_in
from lodger.runtime.commands import Invocation, Table


def help(situation: Situation, invocation: Invocation) -> Table:
    skills = situation.profile.skills.at_start.skills
    skills_last = sorted(invocation.commands.values(), key=lambda each: (each.name in skills, each.name))
    rows = [(f"/{each.name} {each.usage}".strip(), each.description) for each in skills_last]
    return Table(("Command", "Does"), [*rows])


async def context(situation: Situation, invocation: Invocation) -> Table | str:
    state, window = await invocation.session.state(), situation.agent.model.context_window
    if state.briefing is None:
        return f"Nothing has been sent yet. The window holds {window:,} tokens."
    parts = Counter({"System prompt": len(state.briefing.system.encode()) // BYTES_PER_TOKEN})
    parts["Tool descriptions"] = len(to_json(state.briefing.tools)) // BYTES_PER_TOKEN
    for message in state.messages:
        parts[_part(message)] += tokens_in(message)
    scale = state.tokens / parts.total()
    sizes = [(name, round(guess * scale)) for name, guess in parts.most_common()]
    rows = [(name, f"{size:,}", f"{size / window:.1%}") for name, size in [*sizes, ("Free", window - state.tokens)]]
    return Table(
        ("Part", "Tokens", "Share"), [*rows], f"{state.tokens:,} of {window:,} tokens. The parts are estimates."
    )


async def usage(situation: Situation, invocation: Invocation) -> Table | str:
    requests: dict[str, list[Usage]] = {}
    for event in await invocation.session.events(all_branches=True):
        if isinstance(event, Consulted) or (isinstance(event, Reply) and event.model):
            purpose = f" ({event.purpose})" if isinstance(event, Consulted) else ""
            requests.setdefault((event.model + purpose).strip(), []).append(event.usage)
    if not requests:
        return "Nothing has been used yet."
    if len(requests) > 1:
        requests["Total"] = [each for some in requests.values() for each in some]
    rows = [(name, f"{len(some):,}", *_figures(sum(some, Usage()))) for name, some in requests.items()]
    return Table(("Model", "Requests", "In", "Cached", "Out", "Cost"), rows, "On every branch of this session.")


def _part(message: Message) -> str:
    match message:
        case Input() if is_summary(message):
            return "Summary"
        case Input():
            return "Reminders" if message.automatic else "Your messages"
        case Reply():
            return "Replies and calls"
    return f"Results of {message.name}"


def _figures(usage: Usage) -> tuple[str, ...]:
    cost = "no price" if usage.cost is None else dollars(usage.cost)
    return f"{usage.input:,}", f"{usage.cache_read:,}", f"{usage.output:,}", cost
