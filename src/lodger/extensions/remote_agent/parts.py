"""The parts of an A2A message as text for a model. The server reads them the same way."""

import json
from collections.abc import Iterable
from itertools import groupby

from a2a.types import Part
from google.protobuf.json_format import MessageToDict

from lodger.core.codec import to_json
from lodger.core.content import media_in
from lodger.core.text import clip, decode, one_line
from lodger.runtime.inputs import tagged_file

MAX_FILE_CHARACTERS = 100_000
_EXACT = 2**53


def text_of(parts: Iterable[Part]) -> str:
    """Text parts that follow one another are joined as they are, since a streaming agent makes one of each token."""
    runs = groupby(parts, key=lambda part: part.HasField("text"))
    return "\n\n".join(("" if is_text else "\n\n").join(map(_as_text, run)) for is_text, run in runs)


def is_readable(part: Part) -> bool:
    """All but a file that is not text."""
    return not media_in(part.raw, "") and "\0" not in decode(part.raw)


def _as_text(part: Part) -> str:
    name = one_line(part.filename or "unnamed", 200)
    quoted = to_json(name).decode()
    match part.WhichOneof("content"):
        case "data":
            value = json.loads(json.dumps(MessageToDict(part.data)), parse_float=_number)
            return json.dumps(value, ensure_ascii=False, sort_keys=True)
        case "url":
            return f"[The file {quoted} is at {part.url} and has not been fetched.]"
        case "raw" if is_readable(part):
            return tagged_file(name, clip(decode(part.raw), MAX_FILE_CHARACTERS), is_path=False)
        case "raw":
            return f"[The file {quoted} has {len(part.raw):,} bytes, and is not text.]"
    return part.text


def _number(text: str) -> float:
    """Protobuf has only floats, which would make order 17 into order 17.0."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) <= _EXACT else number
