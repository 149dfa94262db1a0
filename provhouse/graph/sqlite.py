"""The embedded graph, on SQLite. Its tables are in `schema/graph.sql`."""

import math
import threading
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

import msgspec

from provhouse._util.sqlite_pool import SqlitePool
from provhouse.errors import UsageError, refuse_newer
from provhouse.graph.base import BULK_QUERIES, FORMAT, Graph, statement
from provhouse.graph.batch import GraphBatch
from provhouse.graph.dump import GraphDump
from provhouse.graph.indexes import missing_indexes
from provhouse.graph.item_lifetime import ItemLifetime
from provhouse.graph.retention_periods import Period, Retained
from provhouse.graph.rows import Cursor, Head
from provhouse.graph.side_index import IndexChanges
from provhouse.graph.sqlite_dump import SqliteDump
from provhouse.ledger.entries import NIFI_KEY
from provhouse.ledger.health import Finding
from provhouse.ledger.merge import name_rank
from provhouse.model import Component

_PRAGMAS = "PRAGMA synchronous=NORMAL; PRAGMA cache_size=-98304; PRAGMA wal_autocheckpoint=24000"
_LISTED = "(SELECT value FROM json_each(?))"
_TABLES = ("item", "component", "event", "link", "attribute", "about", "place", "volume", "address", "side_index")
_CREATE_RETAINED = "CREATE TABLE IF NOT EXISTS retained (id INTEGER PRIMARY KEY CHECK (id = 1), periods TEXT NOT NULL)"
_CREATE_RULES = "CREATE TABLE IF NOT EXISTS rule_set (id INTEGER PRIMARY KEY CHECK (id = 1), rules TEXT NOT NULL)"
_CREATE_LOST = "CREATE TABLE IF NOT EXISTS lost_read (item INTEGER PRIMARY KEY, first INTEGER, last INTEGER)"
_NOTE_LOST = """INSERT INTO lost_read SELECT n, min(time), max(time)
FROM event CROSS JOIN link ON event = position AND role > 0 CROSS JOIN item ON n = item
WHERE time BETWEEN ? AND ? AND (born IS NULL OR time < born OR time > max(written, coalesce(ended, written))) GROUP BY n
ON CONFLICT DO UPDATE SET first = min(first, excluded.first), last = max(last, excluded.last)"""
_READ_HEAD = f"""SELECT ledger, position, EXISTS (SELECT 1 FROM sqlite_master WHERE name IN ('rule_set', 'retained'))
FROM cursor WHERE format = {FORMAT}"""
_UPDATE_ITEM = "ON CONFLICT (n) DO UPDATE SET " + ", ".join(
    f"{name} = excluded.{name}" for name in ("kind", "born", "written_after", "ended", "lead", "span")
)
_IN_PERIOD = "FROM event WHERE time BETWEEN ? AND ?"

_decode_rows = msgspec.json.Decoder(list[list[Any]]).decode
_decode_lifetimes = msgspec.json.Decoder(list[tuple[str, int, ItemLifetime]]).decode


