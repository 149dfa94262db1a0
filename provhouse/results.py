"""The answers to queries. Field names are the keys of `--json` and of the HTTP API; times are ISO 8601."""

from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from provhouse.outcome import Outcome

if TYPE_CHECKING:
    import networkx
    import pandas


class Result(Struct, kw_only=True):
    """The base of every answer. Its attributes are the keys of its JSON."""

    warnings: list[str] = []
    """What may make this answer incomplete, such as a graph that is behind the ledger."""
    mode: str = "stored"
    """`stored`, or `live` for an answer from memory."""

    def to_dict(self) -> dict[str, Any]:
        """The answer as plain dicts and lists, with the keys that `--json` prints."""
        as_dict: dict[str, Any] = msgspec.to_builtins(self)
        return as_dict

    def to_pandas(self, table: str | None = None) -> "pandas.DataFrame":
        """The main table of the answer, or the one named, such as `edges`."""
        from provhouse.drawing.notebook import table_of

        return table_of(self, table)

    def _rows(self) -> list[dict[str, Any]]:
        return [self.to_dict()]

    def _repr_html_(self) -> str:
        from provhouse.drawing.notebook import html

        return html(self)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """A notebook saves this beside the HTML, and a whole lineage would be megabytes."""
        whole = repr(self)
        printer.text(whole if len(whole) < 2000 else f"{whole[:2000]}...")


class Change(Struct, gc=False):
    """An attribute's value before and after an event. `None` means that it was not set."""

    before: Any
    after: Any


class EventView(Struct):
    """One event in an answer: what a component did to which items, and when."""

    id: str
    """The event's key in the ledger."""
    time: str | None
    type: str
    component: str
    component_name: str
    """The name if one is known, else the id."""
    component_type: str | None
    pipeline: str | None
    failed: bool
    event_id: int | None
    """The source's own id."""
    inputs: list[str] = []
    outputs: list[str] = []
    ends: list[str] = []
    changes: dict[str, dict[str, Change]] = {}
    """By item, then by attribute."""
    uri: str | None = None
    details: str | None = None
    erased: bool = False
    component_label: str | None = None
    """Where another component has the same name: the name with its process group's path."""
    component_url: str | None = None
    """The component in NiFi's pages, where NiFi's address is known."""
    replaces: list[str] = []
    """The outputs that it overwrote, so that their earlier history does not flow into what it wrote."""


class ItemView(Struct):
    """One item in an answer, with the time and component of its last write."""

    id: str
    name: str | None = None
    kind: str | None = None
    time: str | None = None
    """Of its last write."""
    component: str | None = None
    component_name: str | None = None
    attributes: dict[str, Any] = {}
    depth: int | None = None
    """In a lineage: steps from the start."""
    location: tuple[float, float] | None = None
    outcome: Outcome | None = None
    """What became of it. Given by `find`, and by a lineage that has attributes."""


class Edge(Struct, gc=False):
    """Points the way data flowed: `read` from an item to an event, `write` from an event to an item."""

    source: str
    target: str
    kind: str
    inferred: str | None = None


class Lineage(Result):
    """The answer of `backtrack` and `impact`: items, the events between them, and the edges that join the two."""

    start: str
    direction: str
    """`backtrack` or `impact`."""
    items: list[ItemView]
    events: list[EventView]
    """Causes come before their effects."""
    edges: list[Edge]
    origins: list[str]
    """Items that came from no other; for an impact, items that led to no other."""
    gaps: list[str]
    """Items whose history is missing."""
    truncated: bool
    shortened: dict[str, int] = {}
    """Items of whose events the limit left some out, each with how many it has. A backtrack counts no reads."""

    def to_networkx(self) -> "networkx.DiGraph[str]":
        """Items and events as nodes, told apart by the attribute `node`."""
        from provhouse.drawing.notebook import digraph

        return digraph(self)

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.items))

    def _repr_html_(self) -> str:
        from provhouse.drawing.notebook import drawing

        return drawing(self)


class Item(Result):
    """The answer of `show`: one item, and a page of its `total` events."""

    id: str
    name: str | None
    kind: str | None
    attributes: dict[str, Any]
    subjects: list[str]
    location: tuple[float, float] | None
    ended: bool
    events: list[EventView]
    """The latest, oldest first."""
    total: int
    outcome: Outcome | None = None
    """What became of it. `None` if it did not exist yet."""

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.events))


class Items(Result):
    """The answer of `find`: a page of the `total` items that meet the conditions."""

    items: list[ItemView]
    total: int
    truncated: bool

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.items))


class Held(Struct):
    """How many of a state's items one component wrote last."""

    component: str
    component_name: str
    items: int
    oldest: str
    """The earliest last write among those items."""


