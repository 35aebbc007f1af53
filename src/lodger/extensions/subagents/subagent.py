"""A kind of subagent, declared in Python or in Markdown."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol, runtime_checkable

from msgspec import Struct

from lodger.core.errors import UsageError, did_you_mean
from lodger.core.paths import expanded
from lodger.core.text import one_line
from lodger.extensions.front_matter import split_front_matter
from lodger.models.model import Model
from lodger.models.providers import resolve_model
from lodger.runtime.inputs import text_of
from lodger.runtime.session import Session
from lodger.runtime.toolbox import Toolbox, is_named
from lodger.runtime.tools import Function, Tool

_KEYS = {"name", "description", "tools", "model", "read-only", "color"}


@runtime_checkable
class _Agent(Protocol):
    @property
    def models(self) -> Sequence[Model]: ...

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    def session(self, id: str | None = None) -> Session: ...


class Subagent(Struct, frozen=True):
    """`description` tells the model when to use it, and `prompt` is added to its system prompt.

    tools: names of the parent's tools or tool sets, and tools of its own. By default it has the parent's.
    model: by default the parent's.
    read_only: it can change nothing.
    agent: an `Agent` to serve as it is, in place of prompt, tools and model. The parent's gates and budget bind it.
    """

    name: str
    description: str
    prompt: str = ""
    tools: Sequence[str | Tool | Function] | None = None
    model: Model | str | None = None
    read_only: bool = False
    agent: _Agent | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{1,64}", self.name):
            raise UsageError(f"{self.name!r} can't name a subagent. Use up to 64 letters, digits, '_' or '-'.")
        kinds = {"description": str, "prompt": str, "model": Model | str | None, "agent": _Agent | None}
        if wrong := [field for field, kind in kinds.items() if not isinstance(getattr(self, field), kind)]:
            raise UsageError(f"The subagent {self.name} can't have {getattr(self, wrong[0])!r:.80} as its {wrong[0]}.")
        if not self.description.strip():
            raise UsageError(
                f"The subagent {self.name} needs a description, from which the model knows when to use it."
            )
        if isinstance(self.tools, str):
            raise UsageError(f"tools takes a list, even of one: write [{self.tools!r}].")
        if self.agent and (self.prompt or self.model or self.tools is not None):
            raise UsageError(f"The subagent {self.name} is an agent, which has its own prompt, tools and model.")

    @classmethod
    def load(cls, file: str | Path, model_named: Callable[[str], Model] = resolve_model) -> Subagent:
        """From Markdown: `name`, `description`, `tools`, `model` and `read-only` in front matter, then the prompt."""
        file = expanded(file)
        fields, prompt = split_front_matter(text_of(file))
        model, tools = fields.get("model", ""), fields.get("tools", "").strip()
        try:
            _check_keys(fields)
            return cls(
                fields.get("name") or file.stem,
                one_line(fields.get("description", ""), 1_000),
                prompt.strip(),
                re.findall(r"\w[\w*-]*|\*", tools) if tools else None,
                model_named(model) if model not in ("", "inherit") else None,
                _is_read_only(fields),
            )
        except UsageError as error:
            raise UsageError(f"{file}: {error}") from error


@runtime_checkable
class AsSubagent(Protocol):
    """What can stand among the subagents, as a `RemoteAgent` does."""

    def as_subagent(self) -> Subagent: ...


def check_tools(kind: Subagent, offered: Mapping[str, Tool]) -> None:
    for name in (each for each in kind.tools or () if isinstance(each, str)):
        if "__" not in name and not any(is_named(tool, name) for tool in offered.values()):  # such a one appears later
            hint = did_you_mean(name.lower(), offered) or f" There are: {', '.join(offered)}."
            raise UsageError(f"The subagent {kind.name} asks for {name!r}, which is no tool.{hint}")


def own_tools(kind: Subagent) -> list[Tool]:
    """Making them refuses one that is unusable."""
    given = [each for each in kind.tools or () if not isinstance(each, str)]
    return list((kind.agent.tools if kind.agent else Toolbox([given]).offered).values())


def _check_keys(fields: Mapping[str, str]) -> None:
    """Other agents' keys are passed over. But a slip in one of ours would give a subagent more than it should have."""
    for key in fields.keys() - _KEYS:
        if hint := did_you_mean(key, ("tools", "read-only")):
            raise UsageError(f"There is no key {key!r}.{hint}")


def _is_read_only(fields: Mapping[str, str]) -> bool:
    value = fields.get("read-only", "false").partition("#")[0].strip().lower()
    if value not in ("true", "yes", "on", "false", "no", "off"):
        raise UsageError(f"read-only is true or false, not {value!r}.")
    return value in ("true", "yes", "on")


BUILT_IN = (
    Subagent("general", "Does a task of many steps, with your tools."),
    Subagent(
        "explorer",
        "Finds things out, and changes nothing.",
        "Search widely and then read closely. Give paths and line numbers for what you report.",
        read_only=True,
    ),
)
