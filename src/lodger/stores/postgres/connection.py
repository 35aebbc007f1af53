"""A connection that takes the shared SQL as it is, and any text."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import psycopg


class Rows:
    def __init__(self, cursor: psycopg.Cursor[Any]) -> None:
        self.rowcount = cursor.rowcount
        self._rows = (tuple(map(_as_given, row)) for row in (cursor if cursor.description else ()))

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def __iter__(self) -> Iterator[Any]:
        return self._rows


class Connection:
    def __init__(self, raw: psycopg.Connection[Any]) -> None:
        self.raw = raw

    def execute(self, statement: str, values: Any = (), /) -> Rows:
        if isinstance(values, Mapping):
            values = {name: _as_stored(value) for name, value in values.items()}
        else:
            values = [_as_stored(value) for value in values]
        return Rows(self.raw.execute(_with_placeholders(statement), values, binary=True))


@lru_cache(maxsize=500)
def _with_placeholders(statement: str) -> str:
    return re.sub(r"(?<!:):(\w+)", r"%(\1)s", statement.replace("?", "%s"))


def _as_stored(value: Any) -> Any:
    """PostgreSQL's text can't hold NUL, so that is spelt with a noncharacter."""
    return value.replace("\uffff", "\uffff1").replace("\0", "\uffff0") if isinstance(value, str) else value


def _as_given(value: Any) -> Any:
    return value.replace("\uffff0", "\0").replace("\uffff1", "\uffff") if isinstance(value, str) else value
