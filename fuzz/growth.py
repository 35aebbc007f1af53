"""Looking for text that takes a parser more than its share of time, which coverage does not show."""

import gc
import time
from random import Random

from fuzz.target import Target

_LENGTH, _FACTOR = 5_000, 4
_NOTICEABLE_SECONDS = 0.004


def slow_texts(target: Target, seconds: float) -> tuple[int, list[str]]:
    """How many texts were tried, and the slow ones. Each is a few pieces, repeated between a few others."""
    random, deadline, tried, slow = Random(), time.monotonic() + seconds, 0, []
    while time.monotonic() < deadline:
        start, middle, end = ("".join(random.choices(target.pieces, k=random.randint(least, 2))) for least in (0, 1, 0))
        tried += 1
        if all(_outgrows(target, start, middle * (length // len(middle)), end) for length in (_LENGTH, 2 * _LENGTH)):
            slow.append(f"{start!r} + {middle!r} * n + {end!r}")
    return tried, slow


def _outgrows(target: Target, start: str, middle: str, end: str) -> bool:
    short = _seconds(target, start + middle + end)
    return short > _NOTICEABLE_SECONDS and _seconds(target, start + middle * _FACTOR + end) > short * _FACTOR * 2.5


def _seconds(target: Target, text: str) -> float:
    gc.disable()  # a full collection falls on whichever text is long enough to meet one
    try:
        start = time.process_time()
        target.parse(text)
        return time.process_time() - start
    finally:
        gc.enable()
