"""Which tools fit a query. Each of its stems counts by its rarity, and a word of like meaning counts for a part."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from snowballstemmer.english_stemmer import EnglishStemmer

from lodger.runtime.tools import Tool, ToolSet

# These were chosen on bench/finding/tuning.toml.
_HEADLINE, _DETAILS, _ARGUMENTS = 1.0, 0.15, 0.3  # what a word is worth in each place
_SATURATION = 0.6
_LIKENESS = 0.8
_NAME_COVERED = 0.5  # for a name that the query accounts for in full, which sets `get_user` above `get_user_groups`
_FUSION_OFFSET = 10
_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"  # scripts in which each character is taken for a word
_WORD = re.compile(rf"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[{_UNSPACED}]|[^\W\d_a-zA-Z{_UNSPACED}]+")
_JOINED = re.compile(r"[A-Z][a-z]+[A-Z][a-zA-Z]*")  # GitHub is also written github
_FILLERS = frozenset(
    "a an and any are as at be by can do does for from has have i if in into is it its mcp me my of on or "  # noqa: SIM905
    "some s that the their them these this to tool use was with you your".split()
)


def named_in(query: str, tools: Iterable[Tool]) -> list[Tool]:
    """A name without `_`, such as `skill`, may be meant as a word."""
    words = set(re.findall(r"[\w-]+", query))
    return [tool for tool in tools if "_" in tool.name and tool.name in words]


def ranked(query: str, tools: Mapping[Tool, ToolSet]) -> list[Tool]:
    """Those that fit at all, best first."""
    weights = {tool: _weights(tool, group) for tool, group in tools.items()}
    wanted, scores = [_meanings(stem) for stem in dict.fromkeys(_stems(query))], defaultdict[Tool, float](float)
    for meanings in wanted:
        fits = {tool: fit for tool, own in weights.items() if (fit := _fit(meanings, own))}
        rarity = math.sqrt(math.log(1 + (len(tools) - len(fits) + 0.5) / (len(fits) + 0.5)))
        for tool, fit in fits.items():
            scores[tool] += rarity * fit
    meant = {stem for meanings in wanted for stem in meanings}
    for tool in scores:
        name = set(_stems(tool.name.removeprefix(tools[tool].name)))
        scores[tool] += _NAME_COVERED * len(name & meant) / max(len(name), 1)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def fused(*rankings: Sequence[Tool]) -> list[Tool]:
    scores = defaultdict[Tool, float](float)
    for ranking in rankings:
        for place, tool in enumerate(ranking):
            scores[tool] += 1 / (_FUSION_OFFSET + place)
    return sorted(scores, key=scores.__getitem__, reverse=True)


def _fit(meanings: dict[str, float], weights: dict[str, float]) -> float:
    fits = (like * weights[stem] / (weights[stem] + _SATURATION) for stem, like in meanings.items() if stem in weights)
    return max(fits, default=0)


def _weights(tool: Tool, group: ToolSet) -> dict[str, float]:
    summary, *details = re.split(r"(?<=[a-z)]\.)\s|\n\n", tool.description, maxsplit=1)
    places = (
        *((text, _HEADLINE) for text in (tool.name.removeprefix(group.name), group.name, summary)),
        (f"{''.join(details)} {group.description}", _DETAILS),
        (" ".join(_argument_words(tool.spec.parameters)), _ARGUMENTS),
    )
    weights = defaultdict[str, float](float)
    for text, worth in places:
        for stem in set(_stems(text)):
            weights[stem] += worth
    return weights


def _argument_words(schema: dict[str, Any]) -> Iterator[str]:
    for name, kind in schema.get("properties", {}).items():
        yield f"{name} {kind.get('description', '')} {kind.get('enum', '')}" if isinstance(kind, dict) else name


@lru_cache(maxsize=8_192)
def _stems(text: str) -> tuple[str, ...]:
    text = re.sub(r"(?<=[A-Z]{2})s\b", "", text)  # URLs
    words = (word.casefold() for word in (*_WORD.findall(text), *_JOINED.findall(text)))
    return tuple(_stem(word) for word in words if word not in _FILLERS)


@lru_cache(maxsize=16_384)
def _stem(word: str) -> str:
    return str(EnglishStemmer().stemWord(word))


def _meanings(stem: str) -> dict[str, float]:
    return dict.fromkeys(_like_words().get(stem, ()), _LIKENESS) | {stem: 1.0}


@cache
def _like_words() -> dict[str, set[str]]:
    like = defaultdict[str, set[str]](set)
    for line in (files(__package__) / "like_words.txt").read_text().splitlines():
        usual, _, others = line.partition("#")[0].partition(":")
        for stem in _stems(f"{usual} {others}"):
            like[stem].update(_stems(usual))
    return like
