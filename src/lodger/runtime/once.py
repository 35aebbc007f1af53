"""Side effects that must not happen twice, whichever session or process comes to them."""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from lodger.core.codec import to_json
from lodger.core.errors import LodgerError, describe
from lodger.runtime.inputs import checked_name
from lodger.runtime.locking import held
from lodger.runtime.threads import in_thread, resolved
from lodger.stores.store import Store

_NAMESPACE = "once"


class OutcomeUnknown(LodgerError):
    """An action was begun under this key, and nobody knows whether it took effect."""


async def once(store: Store, key: str, action: Callable[[], Any | Awaitable[Any]]) -> Any:
    """The lock dies with its holder, so a beginning that is found under it will never get its end."""
    async with held(store.log, f"{_NAMESPACE}\n{checked_name('key', key)}"):
        if record := await store.records.get(_NAMESPACE, key):
            if "result" in record.value:
                return record.value["result"]
            raise OutcomeUnknown(
                f"{key} was begun earlier and {record.value['trouble']}, so it may or may not have taken effect. "
                "It was not run again. Check, or ask the user to."
            )
        await store.records.put(_NAMESPACE, key, {"trouble": "was interrupted"}, version=0)
        try:
            value = await resolved(action() if inspect.iscoroutinefunction(action) else await in_thread(action))
        except Exception as error:  # a timeout, for one, may come after the effect
            await store.records.put(_NAMESPACE, key, {"trouble": f"failed ({describe(error)})"})
            raise
        result = msgspec.json.decode(to_json(value))
        await store.records.put(_NAMESPACE, key, {"result": result})
        return result
