"""Our four coding tools, under the names and arguments that scripts written for Claude Code test for."""

import os
from collections.abc import Mapping
from typing import Any

from lodger.core.content import Call
from lodger.core.events import ToolResult
from lodger.core.paths import expanded
from lodger.runtime.tools import ToolError

_TOOLS = {"bash": ("Bash",), "read": ("Read",), "write": ("Write",), "edit": ("Edit", "MultiEdit")}
_THEIRS = {"path": "file_path", "background": "run_in_background", "old_text": "old_string", "new_text": "new_string"}
_OURS = {theirs: ours for ours, theirs in _THEIRS.items()}
_EDIT_TEXTS = ("old_string", "new_string")


def tool_names(call: Call) -> tuple[str, ...]:
    """Those that a matcher may use. The first is the one that a hook is given."""
    return *_TOOLS.get(call.name, ()), call.name


def tool_input(call: Call, folder: str) -> dict[str, Any]:
    """The arguments have not been validated yet, so whatever has an odd shape is passed on as it is."""
    if call.name not in _TOOLS:
        return call.arguments
    shown = _renamed(call.arguments, _THEIRS)
    if isinstance(path := shown.get("file_path"), str):
        shown["file_path"] = _absolute(path, folder)
    if isinstance(seconds := shown.get("timeout"), int | float):
        shown["timeout"] = seconds * 1000
    if edits := _edits_in(shown, _THEIRS):
        del shown["edits"]
        shown |= edits[0] if len(edits) == 1 else _as_one(edits)
    return shown


def updated_arguments(call: Call, folder: str, updated: dict[str, Any]) -> dict[str, Any]:
    """The call's arguments, with what a hook has changed in its `tool_input`."""
    shown = tool_input(call, folder)
    changes = {name: value for name, value in updated.items() if name not in shown or value != shown[name]}
    if call.name not in _TOOLS:
        return call.arguments | changes
    if isinstance(milliseconds := changes.get("timeout"), int | float):
        changes["timeout"] = milliseconds / 1000
    if edit := {name: changes.pop(name) for name in (*_EDIT_TEXTS, "replace_all") if name in changes}:
        if len(edits := _edits_in(call.arguments, _THEIRS)) != 1:
            raise ToolError("The call did not run, since a hook needs to change its text. Send one edit a call.")
        changes["edits"] = [edits[0] | edit]
    if edits := _edits_in(changes, _OURS):
        changes["edits"] = edits
    return call.arguments | _renamed(changes, _OURS)


def tool_response(call: Call, folder: str, result: ToolResult) -> dict[str, Any]:
    response = {"success": True, "output": result.text}
    if call.name == "bash":
        return response | {"stdout": result.text, "stderr": "", "interrupted": False}
    if call.name in _TOOLS:
        return response | {"filePath": tool_input(call, folder).get("file_path")}
    return response


def _renamed(arguments: dict[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in arguments.items()}


def _edits_in(arguments: dict[str, Any], names: Mapping[str, str]) -> list[dict[str, Any]]:
    edits = arguments.get("edits")
    if isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits):
        return [_renamed(edit, names) for edit in edits]
    return []


def _as_one(edits: list[dict[str, Any]]) -> dict[str, Any]:
    """Joined, so that a script which looks only at `new_string` misses none of them."""
    return {name: "\n".join(str(edit.get(name, "")) for edit in edits) for name in _EDIT_TEXTS} | {"edits": edits}


def _absolute(path: str, folder: str) -> str:
    if path.partition("/")[0] == "~":
        path = str(expanded(path))
    return os.path.normpath(os.path.join(folder, path))  # noqa: PTH118
