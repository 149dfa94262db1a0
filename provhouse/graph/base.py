"""The interface of a graph store. Each read is a file in `queries/`, written in the store's own language."""

import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib.resources import files
from typing import Any, Literal, TypeVar

from provhouse.graph.batch import GraphBatch
from provhouse.graph.dump import GraphDump
from provhouse.graph.retention_periods import Period, Retained
from provhouse.graph.rows import READ, Cursor, EventRow, Head, ItemEventRow, LinkRow
from provhouse.ledger.health import Finding
from provhouse.model import Component

FORMAT = 2
CLEARING = "(being cleared)"
"""Stands for the ledger's id in a graph whose clearing is not finished."""

_EXAMPLE = re.compile(r"/\*\$(\w+)\*/(?:'[^']*'|\[\[.*?\]\]+|\[[^\]]*\]|-?[\d.]+|\w+)")
BULK_QUERIES = {
    "history": ItemEventRow.__struct_fields__,
    "inputs": LinkRow.__struct_fields__,
    "outputs": LinkRow.__struct_fields__,
    "resting": ("id", "span", "born", "since"),
}
"""Queries with many rows, and their columns. Both drivers are several times faster if one row lists them all."""
_AT_ONCE = 20_000
Value = TypeVar("Value")


@cache
def statement(file: str, sigil: str) -> str:
    """The text of a file in `queries/`, with each `/*$name*/example` turned into the parameter `SIGILname`.

    The examples are there so that the file runs as it is in a console.
    """
    return _EXAMPLE.sub(lambda match: sigil + match[1], files("provhouse.queries").joinpath(file).read_text())


class Graph(ABC):
    """A store of items, events and their links, which follows the ledger up to its cursor.

    Its methods raise `StoreError` if the store cannot be used.
    """

    location: str
    """Where it is, without credentials."""
    is_server = False
    """Whether it is reached over a network, so that an outage may pass by itself."""
    is_outdated = False
    """Whether the last call of `cursor` found an older format, which must be projected again."""
    cheap_levels: int
    """How many levels of a walk to fetch one by one, before asking the store to look ahead."""
    cypher_dialect: Literal["neo4j", "ladybug"]
    """The engine that answers users' Cypher on this graph."""
    needs_cypher_snapshot: bool
    """Whether that engine reads a copy of the graph, because the store itself has no Cypher."""

    @abstractmethod
    def cypher_address(self) -> str:
        """The URL, with its credentials, or the file by which another process opens this graph to answer Cypher.

        Raises `UsageError` if no other process can.
        """

    @abstractmethod
    def cursor(self) -> Cursor:
        """Which ledger the graph was made from, and the position up to which it has followed it."""

    @abstractmethod
    def head(self) -> Head | None:
        """The cursor, the rules and what is retained, in one read. `None` for an empty graph or another format."""

    def head_and_rows(self, query: str, **parameters: Any) -> tuple[Head | None, Sequence[Sequence[Any]]]:
        """`head`, and with one also the `rows` of a query that has one row. A server gives both in one round trip."""
        head = self.head()
        return head, self.rows(query, **parameters) if head else []

    @abstractmethod
    def apply(self, batch: GraphBatch) -> bool:
        """Write the batch and move the cursor. Its events appear all at once.

        Returns false, and writes nothing, if another writer has moved the cursor or changed the rules since it was
        made.
        """

    def begun(self) -> int:
        """The position up to which an unfinished large batch may have written items; 0 if there is none."""
        return 0

    @abstractmethod
    def rules(self) -> str:
        """The graph's list of rules, as `rule_set` encodes it; empty if it has none. `clear` leaves it."""

    @abstractmethod
    def set_rules(self, before: str, after: str) -> None:
        """Replace the list of rules with `after`, if it is still `before`."""

    @abstractmethod
    def retained(self) -> Retained:
        """Which periods retention has taken out of the graph, and which were loaded again."""

    @abstractmethod
    def retain(self, before: Retained, after: Retained, drop: Period | None = None) -> int | None:
        """Store `after` in place of `before`, and delete the events of the period `drop`, each with all its links.

        Returns how many were deleted, or `None` if the stored value is no longer `before`.
        """

    @abstractmethod
    def lost_reads(self, items: list[str]) -> Sequence[Sequence[Any]]:
        """Rows of item, first time and last time of the reads and ends that `retain` deleted outside its lifetime."""

    @abstractmethod
    def clear(self) -> None:
        """Delete all that was projected, and set the cursor back to the start."""

    @abstractmethod
    def upgrade(self) -> None:
        """Clear a graph of an older format, and give it the present one. One that has it already is left alone."""

    def finish_clearing(self) -> None:
        """Go on with a `clear` that left the cursor at `CLEARING`, whether or not its process still runs."""
        self.clear()

    @abstractmethod
    def purge(self) -> None:
        """Clear away the bytes of what was deleted, as far as the store allows."""

    @abstractmethod
    def rows(self, query: str, **parameters: Any) -> Sequence[Sequence[Any]]:
        """Run the file of this name in `queries/`. The file's first lines say what its rows hold."""

    @abstractmethod
    def close(self) -> None:
        """Release the store's connections."""

    @abstractmethod
    def dump(self) -> GraphDump:
        """A reader of everything that the store holds, for `verify`."""

    @abstractmethod
    def health(self) -> list[Finding]:
        """Check the store's set-up, such as its version and indexes, for `doctor`."""

    def is_provisioned(self) -> bool:
        """Whether there is a store to ask: a server, or a file. Reading an embedded store would create its file."""
        return True

    def snapshot(self) -> AbstractContextManager[object]:
        """A block around the many small reads of one question, which some stores make cheaper."""
        return nullcontext()

    def ping(self) -> None:
        """Raise `StoreError` unless the store answers."""
        self.cursor()

    def refuse_foreign(self) -> None:
        """Raise if the store belongs to another application. Other failures are ignored, so that intake goes on."""
        return

    def column(self, query: str, **parameters: Any) -> list[Any]:
        """Run a query, and return its first column."""
        return [row[0] for row in self.rows(query, **parameters)]

    def event_rows(self, query: str, **parameters: Any) -> list[EventRow]:
        """Run a query whose columns are those of `EventRow`."""
        return [EventRow(*row) for row in self.rows(query, **parameters)]

    def histories(self, items: Collection[str], reads: bool = False) -> dict[str, list[ItemEventRow]]:
        """The writes and ends of each item, and if asked its reads, in no order."""
        found: dict[str, list[ItemEventRow]] = {item: [] for item in items}
        for some in chunks(list(found)):
            for row in self.rows("history", items=some, reads=reads):
                item_event = ItemEventRow(*row)
                found[item_event.item].append(item_event)
        return found

    def links(self, positions: Collection[int], role: int) -> dict[int, list[LinkRow]]:
        """By event position, and sorted by item: the inputs if `role` is `READ`, otherwise the writes and ends."""
        found: dict[int, list[LinkRow]] = {position: [] for position in positions}
        for some in chunks(list(found)):
            for row in sorted(self.rows("inputs" if role == READ else "outputs", events=some), key=lambda row: row[1]):
                found[row[0]].append(LinkRow(*row))
        return found

    def components(self) -> dict[str, Component]:
        """Every component by id, with its latest name."""
        return {row[0]: Component(*row) for row in self.rows("components")}


def chunks(values: list[Value], size: int = _AT_ONCE) -> Iterator[list[Value]]:
    """The list in consecutive parts of at most `size` values."""
    return (values[start : start + size] for start in range(0, len(values), size))
