-- The lineage graph on SQLite. Times are microseconds since the epoch. Retention adds the tables retained and lost_read.
CREATE TABLE IF NOT EXISTS cursor (
    id INTEGER PRIMARY KEY CHECK (id = 1), format INTEGER NOT NULL, ledger TEXT, position INTEGER NOT NULL
);

-- born, written and ended are the first write, the last write and the last end. span is the number of digits in
-- the length of a life that is surely over, and 0 otherwise; it lets `state` skip the items that ended long ago.
-- It is 100 or more for an unended item that is at rest: see provhouse/graph/resting_items.py.
CREATE TABLE IF NOT EXISTS item (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT,
    born INTEGER, written_after INTEGER, ended INTEGER, lead INTEGER, span INTEGER NOT NULL,
    -- Most items are written once, and SQLite stores a 0 in no bytes.
    written INTEGER AS (born + written_after)
);
CREATE INDEX IF NOT EXISTS item_life ON item (span, born);

CREATE TABLE IF NOT EXISTS component (
    n INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, name TEXT, type TEXT, "group" TEXT, seen INTEGER
);

-- position is that of the event's first entry in the ledger.
CREATE TABLE IF NOT EXISTS event (
    position INTEGER PRIMARY KEY, compact_key NOT NULL, type TEXT NOT NULL, component INTEGER NOT NULL,
    time INTEGER, start INTEGER, pipeline TEXT, failed INTEGER, ordinal INTEGER, session INTEGER,
    -- Of a NiFi event's key, only the digest is stored, as a number.
    key TEXT AS (iif(typeof(compact_key) = 'integer', printf('nifi:%012x:%016x', ordinal, compact_key), compact_key))
);
CREATE INDEX IF NOT EXISTS event_time ON event (time);

-- role: 0 the event wrote the item, 1 ended it, 2 read it.
CREATE TABLE IF NOT EXISTS link (
    event INTEGER NOT NULL, role INTEGER NOT NULL, item INTEGER NOT NULL, flags INTEGER NOT NULL, inferred TEXT,
    PRIMARY KEY (event, role, item)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS link_item ON link (item, role);

CREATE TABLE IF NOT EXISTS attribute (
    value TEXT NOT NULL, key TEXT NOT NULL, item INTEGER NOT NULL, PRIMARY KEY (value, key, item)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS about (subject TEXT NOT NULL, item INTEGER NOT NULL, PRIMARY KEY (subject, item)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS about_item ON about (item);

-- band is the latitude in tenths of a degree, so that a box is a few short ranges.
CREATE TABLE IF NOT EXISTS place (
    band INTEGER NOT NULL, lon REAL NOT NULL, lat REAL NOT NULL, item INTEGER NOT NULL,
    PRIMARY KEY (band, lon, lat, item)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS volume (
    hour INTEGER NOT NULL, component TEXT NOT NULL, type TEXT NOT NULL, pipeline TEXT NOT NULL, events INTEGER NOT NULL,
    PRIMARY KEY (hour, component, type, pipeline)
) WITHOUT ROWID;

-- role: 0 the event at this position sent the item to the address, 1 received it from there, 2 the address is another
-- name of the item, which belongs to no event, 3 the event replaced all that was in that folder.
-- Retention leaves these rows, so that an older send never stands in.
CREATE TABLE IF NOT EXISTS address (
    position INTEGER NOT NULL, role INTEGER NOT NULL, item TEXT NOT NULL, address TEXT NOT NULL, time INTEGER NOT NULL,
    flags INTEGER NOT NULL, host TEXT, clock TEXT, ordinal INTEGER,
    PRIMARY KEY (position, role, item, address, flags)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS address_time ON address (role, address, time);

-- Sorted keys for the few items and events with very long histories: see provhouse/graph/side_index.py.
CREATE TABLE IF NOT EXISTS side_index (key TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;
