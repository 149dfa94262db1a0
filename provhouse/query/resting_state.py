"""Reads, for `state`, the items that were put to rest. See `graph/resting_items.py`."""

import heapq
from collections import Counter, defaultdict
from typing import NamedTuple

from provhouse.graph import resting_items
from provhouse.graph.base import Graph, chunks
from provhouse.graph.resting_items import HOLDERS, RESTLESS, Group, Holder
from provhouse.graph.rows import EARLIEST, EventFilter, EventRow
from provhouse.graph.side_index import EVERYTHING, KeyRange, SideIndex, time_of, time_text, under


class Holding(NamedTuple):
    """How many items a component had at a time, and since when it had the oldest."""

    component: str
    items: int
    oldest: int


class RestingState:
    """The resting items at a time, by the components and pipeline of a filter.

    Retention has taken the events up to `edge`. Most groups came to rest wholly between the two times, and are only
    counted; or wholly outside, and are passed over. The members of the others are read.
    """

    def __init__(self, graph: Graph, edge: int, at: int, chosen: EventFilter) -> None:
        self._graph = graph
        self._index = SideIndex(graph)
        self._edge = edge
        self._at = at
        self._counts = self._stored_counts()
        self._opened: dict[int, Group] = {}
        for time in {at, edge} - {EARLIEST} if self._counts else ():
            self._opened |= resting_items.changing_at(self._index, time)
        members = [member for member in resting_items.read_members(graph, self._opened) if member.born <= at]
        self._decided = [member for member in members if edge < member.born and member.since <= at]
        self.undecided = [member.id for member in members if member.born <= edge or at < member.since]
        """The items that had been written by then, and changed later or may be cut. Their timelines must be read."""
        holders = {resting_items.holder_of(key): count for key, count in self._counts.items()}
        self._of_components = self._held_by_components(list(holders), chosen)
        self._of_events = self._held_by_events(holders, chosen)
        self.holdings = [*self._of_components.values(), *self._of_events.values()]
        self.reaches_edge = edge != EARLIEST and self._has_lost(list(holders))
        """Whether retention has taken the events of some that may have been held then."""

    def first_ids(self, count: int) -> list[str]:
        """The lowest ids of the items in `holdings`, in order; with a count of 0, all."""
        count = count or EVERYTHING
        ids = [member.id for member in self._decided if self._opened[member.span].holder in self._of_components]
        # Each of the other groups has its lowest id among them, so the first few groups have all that are wanted.
        enough = count + len(self._opened)
        lowest = self._lowest_ids(list(self._of_components), enough, self._edge, self._at)
        lowest += self._lowest_ids(list(self._of_events), enough, None, None)
        numbers = {
            span
            for some in chunks(heapq.nsmallest(enough, lowest))
            for _, _, span, _ in self._graph.rows("marked_items", items=some, links=0)
            if span > RESTLESS and span not in self._opened
        }
        ids += [member.id for member in resting_items.read_members(self._graph, numbers, count)]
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
        counts, times = self._of_whole_groups(list(components))
        for member in self._decided:
            holder = self._opened[member.span].holder
            counts[holder] += 1
            times[holder].append(member.since)
        return {each: Holding(components[each], counts[each], min(times[each])) for each in components if times[each]}

    def _of_whole_groups(self, holders: list[Holder]) -> tuple[Counter[Holder], defaultdict[Holder, list[int]]]:
        """Of the groups that count and were not opened: each holder's items, and the `oldest` of its first few."""
        counts: Counter[Holder] = Counter()
        times = defaultdict[Holder, list[int]](list)
        if self._at <= self._edge:
            return counts, times
        series = [holder.by_time for holder in holders]
        counts.update(dict(zip(holders, self._index.count_until(series, self._at, is_sum=True), strict=True)))
        if self._edge != EARLIEST:
            counts.subtract(dict(zip(holders, self._index.count_until(series, self._edge, is_sum=True), strict=True)))
        opened = [group for group in self._opened.values() if self._edge < group.oldest <= self._at]
        for group in opened:
            counts[group.holder] -= group.items
        ranges = [KeyRange(each + time_text(self._edge + 1), each + time_text(self._at + 1)) for each in series]
        enough = 1 + max(Counter(group.holder for group in opened).values(), default=0)
        for holder, keys in zip(holders, self._index.first(ranges, enough), strict=True):
            whole = (key for key in keys if resting_items.number_of(key) not in self._opened)
            times[holder] = [time_of(key.removeprefix(holder.by_time)) for key in whole]
        return counts, times

    def _has_lost(self, holders: list[Holder]) -> bool:
        end = time_text(min(self._edge, self._at) + 1)
        ranges = [KeyRange(each.by_time, each.by_time + end) for each in holders if each.event is None]
        events = [each.event for each in holders if each.event is not None]
        return any(self._index.first(ranges, 1)) or len(self._events(events)) < len(events)

    def _events(self, positions: list[int]) -> list[EventRow]:
        return [event for some in chunks(positions) for event in self._graph.event_rows("events_at", events=some)]

    def _held_by_events(self, counts: dict[Holder, int], chosen: EventFilter) -> dict[Holder, Holding]:
        holders = {holder.event: holder for holder in counts if holder.event is not None}
        return {
            holders[event.position]: Holding(event.component, counts[holders[event.position]], event.time)
            for event in self._events(list(holders))
            if event.time is not None and event.time <= self._at and chosen.has_labels_of(event)
        }

    def _lowest_ids(self, holders: list[Holder], limit: int, above: int | None, at_most: int | None) -> list[str]:
        """The lowest id of each of the holders' first groups whose `oldest` is within the bounds."""
        prefixes = [holder.by_id for holder in holders]
        found = self._index.first(list(map(under, prefixes)), limit, at_most, above)
        return [key.removeprefix(prefix) for prefix, keys in zip(prefixes, found, strict=True) for key in keys]

    def _stored_counts(self) -> dict[str, int]:
        return dict(self._index.scan(under(HOLDERS)))
