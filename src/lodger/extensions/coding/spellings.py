"""Models write arguments as they learnt to for other agents. We take those spellings for ours."""

import posixpath
import re
from contextlib import suppress
from typing import Any

import msgspec

from lodger.core.content import Call


def _spelt(**spellings: str) -> dict[str, str]:
    """Our name by each spelling. They are compared without case or underscores, so `oldText` needs no entry."""
    return {spelling: name for name, known in spellings.items() for spelling in known.split()}


_PATH = _spelt(path="path filepath file filename absolutepath targetfile")
_FOLDER = _PATH | _spelt(path="folder dir directory dirpath")
_EDIT = _spelt(
    old_text="oldtext oldstring oldstr old search",
    new_text="newtext newstring newstr new replace",
    replace_all="replaceall",
)
_SPELLINGS = {
    "read": _PATH | _spelt(offset="offset startline", limit="limit maxlines"),
    "write": _PATH | _spelt(content="content contents text filetext"),
    "edit": _PATH | _EDIT,
    "delete": _PATH,
    "ls": _FOLDER,
    "glob": _FOLDER | _spelt(pattern="pattern glob globpattern"),
    "grep": _FOLDER | _spelt(pattern="pattern regex query", glob="glob include", ignore_case="ignorecase -i"),
    "apply_patch": _spelt(input="input patch"),
    "bash": _spelt(
        command="command cmd script",
        timeout="timeout timeoutseconds",
        timeout_ms="timeoutms",
        background="background runinbackground isbackground",
    ),
}
_REMARKS = ("description", "explanation")  # meant for a screen, so nothing is lost with them


def respell(call: Call) -> dict[str, Any]:
    """What can't be understood is left as it is, for validation to explain."""
    if call.name not in _SPELLINGS:
        return call.arguments
    arguments = _renamed(call.arguments, _SPELLINGS[call.name])
    match call.name, arguments:
        case "edit", {"edits": edits}:
            return arguments | {"edits": _as_edits(edits)}
        case "edit", {"old_text": _}:
            edit = {name: arguments.pop(name) for name in _EDIT.values() if name in arguments}
            return arguments | {"edits": [edit]}
        case "glob", {"pattern": str(pattern)} if re.match(r"/|~/|\.\./", pattern):
            return arguments | _with_folder_apart(pattern, arguments.get("path", "."))
        case "bash", {"timeout_ms": int(milliseconds), **others} if "timeout" not in others:
            return others | {"timeout": milliseconds / 1000}
    return arguments


def _renamed(arguments: dict[str, Any], ours: dict[str, str]) -> dict[str, Any]:
    renamed: dict[str, Any] = {}
    for given, value in arguments.items():
        name = ours.get(given.replace("_", "").lower(), given)
        if value is not None and given not in _REMARKS:
            renamed[given if name in arguments or name in renamed else name] = value
    return renamed


def _with_folder_apart(pattern: str, path: object) -> dict[str, str]:
    """A pattern that leads elsewhere says where to search, and that is what gates rule on."""
    fixed = re.split(r"[*?\[{]", pattern)[0].rpartition("/")[0]
    folder = posixpath.join(str(path), fixed) if fixed.startswith("..") else fixed or "/"
    return {"path": folder, "pattern": f".{pattern.removeprefix(fixed)}"}


def _as_edits(edits: Any) -> Any:
    if isinstance(edits, str):
        with suppress(msgspec.DecodeError, UnicodeEncodeError):
            edits = msgspec.json.decode(edits)
    if isinstance(edits, dict):
        edits = [edits]
    if isinstance(edits, list):
        return [_renamed(edit, _EDIT) if isinstance(edit, dict) else edit for edit in edits]
    return edits