class SqliteGraph(Graph):
    """A graph in a SQLite file or, with no path, in memory. `spills` lets the latter use a temporary file."""

    cheap_levels = 32
    cypher_dialect = "ladybug"
    needs_cypher_snapshot = True

    def __init__(self, path: Path | None, spills: bool = False) -> None:
        self.path = path
        self.location = str(path or "memory")
        self._file = SqlitePool("graph", path, _PRAGMAS, spills)
        self._ready = False
        self._opening = threading.Lock()

    def cypher_address(self) -> str:
        if self.path is None:
            raise UsageError("Cypher needs a stored graph, and this warehouse is in memory")
        return str(self.path)

    def cursor(self) -> Cursor:
        found = self.database().rows("SELECT ledger, position, format FROM cursor")
        self.is_outdated = bool(found) and found[0][2] in range(1, FORMAT)
        return Cursor(*found[0][:2]) if found else Cursor(None, 0)

    def head(self) -> Head | None:
        for ledger, position, has_more in self.database().rows(_READ_HEAD):
            if not has_more:
                return Head(Cursor(ledger, position), "", None)
            with self._file.snapshot():
                return Head(Cursor(ledger, position), self.rules(), self._retained_text())
        return None

    def apply(self, batch: GraphBatch) -> bool:
        with self.database().writing():
            if self.cursor() != batch.after or batch.made_under not in (None, self.rules()):
                return False
            components = self._write_components(batch)
            items = self._write_items(batch)
            self._delete(batch)
            self._write_events(batch, components, items)
            self._write_indexes(batch, items)
            self._move(batch.until)
        return True

    def rules(self) -> str:
        found = self._file.rows("SELECT rules FROM rule_set") if self._has_table("rule_set") else []
        return str(found[0][0]) if found else ""

    def set_rules(self, before: str, after: str) -> None:
        with self.database().writing() as connection:
            if self.rules() == before:
                connection.execute(_CREATE_RULES)
                connection.execute("INSERT OR REPLACE INTO rule_set VALUES (1, ?)", [after])

    def retained(self) -> Retained:
        return Retained.parse(self._retained_text())

    def retain(self, before: Retained, after: Retained, drop: Period | None = None) -> int | None:
        with self.database().writing() as connection:
            if self.retained() != before:
                return None
            connection.execute(_CREATE_RETAINED)
            connection.execute(_CREATE_LOST)
            connection.execute("INSERT OR REPLACE INTO retained VALUES (1, ?)", [after.text()])
            if not drop:
                return 0
            connection.execute(_NOTE_LOST, drop)
            connection.execute(f"DELETE FROM link WHERE event IN (SELECT position {_IN_PERIOD})", drop)
            return connection.execute(f"DELETE {_IN_PERIOD}", drop).rowcount

    def lost_reads(self, items: list[str]) -> Sequence[Sequence[Any]]:
        sql = f"SELECT id, first, last FROM item CROSS JOIN lost_read ON item = n WHERE id IN {_LISTED}"
        return self.database().rows(sql, [_json(items)])

    def clear(self) -> None:
        with self.database().writing() as connection:
            # The tables are made anew, since those of format 1 have other columns.
            for table in (*_TABLES, "retained", "lost_read"):
                connection.execute(f"DROP TABLE IF EXISTS {table}")
            self._create_missing_tables()
            self._move(Cursor(None, 0))

    def upgrade(self) -> None:
        with self.database().writing():
            self.cursor()
            if self.is_outdated:
                self.clear()

    def purge(self) -> None:
        self.database().purge()

    def rows(self, query: str, **parameters: Any) -> Sequence[Sequence[Any]]:
        bound = {name: _json(value) if isinstance(value, list) else value for name, value in parameters.items()}
        if query in BULK_QUERIES:
            return _decode_rows(self.database().rows(_listed(query), bound)[0][0])
        found = self.database().rows(statement(f"{query}.sql", ":"), bound)
        return [list(map(_decode_rows, found[0]))] if query == "ancestry" else found

    def snapshot(self) -> AbstractContextManager[object]:
        return self.database().snapshot()

    def dump(self) -> GraphDump:
        return SqliteDump(self.database())

    def health(self) -> list[Finding]:
        names = self.database().rows("SELECT name FROM sqlite_master WHERE type = 'index'")
        return missing_indexes("graph.sql", [name for (name,) in names])

    def is_provisioned(self) -> bool:
        return self.path is None or self.path.exists()

    def close(self) -> None:
        self._file.close()

    def database(self) -> SqlitePool:
        """The connection pool. The first call creates the tables, and refuses a newer format."""
        if not self._ready:
            with self._opening:
                self._file.create_tables()
                for (found,) in self._file.rows("SELECT format FROM cursor"):
                    refuse_newer("graph", found, FORMAT)
                if not self._file.rows("SELECT 1 FROM sqlite_master WHERE name = 'address'"):
                    self._open_format_1()
                self._ready = True
        return self._file

    def _open_format_1(self) -> None:
        """Add the tables that it lacks. An empty file has no cursor to call for an upgrade, and is upgraded here."""
        with self._file.writing() as connection:
            if not self._file.rows("SELECT 1 FROM cursor"):
                for table in _TABLES:
                    connection.execute(f"DROP TABLE IF EXISTS {table}")
            self._create_missing_tables()

    def _create_missing_tables(self) -> None:
        # One statement at a time, because `executescript` would commit the open transaction.
        for each in files("provhouse.schema").joinpath("graph.sql").read_text().split(";\n"):
            self._file.rows(each)

    def _has_table(self, name: str) -> bool:
        return bool(self.database().rows("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))

    def _retained_text(self) -> str | None:
        found = self._file.rows("SELECT periods FROM retained") if self._has_table("retained") else []
        return found[0][0] if found else None

    def _move(self, cursor: Cursor) -> None:
        self._file.rows("INSERT OR REPLACE INTO cursor VALUES (1, ?, ?, ?)", (FORMAT, *cursor))

    def _delete(self, batch: GraphBatch) -> None:
        if batch.replaced:
            self._file.rows(f"DELETE FROM link WHERE event IN {_LISTED}", [_json(batch.replaced)])
            self._file.rows(f"DELETE FROM event WHERE position IN {_LISTED}", [_json(batch.replaced)])
        if batch.extended:
            self._file.rows(f"DELETE FROM event WHERE position IN {_LISTED}", [_json(list(batch.extended))])
        if batch.readdressed:
            self._file.rows(f"DELETE FROM address WHERE position IN {_LISTED}", [_json(batch.readdressed)])
        for table in ("attribute", "about", "place") if batch.forgotten else ():
            sql = f"DELETE FROM {table} WHERE item IN (SELECT n FROM item WHERE id IN {_LISTED})"
            self._file.rows(sql, [_json(batch.forgotten)])

    def _write_components(self, batch: GraphBatch) -> dict[str, int]:
        ids = batch.components()
        self._file.insert("INSERT OR IGNORE INTO component (id, seen)", [(id, 0) for id in ids])
        columns = 'json_group_array(json_array(n, id, name, type, "group", seen))'
        found = self._file.rows(f"SELECT {columns} FROM component WHERE id IN {_LISTED}", [_json(ids)])[0][0]
        numbers = {}
        for n, id, *description in msgspec.json.decode(found):
            numbers[id] = n
            if (named := batch.names.get(id)) and name_rank(named) > name_rank(Component(id, *description)):
                row = (n, id, named.name, named.type, named.group, named.seen)
                self._file.insert("INSERT OR REPLACE INTO component", [row])
        return numbers

    def _write_items(self, batch: GraphBatch) -> dict[str, int]:
        # One row of JSON, since Python gives up its lock for each row that it fetches.
        columns = "json_group_array(json_array(id, n, json_array(kind, born, written, ended, lead)))"
        sql = f"SELECT {columns}, (SELECT coalesce(max(n), 0) FROM item) FROM item WHERE id IN {_LISTED}"
        found, last = self._file.rows(sql, [_json(list(batch.items))])[0]
        numbers = {}
        changed = []
        new = []
        for id, n, stored in _decode_lifetimes(found):
            numbers[id] = n
            lifetime = batch.items[id]
            lifetime.merge(stored)
            if lifetime != stored:
                changed.append(_item_row(n, id, lifetime))
        if batch.index_changes:
            self._write_side_index(batch.index_changes(numbers))
        for id, lifetime in batch.items.items():
            if id not in numbers:
                numbers[id] = last = last + 1
                new.append(_item_row(last, id, lifetime))
        self._file.insert("INSERT INTO item", changed, _UPDATE_ITEM)
        self._file.insert("INSERT OR FAIL INTO item", new)
        return numbers

    def _write_side_index(self, changes: IndexChanges) -> None:
        if deleted := [key for key, value in changes.values.items() if value is None]:
            self._file.rows(f"DELETE FROM side_index WHERE key IN {_LISTED}", [_json(deleted)])
        if put := [pair for pair in changes.values.items() if pair[1] is not None]:
            self._file.insert("INSERT OR REPLACE INTO side_index", put)
        if changes.spans:
            with self._file.writing() as connection:
                connection.executemany("UPDATE item SET span = ?2 WHERE id = ?1", changes.spans.items())

    def _write_events(self, batch: GraphBatch, components: dict[str, int], items: dict[str, int]) -> None:
        events = [
            (
                at,
                _compact_key(key, e.ordinal),
                e.operation,
                components[e.component],
                e.time,
                e.start,
                e.pipeline,
                +e.failed,
                e.ordinal,
                e.session,
            )
            for at, key, e in batch.events
        ]
        self._file.insert("INSERT OR FAIL INTO event", events)
        links = [(event, role, items[item], flags, inferred) for event, role, item, flags, inferred in batch.links]
        self._file.insert("INSERT OR IGNORE INTO link", links)
        volumes = [(*cell, count) for cell, count in batch.volumes.items() if count]
        self._file.insert("INSERT INTO volume", volumes, "ON CONFLICT DO UPDATE SET events = events + excluded.events")
        if any(volume[-1] < 0 for volume in volumes):
            self._file.rows("DELETE FROM volume WHERE events = 0")

    def _write_indexes(self, batch: GraphBatch, items: dict[str, int]) -> None:
        attributes = [(value, key, items[item]) for value, key, item in batch.attributes]
        self._file.insert("INSERT OR IGNORE INTO attribute", attributes)
        self._file.insert("INSERT OR IGNORE INTO about", [(subject, items[item]) for subject, item in batch.about])
        places = [(math.floor(lat * 10), lon, lat, items[item]) for lat, lon, item in batch.places]
        self._file.insert("INSERT OR IGNORE INTO place", places)
        self._file.insert("INSERT OR IGNORE INTO address", batch.addresses())


def _item_row(n: int, id: str, life: ItemLifetime) -> tuple[Any, ...]:
    written_after = None if life.born is None or life.written is None else life.written - life.born
    return n, id, life.kind, life.born, written_after, life.ended, life.last_ordinal, life.span()


def _compact_key(key: str, ordinal: int | None) -> str | int:
    """The digest in a NiFi event's key, as a signed number, since the ordinal is the rest of it. Or else the key."""
    parts = NIFI_KEY.fullmatch(key)
    if not parts or int(parts[1], 16) != ordinal:
        return key
    digest = int(parts[2], 16)
    return digest - 2**64 if digest >= 2**63 else digest


@cache
def _listed(query: str) -> str:
    return (
        f"SELECT json_group_array(json_array({', '.join(BULK_QUERIES[query])})) FROM ({statement(f'{query}.sql', ':')})"
    )


def _json(values: list[Any]) -> str:
    return msgspec.json.encode(values).decode()
