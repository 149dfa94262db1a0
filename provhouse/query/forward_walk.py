"""The walk of an impact. `traversal.py` says what it shares with that of a backtrack."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from provhouse.graph.base import Graph
from provhouse.graph.rows import EARLIEST, READ, WRITE, ItemEventRow, LinkRow
from provhouse.query.dataset_history import DatasetHistory
from provhouse.query.lane_reader import Anchor, order_of_reads
from provhouse.query.traversal import Walk
from provhouse.query.windowed_graph import WindowedGraph


class _PendingRead(NamedTuple):
    """A read that an impact walk has not reached, and the end of the window that it saw."""

    end: int
    read: ItemEventRow


class Forward(Walk):
    """The walk of an impact: from each write to the reads that saw it, and on to what those events wrote."""

    def __init__(
        self,
        graph: Graph,
        depth: int | None,
        as_of: int | None,
        limit: int,
        datasets: DatasetHistory | None = None,
        windows: WindowedGraph | None = None,
    ) -> None:
        super().__init__(graph, False, depth, as_of, limit, datasets, windows)
        self._covered: dict[tuple[str, int], int] = {}
        """By item and start of a version, the index from which it is known to be affected."""
        self._unreached_reads: dict[str, dict[int, list[_PendingRead]]] = {}
        self._followed: dict[int, list[LinkRow]] = {}
        self._whole: set[str] = set()
        """The items of which every state is affected."""

    def run(self, starts: list[str]) -> None:
        """Walk forward from every state of these items, up to `as_of`."""
        starts = [item for item in starts if self.admit(item, 0)]
        self.fetched.fetch_items(starts)
        reads = []
        for item in starts:
            self._include(item, 0, len(self.fetched.timelines[item].item_events))
            own = []
            for waiting in self._reads_of(item).values():
                own += [read for _, read in waiting]
                waiting.clear()
            reads += self._within_limit(item, own, EARLIEST, None)
            self._whole.add(item)
        self._follow(reads)

    def run_from_writes(self, writes: Mapping[str, Sequence[int]]) -> None:
        """Walk forward from single states: for each item, those that the events at these positions wrote."""
        starts = [item for item in writes if self.admit(item, 0)]
        links = [LinkRow(position, item, WRITE, 0, None) for item in starts for position in writes[item]]
        self._follow(self._spread(links))

    def _follow(self, reads: list[ItemEventRow]) -> None:
        depth = 0
        while reads:
            further: list[LinkRow] = []
            while reads:
                reads = self._spread(self._expand(reads, depth, further))
            reads = self._spread(further)
            depth = depth + 1

    def _expand(self, reads: list[ItemEventRow], depth: int, further: list[LinkRow]) -> list[LinkRow]:
        """Follow one level's reads. Writes of other items go to `further`; those of the same item add no depth, and are
        returned.
        """
        self.fetched.fetch_links(read.position for read in reads)
        same = []
        for read in reads:
            self.events[read.position] = read
            self.reads[read.position, read.item] = read.inferred
            outputs = self.fetched.links[read.position]
            links = self._datasets.outputs(read, outputs) if self._datasets else None
            is_new = links is not None or read.position not in self._followed
            if links is None:
                if is_new:
                    self._followed[read.position] = [it for it in outputs if it.role == WRITE]
                links = self._followed[read.position]
            if any(link.item != read.item for link in links):
                self.inner.add(read.item)
            for link in links if is_new else ():
                if link.item == read.item:
                    same.append(link)
                elif self.admit(link.item, depth + 1):
                    further.append(link)
        return same

    def _spread(self, writes: list[LinkRow]) -> list[ItemEventRow]:
        """The reads that saw any of these writes, and were not reached before."""
        self.fetched.fetch_items(write.item for write in writes)
        reads = []
        for write in writes:
            timeline = self.fetched.timelines[write.item]
            if self._lacks_write(timeline, write.position) or (index := timeline.index_of.get(write.position)) is None:
                continue
            if write.item in self._whole:
                self.touched[write.item].add(index)
                continue
            start, end = timeline.version_window(index)
            if self._datasets and (last := self._datasets.overwritten(timeline).get(index)) is not None:
                self._include(write.item, index, min(last, end))
                reads += self._take_reads(write.item, start, index, last)
                continue
            covered = self._covered.get((write.item, start), end)
            self._covered[write.item, start] = min(covered, index)
            self._include(write.item, index, covered)
            self.touched[write.item].add(index)
            waiting = self._reads_of(write.item).get(start, [])
            own = []
            while waiting and waiting[-1].end > index:
                own.append(waiting.pop().read)
            if index < covered:
                # A read that came before the first write is taken to have seen it.
                since = EARLIEST if index == timeline.writes[0] else timeline.item_events[index].time or EARLIEST
                until = timeline.times[end] if end < len(timeline.times) else None
                reads += self._within_limit(write.item, own, since, until)
        return reads

    def _within_limit(self, item: str, reads: list[ItemEventRow], since: int, until: Anchor) -> list[ItemEventRow]:
        """Of the reads that saw an item from one time until another, all, or the earliest that the limit allows."""
        if (item, READ) in self.shortened:
            return []
        allowed = self._allowed(item, READ, len(reads))
        if allowed < len(reads) or (item, WRITE) in self.shortened:
            reads = sorted(reads, key=order_of_reads)[:allowed]
        if (item, READ) in self.shortened:
            until = reads[-1] if reads else since
        return [] if self._lacks(self.fetched.timelines[item], since, until, of_reads=True) else reads

    def _take_reads(self, item: str, version: int, first: int, last: int) -> list[ItemEventRow]:
        """The unreached reads that saw the write at the index `first`, and not the one at `last`."""
        waiting = self._reads_of(item).get(version, [])
        start, end = (bisect_right(waiting, index, key=lambda it: it.end) for index in (first, last))
        taken = [pending.read for pending in waiting[start:end]]
        del waiting[start:end]
        return taken

    def _include(self, item: str, start: int, end: int) -> None:
        """Add to the answer what happened to an item after it was affected."""
        timeline = self.fetched.timelines[item]
        rows = timeline.item_events
        stop = min(end, timeline.until(self.as_of))
        if start >= stop or (item, WRITE) in self.shortened:
            return
        last = rows[end] if stop == end < len(rows) else self.as_of
        stop = start + self._allowed(item, WRITE, stop - start)
        if (item, WRITE) in self.shortened:
            last = rows[stop - 1]
        for index in () if self._lacks(timeline, rows[start], last) else range(start, stop):
            self.events[timeline.item_events[index].position] = timeline.item_events[index]
            self.touched[item].add(index)

    def _reads_of(self, item: str) -> dict[int, list[_PendingRead]]:
        """The item's unreached reads, grouped by the version that they saw and sorted by how much of it."""
        if item not in self._unreached_reads:
            timeline = self.fetched.timelines[item]
            waiting = defaultdict(list)
            for read in sorted(timeline.reads, key=lambda read: (read.time or 0, read.key), reverse=True):
                if self.as_of is None or read.time is None or read.time <= self.as_of:
                    window = timeline.seen_by(read, read.flags, self.as_of)
                    waiting[window[0]].append(_PendingRead(window[1], read))
                    self._note_cause(timeline, window, read)
            self._unreached_reads[item] = {
                start: sorted(reads, key=lambda it: it.end) for start, reads in waiting.items()
            }
        return self._unreached_reads[item]
