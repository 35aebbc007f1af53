"""What is worth finding in a log, and how a query is read. Any store's index can build on this."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from lodger.core.content import Call
from lodger.core.events import Event, Input, Message, Reply, ToolResult
from lodger.core.text import mend
from lodger.stores.store import Hit, SessionInfo

_SAID_CHARACTERS = 100_000
_RESULT_CHARACTERS = 2_000
_CALL_CHARACTERS = 1_000
_QUERY_CHARACTERS = 1_000
_EXCERPT_CHARACTERS = 240
_MAX_PHRASES = 32
_UNSPACED = re.compile(  # Thai, Lao, Burmese, Khmer, Chinese, Japanese, Korean, and symbols
    "[\xa9\xae\xb0\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2190-\u2bff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\ufffd"
    "\U0001f000-\U0003ffff]"
)
_LOOKUPS = ("search_sessions", "read_session", "find_tools")  # or each search would find the ones before it


def passage(event: Event) -> str:
    """The text to index, if any. An index erases by this text, so a change here needs a migration that empties it."""
    match event:
        case Input(automatic=False):
            return _ends(event.text, _SAID_CHARACTERS)
        case Input() if event.author != "lodger":
            return _ends(event.text, _RESULT_CHARACTERS)
        case Reply():
            calls = (_ends(spelt(call), _CALL_CHARACTERS) for call in event.calls if not _is_lookup(call))
            return "\n".join([_ends(event.text, _SAID_CHARACTERS), *calls]).strip()
        case ToolResult() if event.name not in _LOOKUPS:
            return _ends(event.text, _RESULT_CHARACTERS)
    return ""


def spelt(call: Call) -> str:
    """Not as JSON, whose escapes would run into the words after them."""
    return " ".join([call.name, *_values(call.arguments)])


def speaker(message: Message) -> str:
    if isinstance(message, Input):
        return message.author
    return message.name if isinstance(message, ToolResult) else "assistant"


def phrases(query: str) -> list[str]:
    """What stands in quotes, and each other word. A quote that is never closed is ignored."""
    found = re.findall(r'["“]([^"“”]*)["”]|([^\s"“”]+)', mend(query[:_QUERY_CHARACTERS]))
    return list(dict.fromkeys(quoted or word for quoted, word in found))[:_MAX_PHRASES]


def spaced(text: str) -> str:
    """Where a script puts no spaces between words, each character is a word and a query is a phrase."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", re.sub("[\u2122\ufe0e\ufe0f]", " ", text)).casefold()
        text = _UNSPACED.sub(r" \g<0> ", text)
    return text.replace("\0", " ")


def hit_on(message: Message, session: SessionInfo, query: str, *, outside: bool) -> Hit:
    excerpt = _excerpt(passage(message), query)
    return Hit(session.id, message.seq, message.time, session.title, speaker(message), excerpt, outside)


def _excerpt(text: str, query: str) -> str:
    """One line around the first match of the query's longest part, which is likely its rarest."""
    line = " ".join(text.split())
    plain = _plain(line)
    parts = (re.findall(r"[^\W_]+", _plain(phrase)) for phrase in sorted(phrases(query), key=len, reverse=True))
    wholes = [r"[\W_]*".join(words) for words in parts if words]
    stems = [whole[: max(4, len(whole) - 3)] for whole in wholes if whole.isalpha()]
    patterns = [*(rf"\b{whole}\b" for whole in wholes), *wholes, *stems]
    at = next((found.start() for each in patterns if (found := re.search(each, plain))), 0)
    start = max(0, min(at - _EXCERPT_CHARACTERS // 3, len(line) - _EXCERPT_CHARACTERS))
    end = start + _EXCERPT_CHARACTERS
    return ("..." if start else "") + line[start:end] + ("..." if end < len(line) else "")


def _plain(text: str) -> str:
    """Without case or accents, and with every character still in its place."""
    return text.translate({ord(each): unicodedata.normalize("NFD", each)[0].lower()[0] for each in set(text)})


def _ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} ... {text[-limit // 2 :]}"


def _is_lookup(call: Call) -> bool:
    return (call.arguments.get("name") if call.name == "use_tool" else call.name) in _LOOKUPS


def _values(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict | list):
            waiting += reversed(value.values() if isinstance(value, dict) else value)
        else:
            yield str(value)
