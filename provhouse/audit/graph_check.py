"""Compares the graph with what the ledger says it should hold.

Events and their links are compared range by range. What belongs to an item comes from all over the ledger, so both
sides are first sorted into buckets on disk. A graph that is being written is compared as of the position it had at
the start; items, hours and components that later entries touch are left out.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from provhouse._util.times import HOUR
from provhouse.audit.disk_buckets import DiskBuckets
from provhouse.audit.index_check import IndexCheck
from provhouse.audit.ledger_check import is_well_typed
from provhouse.audit.results import Verification
from provhouse.errors import StoreError, StoreUnavailableError
from provhouse.graph.base import Graph
from provhouse.graph.batch import GraphBatch
from provhouse.graph.dump import Row, Rows
from provhouse.graph.item_lifetime import ItemLifetime
from provhouse.graph.resting_items import RESTLESS
from provhouse.graph.retention_periods import Retained, joined
from provhouse.graph.rows import NO_HOUR, Cursor
from provhouse.graph.rule_set import RuleSet
from provhouse.ledger.base import PAGE_ENTRIES, Ledger
from provhouse.ledger.corrections import corrected
from provhouse.ledger.entries import Entry
from provhouse.ledger.merge import name_rank
from provhouse.model import Component, Rule

_ENTRIES_A_BUCKET = 20_000


class GraphCheck:
    """One comparison of a graph, as of `cursor`, with the ledger. Differences are added to `found`.

    Call `compare_page` with each page of the ledger in order, then `finish`, then `close`.
    """

    def __init__(self, ledger: Ledger, graph: Graph, cursor: Cursor, found: Verification) -> None:
        self._ledger = ledger
        self._graph = graph
        self._cursor = cursor
        self._found = found
        self._dump = graph.dump()
        self._after = 0
        self._is_readable = True
        self._disk = DiskBuckets(cursor.position // _ENTRIES_A_BUCKET + 1)
        self._reader = ThreadPoolExecutor(1, "provhouse-verify")
        self._names: dict[str, Component] = {}
        self._components: set[str] = set()
        self._rules: list[Rule] = []
        self._groups: set[int] = set()
        self.retained = Retained()
        with self._reading():
            self.retained = graph.retained()
            self._rules = self._rules_at(cursor.position).complete

    def compare_page(self, page: Sequence[Entry]) -> None:
        """Compare the events of the ledger's next valid entries, and note what they say about items."""
        entries = [entry for entry in page if entry.position <= self._cursor.position]
        if entries and self._is_readable:
            with self._reading():
                self._compare_events(entries, entries[-1].position)

    def finish(self, unsettled: Callable[[], set[str]]) -> None:
        """Compare components, items, facts and hourly counts.

        `unsettled` returns the items that an erasure is still changing, whose facts are left out.
        """
        with self._reading():
            self._compare_events([], self._cursor.position)
            for words in self._dump.malformed():
                self._differs(f"it holds {words}")
            for table, rows in self._dump.tables():
                self._disk.add(f"held {table}", rows)
            components = self._dump.components()
            last = self._dump.last_position()
            for label, count in self._dump.foreign().items():
                self._found.warnings.append(
                    f"the graph's database holds nodes with the label {label} that Provhouse did not make ({count:,}); "
                    "it leaves them alone, and only Cypher of your own sees them"
                )
            begun = self._graph.begun()
            now = self._graph.cursor()
            if now.position < self._cursor.position:
                self._found.add("graph", "the graph was cleared during the check; verify it again")
                return
            if last is not None and not (isinstance(last, int) and last <= now.position):
                self._differs(f"it holds an event at position {last!r}, past the {now.position} entries it has taken")
            self._compare_components(components, self._note_concurrent_writes(max(now.position, begun)))
            erasing = unsettled()
            changing = self._changing_rules()
            for bucket in range(self._disk.buckets):
                busy = {key for (key,) in self._disk.rows("busy", bucket)}
                self._compare_items(bucket, busy)
                self._compare_facts(bucket, busy | erasing, changing)
                self._compare_addresses(bucket, busy | erasing)
                self._compare_volumes(bucket, busy)
            if not self._found.problems:
                self._compare_side_index(now, bool(erasing))

    def close(self) -> None:
        """Stop the reading thread and delete the temporary file."""
        self._reader.shutdown()
        self._disk.close()

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except StoreUnavailableError:
            raise
        except (StoreError, TypeError, ValueError, OverflowError) as error:
            self._is_readable = False
            self._found.add("graph", f"the graph cannot be compared with the ledger: {error}")

    def _differs(self, words: str, position: int | None = None) -> None:
        self._found.add("graph", f"the graph differs from the ledger: {words}", position)

    def _rules_at(self, position: int) -> RuleSet:
        entries = (entry for entry in self._ledger.with_prefix("rule:") if entry.position <= position)
        return RuleSet(self._graph.rules(), self._ledger.id, _valid(entries))

    def _changing_rules(self) -> set[Rule]:
        """The rules that the graph may be taking up or giving up during the check."""
        latest = self._rules_at(self._ledger.size())
        withdrawn = (
            each.open_structure().withdrawn for each in latest.entries if each.position > self._cursor.position
        )
        return {*filter(None, withdrawn), *set(latest.in_force).difference(self._rules)}

    def _compare_events(self, entries: list[Entry], until: int) -> None:
        after = self._after
        self._after = until
        reading = self._reader.submit(self._dump.events, after, until)
        # A component that was renamed has several entries too, but only an event's are taken with its first.
        parts = [entry for entry in _valid(self._ledger.supplements_in_range(after, until)) if entry.is_event]
        own = [entry for entry in entries if not (entry.of and entry.is_event)]
        batch = GraphBatch(self._cursor, self._cursor, self._rules)
        taken_parts = [entry for entry in parts if entry.position <= self._cursor.position]
        batch.add(corrected(self._ledger, own + taken_parts))
        self._expect(batch)
        added_to = {entry.of for entry in parts}
        firsts = [entry for entry in own if entry.position in added_to and entry.is_event] if parts else []
        self._components.update(
            batch.components(), (each.event().component for each in corrected(self._ledger, firsts + parts))
        )
        events = [
            (at, key, e.operation, e.component, e.time, e.start, e.pipeline, e.failed, e.ordinal, e.session)
            for at, key, e in batch.events
        ]
        held_events, held_links = reading.result()
        differing = _differing_keys(events, held_events)
        if _differing_keys(batch.links, held_links):
            differing |= _differing_keys(list({link[:3]: link for link in reversed(batch.links)}.values()), held_links)
        if differing:
            taken = range(self._cursor.position + 1, self._graph.cursor().position + 1)
            differing -= {
                entry.of for entry in _valid(self._ledger.supplements_in_range(after, until)) if entry.position in taken
            }
            differing -= self._dropped_by_retention(
                batch, {row[0] for row in (*held_events, *held_links) if isinstance(row[0], int)}
            )
        keys = {at: key for at, key, _ in batch.events} if differing else {}
        for at in sorted(differing):
            words = f"the event {keys[at]} is changed or missing" if at in keys else "it holds an event of its own"
            self._differs(f"{words}, at position {at}", at if isinstance(at, int) else None)

    def _dropped_by_retention(self, batch: GraphBatch, held: set[int]) -> set[int]:
        """The events that retention took away. A period may be dropped or loaded while it is being compared."""
        retained = self.retained = Retained(joined(self.retained.missing + self._graph.retained().missing))
        timed = ((at, event.time) for at, _, event in batch.events if at not in held and event.time is not None)
        return {at for at, time in timed if retained.lacks(time, time)}

    def _expect(self, batch: GraphBatch) -> None:
        self._disk.add("items", batch.items.items())
        self._disk.add("facts", [(item, "attribute", key, value) for value, key, item in batch.attributes])
        self._disk.add("facts", [(item, "subject", subject, None) for subject, item in batch.about])
        self._disk.add("facts", [(item, "place", float(lat), float(lon)) for lat, lon, item in batch.places])
        self._disk.add("addresses", [(row.item, *row) for row in batch.addresses()])
        self._disk.add("volumes", [(*cell, count) for cell, count in batch.volumes.items()])
        for id, named in batch.names.items():
            self._names[id] = max(named, self._names.get(id, named), key=name_rank)

    def _note_concurrent_writes(self, until: int) -> set[str]:
        """Notes the items and hours of the entries that the graph took meanwhile, and returns their components."""
        components = set[str]()
        after = self._cursor.position
        while after < until and (page := self._ledger.page(after, min(until, after + PAGE_ENTRIES))):
            added_to = {entry.of for entry in _valid(page) if entry.of}
            for entries in (_valid(page), _valid(self._ledger.entries_for_events(added_to))):
                batch = GraphBatch(self._cursor, self._cursor)
                entries = corrected(self._ledger, entries)
                batch.add(entries)
                events = [entry.event() for entry in entries if entry.is_event]
                hours = {NO_HOUR if event.time is None else event.time - event.time % HOUR for event in events}
                self._disk.add(
                    "busy", [(key,) for key in (*batch.items, *hours, *(row.item for row in batch.other_names))]
                )
                components.update(batch.names, (event.component for event in events))
            after = page[-1].position
        return components

    def _compare_components(self, held: Rows, busy: set[str]) -> None:
        expected: dict[str, Row] = {id: (id, None, None, None, 0) for id in self._components}
        for id, named in self._names.items():
            expected[id] = (id, named.name, named.type, named.group, named.seen)
        # One that only an earlier part of an event names may be absent. An event shows the loss of any other.
        present = {row[0] for row in held} | self._names.keys()
        for id in _differing_keys([row for id, row in expected.items() if id in present], held) - busy:
            self._differs(f"the component {id!r}")

    def _compare_items(self, bucket: int, busy: set[Any]) -> None:
        lifetimes: dict[str, ItemLifetime] = {}
        for id, lifetime in self._disk.rows("items", bucket, tuple[str, ItemLifetime]):
            if (first := lifetimes.setdefault(id, lifetime)) is not lifetime:
                first.merge(lifetime)
        held = self._disk.rows("held items", bucket, Row)
        spans = {id: it.span() for id, it in lifetimes.items()}
        for id, *_, span in held:
            is_unended = isinstance(id, str) and spans.get(id) == 0 and lifetimes[id].born is not None
            if is_unended and type(span) is int and span >= RESTLESS:
                spans[id] = span
                if span != RESTLESS and id not in busy:
                    self._groups.add(span)
        expected = [
            (id, it.kind, it.born, it.written, it.ended, it.last_ordinal, spans[id]) for id, it in lifetimes.items()
        ]
        for id in sorted(_differing_keys(expected, held) - busy, key=str):
            self._differs(
                f"the item {id!r} is changed or missing" if id in lifetimes else f"it holds its own item {id!r}"
            )

    def _compare_side_index(self, dumped_at: Cursor, is_erasing: bool) -> None:
        """It is compared as it is now, so only while the graph stands still."""
        differences = IndexCheck(self._ledger, self._graph).differences(self._groups)
        if differences is None or (differences and (is_erasing or self._graph.cursor() != dumped_at)):
            self._found.warnings.append("the graph's side index changed during the check, and was not compared")
            return
        for words in differences:
            self._differs(words)

    def _compare_facts(self, bucket: int, busy: set[Any], changing: set[Rule]) -> None:
        """A rule is applied to history, or taken out of it, while the graph's position stands still."""
        expected = set(self._disk.rows("facts", bucket, Row))
        held = self._disk.rows("held facts", bucket, Row)
        for rule in changing:
            kind = ("subject",) if rule.kind == "subject" else ("attribute", rule.attribute)
            if rule in self._rules:
                expected = {fact for fact in expected if fact[1 : 1 + len(kind)] != kind}
            held = [fact for fact in held if fact in expected or fact[1 : 1 + len(kind)] != kind]
        for id in sorted(_differing_keys(list(expected), held) - busy, key=str):
            self._differs(f"the attributes, subjects, places or relationships of the item {id!r}")

    def _compare_addresses(self, bucket: int, busy: set[Any]) -> None:
        expected = list(set(self._disk.rows("addresses", bucket, Row)))
        for id in sorted(_differing_keys(expected, self._disk.rows("held addresses", bucket, Row)) - busy, key=str):
            self._differs(f"the transfers or other names of the item {id!r}")

    def _compare_volumes(self, bucket: int, busy: set[Any]) -> None:
        counts: Counter[Row] = Counter()
        for *cell, count in self._disk.rows("volumes", bucket):
            counts[tuple(cell)] += count
        expected = [(*cell, count) for cell, count in counts.items()]
        for hour in _differing_keys(expected, self._disk.rows("held volumes", bucket, Row)) - busy:
            self._differs(f"the count of events in the hour that starts at {hour!r} microseconds")


def _differing_keys(expected: Rows, held: Rows) -> set[Any]:
    """The first values of the rows that the two do not have equally often."""
    if expected == held:
        return set()
    with suppress(TypeError):
        if len(expected) == len(held) == len(rows := set(expected)):
            rows.difference_update(held)
            if not rows:
                return set()
    ours, theirs = (Counter(map(_hashable, each)) for each in (expected, held))
    return {row[0] for row in (ours - theirs) + (theirs - ours)}


def _hashable(row: Row) -> Row:
    return tuple([value if value is None or isinstance(value, str | int | float) else repr(value) for value in row])


def _valid(entries: Iterable[Entry]) -> list[Entry]:
    """Keep the entries that match their hashes and can be decoded. `LedgerCheck` reports the others."""
    sound = []
    for entry in entries:
        with suppress(StoreError):
            if is_well_typed(entry) and entry.leaf == entry.expected_leaf():
                entry.open_contents()
                entry.event() if entry.is_event else entry.open_structure()
                sound.append(entry)
    return sound
