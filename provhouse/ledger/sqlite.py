"""The embedded ledger: one SQLite file. Its methods are described in `base`.

An entry is either loose, as a row of the table `entry`, or packed in a compressed block (`sqlite_blocks.py`). A few
entries are appended loose, and packed once enough have gathered. Many at once go straight into blocks. A ledger of
format 1 has only loose entries, and those stay so until `pack`.
"""

import heapq
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec

from provhouse._util import sqlite_file
from provhouse._util.sqlite_pool import LISTED, SqlitePool
from provhouse.ledger import block_format
from provhouse.ledger.base import FORMAT, PAGE_BYTES, PAGE_ENTRIES, UNFINISHED, Header, Ledger, searched_bytes
from provhouse.ledger.entries import Entry, encode
from provhouse.ledger.health import Finding
from provhouse.ledger.sqlite_blocks import PACKED_END, Blocks
from provhouse.ledger.sqlite_state import SqliteState

PACK_AT = 9 * block_format.BLOCK_ENTRIES
"""How many loose entries gather before they are packed."""
_PRAGMAS = """PRAGMA page_size=16384; PRAGMA synchronous=FULL; PRAGMA cache_size=-32768; PRAGMA wal_autocheckpoint=2048;
    PRAGMA secure_delete=ON"""
_COLUMNS = """position, entry.key, part, entry.type, "of", received,
    CAST(leaf AS BLOB), CAST(structure AS BLOB), CAST(contents AS BLOB)"""
_SELECT = f"SELECT {_COLUMNS} FROM entry"
_FIRST_OF_KEYS = """SELECT value, (SELECT iif("of", "of", position) FROM entry WHERE entry.key = value LIMIT 1)
    FROM json_each(CAST(? AS TEXT))"""
_WITH_PARTS = f"""position IN (SELECT position FROM json_each(CAST(? AS TEXT)) CROSS JOIN entry
    ON entry.key = json_extract(value, '$[0]') AND part = json_extract(value, '$[1]')
    UNION ALL SELECT * FROM {LISTED})"""
_OF_EVENTS = f"""SELECT {_COLUMNS} FROM json_each(CAST(?1 AS TEXT)) CROSS JOIN entry ON position = value
UNION ALL SELECT {_COLUMNS} FROM json_each(CAST(?1 AS TEXT)) CROSS JOIN entry ON "of" = value AND "of" > 0"""
_LOOSE_END = "coalesce((SELECT max(position) FROM entry), 0)"
_HEADER = """(SELECT value FROM state WHERE space = ?1 AND name = 'ledger'),
    EXISTS (SELECT 1 FROM state WHERE space = ?1 AND name = ?2)"""
_SIZE_AND_HEADER = f"SELECT {_LOOSE_END}, {PACKED_END}, {_HEADER}"
_BLOCK_SCHEMA = "ledger_blocks"
_FROM_FORMAT_1 = 1
"""SQLite's `user_version` in a file that had format 1, until `pack`. Its free pages may hold what was deleted then."""

_position = attrgetter("position")


