"""Building a request's body.

A `Follower` encodes each message once. So a step costs little more than a join, and each request repeats
the one before exactly, which is what a provider's cache needs.
"""

import re
from base64 import b64encode
from functools import lru_cache
from typing import Any

from lodger.core.codec import to_json
from lodger.core.content import Media

Json = dict[str, Any]


def body_of(first: Json, history_field: str, history: list[bytes], last: Json) -> bytes:
    """What changes from step to step goes in `last`, so that each body begins like the one before.

    It uses up the list `history`.
    """
    pieces = history or [b""]
    pieces[0] = to_json(first | {history_field: []}).removesuffix(b"]}") + pieces[0]
    pieces[-1] += b"]," + to_json(last).removeprefix(b"{") if last else b"]}"
    return b",".join(pieces)  # the one copy of a history that may be megabytes long


@lru_cache(256)
def wire_name(name: str) -> str:
    """A tool's name that the model made up stays in the history, where a strict host would refuse it for ever."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", name)[:64] or "_"


def data_url(media: Media) -> str:
    return f"data:{media.media_type};base64,{b64encode(media.data).decode()}"


def take_settings(fields: Json, name: str, ours: Json) -> Json:
    """For `last`: the object `name`, which is taken out of `fields` and laid over `ours`. None removes a setting."""
    settings = {key: value for key, value in (ours | fields.pop(name, {})).items() if value is not None}
    return {name: settings} if settings else {}
