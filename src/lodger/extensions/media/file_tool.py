"""Tools that read or write one file of the session's environment."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from lodger.core.content import Call
from lodger.core.errors import UsageError
from lodger.extensions.coding import Coding
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Need
from lodger.runtime.tools import Function, Needs, Tool, ToolError, ToolSet


class FileTool(Tool):
    """Gates judge it as a `read` or a `write` of its `path` too. `needs` says what it sends out."""

    def __init__(
        self, method: Function, like: Literal["read", "write"], model: Model, gist: str, needs: Needs | None = None
    ) -> None:
        name, looks = method.__name__.lstrip("_"), like == "read"
        super().__init__(method, name=name, read_only=looks, repeatable=looks, needs=needs or _no_needs)
        self.model = model  # which does its work
        self.gist = gist  # for its set's line in the prompt
        self._like = like

    def equivalents(self, call: Call) -> list[Call]:
        if not (path := call.arguments.get("path")):
            return []
        return [Call(self._like, {"path": path} | ({"content": ""} if self._like == "write" else {}), call.id)]


def _no_needs(context: Context, arguments: dict[str, Any]) -> list[Need]:
    return []


def files_of(context: Context) -> Coding:
    if coding := context.find(Coding):
        return coding
    raise ToolError("This agent has no files. Give it the extension Coding.")


def require_files(context: Context, call: Call) -> None:
    """For `before_call`, since without `Coding` there is no `read` or `write` to judge the call as."""
    if isinstance(context.tool_named(call.name), FileTool) and call.arguments.get("path"):
        files_of(context)


def suffix_of(path: str, allowed: Iterable[str]) -> str:
    if (suffix := path.rpartition(".")[2].lower()) not in allowed:
        raise ToolError(f"The path must end in one of: {', '.join(f'.{each}' for each in allowed)}")
    return suffix


def problem_of(model: Model) -> str | None:
    """The key, extra or program that it lacks."""
    try:
        model.check()
    except UsageError as error:
        return str(error)
    return None


def set_of(name: str, tools: Sequence[FileTool]) -> ToolSet:
    return ToolSet(name, tools, ", ".join(each.gist for each in tools))


def hide_unusable(extension: Extension) -> None:
    """Takes away the tools whose models lack something. Rules may still name them."""
    (offer,) = extension.tools
    assert isinstance(offer, ToolSet)
    usable = [each for each in offer.tools if isinstance(each, FileTool) and not problem_of(each.model)]
    extension.tools = [set_of(offer.name, usable)] if usable else []
    extension.delegated_tools = [each for each in offer.tools if each not in usable]
