"""The `apply_patch` tool, which stands in for `edit` with the models that were trained on it."""

from functools import partial

from msgspec import Struct

from lodger.core.content import Call
from lodger.core.events import ToolResult
from lodger.core.text import decode, is_binary
from lodger.extensions.coding.patches import FORMAT, Change, parse_patch, patched
from lodger.extensions.coding.place import Place
from lodger.extensions.coding.splicing import rewritten
from lodger.extensions.coding.writing import Writer, editable, unmasked
from lodger.runtime.context import Context
from lodger.runtime.threads import in_thread
from lodger.runtime.tools import StandIn, Tool, ToolError

_COMPARED_BYTES = 10_000_000


class Patcher:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        stand_in = StandIn("edit", lambda model: model.profile.edit_format == "patch", _as_calls)
        description = f"Change files with a patch. Give about three lines of context. Its form:\n{FORMAT}"
        self.tool = Tool(self.apply_patch, description=description, stand_in=stand_in)

    async def apply_patch(self, context: Context, input: str) -> ToolResult:
        """Nothing is written until every hunk is known to fit."""
        from lodger.extensions.coding.diff import unified_diff

        changes, report = parse_patch(input), []
        names = [name for change in changes for name in filter(None, (change.path, change.moves_to))]
        async with self._writer.alone_with(context, *names) as places:
            by_path = {place.path: _File(place) for place in places}
            files = {name: by_path[place.path] for name, place in zip(names, places, strict=True)}
            for change in changes:
                try:
                    report.append(await _plan(change, files))
                except ToolError as miss:
                    raise ToolError(f"Nothing was changed, because of {change.path}: {miss}") from miss
            await _carry_out(list(by_path.values()))
        texts = [(file.place.name, _shown(file.before), _shown(file.after)) for file in by_path.values()]
        diff = await in_thread(lambda: "".join(unified_diff(*each) for each in texts))
        return ToolResult.of(" ".join(report), details={"diff": diff})


class _File(Struct):
    """Its content on the disk, and as the changes so far would leave it. None is no file."""

    place: Place
    before: bytes | None = None
    after: bytes | None = None
    is_read: bool = False

    async def content(self, *, to_edit: bool = False) -> bytes | None:
        if not self.is_read and (self.place.stat or to_edit):
            self.before = self.after = await (editable(self.place) if to_edit else self.place.read(_COMPARED_BYTES))
        self.is_read = True
        return self.after


def _as_calls(arguments: dict[str, str]) -> list[Call]:
    return [call for change in parse_patch(arguments["input"]) for call in change.as_calls()]


async def _plan(change: Change, files: dict[str, _File]) -> str:
    file = files[change.path]
    old = await file.content(to_edit=change.action == "Update")
    if change.action == "Add":
        file.after = unmasked(old or b"", change.content.encode())
        return f"{'Added' if old is None else 'Replaced'} {change.path}."
    if old is None:
        raise ToolError("it does not exist.")
    if (change.action == "Delete" or change.moves_to) and await file.place.is_link():
        raise ToolError("it is a link. Use bash to remove or move it.")
    if change.action == "Delete":
        file.after = None
        return f"Deleted {change.path}."
    new = unmasked(old, await in_thread(partial(rewritten, old, partial(patched, hunks=change.hunks))))
    file.after = None
    if await files[change.moves_to or change.path].content() is not None:
        raise ToolError(f"{change.moves_to} exists already.")
    files[change.moves_to or change.path].after = new
    return f"Moved {change.path} to {change.moves_to}." if change.moves_to else f"Updated {change.path}."


async def _carry_out(files: list[_File]) -> None:
    """Removals come last, so that a move which fails loses nothing."""
    done: list[str] = []
    for file in sorted(files, key=lambda file: file.after is None):
        try:
            if file.after is not None:
                await file.place.write(file.after)
            elif file.before is not None:
                await file.place.remove()
        except ToolError as error:
            raise ToolError(f"{error} The patch stopped there. Changed: {', '.join(done) or 'nothing'}.") from error
        done.append(file.place.name)


def _shown(content: bytes | None) -> str:
    return "" if content is None or is_binary(content) else decode(content)
