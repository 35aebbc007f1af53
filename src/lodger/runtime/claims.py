"""Whose input is whose.

A caller who waits for a busy session claims its letter, so that the turn runs with that caller's model,
tools and rights. The claim is a lock, so if the caller dies the letter falls to whoever drives next.
"""

from collections.abc import Sequence

from lodger.core.decide import is_due
from lodger.core.events import Letter
from lodger.core.state import State
from lodger.stores.store import Lock, Log


async def claim(log: Log, session: str, key: str) -> Lock | None:
    return await log.lock(f"{session}\n{key}")


async def is_anothers(log: Log, session: str, letter: Letter, own: str | None) -> bool:
    return letter.claimed and letter.key != own and await log.is_locked(f"{session}\n{letter.key}")


async def next_letter(log: Log, session: str, inbox: Sequence[Letter], state: State, own: str | None) -> Letter | None:
    """The first that may enter the log now, for a driver whose own input has the key `own`."""
    for letter in inbox:
        if is_due(letter, state) and not await is_anothers(log, session, letter, own):
            return letter
    return None
