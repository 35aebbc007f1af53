"""`lodger config`. It works on config.toml itself, so that it can mend one which doesn't load."""

import tempfile
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomlkit

from lodger.cli.console import confirm, note, say, say_json
from lodger.cli.parsers import Actions
from lodger.conversation.own_editor import run_editor
from lodger.conversation.results import DONE, FAILED
from lodger.core.errors import UsageError
from lodger.profile import editing
from lodger.profile.home import find_home
from lodger.profile.setting_keys import Key, dotted, leaves, parse_key, parse_value, type_of


def parse(arguments: list[str]) -> Namespace:
    actions = Actions("config", "The settings in config.toml. A KEY is names joined by dots, as in retry.attempts.")
    get, set_ = actions.add_bare("get", _get), actions.add_bare("set", _set)
    get.add_argument("key", nargs="?", metavar="KEY")
    get.add_argument("--json", action="store_true", help="print one JSON array")
    set_.add_argument("key", metavar="KEY")
    set_.add_argument("value", metavar="VALUE", help="text, or a TOML value such as 3 or '{ input = 1, output = 5 }'")
    actions.add_bare("unset", _unset).add_argument("key", metavar="KEY")
    actions.add_bare("edit", _edit)
    return actions.parser.parse_args(arguments)


def _get(options: Namespace) -> int:
    """Print one setting, a table's, or all that are set."""
    key = parse_key(options.key) if options.key else ()
    value = _look_up(_file(options), key)
    found = {} if value is None else dict(leaves(value, key))
    if options.json:
        say_json([{"id": dotted(each), "value": value} for each, value in found.items()])
    elif key in found:
        say(value if isinstance(value, str) else _as_toml(value))
    else:
        for each, value in found.items():
            say(f"{dotted(each)} = {_as_toml(value)}")
    if key and not found:
        note(f"{dotted(key)} is not set.")
        return FAILED
    return DONE


def _set(options: Namespace) -> int:
    """Change a setting."""
    key = parse_key(options.key)
    return _change(_file(options), key, parse_value(key, options.value))


def _unset(options: Namespace) -> int:
    """Remove a setting or a table."""
    file, key = _file(options), parse_key(options.key)
    if _look_up(file, key) is None:
        note(f"{dotted(key)} was not set.")
        return DONE
    return _change(file, key, None)


def _edit(options: Namespace) -> int:
    """Open the settings in $VISUAL or $EDITOR, and save them if they are valid."""
    file = _file(options)
    before = editing.saved_bytes(file)
    copy = _copy_beside(file, before)
    try:
        _edit_until_valid(copy, file)
        if (after := copy.read_bytes()) != before:
            editing.replace_if_unchanged(file, before, after)
        copy.unlink()
    finally:
        if editing.saved_bytes(copy) in (before, b""):
            copy.unlink(missing_ok=True)
        else:
            note(f"Your version was not applied. It is kept as {copy}")
    return DONE


def _file(options: Namespace) -> Path:
    return find_home(options.profile) / "config.toml"


def _look_up(file: Path, key: Key) -> Any:
    """None for a setting that is left out. A key that is neither in the file nor a setting is an error."""
    value: Any = editing.read_table(file)
    for name in key:
        value = value.get(name) if isinstance(value, Mapping) else None
    if value is None:
        type_of(key)
    return value


def _as_toml(value: Any) -> str:
    array = tomlkit.array()  # inside one, a table is written inline
    array.append(value)
    return array.as_string()[1:-1]


def _change(file: Path, key: Key, value: Any) -> int:
    editing.change_settings(file, {key: value})
    if mistake := editing.mistake_in(file):
        note(f"Saved, but a mistake remains in {mistake}")
    return DONE


def _copy_beside(file: Path, data: bytes) -> Path:
    editing.make_private_folder(file.parent)
    with tempfile.NamedTemporaryFile(prefix="config-", suffix=".toml", dir=file.parent, delete=False) as copy:
        copy.write(data)
    return Path(copy.name)


def _edit_until_valid(copy: Path, file: Path) -> None:
    _run_editor(copy)
    while mistake := editing.mistake_in(copy, known_as=file):
        if not confirm(f"{mistake}\nEdit it again?", otherwise=UsageError(mistake)):
            raise UsageError(f"{file} is unchanged.")
        _run_editor(copy)


def _run_editor(file: Path) -> None:
    run_editor(file, by_default="vi", if_it_fails="the settings are unchanged")
