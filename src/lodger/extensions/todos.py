"""A to-do list that the model keeps and the person sees."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from lodger.core.events import ToolResult
from lodger.core.state import State, is_compacted
from lodger.runtime.commands import Command, Invocation
from lodger.runtime.context import Context
from lodger.runtime.extension import Extension
from lodger.runtime.tools import Tool

TOPIC = "todos.list"
_LINES = {"open": "- [ ] {}", "doing": "- [ ] {} (doing)", "done": "- [x] {}"}


class Todo(Struct, frozen=True, forbid_unknown_fields=True):
    text: Annotated[str, Meta(min_length=1, max_length=200)]
    status: Literal["open", "doing", "done"] = "open"


class Todos(Extension):
    """The tool `todo`, and `/todos`."""

    for_subagents = False

    def __init__(self) -> None:
        self.tools = [Tool(self.todo, repeatable=True, when_read_only="also")]
        self.commands = [Command(self.todos)]

    async def todo(self, context: Context, items: Annotated[list[Todo], Meta(max_length=50)]) -> ToolResult:
        """Replace your to-do list, which the user sees. For work of several steps: update it as each is done."""
        await context.save(TOPIC, items)
        done = sum(item.status == "done" for item in items)
        return ToolResult.of(f"{done} of {len(items)} done.", details={"display": _markdown(items)})

    async def todos(self, invocation: Invocation) -> str:
        """Show the model's to-do list."""
        return _markdown(_items(await invocation.session.state()))

    async def prompt(self, context: Context) -> str | None:
        """Until a compaction, the model has the list in its own calls. After one, the cache is lost anyway."""
        items = _items(context.state)
        if all(item.status == "done" for item in items) or not is_compacted(context.state):
            return None
        return f"Your own to-do list, until your next call of todo:\n{_markdown(items)}"


def _items(state: State) -> list[Todo]:
    return msgspec.convert(state.saved.get(TOPIC, ()), list[Todo])


def _markdown(items: Sequence[Todo]) -> str:
    lines = (_LINES[item.status].format(" ".join(item.text.split())) for item in items)
    return "\n".join(lines) or "The to-do list is empty."
