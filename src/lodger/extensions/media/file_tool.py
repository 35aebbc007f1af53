"""Tools that read or write one file of the session's environment."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from lodger.core.content import Call
from lodger.core.errors import UsageError
from lodger.extensions.coding.extension import files_of
from lodger.models.model import Model
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension, Need
from lodger.runtime.tools import FileTool, Function, Needs, ToolError, ToolSet


class MediaTool(FileTool):
    """One whose work a model does. `needs` says what it sends out."""

    def __init__(
        self, method: Function, like: Literal["read", "write"], model: Model, gist: str, needs: Needs | None = None
    ) -> None:
        name, looks = method.__name__.lstrip("_"), like == "read"
        super().__init__(method, like, name=name, read_only=looks, repeatable=looks, needs=needs or _no_needs)
        self.model = model  # which does its work
        self.gist = gist  # for its set's line in the prompt

    def equivalents(self, call: Call) -> list[Call]:
        return super().equivalents(call) if call.arguments.get("path") else []


def _no_needs(context: Context, arguments: dict[str, Any]) -> list[Need]:
    return []


def require_files(context: Context, call: Call) -> None:
    """For `before_call`, since without `Coding` there is no `read` or `write` to judge the call as."""
    if isinstance(context.tool_named(call.name), MediaTool) and call.arguments.get("path"):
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


def set_of(name: str, tools: Sequence[MediaTool]) -> ToolSet:
    return ToolSet(name, tools, ", ".join(each.gist for each in tools))


def hide_unusable(extension: Extension) -> None:
    """Takes away the tools whose models lack something. Rules may still name them."""
    (offer,) = extension.tools
    assert isinstance(offer, ToolSet)
    usable = [each for each in offer.tools if isinstance(each, MediaTool) and not problem_of(each.model)]
    extension.tools = [set_of(offer.name, usable)] if usable else []
    extension.delegated_tools = [each for each in offer.tools if each not in usable]
