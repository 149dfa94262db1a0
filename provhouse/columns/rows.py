"""Turns a range of the ledger into the rows that the columns store.

There is one row for each link between an event and an item, and it repeats the event's own fields, which Parquet
stores almost for free. The rows of a range depend on nothing but the ledger up to the range's end. What an item
inherits from other events depends on their order, so it is left to `views.py`.

Reading a map is slow, so each group of links is followed by a group of plain rows for searches. These have `is_value`
set, and hold only the `name` and `value` of an attribute, and the number of a link's `row` that has it.

Random ids do not compress, and would take most of the space. So a FlowFile's id is not repeated as its `uuid`.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow
import pyarrow.compute
import pyarrow.parquet

from provhouse import outcome
from provhouse._util import cancellation
from provhouse.addresses import PrefixRules, Transfer, transfers
from provhouse.columns.views import OWN_ID
from provhouse.errors import StoreError
from provhouse.graph.batch import as_text
from provhouse.ledger import merge
from provhouse.ledger.base import Ledger
from provhouse.ledger.corrections import corrected
from provhouse.ledger.entries import Entry
from provhouse.ledger.run_standing import standing
from provhouse.model import Content, Event

_GROUP_ROWS = 20_000
_GROUP_BYTES = 24 * 2**20
_ROWS_PER_POSITION = 2**24
"""Spaces out the first row numbers of ranges, so that no two rows have the same."""

_TEXT = pyarrow.string()
_NUMBER = pyarrow.int64()
_FLAG = pyarrow.bool_()
_MAP = pyarrow.map_(_TEXT, _TEXT)
_ENTRIES = pyarrow.list_(pyarrow.struct({"key": _TEXT, "value": _TEXT}))

_EVENT_FIELDS = {
    "position": _NUMBER,
    # The end of the range that made the row. Of an event's rows, those of the latest range count.
    "revision": _NUMBER,
    # Whether an earlier range holds this event too.
    "revises": _FLAG,
    "event": _TEXT,
    "type": _TEXT,
    "component": _TEXT,
    "pipeline": _TEXT,
    "time_us": _NUMBER,
    "start_us": _NUMBER,
    "failed": _FLAG,
    # The position of the entry that told of the failure, which may have come long after the event's first.
    "failed_position": _NUMBER,
    "source": _TEXT,
    "ordinal": _NUMBER,
    "session": _NUMBER,
    "uri": _TEXT,
    "details": _TEXT,
    "erased": _FLAG,
    "run_status": _TEXT,
    "parent_run": _TEXT,
}
_LINK_FIELDS = {
    "item": _TEXT,
    # Null for an item that the event only describes, and in the one row of an event that has no item.
    "role": _TEXT,
    "main": _FLAG,
    "kind": _TEXT,
    "birth": _FLAG,
    "replaces": _FLAG,
    "copies": _FLAG,
    "derives": _FLAG,
    "reads_itself": _FLAG,
    "sees": _TEXT,
    "inferred": _TEXT,
    "basis": _TEXT,
    # The value of `OWN_ID` is null where it is the item's id.
    "stored_attributes": _MAP,
    "previous": _MAP,
    "item_uri": _TEXT,
    "has_own_id": _FLAG,
}
_TRANSFER_FIELDS = {
    "item": _TEXT,
    "direction": _TEXT,
    "address": _TEXT,
    "kind": _TEXT,
    "host": _TEXT,
    "transfer_time_us": _NUMBER,
    "is_input": _FLAG,
    "place": _TEXT,
}
# An event's transfers stand in its first row alone.
_TRANSFERS = pyarrow.list_(pyarrow.field("element", pyarrow.struct(_TRANSFER_FIELDS)))
_OTHER_FIELDS = {"transfers": _TRANSFERS, "row": _NUMBER, "is_value": _FLAG, "name": _TEXT, "value": _TEXT}
# Outcomes need these attributes, and are much quicker if they read no map.
_COPIED = {"http_status": outcome.HTTP_STATUS, "http_url": outcome.HTTP_URL, "http_exception": outcome.HTTP_EXCEPTION}
SCHEMA = pyarrow.schema(_EVENT_FIELDS | _LINK_FIELDS | dict.fromkeys(_COPIED, _TEXT) | _OTHER_FIELDS)
_RISING = ("position", "time_us", "start_us", "ordinal", "session", "row")


def writer(stream: Any) -> pyarrow.parquet.ParquetWriter:
    """A writer of these rows. Numbers that mostly rise are stored as differences, and texts in dictionaries."""
    plain = [field.name for field in SCHEMA if field.type == _TEXT]
    nested = [f"{name}.key_value.{part}" for name in ("stored_attributes", "previous") for part in ("key", "value")]
    return pyarrow.parquet.ParquetWriter(
        stream,
        SCHEMA,
        compression="zstd",
        compression_level=6,
        use_dictionary=[*plain, *nested],
        column_encoding=dict.fromkeys(_RISING, "DELTA_BINARY_PACKED"),
    )


class _Described(NamedTuple):
    """What one event says of one item."""

    basis: str
    """How far `attributes` goes: `whole`, all of them; `first`, all of them, and nothing is known to precede them;
    `changes`, only those that the event set; `inherited`, those that a NiFi child has unless its next event differs."""
    attributes: dict[str, str | None] | None = None
    previous: dict[str, str | None] | None = None
    """The former values of the attributes that changed, where known. One that `attributes` lacks was deleted."""
    uri: str | None = None
    has_own_id: bool = False


_UNCHANGED = _Described("changes")
_ERASED = _Described("first")
_FORKED = _Described("inherited")
_NO_FLAGS = (None, False, False, False, False, False)


def tables(ledger: Ledger, after: int, until: int, prefix_rules: PrefixRules) -> Iterator[pyarrow.Table]:
    """The rows of every event that has an entry past position `after` and up to `until`, in tables of bounded size."""
    group = _RowGroup(after, until, prefix_rules, after * _ROWS_PER_POSITION)
    for position, entries in _events(ledger, after, until):
        group.add(position, entries)
        if group.is_full():
            yield from group.tables()
            group = _RowGroup(after, until, prefix_rules, group.next_row())
    if group.events:
        yield from group.tables()


def _events(ledger: Ledger, after: int, until: int) -> Iterator[tuple[int, list[Entry]]]:
    """Each event with all its entries up to `until`, in the order of its first entry in the range."""
    revised: set[int] = set()
    done = after
    while done < until:
        cancellation.check()
        page = corrected(ledger, ledger.page(done, until))
        if not page:
            raise StoreError(f"the ledger lacks the entries after {done:,}; run `provhouse verify`")
        supplements = ledger.supplements_in_range(done, page[-1].position)
        older = {entry.of for entry in page if 0 < entry.of <= after and entry.is_event} - revised
        revised |= older
        related = [*supplements, *(ledger.entries_for_events(older) if older else ())]
        groups = merge.by_event(
            corrected(ledger, (each for each in related if each.is_event and each.position <= until))
        )
        for entry in page:
            if not entry.is_event:
                continue
            if not entry.of:
                yield entry.position, [entry, *groups.get(entry.position, ())]
            elif entry.of in older:
                older.remove(entry.of)
                yield entry.of, groups[entry.of]
        done = page[-1].position


class _RowGroup:
    """Collects rows as plain tuples, in the order of the schema's fields, since there are millions."""

    def __init__(self, after: int, until: int, prefix_rules: PrefixRules, first_row: int) -> None:
        self._first_row = first_row
        self._prefix_rules = prefix_rules
        self._transfers: dict[int, list[Transfer]] = {}
        self._after = after
        self._until = until
        self.events: list[tuple[Any, ...]] = []
        self._links: list[tuple[Any, ...]] = []
        self._event_of_link: list[int] = []
        self._bytes = 0

    def next_row(self) -> int:
        return self._first_row + len(self._links)

    def is_full(self) -> bool:
        return len(self._links) >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES

    def add(self, position: int, entries: Sequence[Entry]) -> None:
        event = merge.merged(entries)
        contents = []
        by_item: dict[str, list[Content]] = {}
        uri = details = None
        erased = False
        size = 0
        for entry, _ in merge.records(entries):
            size += sum(map(len, entry.contents))
            for content in entry.open_contents():
                if content is None:
                    erased = True
                    continue
                contents.append(content)
                uri = content.uri or uri
                details = content.details or details
                if content.item is not None:
                    by_item.setdefault(content.item, []).append(content)
        links = _links(event, {item: _described(item, own) for item, own in by_item.items()}, erased)
        if moved := transfers(event, contents, self._prefix_rules):
            self._transfers[len(self._links)] = moved
        self._links += links
        self._event_of_link += [len(self.events)] * len(links)
        # Each link repeats the event's texts, and each clone its parent's attributes.
        self._bytes += size + len(links) * (len(details or "") + len(uri or "") + size * (event.operation == "CLONE"))
        self.events.append(
            (
                position,
                self._until,
                position <= self._after,
                entries[0].key,
                event.operation,
                event.component,
                event.pipeline,
                event.time,
                event.start,
                event.failed,
                min(each.position for each in entries if each.event().failed) if event.failed else None,
                event.source,
                event.ordinal,
                event.session,
                uri,
                details,
                erased,
                *standing(entries, event),
            )
        )

    def tables(self) -> tuple[pyarrow.Table, ...]:
        event_of_link = pyarrow.array(self._event_of_link, _NUMBER)
        repeated = [array.take(event_of_link) for array in _arrays(self.events, _EVENT_FIELDS)]
        moved = pyarrow.array([self._transfers.get(row) for row in range(len(self._links))], _TRANSFERS)
        numbers = pyarrow.array(range(self._first_row, self.next_row()), _NUMBER)
        arrays = [*repeated, *_arrays(self._links, _LINK_FIELDS), moved, numbers]
        links = pyarrow.table(arrays, [*_EVENT_FIELDS, *_LINK_FIELDS, "transfers", "row"])
        for column, name in _COPIED.items():
            links = links.append_column(column, pyarrow.compute.map_lookup(links["stored_attributes"], name, "first"))
        links = _padded(links, is_value=False)
        values = _values(links)
        return (links, _padded(values, is_value=True)) if values.num_rows else (links,)


