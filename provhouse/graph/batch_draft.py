"""Most of a graph's batch, made before its entries are stored, by the process that decodes an import.

That leaves Python's lock free, in the process that writes, for the thread that feeds a graph server.
"""

from collections.abc import Sequence
from typing import Any

import msgspec

from provhouse.graph.address_rows import AddressRow
from provhouse.graph.batch import BatchLink, GraphBatch, VolumeCell
from provhouse.graph.item_lifetime import ItemLifetime
from provhouse.graph.rows import Cursor
from provhouse.ledger import corrections
from provhouse.ledger.entries import Entry
from provhouse.model import Rule


class _Rows(msgspec.Struct, array_like=True):
    """Those fields of a `GraphBatch`. Positions count from 1."""

    links: list[BatchLink]
    items: dict[str, ItemLifetime]
    attributes: set[tuple[str, str, str]]
    about: set[tuple[str, str]]
    places: set[tuple[float, float, str]]
    volumes: dict[VolumeCell, int]
    transfers: list[AddressRow]
    other_names: set[AddressRow]


class BatchDraft:
    """Gathers the rows that some entries give under `rules`, if each is stored, in order, as an event of its own."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.rules = rules
        self.entries = 0
        self._batch: GraphBatch | None = GraphBatch(Cursor(None, 0), Cursor(None, 0), rules)

    def add(self, entries: Sequence[Entry]) -> None:
        """Add entries that follow the earlier ones. One whose reading depends on the ledger spoils the draft."""
        if self._batch is None or any(map(corrections.may_change, entries)):
            self._batch = None
            return
        for entry in entries:
            entry.position = self.entries = self.entries + 1
        self._batch.add_entries(entries)
        self._batch.events.clear()
        self._batch.parts.clear()
        for entry in entries:
            entry.opened = None

    def finished(self) -> "FinishedDraft | None":
        """The draft in a form that is quick to pickle, unless it was spoilt."""
        if self._batch is None:
            return None
        self._batch.add_item_names()
        fields: list[Any] = [getattr(self._batch, name) for name in _Rows.__struct_fields__]
        return FinishedDraft(self.rules, self.entries, msgspec.msgpack.encode(fields))


class FinishedDraft(msgspec.Struct):
    """The rows of so many `entries`, made under `rules`."""

    rules: Sequence[Rule]
    entries: int
    rows: bytes

    def fill(self, batch: GraphBatch, stored: Sequence[Entry]) -> None:
        """Do what `batch.add(stored)` would do to a new batch. `stored` is the draft's entries, and then no event."""
        rows = msgspec.msgpack.decode(self.rows, type=_Rows)
        drafted = stored[: self.entries]
        shift = batch.after.position
        batch.events = [(entry.position, entry.key, entry.event()) for entry in drafted]
        batch.parts = {entry.position: (entry,) for entry in drafted}
        batch.links = [(at + shift, role, item, flags, inferred) for at, role, item, flags, inferred in rows.links]
        batch.transfers = [row._replace(position=row.position + shift) for row in rows.transfers]
        batch.items.update(rows.items)
        batch.volumes.update(rows.volumes)
        batch.attributes = rows.attributes
        batch.about = rows.about
        batch.places = rows.places
        batch.other_names = rows.other_names
        batch.add_entries(stored[self.entries :])
