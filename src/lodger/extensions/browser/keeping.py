"""A person's cookies and site storage, between sessions.

A folder of Chromium's can be open only once. This record serves many sessions, as each writes only its changes.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from lodger.core.codec import to_json
from lodger.runtime.ids import new_id
from lodger.stores.store import ConflictError, Store

_PROFILES = "browser.profiles"
_MAX_ITEM_BYTES = 500_000  # a site that stores more is using it as a cache
_MAX_ITEMS = {"cookies": 3_000, "origins": 100}
Storage = Mapping[str, Any]  # as Playwright has it: a list of "cookies", and one of "origins"


class Keeper:
    def __init__(self, store: Store, scope: str) -> None:
        self._records = store.records
        self.scope = scope
        self._key = _key(scope)
        self._known: Storage = {}

    async def load(self) -> Any:
        record = await self._records.get(_PROFILES, self._key)
        self._known = record.value if record else {"cookies": [], "origins": []}
        return {kind: self._known[kind] for kind in _MAX_ITEMS}

    async def save(self, now: Storage) -> None:
        """It may be just the cookies."""
        while any(now[kind] != self._known[kind] for kind in now):
            record = await self._records.get(_PROFILES, self._key)
            kept = record.value if record else {"cookies": [], "origins": []}
            if kept.get("era") != self._known.get("era"):  # it has been forgotten since this window was opened
                return
            merged = {kind: _merged(kept[kind], self._known[kind], now[kind])[-_MAX_ITEMS[kind] :] for kind in now}
            with suppress(ConflictError):
                await self._records.put(_PROFILES, self._key, kept | merged, version=record.version if record else 0)
                self._known = {**self._known, **now}


async def forget(store: Store, scope: str) -> None:
    await store.records.put(_PROFILES, _key(scope), {"cookies": [], "origins": [], "era": new_id()})


def _key(scope: str) -> str:
    return f"of:{scope}"


def _merged(kept: list[Any], before: list[Any], now: list[Any]) -> list[Any]:
    """The latest changes come last."""
    was, is_now = _by_identity(before), _by_identity(now)
    changed = {key: each for key, each in is_now.items() if was.get(key) != each}
    replaced = changed.keys() | (was.keys() - is_now.keys())
    others = [each for key, each in _by_identity(kept).items() if key not in replaced]
    return [*others, *(each for each in changed.values() if len(to_json(each)) <= _MAX_ITEM_BYTES)]


def _by_identity(items: list[Any]) -> dict[tuple[Any, ...], Any]:
    return {tuple(map(each.get, ("origin", "name", "domain", "path", "partitionKey"))): each for each in items}
