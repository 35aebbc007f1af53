"""Reading a request's body, in memory and time that its size bounds."""

import asyncio
import re
from codecs import BOM_UTF8
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec
from starlette.requests import Request

from lodger.web.refusals import HttpError, invalid

MAX_BODY_BYTES = 1_000_000
MAX_PROMPT_BODY_BYTES = 32_000_000  # room for the largest prompt in base64
MAX_STRINGS = 200_000
_BODY_SECONDS = 60
_HALF_A_PAIR = re.compile(rb"\\u(?i:d[89ab]\w\w(?!\\ud[c-f])|d[c-f]\w\w(?<!\\ud[89ab]\w\w\\u.{4}))")


async def read_body(request: Request, limit: int, on_large: Callable[[], None] | None) -> bytearray:
    """`on_large` is called as the body passes the usual limit, and may refuse it."""
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(f"{limit:,} bytes")
    data = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            async for chunk in request.stream():
                if (size := len(data) + len(chunk)) > limit:
                    raise _too_large(f"{limit:,} bytes")
                if on_large and len(data) <= MAX_BODY_BYTES < size:
                    on_large()
                data += chunk
    except TimeoutError:
        raise HttpError(408, "too_slow", f"The body did not arrive within {_BODY_SECONDS} s.") from None
    return data


def decoded(data: bytearray, kind: Any) -> Any:
    """Only what `kind` names is built. So a large body's type must hold no `Any`, and no list of bare numbers."""
    if data.count(b'"') - data.count(rb"\"") > 2 * MAX_STRINGS:  # a list's length is checked only once it is built
        raise _too_large(f"{MAX_STRINGS:,} strings")
    if data.startswith(BOM_UTF8):
        del data[: len(BOM_UTF8)]
    try:
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(data or b"{}", type=kind)
        _mend(data)
        return msgspec.json.decode(data or b"{}", type=kind)
    except msgspec.ValidationError as error:
        raise invalid(f"The body is wrong: {error!s:.300}.") from error
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise invalid(f"The body is not JSON in UTF-8: {error!s:.200}.") from error


def _mend(text: bytearray) -> None:
    """JavaScript writes half a surrogate pair for a string that was cut inside an emoji."""
    escapes = text.replace(rb"\\", b"  ")  # an escaped backslash begins no escape
    for half in islice(_HALF_A_PAIR.finditer(escapes), MAX_STRINGS):
        text[half.start() : half.end()] = rb"\ufffd"


def _too_large(limit: str) -> HttpError:
    return HttpError(413, "too_large", f"The body is over the limit of {limit}.")
