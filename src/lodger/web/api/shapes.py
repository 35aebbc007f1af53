"""What several routes share."""

import os
from typing import Annotated, Generic, TypeVar

from msgspec import Meta, Struct

from lodger.core.paths import expanded
from lodger.web.refusals import invalid

T = TypeVar("T")
Limit = Annotated[int, Meta(ge=1, le=1_000)]
Position = Annotated[int, Meta(ge=0, lt=10**15)]
Name = Annotated[str, Meta(min_length=1, max_length=200)]
PathText = Annotated[str, Meta(min_length=1, max_length=4_096)]


class Strict(Struct, frozen=True, forbid_unknown_fields=True):
    """A body or a query. A misspelt field is refused, since it would otherwise do nothing."""


class Listing(Struct, Generic[T], frozen=True):
    items: list[T]


def existing_folder(text: str) -> str:
    """`~` is the home of the service's user."""
    folder = expanded(text)
    if not (os.path.isabs(folder) and os.path.isdir(folder)):  # noqa: PTH112, PTH117 - a Path raises at a long name
        raise invalid(f"{text!r:.200} is not the absolute path of a folder.")
    return os.path.realpath(folder)
