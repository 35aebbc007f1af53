"""Events as JSON."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec

from lodger.core.text import mend

T = TypeVar("T")


def to_json(value: Any) -> bytes:
    """JSON for any value. What JSON can't hold is mended, or written as its text."""
    try:
        return msgspec.json.encode(value, enc_hook=_plain)
    except UnicodeEncodeError:
        return msgspec.json.encode(_mended(msgspec.to_builtins(value, enc_hook=_plain)))


def json_line(value: Any) -> bytes:
    """One line of UTF-8, with nothing in it that a terminal obeys or any reader takes for a line's end."""
    line = re.sub("[\x7f-\x9f\u2028\u2029]", lambda found: f"\\u{ord(found[0]):04x}", to_json(value).decode())
    return f"{line}\n".encode()


def as_stored(value: T) -> T:
    """The value as it would be read back, so that a live state equals one folded from the store."""
    return msgspec.json.decode(to_json(value), type=type(value))


@cache
def decoder_of(kind: Any, *, strict: bool = True) -> msgspec.json.Decoder[Any]:
    """Making one takes milliseconds, so each is made once, when it is first needed."""
    return msgspec.json.Decoder(kind, strict=strict)


def _plain(value: Any) -> Any:
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)


def _mended(value: Any) -> Any:
    match value:
        case str():
            return mend(value)
        case dict():
            return {_mended(key): _mended(item) for key, item in value.items()}
        case list() | tuple():
            return [_mended(item) for item in value]
    return value
