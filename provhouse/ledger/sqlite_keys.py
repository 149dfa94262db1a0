"""The index that finds packed entries by key: the table `packed_key`.

A NiFi event's key is indexed as one number, made of its id and the start of its digest, which takes a third of the
space. Two keys may share a number, so what the index leads to must be checked.
"""

import re
from collections.abc import Collection, Sequence

from provhouse._util.sqlite_pool import LISTED, SqlitePool
from provhouse.ledger.entries import NIFI_KEY, Entry, encode

_NUMBER_DIGITS = 15
_START_OF_NIFI_KEY = re.compile(r"nifi:([0-9a-f]{0,12})|nifi:([0-9a-f]{12}):([0-9a-f]{0,3})[0-9a-f]*|n|ni|nif|nifi|")
_ADD = "INSERT OR IGNORE INTO packed_key SELECT value, ? + key FROM json_each(CAST(? AS TEXT))"
_WITH_KEYS = f"SELECT position FROM packed_key WHERE key IN {LISTED}"
_BETWEEN = "SELECT position FROM packed_key WHERE key BETWEEN ? AND ?"
_FIRST_OF_KEYS = """SELECT value, (SELECT min(position) FROM packed_key AS it WHERE it.key = value)
FROM json_each(CAST(? AS TEXT))"""
_NOT_INDEXED = """SELECT CAST(listed.key AS INTEGER) FROM json_each(CAST(? AS TEXT)) AS listed WHERE NOT EXISTS (
    SELECT 1 FROM packed_key AS it WHERE it.key = listed.value AND it.position = CAST(listed.key AS INTEGER)
)"""


def indexed_form(key: str) -> str | int:
    """What stands for a key in the index."""
    return int(key[5:17] + key[18:21], 16) if NIFI_KEY.fullmatch(key) else key


def add(file: SqlitePool, entries: Sequence[Entry]) -> None:
    """Index entries whose positions are consecutive."""
    file.rows(_ADD, (entries[0].position, encode([indexed_form(entry.key) for entry in entries])))


def with_keys(file: SqlitePool, keys: Collection[str]) -> set[int]:
    """At least the positions of the entries with these keys."""
    return {position for (position,) in file.rows(_WITH_KEYS, [encode(list(map(indexed_form, keys)))])}


def with_prefix(file: SqlitePool, prefix: str) -> set[int]:
    """At least the positions of the entries whose key starts with the prefix."""
    found = file.rows(_BETWEEN, (prefix, prefix + "\U0010ffff"))
    if start := _START_OF_NIFI_KEY.fullmatch(prefix):
        digits = "".join(start.groups(""))
        found += file.rows(_BETWEEN, [int(digits.ljust(_NUMBER_DIGITS, filler), 16) for filler in "0f"])
    return {position for (position,) in found}


def first_positions(file: SqlitePool, keys: Collection[str]) -> dict[str, int]:
    """The first position of each key that has one, among the keys that are indexed as they are."""
    return {key: position for key, position in file.rows(_FIRST_OF_KEYS, [encode(list(keys))]) if position}


def not_indexed(file: SqlitePool, entries: Sequence[Entry]) -> set[int]:
    """The positions of those of these entries that the index lacks."""
    keys = encode({entry.position: indexed_form(entry.key) for entry in entries})
    return {position for (position,) in file.rows(_NOT_INDEXED, [keys])}
