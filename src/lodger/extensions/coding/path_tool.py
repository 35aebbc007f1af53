"""A tool that does to a path what `read` or `write` would, so that no rule or gate needs to know its name."""

from typing import Any, Literal

from lodger.extensions.coding.workspace import Workspace
from lodger.runtime.context import Context
from lodger.runtime.extension import Need
from lodger.runtime.tools import FileTool, Function


class PathTool(FileTool):
    def __init__(self, function: Function, like: Literal["read", "write"], workspace: Workspace) -> None:
        looks = like == "read"
        super().__init__(
            function, like, read_only=looks, repeatable=looks, paths=workspace.paths, needs=self._own_needs
        )
        self._workspace = workspace

    async def _own_needs(self, context: Context, arguments: dict[str, Any]) -> list[Need]:
        """For a rule that does name it, such as `delete(*.db)`."""
        desk, site = await self._workspace.desk(context), await self._workspace.project_site(context)
        path = await self._workspace.resolved(desk.files, desk.absolute(arguments["path"]))
        return [Need(self.name, desk.in_project(path), folders=(site.folder, site.home))]
