"""Decoding a batch that may hold several people's messages, so that an odd one does not cost the others."""

import logging
from collections.abc import Iterable
from typing import TypeVar

import msgspec

T = TypeVar("T")


def readable(parts: Iterable[msgspec.Raw], shape: type[T]) -> list[T]:
    found = []
    for part in parts:
        try:
            found.append(msgspec.json.decode(part, type=shape))
        except (ValueError, RecursionError) as error:
            logging.getLogger("lodger.service").warning("Skipped a malformed event: %s", error)
    return found
