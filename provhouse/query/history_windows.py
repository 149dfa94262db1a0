"""Reads only as much of a long history as a question needs.

The timeline of such an item then has the first and the last events of each lane (see `graph/long_histories.py`), and
those next to each moment or event that is asked about. There it gives the same answers as the whole one: the write
in force, its version, its attributes and what it changed. That is checked, by where the events that were left out
can lie, and more is read until it holds.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from provhouse.graph import long_histories
from provhouse.graph.base import Graph, chunks
from provhouse.graph.long_histories import Lane, LongHistory
from provhouse.graph.rows import BIRTH, READ, ItemEventRow
from provhouse.graph.side_index import EVERYTHING, KeyRange, SideIndex
from provhouse.ledger.ordinals import SKEW
from provhouse.query.lane_reader import Anchor, LaneReader
from provhouse.query.retention_boundary import RetentionBoundary
from provhouse.query.timeline import Timeline

_MARGIN = 3
"""A replay of attributes may start two events before the one asked about."""
_GROWTH = 4


class Gap(NamedTuple):
    """Two events of one lane, between which some were left out."""

    before: ItemEventRow
    after: ItemEventRow


class PartialTimeline(Timeline):
    """A timeline that lacks the events in its `gaps`."""

    def __init__(self, history: Iterable[ItemEventRow], gaps: list[Gap], left_out: Callable[[int | None], int]) -> None:
        super().__init__(history)
        self.gaps = gaps
        self.left_out = left_out
        """How many events up to a time it lacks."""

    def is_whole_at(self, anchor: Anchor) -> bool:
        """Whether it has every write and end from the one before the write in force up to the one after the anchor."""
        indexes = {(row.position, row.role): index for index, row in enumerate(self.item_events)}
        if isinstance(anchor, ItemEventRow):
            first = last = indexes[anchor.position, anchor.role]
        else:
            last = self.until(anchor) - 1
            first = self.last_write(last + 1) or 0
        return all(
            indexes[after.position, after.role] < first or indexes[before.position, before.role] > last
            for before, after in self.gaps
            if before.role != READ
        )

    def has_one_numbering(self) -> bool:
        """Whether no ordinal falls after a pause. A gap looks like a pause, so the order would be in doubt."""
        numbered = sorted((row.ordinal, row.time or 0) for row in self.item_events if row.ordinal is not None)
        latest = numbered[0][1] if numbered else 0
        births = {row.ordinal for row in self.item_events[:1] if row.flags & BIRTH}
        for ordinal, time in numbered:
            if latest - time >= SKEW and ordinal not in births:
                return False
            latest = max(latest, time)
        return True


class HistoryWindows:
    """Gives timelines that are right at some times or events. That of an item with a short history is whole.

    So is that of an item which retention has cut, and of one that `may_be_long` rules out.
    """

    def __init__(
        self, graph: Graph, boundary: RetentionBoundary, may_be_long: Callable[[str], bool] = lambda _: True
    ) -> None:
        self._graph = graph
        self._index = SideIndex(graph)
        self._boundary = boundary
        self._may_be_long = may_be_long

    def long(self, items: Iterable[str]) -> dict[str, LongHistory]:
        """Those of the items whose history is long."""
        candidates = list(filter(self._may_be_long, items))
        return long_histories.read(self._index, candidates) if candidates else {}

    def timelines(
        self,
        items: Collection[str],
        times: Sequence[int | None] = (None,),
        reads: bool = False,
        latest: int = 0,
        suffices: Callable[[PartialTimeline], bool] = lambda _: True,
        warn: bool = True,
    ) -> dict[str, Timeline]:
        """Each item's timeline, right at these times; `None` is the end. Warns if retention has cut any of them.

        With `reads` it has the last reads by then. It has at least the `latest` events of each lane, and more until
        it `suffices`.
        """
        if warn:
            self._boundary.check_items(items, reads)
        long = self.uncut(items, reads)
        return self._read(items, long, dict.fromkeys(long, times), reads, latest, suffices)

    def around(self, events: Mapping[str, Collection[int]]) -> dict[str, Timeline]:
        """Each item's timeline, right at its writes and ends among the events at these ledger positions."""
        self._boundary.check_items(events)
        long = self.uncut(events, reads=False)
        anchors: dict[str, list[Anchor]] = {item: [] for item in long}
        for row in self.rows([(item, position) for item in long for position in events[item]]):
            if row.role != READ:
                anchors[row.item].append(row)
        return self._read(events, long, anchors, False, 0, lambda _: True)

    def rows(self, pairs: list[tuple[str, int]]) -> list[ItemEventRow]:
        """What the event at each position did to the item that is paired with it."""
        parts = (self._graph.rows("history_at", pairs=list(map(list, some))) for some in chunks(pairs))
        return [ItemEventRow(*row) for part in parts for row in part]

    def uncut(self, items: Iterable[str], reads: bool) -> dict[str, LongHistory]:
        """Those of the items whose history is long, and has lost nothing to retention."""
        if not (long := self.long(items)):
            return long
        cut = self._boundary.check_items(long, reads, warn=False)
        return {item: history for item, history in long.items() if item not in cut}

    def _read(
        self,
        items: Collection[str],
        long: dict[str, LongHistory],
        anchors: Mapping[str, Sequence[Anchor]],
        reads: bool,
        latest: int,
        suffices: Callable[[PartialTimeline], bool],
    ) -> dict[str, Timeline]:
        if not long:
            return {item: Timeline(history) for item, history in self._graph.histories(items, reads).items()}
        found: dict[str, Timeline] = {}
        before = latest + _MARGIN
        after = 1
        while waiting := [
            history
            for item, history in long.items()
            if item not in found and _saves_work(history, reads, (len(anchors[item]) + 1) * (before + after))
        ]:
            for item, timeline in self._partial(waiting, anchors, reads, before, after).items():
                if not timeline.has_one_numbering():
                    del long[item]
                elif all(map(timeline.is_whole_at, anchors[item])) and suffices(timeline):
                    found[item] = timeline
            before *= _GROWTH
            after *= _GROWTH
        others = [item for item in items if item not in found]
        found.update((item, Timeline(history)) for item, history in self._graph.histories(others, reads).items())
        return {item: found[item] for item in items}

    def _partial(
        self,
        histories: list[LongHistory],
        anchors: Mapping[str, Sequence[Anchor]],
        reads: bool,
        before: int,
        after: int,
    ) -> dict[str, PartialTimeline]:
        """Timelines with so many events of each lane before and after each anchor. A few round trips serve all."""
        lanes = [
            LaneReader(history.item, lane, series)
            for history in histories
            for lane, series in zip(history.lanes, history.series(), strict=True)
            if _is_wanted(lane, reads)
        ]
        backward = []
        forward = []
        whole = []
        for lane in lanes:
            if lane.action is None or lane.events <= before + after:
                whole.append((lane, lane.keys))
                continue
            cuts = {lane.cut(anchor) for anchor in anchors[lane.item]}
            backward += [(lane, KeyRange(lane.keys.low, cut)) for cut in {*cuts, lane.keys.high}]
            forward += [(lane, KeyRange(cut, lane.keys.high)) for cut in {*cuts, lane.keys.low} - {lane.keys.high}]
        self.scan(backward, before, from_end=True)
        self.scan(forward, after)
        self.scan(whole)
        return self.assembled(lanes, [row for rows in anchors.values() for row in rows], reads)

    def scan(self, wanted: list[tuple[LaneReader, KeyRange]], limit: int = EVERYTHING, from_end: bool = False) -> None:
        """Let each lane take the first keys of a range, or the last."""
        ranges = [keys for _, keys in wanted]
        parts = (self._index.last if from_end else self._index.first)(ranges, limit)
        for (lane, keys), found in zip(wanted, parts, strict=True):
            if len(found) == limit:
                keys = KeyRange(min(found), keys.high) if from_end else KeyRange(keys.low, max(found) + "\x01")
            lane.take(keys, found)

    def assembled(self, lanes: list[LaneReader], also: Iterable[Anchor], reads: bool) -> dict[str, PartialTimeline]:
        """The timelines of what the lanes have taken, and of the events among `also`."""
        by_item: dict[str, list[LaneReader]] = {}
        for lane in lanes:
            by_item.setdefault(lane.item, []).append(lane)
        pairs = {(lane.item, position) for lane in lanes for position in lane.positions.values()}
        pairs.update((row.item, row.position) for row in also if isinstance(row, ItemEventRow) and row.item in by_item)
        histories: dict[str, list[ItemEventRow]] = {item: [] for item in by_item}
        for row in self.rows(list(pairs)):
            if reads or row.role != READ:
                histories[row.item].append(row)
        return {item: self._timeline(by_item[item], histories[item]) for item in by_item}

    def _timeline(self, lanes: list[LaneReader], history: list[ItemEventRow]) -> PartialTimeline:
        rows = {(row.position, row.role): row for row in history}
        thinned = [lane for lane in lanes if lane.action and lane.gaps()]

        def left_out(time: int | None) -> int:
            if time is None:
                return sum(lane.events - len(lane.positions) for lane in thinned)
            listed = sum(self._index.count_until([lane.keys.low for lane in thinned], time))
            return listed - sum(lane.time_of(key) <= time for lane in thinned for key in lane.positions)

        gaps = [
            Gap(rows[before, lane.role], rows[after, lane.role])
            for lane in thinned
            for before, after in lane.gaps()
            # Another process may have replaced one of them just now.
            if (before, lane.role) in rows and (after, lane.role) in rows
        ]
        return PartialTimeline(history, gaps, left_out)


def _is_wanted(lane: Lane, reads: bool) -> bool:
    return bool(lane.events) and (reads or lane.action is None or lane.action.role != READ)


def _saves_work(history: LongHistory, reads: bool, each_lane: int) -> bool:
    """Whether to read so many events of each lane is much less than to read all."""
    return any(lane.is_ordered and lane.events > 2 * each_lane for lane in history.lanes if _is_wanted(lane, reads))