class State(Items):
    """The answer of `state`: the items that existed `at` a time, and their counts by component."""

    at: str
    components: list[Held]


class Events(Result):
    """The answer of `events`: a page of a period's `total` events, oldest first."""

    events: list[EventView]
    total: int
    truncated: bool

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.events))


class Changed(ItemView):
    """An item as it is at the end of a diff; `after` repeats its attributes."""

    before: dict[str, Any] = {}
    after: dict[str, Any] = {}


class Departure(Struct):
    """The event after which an item was no longer held."""

    event: str
    time: str | None
    type: str
    component: str
    component_name: str
    ended: bool
    """False if the item only moved on, out of the component or pipeline that was asked about."""


class Gone(ItemView):
    """An item that is not held at the end of a diff, and how it `left`."""

    left: Departure | None = None


class Activity(Struct):
    """How many events of one type a component had."""

    component: str
    component_name: str
    type: str
    events: int
    time: str | None = None
    """The start of the hour, in volumes over time."""


class Diff(Result):
    """The answer of `diff`: a page of each kind of change, whose whole counts are in `totals`.

    A `transient` item came and left between the two times.
    """

    start: str
    end: str
    added: list[ItemView]
    removed: list[Gone]
    changed: list[Changed]
    transient: list[Gone]
    totals: dict[str, int]
    components: list[Activity]
    truncated: bool

    def _rows(self) -> list[dict[str, Any]]:
        return [{"change": name, **row} for name in self.totals for row in msgspec.to_builtins(getattr(self, name))]


class Hole(Struct):
    """A run of a source's event ids that is missing, with the times of the events on either side."""

    first: int
    last: int
    after: str | None
    before: str | None
    partition: str | None = None
    """For the offsets of a Kafka topic, where they were, as in `orders partition 0`."""


class SourceSpan(Struct):
    """The times of a source's first and last stored events, and the holes between them."""

    source: str
    first: str | None
    last: str | None
    holes: list[Hole]
    aliases: list[str] = []
    """The names that other routes gave to the same NiFi."""


class Status(Result):
    """The answer of `status`: what the warehouse holds, and where its two stores are."""

    events: int
    items: int | None
    """`None` while the graph is unreachable."""
    event_types: dict[str, int]
    graph_lag: int
    """Ledger entries that the graph has not taken yet."""
    entries: int
    quarantined: int
    first: str | None
    last: str | None
    sources: list[SourceSpan]
    ledger: str
    graph: str

    def _rows(self) -> list[dict[str, Any]]:
        return [{"type": name, "events": count} for name, count in self.event_types.items()]


class Handoff(Struct):
    """How many items passed from one component to another."""

    source: str
    target: str
    items: int


class Overview(Result):
    """The answer of `overview`: the pipelines' volumes over time, and the map of their components."""

    volumes: list[Activity]
    """Events by hour, component and type, over all history."""
    handoffs: list[Handoff]
    """Items passed between components."""
    sampled: int
    """The events that were counted, which is all of them."""
    pipelines: list[str]

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.volumes))


class Quarantined(Struct):
    """A piece of rejected input: the file, URL or route, the place in it, and why it was rejected."""

    origin: str
    place: str
    reason: str
    excerpt: str
    time: str


class Quarantine(Result):
    """The answer of `quarantine`: a page of the `total` pieces of rejected input."""

    entries: list[Quarantined]
    total: int

    def _rows(self) -> list[dict[str, Any]]:
        return list(msgspec.to_builtins(self.entries))


class Refusal(Struct):
    """Why one record was rejected and, where it is known, the `field` at fault."""

    origin: str
    place: str
    reason: str
    field: str | None = None
    index: int | None = None
    """Among the documents given to `add`."""


class Ingested(Result):
    """The answer of `ingest` and `add`: how many records were read, and what became of them."""

    read: int = 0
    stored: int = 0
    duplicates: int = 0
    rejected: int = 0
    errors: list[Refusal] = []
    """All of them for `add`; the first hundred for `ingest`."""
    counts: dict[str, int] = {}
    """What sources counted besides, such as `skipped_files` or `hidden`."""
    dry_run: bool = False


class Table(Result):
    """The answer of `cypher` or `sql`: rows of values, in the order of `columns`."""

    columns: list[str]
    rows: list[list[Any]]
    truncated: bool = False
    snapshot: str | None = None
    """On the embedded graph: when the console's copy was made."""

    def to_pandas(self, table: str | None = None) -> "pandas.DataFrame":
        """The rows as a data frame. There is only one table, so `table` is ignored."""
        import pandas

        return pandas.DataFrame(self.rows, columns=self.columns)
