"""Where the words of a call come from, as far as the log tells."""

import re
from collections.abc import Iterable, Iterator
from string import punctuation
from typing import Any
from urllib.parse import quote

from lodger.core.content import Text
from lodger.core.events import Input, ToolResult
from lodger.core.state import CallState
from lodger.extensions.permissions.outward import RESULTS
from lodger.runtime.context import Context
from lodger.runtime.inputs import is_attachment

ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)
_BETWEEN_ADDRESSES = re.compile(r"[\s<>\"`\u3000-\u303f\uff00-\uff20]|\]\(")
_TOKEN = re.compile(r"[\w@+=-]+")
_QUOTED_WORDS = 5


def is_given(context: Context, url: str) -> bool:
    """To the letter, since any difference could carry data."""
    found = [address for result in _results(context) for address in result.details.get(RESULTS, ())]
    written = [word for text in _users_words(context) for word in _BETWEEN_ADDRESSES.split(text)]
    return any(_bare(url) in _readings(each) for each in (*found, *written) if "." in each or ":" in each)


def is_named(context: Context, host: str) -> bool:
    spelt = re.compile(rf"(?<![\w.@-])(www\.)?{re.escape(host.removeprefix('www.'))}(?![\w-]|\.\w)", re.IGNORECASE)
    return bool(host) and any(map(spelt.search, _users_words(context)))


def private_part(context: Context, query: str) -> str | None:
    """What looks encoded, or a code or a run of words from what was read here, unless it is known to be public.

    It is a guess.
    """
    public = _flat([*_users_words(context), *(each.text for each in _results(context) if _is_lookup(context, each))])
    private = _flat(_private_texts(context))
    words = _TOKEN.findall(query)
    runs = (" ".join(words[start : start + _QUOTED_WORDS]) for start in range(len(words) - _QUOTED_WORDS + 1))
    copied = (each for each in (*filter(_is_code, words), *runs) if each.casefold() in private)
    return next((each for each in (*filter(_is_encoded, words), *copied) if each.casefold() not in public), None)


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from texts_in(each)
    else:
        yield str(value)


def _users_words(context: Context) -> Iterator[str]:
    """A subagent's prompt counts as long as its parent has read nothing that could have dictated it."""
    if context.parent:
        yield from _users_words(context.parent)
    if not (context.parent and context.parent.has_read_outside):
        said = (each for each in context.state.messages if isinstance(each, Input))
        parts = (part for each in said if not (each.automatic or each.outside) for part in each.parts)
        yield from (part.text for part in parts if isinstance(part, Text) and not is_attachment(part.text))


def _results(context: Context) -> Iterator[ToolResult]:
    if context.parent:
        yield from _results(context.parent)
    yield from (each for each in context.state.messages if isinstance(each, ToolResult))
    yield from _finished(context.state.round.calls if context.state.round else ())


def _finished(calls: Iterable[CallState]) -> Iterator[ToolResult]:
    for now in calls:
        yield from [now.result] if now.result else _finished(now.nested)


def _private_texts(context: Context) -> Iterator[str]:
    yield from (each.text for each in _results(context) if not _is_lookup(context, each))
    yield from (each.text for each in context.root.state.messages if isinstance(each, Input) and not each.outside)
    yield context.state.briefing.system if context.state.briefing else ""  # which has the memory


def _is_lookup(context: Context, result: ToolResult) -> bool:
    """What a command, a script or recall gives may be outside content and private at once."""
    tool = context.tool_named(result.name)
    return result.outside and bool(tool and tool.read_only and tool.set_name.partition("__")[0] in ("web", "mcp"))


def _readings(written: str) -> set[str]:
    """With and without the punctuation of the sentence around it and its fragment, and as it would be requested."""
    word = written.lstrip("([{'*")
    words = word, word.rstrip(".,;:!?'*"), word.rstrip(".,;:!?'*)]}")
    plain = {_bare(each) for word in words for each in (word, word.partition("#")[0])}
    parts = (each.partition("/") for each in plain)
    return plain | {host.lower() + quote(slash + path, punctuation, errors="replace") for host, slash, path in parts}


def _bare(url: str) -> str:
    return re.sub(r"^(?i:https?)://", "", url).removesuffix("/")


def _is_code(word: str) -> bool:
    has_digits = len(word) >= 6 and sum(map(str.isdigit, word)) >= 3 and not re.fullmatch(r"\d{4}-\d\d(-\d\d)?", word)
    return has_digits or bool(re.search(r"\w@[a-z]", word))


def _is_encoded(word: str) -> bool:
    """A long stretch of digits, or of letters that no word of a spaced script has."""
    stretches = re.findall(r"[a-zA-Z0-9+=]{16,}|\d{9,}", word)
    return any(len(each) >= 40 or sum(map(str.isdigit, each)) >= 3 or "=" in each for each in stretches)


def _flat(texts: Iterable[str]) -> str:
    return " ".join(word for text in texts for word in _TOKEN.findall(text)).casefold()
