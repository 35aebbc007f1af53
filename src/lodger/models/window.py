"""Keeping a request within a model's limits, and noticing when it was not."""

import re

from lodger._lazy import pattern
from lodger.core.codec import to_json
from lodger.core.events import Message
from lodger.core.render import Prompt
from lodger.core.tokens import BYTES_PER_TOKEN, tokens_in
from lodger.models.following import Follower, following
from lodger.models.refusals import Refusal

_OUTPUT_LIMIT = pattern(r"max_?(completion_|output_?|new_)?tokens|maximum tokens you requested", re.IGNORECASE)
_SMALLEST_OUTPUT_LIMIT = 256
_SMALLEST_WINDOW = 1_000
_MARGIN = 1.1  # on a guess at the input's tokens


def output_that_fits(wanted: int, window: int, prompt: Prompt) -> int:
    """Many hosts refuse a request whose input and largest possible output don't fit the window together."""
    guess = len(to_json((prompt.system, prompt.tools))) // BYTES_PER_TOKEN
    guess += following(prompt.messages, _Tokens).total
    return min(wanted, max(window - int(guess * _MARGIN), _SMALLEST_OUTPUT_LIMIT))


def lower_output(refusal: Refusal, asked: int) -> int | None:
    """A limit to try next, if the provider refused because we `asked` for too much output."""
    if refusal.status not in (400, 422):
        return None
    if window := refusal.window:  # no shorter history would make room for more than half of it
        return window // 4 if asked > window // 2 else None
    if not _OUTPUT_LIMIT.search(refusal.message):
        return None
    numbers = re.findall(r"(?<![\w.-])(\d{3,9})\b( \(exclusive\))?", refusal.message)
    named = (int(number) - bool(is_exclusive) for number, is_exclusive in numbers)
    return max((number for number in named if _SMALLEST_OUTPUT_LIMIT <= number < asked), default=None)


def was_cut(prompt: Prompt, size: int, counted: int) -> bool:
    """Whether a server that `counted` this many tokens in a request of `size` bytes dropped part of it.

    Bytes only raise the suspicion, since images and padding take few tokens. But a word takes at least one.
    """
    if not 0 < counted < size / 6:
        return False
    words = _words_in(prompt.system) + following(prompt.messages, _Words).total
    return words > max(counted * 1.2, _SMALLEST_WINDOW)


class _Tokens(Follower):
    total = 0

    def add(self, message: Message) -> None:
        self.total += tokens_in(message)


class _Words(Follower):
    total = 0

    def add(self, message: Message) -> None:
        self.total += _words_in(message.text)


def _words_in(text: str) -> int:
    return len(re.findall(r"\w+", text))