class SqliteLedger(Ledger):
    """A ledger in the file at `path`, which is created on first use, or with `None` in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.location = str(path or "memory")
        self._file = SqlitePool("ledger", path, _PRAGMAS)
        self._blocks = Blocks(self._file)
        self._ready = False
        self._opening = threading.Lock()
        self.state = SqliteState(self._database, self.confirm)

    def exists(self) -> bool:
        return self._ready or self.path is None or os.path.exists(self.path)

    def header(self) -> Header:
        return _header(self._database())

    def mark_format(self) -> None:
        if self.id and not self._blocks.has_tables():
            self._file.run_schemas(_BLOCK_SCHEMA)
        if self._is_format_1():
            with self._file.writing() as connection:
                connection.execute(f"PRAGMA user_version={_FROM_FORMAT_1}")
                super().mark_format()

    def size(self) -> int:
        return self._size_and_header()[0]

    def _size_and_header(self) -> tuple[int, Header]:
        """Both in one statement, since every question and every append needs them."""
        file = self._database()
        if not self._blocks.has_tables():
            # Another process may make the tables, and pack, at any moment.
            with file.snapshot():
                if not self._blocks.has_tables():
                    return int(file.rows(f"SELECT {_LOOSE_END}")[0][0]), _header(file)
        ((loose_end, packed_end, about, is_unfinished),) = file.rows(_SIZE_AND_HEADER, UNFINISHED)
        return max(int(loose_end), int(packed_end)), _header_from(about, is_unfinished)

    def snapshot(self) -> AbstractContextManager[object]:
        # In memory it would keep every other thread out.
        return self._database().snapshot() if self.path else super().snapshot()

    def _exclusive(self) -> AbstractContextManager[object]:
        # No one can change the header inside the transaction, and the pool checks the file's identity after it.
        return self._database().writing()

    def append(self, entries: Sequence[Entry]) -> int:
        with self._exclusive():
            if not entries or entries[0].position != self.size() + 1:
                return 0
            packed = self._blocks.end()
            if entries[-1].position - packed < PACK_AT or not self._may_pack(entries):
                self._add_loose(entries)
            else:
                self._move_to_blocks([*self._gathered(packed, entries[0].position - 1), *entries])
            self._size_in_lock = entries[-1].position
        return len(entries)

    def page(self, after: int, until: int) -> list[Entry]:
        with self._database().snapshot(), closing(self._loose_in_range(after, until)) as loose:
            return _first_page(heapq.merge(loose, self._blocks.in_range(after, until), key=_position))

    def with_keys(self, keys: Collection[str]) -> list[Entry]:
        with self._database().snapshot():
            return _in_order(self._loose(f"key IN {LISTED}", encode(list(keys))), self._blocks.with_keys(keys))

    def with_parts(self, parts: Mapping[str, Collection[str]]) -> list[Entry]:
        with self._database().snapshot():
            # Any loose entry of a key names its first, which may be loose or packed.
            named = {key: first for key, first in self._file.rows(_FIRST_OF_KEYS, [encode(list(parts))]) if first}
            firsts = self._blocks.first_positions(parts) | named
            pairs = [(key, part) for key in named for part in parts[key]]
            loose = self._loose(_WITH_PARTS, encode(pairs), encode(list(named.values())))
            return _in_order(loose, self._blocks.with_parts(parts, firsts))

    def with_prefix(self, prefix: str) -> list[Entry]:
        with self._database().snapshot():
            loose = self._loose("key >= ? AND key < ?", prefix, prefix + "\U0010ffff")
            return _in_order(loose, self._blocks.with_prefix(prefix))

    def entries_for_events(self, positions: Collection[int]) -> list[Entry]:
        wanted = set(positions)
        with self._database().snapshot():
            loose = list(map(_entry, self._file.rows(_OF_EVENTS, [encode(wanted)])))
            return _in_order(loose, self._blocks.for_events(wanted))

    def supplements_in_range(self, after: int, until: int) -> list[Entry]:
        with self._database().snapshot():
            loose = self._loose('"of" > 0 AND "of" > ? AND "of" <= ?', after, until)
            return _in_order(loose, self._blocks.supplements_in_range(after, until))

    def leaves(self, after: int, until: int) -> list[bytes]:
        sql = "SELECT position, CAST(leaf AS BLOB) FROM entry WHERE position > ? AND position <= ?"
        with self._database().snapshot():
            placed = [*self._file.rows(sql, (after, until)), *self._blocks.leaves(after, until)]
        return [leaf for _, leaf in sorted(placed)]

    def invalid_positions(self) -> list[str]:
        with self._database().snapshot():
            loose = [at for (at,) in self._file.rows("SELECT position FROM entry WHERE position < 1 LIMIT 100")]
            return [str(at) for at in loose + self._blocks.invalid_positions()]

    def misfiled(self, entries: Sequence[Entry]) -> list[int]:
        if not entries:
            return []
        first = entries[0].position
        last = entries[-1].position
        with self._database().snapshot():
            rows = self._file.rows("SELECT position FROM entry WHERE position BETWEEN ? AND ?", (first, last))
            loose = {position for (position,) in rows}
            not_indexed = self._blocks.not_indexed([entry for entry in entries if entry.position not in loose])
            return sorted(not_indexed | self._blocks.stored_twice(first, last))

    def scan_for_attribute(self, attribute: str, value: str | None, until: int) -> Iterator[Entry]:
        name = encode(attribute) + b":"
        needles = (name, name) if value is None else (name + encode(value), name + value.encode())

        def has_needle(data: bytes) -> bool:
            return needles[0] in data or needles[1] in data

        return self._scan_matching(has_needle, until, "AND (instr(contents, ?) OR instr(contents, ?))", needles)

    def scan_matching(self, test: Callable[[bytes], bool], until: int) -> Iterator[Entry]:
        return self._scan_matching(test, until, "", ())

    def replace_contents(self, entries: Sequence[Entry]) -> None:
        with self._database().writing() as connection:
            rows = [(b"\n".join(entry.contents), entry.position) for entry in entries]
            connection.executemany("UPDATE entry SET contents = ? WHERE position = ?", rows)
            self._blocks.replace_contents({entry.position: entry.contents for entry in entries})

    def purge(self) -> None:
        if self._needs_packing():
            self._file.purge()
        else:
            # Blocks are overwritten where they lie, so only these two small tables can hold stale copies.
            self._file.rewrite(["entry", "state"])
            self._file.empty_log()

    def pack(self, on_progress: Callable[[int, int], None] | None = None) -> int:
        self.mark_format()
        size = self.size()
        total = self._file.rows("SELECT count(*) FROM entry")[0][0]
        done = 0
        while packed := self._pack_page(size):
            done += packed
            if on_progress:
                on_progress(done, total)
            # Waiting writers poll for the lock, and would hardly ever find it free.
            time.sleep(0.02)
        self._file.purge()
        with self._file.writing() as connection:
            connection.execute("PRAGMA user_version=0")
        self._file.empty_log()
        return done

    def bytes_on_disk(self) -> int | None:
        return self.path.stat().st_size + sqlite_file.log_bytes(self.path) if self.path else None

    def health(self) -> list[Finding]:
        if not self._needs_packing():
            return []
        message = "an earlier release wrote this ledger, so it is larger than it need be, and slow to erase from"
        return [Finding("warning", message, "Run `provhouse pack`.")]

    def is_in_memory(self) -> bool:
        return self.path is None

    def is_provisioned(self) -> bool:
        return self.path is None or self.path.exists()

    def reopener(self) -> Callable[[], Ledger] | None:
        return partial(SqliteLedger, self.path) if self.path else None

    def close(self) -> None:
        self._file.close()

    def _database(self) -> SqlitePool:
        if not self._ready:
            with self._opening:
                self._file.create_tables(_BLOCK_SCHEMA)
                self._check(lambda: _header(self._file))
                self._ready = True
        return self._file

    def _may_pack(self, entries: Sequence[Entry]) -> bool:
        """A copy of a ledger of format 1 gets no blocks, so that its release can still read it."""
        return self._blocks.has_tables() and not self._is_format_1() and block_format.can_pack(entries)

    def _is_format_1(self) -> bool:
        about = self.header().about
        return about is not None and about["format"] < FORMAT

    def _needs_packing(self) -> bool:
        return self._is_format_1() or self._file.rows("PRAGMA user_version")[0][0] == _FROM_FORMAT_1

    def _add_loose(self, entries: Sequence[Entry]) -> None:
        # Python binds a bytearray five times faster than bytes.
        blob = bytearray
        lines = bytearray(b"\n").join
        rows = [
            (e.position, e.key, e.part, e.type, e.of, e.received, blob(e.leaf), blob(e.structure), lines(e.contents))
            for e in entries
        ]
        self._file.insert("INSERT INTO entry", rows)

    def _gathered(self, packed: int, size: int) -> list[Entry]:
        """The loose entries after the last block. Those of format 1 wait for `pack`, and damaged ones stay."""
        if 0 < size - packed < PACK_AT:
            with suppress(sqlite3.OperationalError):
                loose = list(self._loose_in_range(packed, size))
                if len(loose) == size - packed and block_format.can_pack(loose):
                    return loose
        return []

    def _move_to_blocks(self, entries: Sequence[Entry]) -> None:
        self._blocks.add(entries)
        self._file.rows("DELETE FROM entry WHERE position BETWEEN ? AND ?", (entries[0].position, entries[-1].position))

    def _pack_page(self, until: int) -> int:
        """Pack the first run of loose entries in one transaction, which is undone unless they read back the same."""
        with self.write_lock():
            with closing(self._loose_in_range(0, until)) as loose:
                page = _first_page(loose)
            if not page:
                return 0
            first = page[0].position
            run = [entry for position, entry in enumerate(page, first) if entry.position == position]
            last = run[-1].position
            if block_format.can_pack(run):
                self._move_to_blocks(run)
                if list(self._blocks.in_range(first - 1, last)) == run:
                    return len(run)
            raise block_format.damaged(range(first, last + 1), "one of them cannot be packed")

    def _scan_matching(
        self, test: Callable[[bytes], bool], until: int, condition: str, parameters: Sequence[object]
    ) -> Iterator[Entry]:
        """`condition` rules out loose entries sooner than the test would. No read stays open between two pages."""
        after = 0
        while True:
            with (
                self._database().snapshot(),
                closing(self._loose_in_range(after, until, condition, parameters)) as loose,
            ):
                candidates = heapq.merge(loose, self._blocks.in_range(after, until, test), key=_position)
                page = _first_page(entry for entry in candidates if test(searched_bytes(entry)))
            if not page:
                return
            yield from page
            after = page[-1].position

    def _loose(self, condition: str, *parameters: object) -> list[Entry]:
        return [_entry(row) for row in self._file.rows(f"{_SELECT} WHERE {condition}", parameters)]

    def _loose_in_range(
        self, after: int, until: int, condition: str = "", parameters: Sequence[object] = ()
    ) -> Generator[Entry, None, None]:
        sql = f"{_SELECT} WHERE position > ? AND position <= ? {condition} ORDER BY position"
        with self._file.reading() as connection, closing(connection.execute(sql, (after, until, *parameters))) as rows:
            yield from map(_entry, rows)


def _first_page(entries: Iterable[Entry]) -> list[Entry]:
    page = []
    size = 0
    for entry in entries:
        page.append(entry)
        size += len(entry.structure) + sum(map(len, entry.contents))
        if len(page) == PAGE_ENTRIES or size > PAGE_BYTES:
            break
    return page


def _in_order(loose: list[Entry], packed: list[Entry]) -> list[Entry]:
    return sorted(loose + packed, key=_position)


def _header(file: SqlitePool) -> Header:
    return _header_from(*file.rows(f"SELECT {_HEADER}", UNFINISHED)[0])


def _header_from(about: bytes | None, is_unfinished: int) -> Header:
    return Header(None if about is None else msgspec.json.decode(about), bool(is_unfinished))


def _entry(row: Any) -> Entry:
    position, key, part, type, of, received, leaf, structure, contents = row
    return Entry(position, key, part, type, of, received, leaf, structure, contents.split(b"\n") if contents else ())
