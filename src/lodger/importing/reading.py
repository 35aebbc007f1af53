"""Reading another program's files without changing them, even while it runs."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import msgspec

from lodger.core.errors import LodgerError, UsageError
from lodger.extensions.mcp.mcp_json import lenient_json
from lodger.profile.dotenv import read_dotenv
from lodger.profile.files import read_text

T = TypeVar("T")
_COPY_SECONDS = 60
_WAL_HEADER_BYTES = 32


def text_in(file: Path) -> str:
    """A missing file is an empty one."""
    return read_text(file) if file.is_file() else ""


def variables_of(file: Path) -> dict[str, str]:
    """Those of a .env file that have a value."""
    return {name: value for name, value in read_dotenv(file).items() if value} if file.is_file() else {}


def readable_variables(file: Path) -> dict[str, str]:
    """None of a damaged file, for a reader that leaves it to another to say so."""
    with suppress(LodgerError, OSError):
        return variables_of(file)
    return {}


def json_in(file: Path) -> Any:
    return lenient_json(text_in(file), file)


def shaped(value: Any, shape: type[T]) -> T:
    """Settings as people write them: a null is as good as nothing, and a number may be in quotes."""
    return msgspec.convert({} if value is None else _without_nulls(value), shape, strict=False)


def moment_of(text: str) -> float:
    """Of an ISO 8601 time. 0 if it is none."""
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text).timestamp()
    return 0


@contextmanager
def copy_of_database(file: Path) -> Iterator[sqlite3.Connection]:
    """Even to read a database in place, SQLite would write beside it."""
    with TemporaryDirectory() as folder:
        copy, deadline = Path(folder, "copy.db"), time.monotonic() + _COPY_SECONDS
        while not _copied_whole(file, copy):
            if time.monotonic() > deadline:
                raise UsageError("It changes too fast to be copied. Stop the program that uses it, and import again.")
        with closing(sqlite3.connect(copy)) as database:
            yield database


def rows_of(database: sqlite3.Connection, shape: type[T], query: str, *values: object) -> list[T]:
    """A column that is null, or that this version lacks, keeps the shape's default."""
    cursor = database.execute(query, values)
    names = [column[0] for column in cursor.description]
    return [shaped(dict(zip(names, row, strict=True)), shape) for row in cursor]


def _copied_whole(file: Path, copy: Path) -> bool:
    """The log may grow meanwhile, since SQLite drops a torn end. It must not be started anew, nor the file written."""
    before = _stamp(file)
    for suffix in ("", "-wal", "-journal"):
        Path(f"{copy}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{file}{suffix}", f"{copy}{suffix}")
    return before == _stamp(file)


def _stamp(file: Path) -> tuple[int, int, bytes]:
    status, header = file.stat(), b""
    with suppress(FileNotFoundError), Path(f"{file}-wal").open("rb") as log:
        header = log.read(_WAL_HEADER_BYTES)
    return status.st_mtime_ns, status.st_size, header


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
