"""Where the words of a call come from, as far as the log tells."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from lodger.core.events import Input, ToolResult
from lodger.core.state import CallState
from lodger.extensions.permissions.outward import RESULTS
from lodger.runtime.context import Context

ADDRESS = re.compile(r"https?://\S+", re.IGNORECASE)
_TOKEN = re.compile(r"[\w@+=-]+")
_QUOTED_WORDS = 5


def is_given(context: Context, url: str) -> bool:
    """To the letter, since any difference could carry data."""
    found = [address for result in _results(context) for address in result.details.get(RESULTS, ())]
    written = [word for text in _users_words(context) for word in re.split(r"[\s<>\"`]|\]\(", text)]
    return any(_bare(url) in _readings(each) for each in (*found, *written) if "." in each or ":" in each)


def is_named(context: Context, host: str) -> bool:
    spelt = re.compile(rf"(?<![\w.@-])(www\.)?{re.escape(host.removeprefix('www.'))}(?![\w-]|\.\w)", re.IGNORECASE)
    return bool(host) and any(map(spelt.search, _users_words(context)))


def private_part(context: Context, query: str) -> str | None:
    """A code that neither the user nor a look-up gave, or a run of words from what was read here. It is a guess."""
    public = _flat([*_users_words(context), *(each.text for each in _results(context) if _is_lookup(context, each))])
    private = _flat(each.text for each in _results(context) if not _is_lookup(context, each))
    words = _TOKEN.findall(query)
    runs = (" ".join(words[start : start + _QUOTED_WORDS]) for start in range(len(words) - _QUOTED_WORDS + 1))
    suspects = (*filter(_is_code, words), *(run for run in runs if run.casefold() in private))
    return next((each for each in suspects if each.casefold() not in public), None)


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
        yield from (each.text for each in said if not (each.automatic or each.outside))


def _results(context: Context) -> Iterator[ToolResult]:
    if context.parent:
        yield from _results(context.parent)
    yield from (each for each in context.state.messages if isinstance(each, ToolResult))
    yield from _finished(context.state.round.calls if context.state.round else ())


def _finished(calls: Iterable[CallState]) -> Iterator[ToolResult]:
    for now in calls:
        yield from [now.result] if now.result else _finished(now.nested)


def _is_lookup(context: Context, result: ToolResult) -> bool:
    """What a command or a script prints may be outside content and private at once."""
    tool = context.tool_named(result.name)
    return result.outside and bool(tool and tool.read_only)


def _readings(written: str) -> set[str]:
    """With and without the punctuation of the sentence around it, and its fragment."""
    word = written.lstrip("([{'*")
    words = word, word.rstrip(".,;:!?'*"), word.rstrip(".,;:!?'*)]}")
    return {_bare(each) for word in words for each in (word, word.partition("#")[0])}


def _bare(url: str) -> str:
    return re.sub(r"^https?://", "", url).removesuffix("/")


def _is_code(word: str) -> bool:
    return len(word) >= 24 or "@" in word[1:] or (len(word) >= 6 and sum(map(str.isdigit, word)) >= 3)


def _flat(texts: Iterable[str]) -> str:
    return " ".join(word for text in texts for word in _TOKEN.findall(text)).casefold()
