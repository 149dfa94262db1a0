"""The walk of a backtrack. `traversal.py` says what it shares with that of an impact."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from provhouse.graph.base import Graph
from provhouse.graph.rows import DERIVES, EARLIEST, READS_ITSELF, SEES_ALL, WRITE, EventRow, ItemEventRow, LinkRow
from provhouse.query.dataset_history import DatasetHistory
from provhouse.query.lane_reader import Anchor
from provhouse.query.timeline import SEES_RESULT, Timeline, Window
from provhouse.query.traversal import Walk
from provhouse.query.versions import last_runs
from provhouse.query.windowed_graph import WindowedGraph


class _Input(NamedTuple):
    """An input of a write, which a backtrack has yet to follow."""

    write: ItemEventRow
    link: LinkRow


class Backward(Walk):
    """The walk of a backtrack: from each write to the states that its event read.

    With `latest`, of each state of a dataset it follows only the last run.
    """

    def __init__(
        self,
        graph: Graph,
        depth: int | None,
        as_of: int | None,
        limit: int,
        latest: bool = False,
        datasets: DatasetHistory | None = None,
        windows: WindowedGraph | None = None,
    ) -> None:
        super().__init__(graph, True, depth, as_of, limit, datasets, windows)
        self._latest = latest
        self.starts_at_states = False
        """Whether it began at what an event wrote, and not at all that its start items hold."""
        self._last_runs: set[tuple[str, int]] = set()
        """By item and event position, the writes that stand alone for a state of a dataset."""
        self._covered: dict[tuple[str, int], int] = {}
        """By item and start of a version, the index up to which its writes are in the answer."""
        self._passed_over: dict[tuple[str, int], list[int]] = {}
        """Those of these writes that were left out, because their partitions had been overwritten."""
        self._unfollowed: dict[int, list[LinkRow]] = {}

    def run(self, starts: list[str]) -> None:
        """Walk back from these items as they were at `as_of`."""
        starts = [item for item in starts if self.admit(item, 0)]
        self.fetched.fetch_items(starts)
        level = []
        for item in starts:
            timeline = self.fetched.timelines[item]
            window = timeline.state(timeline.until(self.as_of))
            is_written = timeline.last_write(window[1]) is not None or not timeline.writes
            if not self._lacks_end(timeline, window, self.as_of) and is_written:
                level.append((item, window))
        self._follow(level, 0)

    def run_from_writes(self, writes: Sequence[tuple[str, int]], depth: int = 1) -> None:
        """Go on, `depth` steps from the start, from items as the events at these positions left them."""
        self.starts_at_states |= depth == 0
        admitted = [(item, position) for item, position in writes if self.admit(item, depth)]
        self.fetched.fetch_items(item for item, _ in admitted)
        timelines = self.fetched.timelines
        known = [(item, position) for item, position in admitted if not self._lacks_write(timelines[item], position)]
        self._follow([(item, timelines[item].left_by(position)) for item, position in known], depth)

    def _follow(self, level: list[tuple[str, Window]], depth: int) -> None:
        while level:
            further: list[_Input] = []
            while level:
                same = self._expand(level, depth, further)
                level = self._windows(same) if same else []
            level = self._windows(further) if further else []
            depth = depth + 1

    def _expand(self, level: list[tuple[str, Window]], depth: int, further: list[_Input]) -> list[_Input]:
        """Follow one level's writes. Reads of other items go to `further`; those of the same item add no depth, and are
        returned.
        """
        writes = []
        for item, window in level:
            writes += self._cover(item, window)
        if not writes:
            return []
        self.fetched.fetch_links([write.position for write in writes])
        same = []
        for write in writes:
            if write.flags & DERIVES:
                self.inner.add(write.item)
            left: list[LinkRow] = []
            links = self._datasets.inputs(write, self.fetched.links[write.position]) if self._datasets else None
            if links is None:
                links = self._unfollowed.get(write.position, self.fetched.links[write.position])
                self._unfollowed[write.position] = left
            for link in links:
                if link.item == write.item:
                    self.reads[write.position, link.item] = link.inferred
                    # What a fork saw of its parent matters to the children alone. And a last run that added to
                    # its own dataset from others does not bring back the runs before it.
                    is_last_run = (write.item, write.position) in self._last_runs and write.flags & DERIVES
                    if write.ordinal is None and not is_last_run:
                        same.append(_Input(write, link))
                    else:
                        left.append(link)
                elif self.admit(link.item, depth + 1):
                    self.reads[write.position, link.item] = link.inferred
                    further.append(_Input(write, link))
        return same

    def _cover(self, item: str, window: Window) -> list[ItemEventRow]:
        """Add the window's writes to the answer, and return the new ones whose events read something."""
        timeline = self.fetched.timelines[item]
        if timeline.lacks_history(window):
            self.gaps.add(item)
        readers = []
        for index in self._uncovered(item, timeline, window):
            if (item_event := timeline.item_events[index]).role == WRITE:
                self.events[item_event.position] = item_event
                self.touched[item].add(index)
                if item_event.flags & (DERIVES | READS_ITSELF):
                    readers.append(item_event)
        return readers

    def _uncovered(self, item: str, timeline: Timeline, window: Window) -> Iterable[int]:
        """The indexes of the window that are to be followed and were not yet. They count as covered from now on."""
        start, end = window
        rows = timeline.item_events
        if self._latest and (last := last_runs(timeline, window, self._model_of)):
            run = rows[last[0]]
            is_final = run.kind != "exposure" and not run.failed and run.type != "dataset"
            if self._lacks(timeline, run if is_final else rows[start], rows[end - 1]):
                return []
            runs = {(item, timeline.item_events[index].position): index for index in last}
            new = [index for run, index in runs.items() if run not in self._last_runs]
            self._last_runs.update(runs)
            return new
        covered = self._covered.get((item, start), start)
        self._covered[item, start] = max(covered, end)
        overwritten = self._datasets.overwritten(timeline) if self._datasets else {}
        if not overwritten:
            first = end - self._allowed(item, WRITE, max(end - covered, 0))
            return [] if first == end or self._lacks(timeline, rows[first], rows[end - 1]) else range(first, end)
        indexes = [*self._passed_over.get((item, start), ()), *range(covered, end)]
        held = {index for index in indexes if index < end <= overwritten.get(index, end)}
        self._passed_over[item, start] = [index for index in indexes if index not in held]
        return sorted(held)

    def _model_of(self, write: ItemEventRow) -> tuple[str, ...]:
        """The tables for whose sake an exposure was written."""
        links = self._datasets.inputs(write, ()) if self._datasets else None
        return tuple(link.item for link in links) if links else (write.component,)

    def _windows(self, reads: list[_Input]) -> list[tuple[str, Window]]:
        timelines = self.fetched.timelines
        if missing := [link.item for _, link in reads if link.item not in timelines]:
            self.fetched.fetch_items(missing)
        level = []
        for event, link in reads:
            timeline = timelines[link.item]
            window = timeline.seen_by(event, link.flags, self.as_of)
            if not self._lacks_what_was_read(timeline, window, event, link.flags):
                level.append((link.item, window))
                self._note_cause(timeline, window, event)
        return level

    def _lacks_what_was_read(self, timeline: Timeline, window: Window, event: EventRow, sees: int) -> bool:
        """Whether the window that an event saw may end elsewhere in the whole timeline."""
        if not (self.windows and self.windows.is_in_use):
            return False
        if sees < 0:
            return self._lacks_write(timeline, -sees)
        has_own_write = self.windows.has_event(timeline, event.position)
        own_write = timeline.index_of.get(event.position)
        moment: Anchor
        if own_write is not None and (own_write == window[1] or sees == SEES_RESULT):
            moment = timeline.item_events[own_write]
        elif sees == SEES_ALL:
            moment = None
        elif event.time is None:
            moment = self.as_of if event.start is None else event.start
        else:
            moment = event.time if event.start is None or event.ordinal is not None else min(event.start, event.time)
        return self._lacks_end(timeline, window, moment) or not has_own_write

    def _lacks_end(self, timeline: Timeline, window: Window, moment: Anchor) -> bool:
        """Whether the timeline may lack events between the end of a window and the moment that it stands for."""
        if not (self.windows and self.windows.is_in_use):
            return False
        end = window[1]
        if not end:
            return not self.windows.has_moment(timeline, EARLIEST, moment)
        last = timeline.item_events[end - 1]
        is_later = isinstance(moment, int) and timeline.times[end - 1] > moment
        return not self.windows.has_moment(timeline, last, last if is_later else moment)
