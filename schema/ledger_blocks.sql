-- The packed entries of the ledger on SQLite. A ledger of format 1 gets these tables with its first write.

-- One long run of bytes, cut into rows of 16,320 that each fill a page. Chunk n starts at byte n * 16,320.
CREATE TABLE IF NOT EXISTS chunk (number INTEGER PRIMARY KEY, bytes BLOB NOT NULL);

-- A block holds the entries from position `first` on, in `length` bytes from `start`: the 32 bytes of each leaf hash,
-- and then one zstd frame of a MessagePack list, with [key, part, type, of, received, structure, contents] for each.
CREATE TABLE IF NOT EXISTS block (
    first INTEGER PRIMARY KEY, entries INTEGER NOT NULL CHECK (entries BETWEEN 1 AND 1024),
    start INTEGER NOT NULL, length INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS block_start ON block (start);

-- Where to find a packed entry by its key, and by the first entry of its event and its part. `verify` checks both.
-- A NiFi event's key stands here as a number: see provhouse/ledger/sqlite_keys.py.
CREATE TABLE IF NOT EXISTS packed_key (key, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS packed_of (
    "of" INTEGER, part TEXT, position INTEGER, PRIMARY KEY ("of", part, position)
) WITHOUT ROWID;

-- A process of an older release that is still running does not see the blocks, and would use their positions again.
CREATE TRIGGER IF NOT EXISTS entry_after_blocks BEFORE INSERT ON entry
WHEN new.position < (SELECT first + entries FROM block WHERE first <= new.position ORDER BY first DESC LIMIT 1)
BEGIN SELECT RAISE(ABORT, 'a newer Provhouse has packed this ledger'); END;
