"""The prompt's section: where the model is, what lies there, and what the project asks of it."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath

from lodger.core.deltas import Notice
from lodger.core.text import decode, printable
from lodger.environments.environment import Environment
from lodger.environments.local import Local
from lodger.extensions.coding.desk import Desk
from lodger.extensions.coding.drafts.draft import named
from lodger.extensions.coding.limits import quarter_of_window
from lodger.extensions.coding.workspace import Workspace
from lodger.runtime.context import Context
from lodger.runtime.tools import ToolError

_GUIDANCE = (
    "Read a file before you change it, change no more than the task needs, and check your work before you finish. "
    "A subfolder's AGENTS.md applies to the files in it."
)
_COPY = (
    "That is your own copy of {}, where others are at work, so change nothing there. "
    "The copy lacks git's history and what was uncommitted in it: for those, look at the original with git -C. "
    "When you finish, your changes are merged into it, except for files that git ignores."
)
_OVERLAY = "Others are at work here too, so your changes to files are kept apart, and merged when you finish."
_BESIDE_SHELL = (
    " That holds for the file tools only. Commands run in the shared folder: they don't see your edits, "
    "and what they change is changed for everyone."
)
_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")  # of each folder, the first that exists
_MAX_INSTRUCTION_BYTES = 32_000
_NAMES_SHOWN = 40
_NAMES_SEEN = 1_000


async def describe(workspace: Workspace, instructions: Sequence[str], context: Context) -> str:
    desk = await workspace.desk(context)
    environment, folder = desk.files, desk.folder if desk.originals else workspace.folder
    system = f" ({environment.description})" if environment.description else ""
    look = await _opening_look(environment, desk.folder)
    sections = [f"You work in {folder}{system}, and relative paths start there. {_GUIDANCE}\n{look}"]
    sections.append(_about_draft(desk, workspace.shared.has_shell))
    if workspace.shared.has_shell and context.is_read_only:
        sections.append("Commands run only in a read-only sandbox, if there is one. Prefer ls, glob, grep and read.")
    size = min(_MAX_INSTRUCTION_BYTES, quarter_of_window(context.model))
    sections += [await _instructions(Local(), path, size, context) for path in instructions]
    for path in await _project_files(workspace, context):
        if path not in instructions:
            sections.append(await _instructions(environment, path, size, context))
    return "\n\n".join(filter(None, sections))


def _about_draft(desk: Desk, has_shell: bool) -> str:
    if not desk.draft:
        return ""
    if not desk.draft.folder:
        return _OVERLAY + _BESIDE_SHELL if has_shell else _OVERLAY
    shared = f" These are links to the original, and so shared: {named(desk.draft.links)}." if desk.draft.links else ""
    return _COPY.format(desk.originals[-1]) + shared


async def _opening_look(environment: Environment, folder: str) -> str:
    try:
        names = await environment.list(folder, _NAMES_SEEN)
    except OSError as error:
        if not (environment.is_virtual and isinstance(error, FileNotFoundError)):
            return f"The folder can't be listed: {error.strerror}."
        names = []
    if not names:
        return "The folder is empty at the start."
    names.sort(key=lambda name: name.startswith("."))
    shown = ", ".join(map(printable, names[:_NAMES_SHOWN]))
    return f"At the start it holds: {shown}{', and more' if len(names) > _NAMES_SHOWN else ''}"


async def _project_files(workspace: Workspace, context: Context) -> list[str]:
    found, site = [], await workspace.project_site(context)
    for folder in await from_repository_root(workspace.stay(context).view, workspace.folder, site.hides):
        for name in _INSTRUCTION_FILES:
            try:
                place = await workspace.locate(context, str(folder / name))
            except ToolError:  # such as a link to a protected file
                continue
            if place.stat and place.stat.kind == "file":
                found.append(place.as_written)
                break
    return found


async def from_repository_root(
    environment: Environment, folder: str, hides: Callable[[str], bool]
) -> list[PurePosixPath]:
    """The folders from the root down to this one. Outside a repository, or behind a wall, only this one."""
    start = PurePosixPath(await environment.resolve(folder))
    upward = [start, *start.parents]
    for depth, candidate in enumerate(upward):
        if hides(str(candidate)):
            break
        try:
            if await environment.stat(str(candidate / ".git")):
                return upward[depth::-1]
        except OSError:
            break
    return [start]


async def _instructions(environment: Environment, path: str, size: int, context: Context) -> str:
    try:
        data = await environment.read(path, size + 1)
    except (FileNotFoundError, NotADirectoryError):
        return ""
    except OSError as error:
        return f"The instructions in {path} can't be read: {error.strerror}."
    text = decode(data[:size]).strip()
    if len(data) > size:
        text += f"\n[Cut at {size:,} bytes. The file goes on.]"
        context.emit(Notice(f"The model is shown only the first {size:,} bytes of {path}. Shorten it."))
    return text and f"Instructions from {path}:\n\n{text}"
