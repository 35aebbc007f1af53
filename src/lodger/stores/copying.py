"""Copying all that one store holds into another, row for row. The index is left out, since it follows the log."""

from collections.abc import AsyncIterator
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple

from lodger.core.errors import UsageError
from lodger.stores.postgres import PostgresStore
from lodger.stores.sql.database import Connection, Database
from lodger.stores.sql.records import UNFINISHED
from lodger.stores.sqlite import SQLiteStore
from lodger.stores.store import StoreError

SQLStore = SQLiteStore | PostgresStore


class _Table(NamedTuple):
    name: str
    key: str
    others: str
    batch: int = 200


_TABLES = (
    _Table(
        "sessions", "id", "title, folder, forked_from, model, thinking, status, head, created, updated, parent, scope"
    ),
    _Table("blobs", "hash", "parts", 5),
    _Table("events", "session, seq", "parent, version, body, blob"),
    _Table("snapshots", "session, seq", "version, state", 5),
    _Table("letters", "id", "session, key, content", 50),
    _Table("ledger", "day, session, model, scope", "requests, unpriced, input, output, cache_read, cache_write, cost"),
    _Table("records", "namespace, key", "value, version", 50),
    _Table("jobs", "id", "queue, key, payload, due, attempt, lane", 50),
)


class Tally(NamedTuple):
    rows: int
    digest: int  # a sum, since the two databases order text differently


async def prepare_target(target: SQLStore) -> None:
    if isinstance(target, PostgresStore):
        target._database.may_be_unfinished = True
    await target.log.info("")  # a wrong URL is best met at once


async def is_in_use(store: SQLStore) -> bool:
    """By another process. The caller holds a lock."""
    if isinstance(store, PostgresStore):
        return await store._database.read(
            lambda db: len(db.execute("SELECT id FROM procrastinate_workers").fetchall()) > 1
        )
    return any([await store.log.is_locked(each.id) for each in await store.log.sessions(status="running")])


async def copy_all(source: SQLStore, target: SQLStore) -> dict[str, int]:
    """Gives the rows of each table. It can be repeated after a kill. The source is only read."""
    if not await target.records.get(*UNFINISHED) and await target._database.read(_has_rows):
        if (tallies := await _tallies(source)) != await _tallies(target):
            raise UsageError("The other store is not empty. Give an empty database, or drop its schema lodger.")
        return {name: tally.rows for name, tally in tallies.items()}
    await target.records.put(*UNFINISHED, True)
    await target._database.write(partial(_clear, has_tickets=isinstance(target, PostgresStore)))
    for table in _TABLES:
        async for rows in _batches(source._database, table):
            await target._database.write(partial(_insert, table=table, rows=rows))
    tallies, copied = await _tallies(source), await _tallies(target)
    if differing := [name for name in tallies if tallies[name] != copied[name]]:
        raise StoreError(
            f"The copy differs in {', '.join(differing)}. Stop whatever writes to the store, and try again."
        )
    if isinstance(target, PostgresStore):
        from lodger.stores.postgres.queue import adopt_rows

        await target._database.write(adopt_rows)
    await target._database.write(
        lambda db: db.execute("DELETE FROM records WHERE namespace = ?", UNFINISHED[:1]).rowcount
    )
    return {name: tally.rows for name, tally in tallies.items()}


def _has_rows(db: Connection) -> bool:
    return any(db.execute(f"SELECT 1 FROM {table.name} LIMIT 1").fetchall() for table in _TABLES)


def _clear(db: Connection, has_tickets: bool) -> None:
    for table in reversed(_TABLES):
        if table.name == "records":
            db.execute("DELETE FROM records WHERE namespace != ?", UNFINISHED[:1])
        else:
            db.execute(f"DELETE FROM {table.name}")
    if has_tickets:
        db.execute("DELETE FROM procrastinate_jobs")


def _insert(db: Connection, table: _Table, rows: list[Any]) -> None:
    if rows:
        places = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
        values = [value for row in rows for value in row]
        db.execute(f"INSERT INTO {table.name} ({table.key}, {table.others}) VALUES {places}", values)


async def _batches(database: Database, table: _Table) -> AsyncIterator[list[Any]]:
    def after(db: Connection, last: tuple[Any, ...]) -> list[Any]:
        where = f"WHERE ({table.key}) > ({', '.join('?' * len(last))})" if last else ""
        query = f"SELECT {table.key}, {table.others} FROM {table.name} {where} ORDER BY {table.key} LIMIT {table.batch}"
        return db.execute(query, last).fetchall()

    last = ()
    while rows := await database.read(partial(after, last=last)):
        last = rows[-1][: table.key.count(",") + 1]
        yield [row for row in rows if (table.name, row[:2]) != ("records", UNFINISHED)]


async def _tallies(store: SQLStore) -> dict[str, Tally]:
    tallies = {}
    for table in _TABLES:
        count = digest = 0
        async for rows in _batches(store._database, table):
            count += len(rows)
            digest += sum(int.from_bytes(sha256(ascii(row).encode()).digest()) for row in rows)
        tallies[table.name] = Tally(count, digest)
    return tallies
