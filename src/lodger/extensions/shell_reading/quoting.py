"""From a word as it is written to its value."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from lodger.extensions.shell_reading.words import FETCHED, UNKNOWN

DOWNLOADS = re.compile(r"\b(curl|wget|fetch|http|nc)\b")
_MAX_EXPANDED = 64
_COMPUTED = ("simple_expansion", "expansion", "arithmetic_expansion", "command_substitution", "process_substitution")


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def value_of(pieces: list[Node], home: str) -> str:
    value = "".join(_value(piece, home) for piece in pieces)
    if pieces and text_of(pieces[0]).startswith("~"):
        user, slash, rest = value.partition("/")
        return f"{home if user == '~' else UNKNOWN}{slash}{rest}"
    return value


def expand_braces(written: str, value: str) -> list[str]:
    """`a{b,c}` is two words, unless the braces are quoted."""
    words = [value]
    if "{" in re.sub(r"""\\.|'[^']*'|"[^"]*"|\$\{""", "", written):
        while len(words) < _MAX_EXPANDED and (found := re.search(r"\{([^{}]*,[^{}]*)\}", words[0])):
            words = [word.replace(found[0], choice, 1) for word in words for choice in found[1].split(",")]
    return words


def substitutions_in(text: str) -> Iterator[str]:
    """The scripts in backticks and `$(...)`, in a text where quotes are ordinary characters."""
    depth = start = 0
    for found in re.finditer(r"\\.|`((?:\\.|[^\\`])*)`|\$\((?!\()|[()]", text, re.DOTALL):
        if found[1] is not None and not depth:
            yield re.sub(r"\\([`$\\])", r"\1", found[1])
        elif found[0] == "$(" or (found[0] == "(" and depth):
            start, depth = start if depth else found.end(), depth + 1
        elif found[0] == ")" and depth:
            depth -= 1
            if not depth:
                yield text[start : found.start()]
    if depth:
        yield text[start:]


def _value(node: Node, home: str) -> str:
    text = text_of(node)
    if node.type in _COMPUTED:
        known = {"$HOME": home, "${HOME}": home, "$PWD": ".", "${PWD}": ".", "$(pwd)": "."}
        lead = text[: len(text) - len(text.lstrip())]  # in a string, the space before it is counted as its own
        return lead + known.get(text.lstrip(), FETCHED if DOWNLOADS.search(text) else UNKNOWN)
    if node.type == "raw_string":
        return text[1:-1]
    if node.type == "ansi_c_string":
        return _unescaped(text[2:-1])
    if node.type == "string":
        return _double_quoted(node, home)
    if node.children:
        return "".join(_value(child, home) for child in node.children)
    return re.sub(r"\\(.)", r"\1", text.replace("\\\n", ""))


def _double_quoted(node: Node, home: str) -> str:
    source, value, position = node.text or b"", "", 1
    for child in (*(child for child in node.children if child.type in _COMPUTED), None):
        end = child.start_byte - node.start_byte if child else -1
        value += re.sub(r'\\([$`"\\])|\\\n', r"\1", source[position:end].decode(errors="replace"))
        if child:
            value, position = value + _value(child, home), child.end_byte - node.start_byte
    return value


def _unescaped(text: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found[1] or found[2]:
            return chr(int(found[1], 16) if found[1] else int(found[2], 8))
        return {"n": "\n", "t": "\t"}.get(found[3], found[3])

    return re.sub(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))", character, text)
