"""Text from outside: how it is decoded, mended and shortened."""

import codecs
import re
from contextlib import suppress
from typing import NamedTuple

from lodger._lazy import pattern

_CONTROLS = pattern("[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]")
_LINE_END = pattern(r"\r\n?|\n")
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),  # before UTF-16, whose mark is its prefix
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class Encoding(NamedTuple):
    codec: str
    mark: bytes = b""


def encoding_of(data: bytes, *, is_whole: bool = True) -> Encoding:
    """How a file was saved, judged from its bytes or from a piece of them, which may stop inside a character."""
    for mark, codec in _MARKS:
        if data.startswith(mark):
            return Encoding(codec, mark)
    even, odd = data[0:512:2], data[1:512:2]
    if odd and odd.count(0) > len(odd) / 2 and 0 not in even:
        return Encoding("utf-16-le")
    if odd and even.count(0) > len(even) / 2 and 0 not in odd:
        return Encoding("utf-16-be")
    try:
        codecs.utf_8_decode(data, "strict", is_whole)
    except UnicodeDecodeError:
        if data.decode("utf-8", "ignore").isascii():  # otherwise it is UTF-8 with a few stray bytes
            return Encoding("cp1252")
    return Encoding("utf-8")


def decode(data: bytes) -> str:
    """The text of a file as people save it, with every line ending in a bare newline."""
    codec, mark = encoding_of(data)
    return data[len(mark) :].decode(codec, "replace").replace("\r\n", "\n").replace("\r", "\n")


def encode_like(old: bytes, text: str, *, only_unicode: bool = False) -> bytes:
    """With the line ends and the encoding that a person's editor gave a file, or as UTF-8 if that can't hold it."""
    codec, mark = encoding_of(old)
    line_end = _LINE_END.search(old.decode(codec, "replace"))
    text = mend(text).replace("\r\n", "\n").replace("\n", line_end[0] if line_end else "\n")
    if codec.startswith("utf"):
        return mark + text.encode(codec)
    with suppress(UnicodeEncodeError):
        data = text.encode(codec)
        if not only_unicode and encoding_of(data).codec == codec:  # a few such texts would be read back as UTF-8
            return data
    return text.encode()


def is_binary(data: bytes) -> bool:
    start = data[:8192]
    return b"\0" in start and "\0" in decode(start)


def mend(text: str) -> str:
    """Joins surrogate pairs and replaces lone surrogates, which neither JSON nor providers accept."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def clip(text: str, limit: int) -> str:
    """At most `limit` characters from the two ends, and a line that says how many are missing."""
    if len(text) <= limit:
        return text
    head = limit // 2
    return f"{text[:head]}\n[{len(text) - limit:,} characters left out]\n{text[len(text) - limit + head :]}"


def harmless(text: str) -> str:
    """Spells out the characters that a terminal would obey or not show, or that would reorder a line."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def printable(name: str) -> str:
    """A file's name for a listing, quoted and escaped if it would not show as it is."""
    return name if name.isprintable() else ascii(name)


def fenced(text: str, language: str = "") -> str:
    """A block of code in Markdown, which nothing in the text can end early."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def one_line(text: str, width: int = 100) -> str:
    line = " ".join(text[: 4 * width].split())
    return line if len(line) <= width else f"{line[: width - 3]}..."


def dollars(cost: float) -> str:
    return f"${cost:,.{4 if 0 < cost < 0.01 else 3 if 0 < cost < 1 else 2}f}"
