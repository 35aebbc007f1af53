"""The one model that there is."""

from typing import Any

from lodger.web.callers import Caller
from lodger.web.refusals import HttpError

MODEL = "lodger"
_ENTRY = {"id": MODEL, "object": "model", "created": 0, "owned_by": MODEL}


async def list_models(caller: Caller) -> dict[str, Any]:
    return {"object": "list", "data": [_ENTRY]}


async def get_model(caller: Caller, name: str) -> dict[str, Any]:
    check_model(name)
    return _ENTRY


def check_model(name: str) -> None:
    if name != MODEL:
        raise HttpError(404, "model_not_found", f"There is no model {name!r:.80} here. Ask for {MODEL!r}.")
