"""The `key: value` lines between `---` at the top of a Markdown file.

They look like YAML, but people write what YAML refuses (`description: Review: find bugs`) or misreads
(`version: 1.10`, `name: no`). So we read the form that they mean, in which every value is text.
"""

import re
from textwrap import dedent

from lodger.core.text import mend

_BLOCK = r"(?ms)\A\s*---[ \t]*\n(.*?)^(?:---|\.\.\.)[ \t]*$\n?"
_FIELD = (  # it goes on until the next key or comment
    r"""(?m)^(?P<quote>["']?)(?P<key>\w[\w.-]*)(?P=quote)[ \t]*:"""
    r"""(?P<value>.*(?:\n(?!["']?[\w.-]+["']?[ \t]*:|#).*)*)"""
)
_QUOTED = r"""(?s)(?:"(?P<double>(?:\\.|[^"\\])*)"|'(?P<single>(?:''|[^'])*)')(?:\s+#.*)?"""
_ESCAPE = r"\\(?:(?P<code>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4})|(?P<plain>.))"
_ESCAPES = {"n": "\n", "t": "\t", " ": " ", '"': '"', "\\": "\\"}


def split_front_matter(text: str) -> tuple[dict[str, str], str]:
    """The fields, with their keys in lower case, and the body. A list or a table is given as it was written."""
    block = re.match(_BLOCK, text)
    if not block:
        return {}, text
    written = {key.lower(): value for _, key, value in re.findall(_FIELD, dedent(block[1]))}
    fields = {key: _value(_without_comment(key, value)) for key, value in written.items()}
    if block[1].strip() and not fields:  # prose between two horizontal rules
        return {}, text
    return fields, text[block.end() :]


def with_field(text: str, key: str, written: str) -> str:
    """Sets one field, from its colon on, and leaves the rest of the front matter as it was written."""
    block = re.match(_BLOCK, text)
    assert block
    lines = dedent(block[1])
    if old := [each for each in re.finditer(_FIELD, lines) if each["key"].lower() == key]:
        start, length = old[-1].start("value"), len(old[-1]["value"].rstrip())
        lines = lines[:start] + written + lines[start + length :]
    else:
        lines += f"{key}:{written}\n"
    margin = min(re.findall(r"(?m)^[ \t]*+(?=.)", block[1]), key=len, default="")  # or a --- might end the block
    return text[: block.start(1)] + re.sub("(?m)^(?=.)", margin, lines) + text[block.end(1) :]


def written_field(text: str, key: str) -> str:
    """One field from its colon on, as it was written."""
    block = re.match(_BLOCK, text)
    found = re.findall(_FIELD, dedent(block[1])) if block else []
    return next((value.rstrip() for _, name, value in reversed(found) if name.lower() == key), "")


def _without_comment(key: str, written: str) -> str:
    """In prose a `#` is meant as text, as in `fix #12`. After a name or a boolean it is not."""
    value = r"[^\s\"'#][^\n#]*" if key == "name" else r"(?i:true|false|yes|no)[ \t]*"
    commented = re.fullmatch(rf"\s*({value})[ \t]#.*+\s*", written)
    return commented[1] if commented else written


def _value(written: str) -> str:
    first, _, rest = written.partition("\n")
    first, rest = first.strip(), dedent(rest).strip()
    if style := re.fullmatch(r"([|>])[+\d-]*(\s+#.*)?", first):
        return rest if style[1] == "|" else _folded(rest)
    if not first and re.match(r"""- |["']?[\w.-]+["']?:(\s|$)""", rest):
        return rest
    lines = f"{first}\n{rest}".lstrip()
    if lines.startswith('"'):  # YAML's writers break a long value with a backslash
        lines = re.sub(r"(\\.)|\\\n[ \t]*", r"\1", lines)
    return _unquoted(_folded(lines))


def _folded(lines: str) -> str:
    return " ".join(filter(None, map(str.strip, lines.split("\n"))))


def _unquoted(value: str) -> str:
    quoted = re.fullmatch(_QUOTED, value)
    if not quoted:
        return value
    if quoted["double"] is None:
        return quoted["single"].replace("''", "'")
    return mend(re.sub(_ESCAPE, _unescaped, quoted["double"]))


def _unescaped(escape: re.Match[str]) -> str:
    if escape["code"]:
        return chr(int(escape["code"][1:], 16))
    return _ESCAPES.get(escape["plain"], escape[0])
