"""The tables. A released migration never changes: a new format is one more entry."""

APPLICATION_ID = int.from_bytes(b"Lodg")

MIGRATIONS = [
    (
        """CREATE TABLE sessions (
            id TEXT PRIMARY KEY, title TEXT NOT NULL, folder TEXT, forked_from TEXT, model TEXT, thinking TEXT,
            status TEXT NOT NULL, head INTEGER NOT NULL, created REAL NOT NULL, updated REAL NOT NULL, parent TEXT,
            scope TEXT NOT NULL)""",
        "CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL",
        "CREATE INDEX sessions_by_folder ON sessions (folder)",
        "CREATE TABLE blobs (hash BLOB PRIMARY KEY, parts BLOB NOT NULL)",
        """CREATE TABLE events (
            session TEXT NOT NULL, seq INTEGER NOT NULL, parent INTEGER NOT NULL, version INTEGER NOT NULL,
            body BLOB NOT NULL, blob BLOB, PRIMARY KEY (session, seq))""",
        "CREATE INDEX events_by_blob ON events (blob) WHERE blob IS NOT NULL",
        """CREATE TABLE snapshots (
            session TEXT NOT NULL, seq INTEGER NOT NULL, version INTEGER NOT NULL, state BLOB NOT NULL,
            PRIMARY KEY (session, seq))""",
        # A letter that has left the inbox keeps its row, without content, so that its key stays used.
        """CREATE TABLE letters (
            id INTEGER PRIMARY KEY, session TEXT NOT NULL, key TEXT NOT NULL, content BLOB, UNIQUE (session, key))""",
        "CREATE INDEX letters_waiting ON letters (session, id) WHERE content IS NOT NULL",
        """CREATE TABLE ledger (
            day TEXT NOT NULL, session TEXT NOT NULL, model TEXT NOT NULL, requests INTEGER NOT NULL,
            unpriced INTEGER NOT NULL, input INTEGER NOT NULL, output INTEGER NOT NULL, cache_read INTEGER NOT NULL,
            cache_write INTEGER NOT NULL, cost REAL, scope TEXT NOT NULL, PRIMARY KEY (day, session, model, scope))""",
        "CREATE INDEX ledger_by_session ON ledger (session)",
        "CREATE INDEX ledger_by_scope ON ledger (scope, day)",
        """CREATE TABLE records (
            namespace TEXT NOT NULL, key TEXT NOT NULL, value BLOB, version INTEGER NOT NULL,
            PRIMARY KEY (namespace, key))""",
        # A job with no payload is finished, and keeps its key taken until it is due.
        """CREATE TABLE jobs (
            id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, key TEXT NOT NULL, payload BLOB,
            due REAL NOT NULL, attempt INTEGER NOT NULL DEFAULT 0, UNIQUE (queue, key))""",
        "CREATE INDEX jobs_by_due ON jobs (queue, due) WHERE payload IS NOT NULL",
        "CREATE INDEX jobs_finished ON jobs (due) WHERE payload IS NULL",
        # The index. A cursor says how far a session is indexed, and where it first read outside content.
        "CREATE TABLE cursors (session TEXT PRIMARY KEY, seq INTEGER NOT NULL, outside_from INTEGER) WITHOUT ROWID",
        "CREATE TABLE scopes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE)",
        "CREATE TABLE passages (id INTEGER PRIMARY KEY, session TEXT NOT NULL, seq INTEGER NOT NULL)",
        """CREATE VIRTUAL TABLE words USING fts5 (
            text, content = '', tokenize = "porter unicode61 remove_diacritics 2 categories 'L* N* M* So'")""",
    ),
    (  # A job's lane was the first half of its payload.
        "ALTER TABLE jobs ADD COLUMN lane TEXT NOT NULL DEFAULT ''",
        """UPDATE jobs SET lane = json_extract(CAST(payload AS TEXT), '$[0]'),
            payload = CAST(json_extract(CAST(payload AS TEXT), '$[1]') AS BLOB)
            WHERE payload IS NOT NULL AND (queue LIKE 'service.%' OR queue = 'board.news')""",
        "CREATE INDEX jobs_by_lane ON jobs (queue, lane) WHERE payload IS NOT NULL",
    ),
]
