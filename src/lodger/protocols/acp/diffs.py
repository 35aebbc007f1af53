"""Changes to files, as the pairs of old and new text that an editor draws."""

import os
import re
from pathlib import Path

from acp import schema
from msgspec import Struct

from lodger.core.content import Call
from lodger.core.errors import UsageError
from lodger.core.paths import expanded
from lodger.runtime.inputs import text_of

_FILE = r"(?m)^--- (.*)\n\+\+\+ \1\n(?=@@ )"
_HUNK = r"(?m)^@@ -(\d+),\d+ \+(\d+),\d+ @@\n((?:[-+ \\].*\n)*)"


class Change(Struct, frozen=True):
    """Of one stretch of a file. `old` is None for a new file."""

    path: str
    old: str | None
    new: str
    line: int | None = None

    @property
    def content(self) -> schema.FileEditToolCallContent:
        return schema.FileEditToolCallContent(path=self.path, old_text=self.old, new_text=self.new)

    @property
    def location(self) -> schema.ToolCallLocation:
        return schema.ToolCallLocation(path=self.path, line=self.line)


def absolute(path: str, folder: Path) -> str:
    return os.path.normpath(folder / expanded(path.replace("\0", "")))


def changes_made(diff: str, folder: Path) -> list[Change]:
    """One for each hunk of a logged diff. There are none for a diff that was too long to be kept whole."""
    _, *named = re.split(_FILE, diff)
    changes = []
    for name, hunks in zip(named[::2], named[1::2], strict=True):
        if re.sub(_HUNK, "", hunks):
            return []
        for old_start, new_start, body in re.findall(_HUNK, hunks):
            old = None if old_start == "0" else _side(body, "-")
            changes.append(Change(absolute(name, folder), old, _side(body, "+"), int(new_start) or None))
    return changes


def changes_proposed(call: Call, folder: Path) -> list[Change]:
    """None at all, unless they show everything that the call would do. It may read a file."""
    match call.name, call.arguments:
        case "write", {"path": str(path), "content": str(content), **others} if not others:
            file = Path(absolute(path, folder))
            try:
                return [Change(str(file), text_of(file) if file.is_file() else None, content)]
            except (UsageError, OSError):
                return []
        case "edit", {"path": str(path), "edits": list(edits), **others} if not others and all(map(_is_one, edits)):
            return [Change(absolute(path, folder), each["old_text"], each["new_text"]) for each in edits]
    return []


def _is_one(edit: object) -> bool:
    match edit:
        case {"old_text": str(), "new_text": str(), **others}:
            return not any(others.values())
    return False


def _side(hunk: str, mark: str) -> str:
    lines = re.findall(rf"(?m)^[ {mark}](.*)\n(\\)?", hunk)
    return "".join(text if lacks_end else f"{text}\n" for text, lacks_end in lines)
