"""The tables, which are SQLite's where they can be. A released migration never changes: a new format is one more entry.

The first also makes procrastinate's. So a version of that with other tables needs an entry too.
"""

from procrastinate.schema import SchemaManager

from lodger.stores.postgres.connection import Connection
from lodger.stores.store import StoreError

_MIGRATING = int.from_bytes(b"Lodg")  # an advisory lock

MIGRATIONS = [
    SchemaManager.get_schema()
    + """;
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, title TEXT NOT NULL, folder TEXT, forked_from TEXT, model TEXT, thinking TEXT,
        status TEXT NOT NULL, head BIGINT NOT NULL, created FLOAT NOT NULL, updated FLOAT NOT NULL, parent TEXT,
        scope TEXT NOT NULL) WITH (fillfactor = 70);
    CREATE INDEX ON sessions (parent) WHERE parent IS NOT NULL;
    CREATE INDEX ON sessions USING hash (folder);
    CREATE INDEX ON sessions (scope);
    CREATE TABLE blobs (hash BYTEA PRIMARY KEY, parts BYTEA NOT NULL);
    CREATE TABLE events (
        session TEXT NOT NULL, seq BIGINT NOT NULL, parent BIGINT NOT NULL, version BIGINT NOT NULL,
        body BYTEA NOT NULL, blob BYTEA REFERENCES blobs, PRIMARY KEY (session, seq));
    CREATE INDEX ON events (blob) WHERE blob IS NOT NULL;
    CREATE TABLE snapshots (
        session TEXT NOT NULL, seq BIGINT NOT NULL, version BIGINT NOT NULL, state BYTEA NOT NULL,
        PRIMARY KEY (session, seq));
    CREATE TABLE letters (
        id BIGSERIAL PRIMARY KEY, session TEXT NOT NULL, key TEXT NOT NULL, content BYTEA, UNIQUE (session, key));
    CREATE INDEX ON letters (session, id) WHERE content IS NOT NULL;
    CREATE TABLE ledger (
        day TEXT COLLATE "C" NOT NULL, session TEXT COLLATE "C" NOT NULL, model TEXT COLLATE "C" NOT NULL,
        requests BIGINT NOT NULL, unpriced BIGINT NOT NULL, input BIGINT NOT NULL, output BIGINT NOT NULL,
        cache_read BIGINT NOT NULL, cache_write BIGINT NOT NULL, cost FLOAT, scope TEXT NOT NULL,
        PRIMARY KEY (day, session, model, scope));
    CREATE INDEX ON ledger (session);
    CREATE INDEX ON ledger (scope, day);
    CREATE TABLE records (
        namespace TEXT NOT NULL, key TEXT COLLATE "C" NOT NULL, value BYTEA, version BIGINT NOT NULL,
        PRIMARY KEY (namespace, key));
    -- A job's ticket is procrastinate's job, which decides who does it and when.
    CREATE TABLE jobs (
        id BIGSERIAL PRIMARY KEY, queue TEXT NOT NULL, key TEXT NOT NULL, payload BYTEA, due FLOAT NOT NULL,
        attempt BIGINT NOT NULL DEFAULT 0, lane TEXT NOT NULL, ticket BIGINT, UNIQUE (queue, key));
    CREATE INDEX ON jobs (queue, lane) WHERE payload IS NOT NULL;
    CREATE INDEX ON jobs (due) WHERE payload IS NULL;
    CREATE INDEX ON procrastinate_jobs (lock, id) WHERE lock IS NOT NULL;
    CREATE TABLE locks (
        name BYTEA PRIMARY KEY, epoch BIGINT NOT NULL REFERENCES procrastinate_workers ON DELETE CASCADE);
    CREATE INDEX ON locks (epoch);
    CREATE TABLE cursors (
        session TEXT PRIMARY KEY REFERENCES sessions ON DELETE CASCADE, seq BIGINT NOT NULL, outside_from BIGINT);
    CREATE TABLE passages (
        id BIGSERIAL, session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE, seq BIGINT NOT NULL,
        scope TEXT NOT NULL, words TSVECTOR NOT NULL, PRIMARY KEY (session, seq));
    CREATE INDEX ON passages USING gin (words);
    CREATE INDEX ON passages (scope, id);
    """,
]


def migrate(db: Connection, name: str) -> None:
    """In one transaction. Of processes that start together, one does it and the others wait."""
    if _format(db, name) == len(MIGRATIONS):
        return
    with db.raw.transaction():
        db.execute("SELECT pg_advisory_xact_lock(?)", (_MIGRATING,))
        if not (present := _format(db, name)):
            _check_unused(db, name)
            db.raw.execute("CREATE TABLE format (version INTEGER NOT NULL); INSERT INTO format VALUES (0)")
        for statements in MIGRATIONS[present:]:
            db.raw.execute(statements.encode())
        db.execute("UPDATE format SET version = ?", (len(MIGRATIONS),))


def _format(db: Connection, name: str) -> int:
    if not db.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'lodger' AND tablename = 'format'").fetchone():
        return 0
    (version,) = db.execute("SELECT version FROM lodger.format").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(
            f"The store {name} was written by a newer Lodger (format {version}). Upgrade Lodger to open it."
        )
    return int(version)


def _check_unused(db: Connection, name: str) -> None:
    """An administrator may have made the schema, for a user who may not."""
    if (encoding := db.raw.info.parameter_status("server_encoding")) != "UTF8":
        raise StoreError(f"The store {name} has the encoding {encoding}. Give Lodger a database in UTF8.")
    if db.execute("SELECT 1 FROM pg_tables WHERE schemaname = 'lodger'").fetchone():
        raise StoreError(f"In {name}, the schema lodger is some other program's. Give Lodger a database of its own.")
    if not db.execute("SELECT 1 FROM pg_namespace WHERE nspname = 'lodger'").fetchone():
        db.execute("CREATE SCHEMA lodger")
