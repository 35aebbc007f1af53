"""Which turns are worth learning from. A review costs requests, so a trivial turn never gets one."""

import re

from lodger._lazy import pattern
from lodger.core.events import Input, Message, Reply, ToolResult
from lodger.core.state import State

_SHORT_CHARACTERS = 40
SKILL_OPENING = "Follow the skill "  # begins the text that a skill's command sends, which nobody typed
_WISH = pattern(r"\b(from now on|remember that)\b", re.IGNORECASE)  # it needs no reply before it
_CORRECTION = pattern(
    r"^\W*(no|nope|wrong|actually|stop|don'?t|do not|never|always)\b(?!\W*(thanks?|problem|worries|mind|need)\b)\W+\w"
    r"|\b(i (said|told you|asked (you|for)|meant|prefer)|(that'?s|that is|this is) (wrong|not (right|what))"
    r"|you (forgot|should(n'?t| not)? have|keep)|next time|in (the )?future,|remember to)\b",
    re.IGNORECASE,
)


def reason_to_review(state: State, reviewed_to: int, steps: int, turns: int) -> str | None:
    """`reviewed_to` is the event up to which the session has had its reviews."""
    news = [message for message in state.messages if message.seq > reviewed_to]
    said = [each for each in news if isinstance(each, Input) and not each.automatic and each.delivery != "quiet"]
    latest = [each for each in said if each.key in state.turn.keys]
    if not latest:
        return None
    turn = [message for message in news if message.seq >= latest[0].seq]
    first_reply = next((each.seq for each in state.messages if isinstance(each, Reply)), state.head)
    if any(map(_is_correction, (each for each in turn if each.seq > first_reply))):
        return "the user corrected you"
    if any(_WISH.search(_typed(each)) for each in turn):
        return "the user said something that is meant to last"
    if state.turn.steps > steps:
        return "the task took many steps"
    written = max((each.seq for each in news if isinstance(each, ToolResult) and each.name == "memory"), default=0)
    is_trivial = state.turn.steps < 2 and len(latest[0].text) < _SHORT_CHARACTERS
    if sum(each.seq > written for each in said) >= turns and not is_trivial:
        return "nothing has been saved for a while"
    return None


def _is_correction(message: Message) -> bool:
    if isinstance(message, ToolResult):  # a call that was refused with a reason
        return message.is_error and message.text.startswith("Error: The user said no. ")
    return bool(_CORRECTION.search(_typed(message)))


def _typed(message: Message) -> str:
    """What a person wrote, without what was attached to it."""
    if not isinstance(message, Input) or message.automatic or message.outside or message.delivery == "quiet":
        return ""
    text = getattr(message.parts[0], "text", "")[:1_000] if message.parts else ""
    return "" if text.startswith(SKILL_OPENING) else text.replace("\u2019", "'")
