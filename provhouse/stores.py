"""The open stores of one warehouse. The packages below the facade take this, and never a `Warehouse`."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import NamedTuple, Self, cast

from provhouse import attribute_rules
from provhouse._util import import_marker
from provhouse.columns.store import Columns
from provhouse.errors import StoreError
from provhouse.graph import open_graph
from provhouse.graph.base import Graph
from provhouse.graph.projector import CANNOT_ADVANCE, Projector
from provhouse.graph.retention_periods import Retained
from provhouse.graph.rows import Head
from provhouse.intake.writer import Writer
from provhouse.ledger import erasure_jobs, open_ledger
from provhouse.ledger.base import Header, Ledger
from provhouse.nifi_options import NifiOptions
from provhouse.query import link_rules, settling, status
from provhouse.query.ancestry_cache import AncestryCache
from provhouse.query.context import QueryContext
from provhouse.query.frames.resolver import resolve_rows, row_names
from provhouse.query.shared_facts import SharedFacts
from provhouse.results import Lineage, Status
from provhouse.settings import Settings

OnCount = Callable[[int, int], None] | None
"""A progress callback, given the work done and the work in all."""

A_LITTLE_BEHIND = 50_000
"""A query first catches up a graph that lacks at most this many entries."""


class _Seen(NamedTuple):
    """The stores as a question found them. `head` is `None` unless the graph had all of the ledger."""

    head: Head | None
    size: int
    position: int
    facts: SharedFacts


class Stores:
    """A ledger and a graph, with the writer that appends to the one and the projector that feeds the other.

    Each store is reached when it is first needed. `opened` gives stores that are open already, in place of those
    that the settings name. `owner` is what plug-ins are called with: the `Warehouse` that holds this object.
    """

    def __init__(self, settings: Settings, opened: tuple[Ledger, Graph] | None = None, owner: object = None) -> None:
        self.settings = settings
        self.owner = owner
        self.ledger = opened[0] if opened else open_ledger(settings)
        self.graph = opened[1] if opened else open_graph(settings)
        self.projector = Projector(self.ledger, self.graph, attribute_rules.for_graph(settings))
        self.projector.when_idle = partial(settling.settle, self.graph)
        self.writer = Writer(settings, self.projector, keeps_files=opened is None)
        self.columns = Columns(settings, self.ledger, self.graph)
        self._erasures = erasure_jobs.Watch(self.ledger)
        self._rules = attribute_rules.configured(settings)
        self._seen: _Seen | None = None
        self._link_rules = link_rules.configured(settings)
        self._row_names: tuple[int, frozenset[str]] = (0, frozenset())
        """The names of pandas rows, as of a position of the graph."""
        self._closed = False

    @cached_property
    def nifi_options(self) -> NifiOptions:
        """The settings under `[nifi]`."""
        return self.settings.section("nifi", NifiOptions)

    def context(self) -> QueryContext:
        """For one question: catches up a graph that is a little behind, and otherwise notes how far it is.

        While the stores do not change, this reads each of them once.
        """
        size, header = self.ledger.confirmed_size()
        head = self.graph.head()
        seen = self._seen_at(size)
        warnings: list[str] = []
        if not (seen and seen.head == head):
            seen = self._seen = self._look_again(head, warnings)
        return self._context(seen, header, warnings)

    def with_ancestry(self, items: Sequence[str], backtrack: Callable[[QueryContext], Lineage]) -> Lineage:
        """Answer a backtrack in a `context` whose graph fetches ahead.

        While the stores do not change, the first read of the graph already brings the ancestors of these items.
        """
        all_receipts = bool(self._link_rules.prefixes)
        with self.ledger.snapshot():
            size, header = self.ledger.confirmed_size()
            if seen := self._seen_at(size):
                with self.graph.snapshot():
                    ancestry = AncestryCache(self.graph, all_receipts)
                    if ancestry.start_with_head(items) == seen.head:
                        return backtrack(self._context(seen, header, [], ancestry))
        warnings: list[str] = []
        seen = self._seen = self._look_again(self.graph.head(), warnings)
        return backtrack(self._context(seen, header, warnings, AncestryCache(self.graph, all_receipts)))

    def _seen_at(self, size: int) -> _Seen | None:
        """What the last question found, if it holds for a ledger of this size as long as the graph has that head."""
        seen = self._seen
        return seen if seen and seen.head and seen.size == size and seen.facts.is_fresh else None

    def _context(
        self, seen: _Seen, header: Header, warnings: list[str], ancestry: AncestryCache | None = None
    ) -> QueryContext:
        if header.is_unfinished:
            warnings.append("the ledger is incomplete: a restore or migrate into it has not finished")
        warnings += self._erasures.warnings(seen.size)
        context = QueryContext(
            self.ledger,
            self.graph,
            self.settings.zone,
            seen.position,
            warnings,
            self._rules.labels,
            seen.facts,
            self._rules.outcomes,
        )
        context.link_rules = self._link_rules
        if ancestry:
            context.ancestry = ancestry
            context.graph = cast(Graph, ancestry)
        return resolve_rows(context, self._row_names[1], lambda: self.projector.rules(seen.position))

    def _look_again(self, head: Head | None, warnings: list[str]) -> _Seen:
        # In this order: the graph never passes the ledger, but both may grow between the two reads.
        position = self.projector.cursor().position
        size = self.ledger.size()
        if position > size:
            raise StoreError("the graph is ahead of the ledger; run `provhouse verify`, then `provhouse rebuild`")
        if position < size:
            behind = f"the graph is {size - position:,} entries behind the ledger"
            if import_marker.is_running(self.settings.home):
                warnings.append(f"{behind}, while an import runs")
            elif size - position > A_LITTLE_BEHIND:
                warnings.append(f"{behind}; `provhouse rebuild --resume` catches it up")
                self.writer.background_projector.want(size)
            else:
                try:
                    self.projector.catch_up(size)
                    position = size
                except StoreError as error:
                    # This raises if the graph is down. One that is only stuck still has the older history.
                    position = self.projector.cursor().position
                    warnings.append(f"{CANNOT_ADVANCE}, and lacks the latest {size - position:,} entries: {error}")
        self.projector.apply_rules(position)
        if self._row_names[0] != position:
            self._row_names = position, row_names(self.graph)
        # The flow's history is slow to read, and holds for as long as the ledger does not grow.
        flow = self._seen.facts.flow if self._seen and self._seen.size == size else None
        retained = Retained.parse(head.retained) if head else None
        facts = SharedFacts(self.ledger, self.graph, self.nifi_options, flow, retained)
        return _Seen(head if head and head.cursor.position == size else None, size, position, facts)

    def status(self) -> Status:
        """What the stores hold. A graph that is down or stuck gives a warning; only a ledger that is down raises."""
        self.writer.save_coverage()
        self.ledger.ping()
        try:
            warnings = self._graph_warnings()
        except StoreError as error:
            warnings = [str(error)]
        return status.status(self.projector, self.settings.zone, warnings)

    def _graph_warnings(self) -> list[str]:
        context = self.context()
        is_far_behind = self.ledger.size() - context.position > A_LITTLE_BEHIND
        if is_far_behind and not import_marker.is_running(self.settings.home):
            # Only an attempt tells a graph that is far behind from one that is stuck.
            try:
                self.projector.step(self.ledger.size())
            except StoreError as error:
                return [f"{CANNOT_ADVANCE}: {error}"]
        return context.warnings

    def refuse_foreign_graph(self) -> None:
        """Before long work: raise `StoreError` if the graph's database is another application's."""
        self.graph.refuse_foreign()

    def catch_up(self, on_progress: OnCount = None) -> None:
        """Bring the graph up to the ledger, however far behind it is."""
        self.projector.catch_up(None, on_progress)
        self.projector.apply_rules(self.projector.cursor().position)

    def close(self) -> None:
        """Let the graph take what this process wrote, then release both stores. Closing twice is harmless."""
        if self._closed:
            return
        self._closed = True
        self.writer.background_projector.close()
        with suppress(StoreError):
            self.writer.save_coverage()
            if self.writer.written and not self.writer.background_projector.error:
                self.projector.catch_up(self.writer.written)
                status.note_counts(self.projector)
        self.ledger.close()
        self.graph.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
