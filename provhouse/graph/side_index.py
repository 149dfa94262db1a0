"""A sorted map of text keys that the graph keeps for the few items and events that would otherwise slow a question.

Ordinary items and events have no key in it. It changes in the same transaction as the rest of the graph. The first
letter of a key says whose it is: see `long_histories`, `resting_items` and `part_summaries`. `c` marks the counts.

A *series* is a set of keys that go on from one prefix with a time. Its keys are also counted by ever shorter spans of
time, so that the number up to any moment is a sum of a few counts.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, NamedTuple

from provhouse.graph.rows import EARLIEST

if TYPE_CHECKING:
    from provhouse.graph.base import Graph

COUNTS = "c"
LONGEST_TEXT = 1000
"""The most characters of an id in a key. Neo4j refuses an index key of about 8,000 bytes."""
TIME_DIGITS = 16
EVERYTHING = 2**53
_SPAN_DIGITS = (7, 10)
"""Times that agree in so many digits are counted together: those of 19 hours, and of 17 seconds."""
_AT_ONCE = 10_000


class KeyRange(NamedTuple):
    """The keys from `low` up to, but without, `high`."""

    low: str
    high: str


class IndexChanges(NamedTuple):
    """What a store must write with a batch."""

    values: dict[str, int | str | None]
    """`None` deletes the key."""
    spans: dict[str, int]
    """For each item that comes to rest or leaves it, its new span."""


def time_text(time: int) -> str:
    """A time as text that sorts as the times do."""
    return f"{time - EARLIEST:016x}"


def time_of(text: str) -> int:
    """The time with which a text starts."""
    return int(text[:TIME_DIGITS], 16) + EARLIEST


def digest(value: object) -> str:
    """Sixteen digits that stand for a value made of texts, numbers, lists and tuples."""
    return blake2b(ascii(value).encode(), digest_size=8).hexdigest()


def under(prefix: str) -> KeyRange:
    """The keys that start with a prefix, which ends in a letter or a digit."""
    return KeyRange(prefix, prefix[:-1] + chr(ord(prefix[-1]) + 1))


def count_keys(series: str, rest: str) -> list[str]:
    """The counts that take in the key `series + rest`."""
    return [f"{COUNTS}{series}{level}{rest[:digits]}" for level, digits in enumerate(_SPAN_DIGITS)]


class SideIndex:
    """Reads the map."""

    def __init__(self, graph: "Graph") -> None:
        self._graph = graph

    def get(self, keys: Collection[str]) -> dict[str, Any]:
        """The values of those keys that exist."""
        wanted = list(keys)
        found: dict[str, Any] = {}
        for start in range(0, len(wanted), _AT_ONCE):
            found.update(self._graph.rows("index_get", keys=wanted[start : start + _AT_ONCE]))  # type: ignore[arg-type]
        return found

    def first(
        self, ranges: Sequence[KeyRange], limit: int = EVERYTHING, at_most: int | None = None, above: int | None = None
    ) -> list[dict[str, Any]]:
        """For each range, its first keys and their values, in order. `at_most` and `above` bound the values."""
        return self._scan("index_first", ranges, limit=limit, at_most=at_most, above=above)

    def last(self, ranges: Sequence[KeyRange], limit: int) -> list[dict[str, Any]]:
        """For each range, its last keys and their values, in order."""
        return self._scan("index_last", ranges, limit=limit)

    def scan(self, keys: KeyRange) -> Iterator[tuple[str, Any]]:
        """All the keys of a range and their values, in order, read a page at a time."""
        while page := self.first([keys], _AT_ONCE)[0]:
            yield from page.items()
            if len(page) < _AT_ONCE:
                return
            keys = KeyRange(max(page) + "\x01", keys.high)

    def count_until(self, series: Sequence[str], time: int, is_sum: bool = False) -> list[int]:
        """For each series, how many of its keys have this time or an earlier one; or the sum of their values."""
        end = time_text(time + 1)
        ranges = []
        for each in series:
            digits_before = 0
            for level, digits in enumerate(_SPAN_DIGITS):
                counts = f"{COUNTS}{each}{level}"
                ranges.append([counts + end[:digits_before], counts + end[:digits], True])
                digits_before = digits
            ranges.append([each + end[:digits_before], each + end, is_sum])
        totals = [0] * len(series)
        for number, count in self._graph.rows("index_count", ranges=ranges) if ranges else ():
            totals[number // (len(_SPAN_DIGITS) + 1)] += count
        return totals

    def _scan(self, query: str, ranges: Sequence[KeyRange], **parameters: int | None) -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = [{} for _ in ranges]
        if ranges:
            rows = self._graph.rows(query, ranges=list(map(list, ranges)), **parameters)
            for number, key, value in sorted(map(tuple, rows)):
                found[number][key] = value
        return found


class IndexEdit:
    """Gathers the changes of one batch."""

    def __init__(self, index: SideIndex) -> None:
        self.index = index
        self.values: dict[str, int | str | None] = {}
        self.spans: dict[str, int] = {}
        self.added: Counter[str] = Counter()
        """What to add to each count. A count of 0 is deleted."""

    def enter(self, series: str, rest: str, value: int) -> None:
        """Add a new key to a series. `rest` starts with its time."""
        self.values[series + rest] = value
        self.added.update(count_keys(series, rest))

    def remove(self, series: str, rest: str) -> None:
        """Take a key that exists out of a series."""
        self.values[series + rest] = None
        self.added.subtract(count_keys(series, rest))

    def changes(self) -> IndexChanges:
        """The changes, with each count worked out from the stored one."""
        added = {key: number for key, number in self.added.items() if number}
        stored = self.index.get(added)
        counts = {key: stored.get(key, 0) + number or None for key, number in added.items()}
        return IndexChanges(self.values | counts, self.spans)