def _values(links: pyarrow.Table) -> pyarrow.Table:
    """Each value that an item has or had in these rows, once, in order of name and row."""
    parts = []
    for column in ("stored_attributes", "previous"):
        entries = links[column].combine_chunks().cast(_ENTRIES)
        owners = links.select(["item", "basis", "row"]).take(entries.value_parent_indices())
        names, values = entries.flatten().flatten()
        parts.append(owners.append_column("name", names).append_column("value", values).drop_null())
    every = pyarrow.concat_tables(parts)
    # On one thread the order is the same each time, which `verify` needs.
    firsts = every.group_by(["item", "basis", "name", "value"], use_threads=False).aggregate([("row", "min")])
    found = pyarrow.table({"name": firsts["name"], "value": firsts["value"], "row": firsts["row_min"]})
    return found.sort_by([("name", "ascending"), ("row", "ascending")])


def _padded(table: pyarrow.Table, is_value: bool) -> pyarrow.Table:
    given = dict(zip(table.column_names, table.columns, strict=True))
    given["is_value"] = pyarrow.repeat(is_value, len(table))
    arrays = [given[each.name] if each.name in given else pyarrow.nulls(len(table), each.type) for each in SCHEMA]
    return pyarrow.Table.from_arrays(arrays, schema=SCHEMA)


