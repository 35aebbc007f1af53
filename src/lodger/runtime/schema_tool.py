"""A tool whose arguments another program describes."""

from collections.abc import Awaitable, Callable
from functools import cached_property
from typing import Any, Unpack

from lodger.core.codec import to_json
from lodger.core.content import ToolSpec
from lodger.core.events import ToolResult
from lodger.runtime.context import Context
from lodger.runtime.shapes import Schema
from lodger.runtime.tools import Options, Tool, ToolError, Wait, as_outcome, unquoted


class SchemaTool(Tool):
    """`parameters` is a JSON schema. The function is given the context, and the arguments as one dict."""

    def __init__(
        self,
        function: Callable[[Context, dict[str, Any]], Awaitable[Any]],
        parameters: Schema,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(function, **options)
        self.description = options.get("description", "")
        self._parameters = parameters

    @cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self._parameters)

    def parse(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Only sees that none is missing: whoever described them judges the rest."""
        if missing := [name for name in self._parameters.get("required", ()) if name not in arguments]:
            takes = to_json(self._parameters).decode()
            raise ToolError(f"Wrong arguments: {missing[0]} is missing. {self.name} takes {takes}")
        kinds = {name: kind for name, kind in self._parameters.get("properties", {}).items() if isinstance(kind, dict)}
        return {name: unquoted(value, kinds.get(name, {})) for name, value in arguments.items()}

    async def run(self, arguments: dict[str, Any], context: Context) -> ToolResult | Wait:
        return as_outcome(await self.function(context, self.parse(arguments)))
