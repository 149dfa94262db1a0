"""The packed entries of the embedded ledger: compressed blocks and their indexes, in `schema/ledger_blocks.sql`.

Call each method inside one snapshot or transaction of the file. Nothing is cached, so an erasure in another process
leaves nothing stale here.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from provhouse._util.sqlite_pool import SqlitePool
from provhouse.ledger import block_format, sqlite_chunks, sqlite_keys
from provhouse.ledger.block_format import LEAF_BYTES, OpenBlock, Packer
from provhouse.ledger.entries import Entry, encode

PACKED_END = "coalesce((SELECT first + entries - 1 FROM block ORDER BY first DESC LIMIT 1), 0)"
"""The position of the last packed entry, or 0, as an expression in SQL."""
_COLUMNS = "first, entries, CAST(start AS INTEGER), CAST(length AS INTEGER)"
_SELECT = f"SELECT {_COLUMNS} FROM block"
_HOLDING = f"""{_SELECT} WHERE first IN (
    SELECT (SELECT max(first) FROM block WHERE first <= value) FROM json_each(CAST(? AS TEXT))
) ORDER BY first"""
_IN_RANGE = f"""{_SELECT} WHERE first >= coalesce((SELECT max(first) FROM block WHERE first <= ?1 + 1), 0)
AND first <= ?2 AND first + entries - 1 > ?1 ORDER BY first LIMIT ?3"""
_BLOCKS_AT_ONCE = 64
_WITH_PARTS = """json_each(CAST(? AS TEXT)) CROSS JOIN packed_of
ON "of" = json_extract(value, '$[0]') AND part = json_extract(value, '$[1]')"""
_OF_EVENTS = f"""SELECT wanted, {_COLUMNS} FROM (
    SELECT value AS wanted FROM json_each(CAST(?1 AS TEXT))
    UNION ALL SELECT position FROM json_each(CAST(?1 AS TEXT)) CROSS JOIN packed_of ON "of" = value
) CROSS JOIN block ON first = (SELECT max(first) FROM block WHERE first <= wanted) AND wanted < first + entries"""
_OVERLAPPED = """SELECT other.first FROM block CROSS JOIN block AS other
ON other.first > block.first AND other.first < block.first + block.entries WHERE block.first BETWEEN ?1 - 1024 AND ?2
UNION SELECT position FROM block CROSS JOIN entry ON position >= first AND position < first + entries
WHERE first BETWEEN ?1 - 1024 AND ?2"""


class _Block(NamedTuple):
    """A row of the table `block`."""

    first: int
    entries: int
    start: int
    length: int

    @property
    def positions(self) -> range:
        return range(self.first, self.first + self.entries)

    def within(self, after: int, until: int) -> range:
        return range(max(self.first, after + 1), min(self.first + self.entries, until + 1))


class Blocks:
    """Reads and writes the blocks of one ledger file. A file that has none yet reads as empty."""

    def __init__(self, file: SqlitePool) -> None:
        self._file = file
        self._has_tables = False

    def has_tables(self) -> bool:
        """Whether the file has the tables for blocks. One of format 1 has not, until some process makes them."""
        if not self._has_tables:
            self._has_tables = bool(self._file.rows("SELECT 1 FROM sqlite_master WHERE name = 'block'"))
        return self._has_tables

    def end(self) -> int:
        """The position of the last packed entry, or 0."""
        last = self._rows(f"SELECT {PACKED_END}")
        return int(last[0][0]) if last else 0

    def add(self, entries: Sequence[Entry]) -> None:
        """Pack entries for which `block_format.can_pack` holds."""
        packer = Packer()
        start = end = self._end_of_bytes()
        blocks = []
        packed = []
        for some in block_format.split(entries):
            data = packer.pack(some)
            blocks.append(_Block(some[0].position, len(some), end, len(data)))
            packed.append(data)
            end += len(data)
        sqlite_chunks.write(self._file, start, b"".join(packed))
        self._file.insert("INSERT INTO block", blocks)
        sqlite_keys.add(self._file, entries)
        self._file.insert("INSERT OR IGNORE INTO packed_of", [(e.of, e.part, e.position) for e in entries if e.of])

    def in_range(self, after: int, until: int, may_match: Callable[[bytes], bool] | None = None) -> Iterator[Entry]:
        """The entries past `after` and up to `until`. `may_match` can rule out a block by its decompressed bytes."""
        for block in self._blocks_in_range(after, until):
            opened = self._open(block)
            if may_match is None or may_match(opened.plain):
                yield from map(opened.entry, block.within(after, until))

    # An index only says where to look. What it leads to is checked, so a row that was added to it changes no answer.

    def with_keys(self, keys: Collection[str]) -> list[Entry]:
        """The entries with any of these keys."""
        positions = sqlite_keys.with_keys(self._file, keys) if self.has_tables() else set()
        wanted = set(keys) if positions else set()
        return [entry for entry in self._at(positions) if entry.key in wanted]

    def first_positions(self, keys: Collection[str]) -> dict[str, int]:
        """The first packed position of each key that has one."""
        if not self.has_tables():
            return {}
        numbered = self.with_keys([key for key in keys if sqlite_keys.indexed_form(key) != key])
        return sqlite_keys.first_positions(self._file, keys) | {each.key: each.position for each in reversed(numbered)}

    def with_parts(self, parts: Mapping[str, Collection[str]], firsts: Mapping[str, int]) -> list[Entry]:
        """For each key of `firsts`, the entry at that position, and the supplements to it that have one of `parts`."""
        wanted = [(first, part) for key, first in firsts.items() for part in parts[key]]
        positions = self._positions(_WITH_PARTS, encode(wanted)).union(firsts.values())
        return [entry for entry in self._at(positions) if entry.key in firsts]

    def with_prefix(self, prefix: str) -> list[Entry]:
        """The entries whose key starts with the prefix."""
        positions = sqlite_keys.with_prefix(self._file, prefix) if self.has_tables() else set()
        return [entry for entry in self._at(positions) if entry.key.startswith(prefix)]

    def for_events(self, wanted: set[int]) -> list[Entry]:
        """The entries at those positions, and their supplements."""
        found = []
        opened = None
        for position, *block in sorted(set(self._rows(_OF_EVENTS, encode(wanted)))):
            if opened is None or opened.positions.start != block[0]:
                opened = self._open(_Block(*block))
            entry = opened.entry(position)
            if position in wanted or entry.of in wanted:
                found.append(entry)
        return found

    def supplements_in_range(self, after: int, until: int) -> list[Entry]:
        """The supplements to the entries in that range of positions."""
        positions = self._positions('packed_of WHERE "of" > ? AND "of" <= ?', after, until)
        return [entry for entry in self._at(positions) if after < entry.of <= until]

    def leaves(self, after: int, until: int) -> Iterator[tuple[int, bytes]]:
        """The position and leaf hash of each entry in that range. No block is decompressed."""
        for block in self._blocks_in_range(after, until):
            data = self._read(block, block.entries * LEAF_BYTES)
            for position in block.within(after, until):
                start = (position - block.first) * LEAF_BYTES
                yield position, data[start : start + LEAF_BYTES]

    def invalid_positions(self) -> list[int]:
        """The first few blocks that start before position 1."""
        return [first for (first,) in self._rows("SELECT first FROM block WHERE first < 1 LIMIT 100")]

    def not_indexed(self, entries: Sequence[Entry]) -> set[int]:
        """The positions of those of these packed entries that an index lacks."""
        parts = [(entry.of, entry.part, entry.position) for entry in entries if entry.of]
        indexed = self._positions(f"{_WITH_PARTS} AND position = json_extract(value, '$[2]')", encode(parts))
        lacking = {position for _, _, position in parts} - indexed
        return lacking | (sqlite_keys.not_indexed(self._file, entries) if entries else set())

    def stored_twice(self, first: int, last: int) -> set[int]:
        """The positions in that range at which a block overlaps another, or a row of `entry`."""
        return {position for (position,) in self._rows(_OVERLAPPED, first, last) if first <= position <= last}

    def replace_contents(self, contents: Mapping[int, Sequence[bytes]]) -> None:
        """Rewrite the blocks that hold these positions. A block that has grown moves to the end, and leaves zeros."""
        packer = Packer()
        for block, held in self._holding(set(contents)):
            entries = list(map(self._open(block).entry, block.positions))
            for position in held:
                entries[position - block.first].contents = contents[position]
            data = packer.pack(entries)
            if len(data) <= block.length:
                start = block.start
                sqlite_chunks.write(self._file, start, data.ljust(block.length, b"\0"))
            else:
                start = self._end_of_bytes()
                sqlite_chunks.write(self._file, block.start, bytes(block.length))
                sqlite_chunks.write(self._file, start, data)
            self._file.rows("UPDATE block SET start = ?, length = ? WHERE first = ?", (start, len(data), block.first))

    def _at(self, positions: set[int]) -> list[Entry]:
        found: list[Entry] = []
        for block, held in self._holding(positions):
            found += map(self._open(block).entry, held)
        return found

    def _holding(self, positions: set[int]) -> Iterator[tuple[_Block, list[int]]]:
        """Each block that holds some of the positions, with those."""
        if positions:
            for block in map(_Block._make, self._rows(_HOLDING, encode(list(positions)))):
                if held := sorted(positions.intersection(block.positions)):
                    yield block, held

    def _blocks_in_range(self, after: int, until: int) -> Iterator[_Block]:
        while after < until and (rows := self._rows(_IN_RANGE, after, until, _BLOCKS_AT_ONCE)):
            yield from map(_Block._make, rows)
            after = _Block._make(rows[-1]).positions[-1]

    def _open(self, block: _Block) -> OpenBlock:
        return OpenBlock(block.first, block.entries, self._read(block, block.length))

    def _read(self, block: _Block, length: int) -> bytes:
        data = sqlite_chunks.read(self._file, block.start, length)
        if len(data) != length:
            raise block_format.damaged(block.positions, "some of their bytes are missing")
        return data

    def _end_of_bytes(self) -> int:
        last = self._file.rows("SELECT start + length FROM block ORDER BY start DESC LIMIT 1")
        return int(last[0][0]) if last else 0

    def _positions(self, where: str, *parameters: object) -> set[int]:
        return {position for (position,) in self._rows(f"SELECT position FROM {where}", *parameters)}

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        return self._file.rows(sql, parameters) if self.has_tables() else []
