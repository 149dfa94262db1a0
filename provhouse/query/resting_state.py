"""Reads, for `state`, the items that were put to rest. See `graph/resting_items.py`."""

import heapq
from collections import Counter
from typing import NamedTuple

from provhouse.graph import resting_items
from provhouse.graph.base import Graph, chunks
from provhouse.graph.resting_items import HOLDERS, RESTLESS, Holder
from provhouse.graph.rows import EventFilter
from provhouse.graph.side_index import EVERYTHING, SideIndex, time_of, under


class Holding(NamedTuple):
    """How many items a component had at a time, and since when it had the oldest."""

    component: str
    items: int
    oldest: int


class RestingState:
    """The resting items at a time, by the components and pipeline of a filter.

    Most groups had wholly come to rest by then, or had not begun. Only the members of the others are read.
    """

    def __init__(self, graph: Graph, at: int, chosen: EventFilter) -> None:
        self._graph = graph
        self._index = SideIndex(graph)
        self._at = at
        self._counts = self._stored_counts()
        self._changing = resting_items.changing_at(self._index, at) if self._counts else {}
        self._members = resting_items.read_members(graph, self._changing)
        self.undecided = [member.id for member in self._members if member.born <= at < member.since]
        """The items that had been written by then, and changed later. Their timelines must be read."""
        holders = {resting_items.holder_of(key): count for key, count in self._counts.items()}
        self._of_components = self._held_by_components(list(holders), chosen)
        self._of_events = self._held_by_events(holders, chosen)
        self.holdings = [*self._of_components.values(), *self._of_events.values()]

    def first_ids(self, count: int) -> list[str]:
        """The lowest ids of the items in `holdings`, in order; with a count of 0, all."""
        count = count or EVERYTHING
        ids = [
            member.id
            for member in self._members
            if member.since <= self._at and self._changing[member.span].holder in self._of_components
        ]
        # Each of the other groups has its lowest id among them, so the first few groups have all that are wanted.
        enough = count + len(self._changing)
        lowest = self._lowest_ids(list(self._of_components), enough, self._at)
        lowest += self._lowest_ids(list(self._of_events), enough, None)
        numbers = {
            span
            for some in chunks(heapq.nsmallest(enough, lowest))
            for _, _, span, _ in self._graph.rows("marked_items", items=some, links=0)
            if span > RESTLESS
        }
        whole = numbers - self._changing.keys()
        ids += [member.id for member in resting_items.read_members(self._graph, whole, count)]
        return sorted(ids)[:count]

    def has_changed(self) -> bool:
        """Whether items have woken or come to rest since this was made."""
        return self._stored_counts() != self._counts

    def _held_by_components(self, holders: list[Holder], chosen: EventFilter) -> dict[Holder, Holding]:
        components = {
            holder: holder.component
            for holder in holders
            if holder.component is not None and chosen.pipeline in (None, holder.pipeline)
            if chosen.components is None or holder.component in chosen.components
        }
        series = [holder.by_time for holder in components]
        # The sums take in a whole group from the time when its first member came to rest.
        sums = self._index.count_until(series, self._at, is_sum=True)
        too_early = Counter(
            group.holder
            for member in self._members
            if (group := self._changing[member.span]).oldest <= self._at < member.since
        )
        first_keys = self._index.first(list(map(under, series)), 1)
        return {
            holder: Holding(components[holder], total - too_early[holder], time_of(key.removeprefix(holder.by_time)))
            for holder, total, keys in zip(components, sums, first_keys, strict=True)
            for key in keys
            if total
        }

    def _held_by_events(self, counts: dict[Holder, int], chosen: EventFilter) -> dict[Holder, Holding]:
        holders = {holder.event: holder for holder in counts if holder.event is not None}
        return {
            holders[event.position]: Holding(event.component, counts[holders[event.position]], event.time)
            for some in chunks(list(holders))
            for event in self._graph.event_rows("events_at", events=some)
            if event.time is not None and event.time <= self._at and chosen.has_labels_of(event)
        }

    def _lowest_ids(self, holders: list[Holder], limit: int, rested_by: int | None) -> list[str]:
        """The lowest id of each of the holders' first groups."""
        prefixes = [holder.by_id for holder in holders]
        found = self._index.first(list(map(under, prefixes)), limit, at_most=rested_by)
        return [key.removeprefix(prefix) for prefix, keys in zip(prefixes, found, strict=True) for key in keys]

    def _stored_counts(self) -> dict[str, int]:
        return dict(self._index.scan(under(HOLDERS)))