def _arrays(rows: list[tuple[Any, ...]], fields: Mapping[str, Any]) -> list[Any]:
    return [pyarrow.array(values, type) for values, type in zip(zip(*rows, strict=True), fields.values(), strict=True)]


def _links(event: Event, described: dict[str, _Described], erased: bool) -> list[tuple[Any, ...]]:
    """The event's rows, with the fields of `_LINK_FIELDS`. Of repeated links the first counts, as in the graph."""
    reads = {read.item: read for read in reversed(event.reads)}
    writes = {write.item: write for write in reversed(event.writes)}
    ends = dict.fromkeys(event.ends)
    is_nifi = event.ordinal is not None
    candidates = [*reversed(writes), *ends, *reversed(reads), *described]
    main = next((item for item in candidates if item in described), candidates[0] if candidates else None)
    rows: list[tuple[Any, ...]] = []
    for item, write in writes.items():
        state = described.get(item, _UNCHANGED)
        if state is _UNCHANGED and is_nifi:
            if write.birth:
                state = _clone(described.get(event.reads[0].item)) if write.copies and reads else _FORKED
            elif erased:
                state = _ERASED
        itself = item in reads
        flags = (write.kind, write.birth, write.replaces, write.copies, len(reads) > itself, itself)
        rows.append((item, "write", item == main, *flags, None, None, *state))
    for item in ends:
        is_main = item == main and item not in writes
        rows.append((item, "end", is_main, *_NO_FLAGS, None, None, *described.get(item, _UNCHANGED)))
    for item, read in reads.items():
        only_read = item not in writes and item not in ends
        state = described.get(item, _UNCHANGED) if only_read else _UNCHANGED
        rows.append((item, "read", only_read and item == main, *_NO_FLAGS, read.sees, read.inferred, *state))
    for item, state in described.items():
        if item not in writes and item not in ends and item not in reads:
            rows.append((item, None, item == main, *_NO_FLAGS, None, None, *state))
    return rows or [(None, None, True, *_NO_FLAGS, None, None, *_UNCHANGED)]


def _described(item: str, contents: Sequence[Content]) -> _Described:
    basis = "changes"
    attributes: dict[str, str | None] = {}
    previous: dict[str, str | None] = {}
    uri = None
    for content in contents:
        uri = content.uri or uri
        if content.previous is not None:
            basis = "whole" if content.previous else "first"
            attributes = {
                name: value if type(value) is str else as_text(value)
                for name, value in content.previous.items()
                if value is not None
            }
        for name, value in (content.attributes or {}).items():
            old = attributes.get(name)
            if value is None:
                attributes.pop(name, None)
                previous[name] = old
                continue
            attributes[name] = text = value if type(value) is str else as_text(value)
            if text != old and (old is not None or basis == "whole"):
                previous[name] = old
    has_own_id = attributes.get(OWN_ID) == item
    if has_own_id:
        attributes[OWN_ID] = None
    return _Described(basis, attributes, previous or None, uri, has_own_id)


def _clone(parent: _Described | None) -> _Described:
    if not (parent and parent.attributes):
        return _FORKED
    if OWN_ID not in parent.attributes:
        return _Described("inherited", parent.attributes)
    return _Described("inherited", parent.attributes | {OWN_ID: None}, has_own_id=True)
