"""Changing files that people also edit by hand. What they wrote is kept, and a reader sees the old file or the new."""

import fcntl
import os
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item

from lodger.core.errors import LodgerError, UsageError
from lodger.core.text import encode_like
from lodger.profile.dotenv import assigned, read_dotenv
from lodger.profile.files import read_text
from lodger.profile.setting_keys import Key, dotted, leaves
from lodger.profile.settings import read_settings

_PRIVATE = 0o600


def change_settings(file: Path, changes: Mapping[Key, Any]) -> None:
    """None removes a setting. Sound settings are never broken, but broken ones may be mended a step at a time."""
    with _locked(file):
        read_table(file)  # nothing can be done with a file that is not even TOML
        text, was_sound = read_text(file), not mistake_in(file)
        for key, value in changes.items():
            text = _changed(text, key, value)
        with _draft(file, _saved_like(file, text)) as draft:
            if was_sound and (mistake := mistake_in(draft, known_as=file)):
                raise UsageError(f"Nothing was changed, since that would give a mistake in {mistake}")


def set_secret(file: Path, name: str, value: str) -> None:
    """In a .env file, which from then on only its owner can read."""
    with _locked(file):
        expected = read_dotenv(file) | {name: value}
        with _draft(file, _saved_like(file, assigned(read_text(file), name, value))) as draft:
            draft.chmod(_PRIVATE)
            if read_dotenv(draft) != expected:
                raise UsageError(f"{name} can't be set without changing other lines of {file}. Set it there by hand.")


def remove_secret(file: Path, name: str) -> None:
    """One that `set_secret` wrote. If it has been rewritten to span lines, it is left."""
    with _locked(file), suppress(UsageError):
        expected = {each: value for each, value in read_dotenv(file).items() if each != name}
        text = re.sub(rf"(?m)^{re.escape(name)}=.*\n?", "", read_text(file))
        with _draft(file, _saved_like(file, text)) as draft:
            if read_dotenv(draft) != expected:
                raise UsageError(name)


def replace_if_unchanged(file: Path, before: bytes, after: bytes) -> None:
    with _locked(file):
        if saved_bytes(file) != before:
            raise LodgerError(f"{file} was changed by something else in the meantime, and is left as it is.")
        with _draft(file, after):
            pass


def read_table(file: Path) -> dict[str, Any]:
    """The file as it is, whether or not it holds valid settings."""
    text = read_text(file)
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}. Mend it with config edit.") from error


def mistake_in(file: Path, known_as: Path | None = None) -> str | None:
    try:
        read_settings(file)
    except UsageError as error:
        return str(error).replace(str(file), str(known_as or file))
    return None


def saved_bytes(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def make_private_folder(folder: Path) -> None:
    """Unlike `mkdir(parents=True)`, this gives the mode to each folder that it makes."""
    for each in reversed([folder, *folder.parents]):
        if not each.exists():
            each.mkdir(0o700, exist_ok=True)


def _changed(text: str, key: Key, value: Any) -> str:
    """Beside dotted keys, tomlkit may put a new table in the wrong place. So each result is read back."""
    expected = tomllib.loads(text)
    _put(expected, key, value.unwrap() if isinstance(value, Item) else value, lambda _: {})
    for new_table in (_headed_table, lambda _: tomlkit.inline_table()):
        with suppress(TOMLKitError, ValueError):
            document = tomlkit.parse(text)
            _put(document, key, value, new_table)
            if dict(leaves(tomllib.loads(document.as_string()))) == dict(leaves(expected)):
                return document.as_string()
    raise UsageError(f"{dotted(key)} can't be changed without disturbing other settings. Use config edit.")


def _put(table: Any, key: Key, value: Any, new_table: Callable[[bool], Any]) -> None:
    name, inner = key[0], key[1:]
    if not inner and value is None:
        table.pop(name, None)
    elif not inner:
        table[name] = value
    elif isinstance(table.get(name), Mapping):
        _put(table[name], inner, value, new_table)
    elif value is not None:
        fresh = new_table(len(inner) > 1 or isinstance(value, dict))
        _put(fresh, inner, value, new_table)
        table[name] = fresh


def _headed_table(holds_a_table: bool) -> Any:
    return tomlkit.table(is_super_table=holds_a_table)  # one that holds only tables needs no heading


def _saved_like(file: Path, text: str) -> bytes:
    return encode_like(saved_bytes(file), text, only_unicode=True)


@contextmanager
def _locked(file: Path) -> Iterator[None]:
    """The lock is on the folder, since the file itself is about to be replaced."""
    try:
        make_private_folder(file.parent)
        folder = os.open(_target(file).parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
    except OSError as error:
        raise LodgerError(f"{file} can't be written: {error.strerror}.") from error


@contextmanager
def _draft(file: Path, data: bytes) -> Iterator[Path]:
    """A new file to be looked over. It takes the old one's place, and its mode, unless the block raises."""
    target = _target(file)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        with draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream)  # or a power cut could leave the name without the bytes
        draft.chmod(target.stat().st_mode if target.exists() else _PRIVATE)
        yield draft
        draft.replace(target)


def _target(file: Path) -> Path:
    """Behind any symbolic link, so that the link stays. `Path.resolve` would raise at a loop."""
    return Path(os.path.realpath(file))
