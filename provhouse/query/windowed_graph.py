"""Lets a walk pass through an item with a long history, and read only the part that it needs.

A walk cannot know that part before it gets there. So it first gets the two ends of such a history. Before it relies
on a stretch of a timeline, it asks whether that was read. If not, it leaves the item aside, the stretch is noted, and
the walk is made again once all noted stretches are fetched. The walk that notes nothing is the answer.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any, NamedTuple

from provhouse.graph.base import Graph
from provhouse.graph.dataset_flags import RENAME_OR_SUBSET
from provhouse.graph.long_histories import LongHistory
from provhouse.graph.rows import END, READ, REPLACES, SEES_ALL, ItemEventRow, LinkRow
from provhouse.graph.side_index import EVERYTHING, KeyRange
from provhouse.query.history_windows import HistoryWindows, PartialTimeline
from provhouse.query.lane_reader import Anchor, LaneReader, Stretch
from provhouse.query.timeline import OPENLINEAGE_TYPES, Timeline, is_drop

_WORTH_WALKING_AGAIN = 400
"""A history of fewer events is read whole."""
_MARGIN = 4
_FIRST_COUNT = 8
_MOST_FETCHES = 12


class _Wanted(NamedTuple):
    """A stretch to fetch: at `most` so many events of each lane, from the end at which the walk enters it."""

    stretch: Stretch
    most: int


class WindowedGraph:
    """Stands in for a `Graph` during the walks of one question, and passes on whatever it does not answer itself.

    `most` is how many events a walk takes of one item, or 0 for all. The items in `short` have few writes.
    """

    def __init__(
        self,
        graph: Graph,
        windows: HistoryWindows,
        backward: bool,
        as_of: int | None,
        most: int,
        short: Collection[str],
    ) -> None:
        self._graph = graph
        self.cheap_levels = graph.cheap_levels
        self._windows = windows
        self._backward = backward
        self._as_of = as_of
        self._most = most
        self._short = short
        self._looked_up: set[tuple[str, bool]] = set()
        self._lanes: dict[str, list[LaneReader]] = {}
        """Of each item that is being read in part."""
        self._rows: dict[str, dict[int, list[ItemEventRow]]] = {}
        self._wanted: dict[str, set[_Wanted]] = {}
        self._wanted_events: set[tuple[str, int]] = set()
        self._wanted_whole: set[str] = set()
        self._fetches: defaultdict[str, int] = defaultdict(int)
        self._names: dict[Timeline, list[str]] = {}
        # Once a walk may have to be made again, what it reads is kept.
        self._histories: dict[tuple[str, bool], list[ItemEventRow]] = {}
        self._links: dict[tuple[int, int], list[LinkRow]] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._graph, name)

    def histories(self, items: Collection[str], reads: bool = False) -> dict[str, list[ItemEventRow]]:
        """As `Graph.histories`, but of a long history only what has been fetched so far."""
        unknown = [item for item in items if (reads or item not in self._short) and item not in self._rows]
        if unknown and (new := [item for item in unknown if (item, reads) not in self._looked_up]):
            self._looked_up.update((item, reads) for item in new)
            long = self._windows.uncut(new, reads=True).values()
            if suitable := [history for history in long if _suits_windows(history, reads)]:
                self._begin(suitable)
        if not self._rows:
            return self._graph.histories(items, reads)
        missing = [item for item in items if item not in self._lanes and (item, reads) not in self._histories]
        self._histories.update(((item, reads), rows) for item, rows in self._graph.histories(missing, reads).items())
        return {
            item: self._fetched(item, reads) if item in self._lanes else list(self._histories[item, reads])
            for item in items
        }

    def links(self, positions: Collection[int], role: int) -> dict[int, list[LinkRow]]:
        """As `Graph.links`."""
        if not self._rows:
            return self._graph.links(positions, role)
        missing = [position for position in positions if (position, role) not in self._links]
        self._links.update(((position, role), links) for position, links in self._graph.links(missing, role).items())
        return {position: list(self._links[position, role]) for position in positions}

    @property
    def is_in_use(self) -> bool:
        """Whether any history is being read in part."""
        return bool(self._lanes)

    def is_partial(self, item: str) -> bool:
        """Whether only a part of the item's history was read."""
        return item in self._lanes

    def left_out(self, timeline: Timeline) -> int:
        """How many events the timeline lacks. On the way back, reads do not count."""
        count = 0
        for name in self._partial_names(timeline):
            lanes = [lane for lane in self._lanes[name] if not (self._backward and lane.role == READ)]
            scanned = {position for lane in self._lanes[name] for position in lane.positions.values()}
            singly = {row.position for row in self._fetched(name, reads=not self._backward)} - scanned
            count += sum(lane.events - len(lane.positions) for lane in lanes) - len(singly)
        return count

    def has_event(self, timeline: Timeline, position: int) -> bool:
        """Whether the timeline has the event at a position, if that is one of its own. If not, that is noted."""
        missing = [(name, position) for name in self._partial_names(timeline) if position not in self._rows[name]]
        self._wanted_events.update(missing)
        return not missing

    def has_moment(self, timeline: Timeline, first: Anchor, last: Anchor) -> bool:
        """Whether the timeline is right where a walk enters it: a stretch that is short once it is known."""
        return self._has(self._partial_names(timeline), _Wanted(Stretch(first, last), _FIRST_COUNT))

    def has_stretch(self, timeline: Timeline | str, stretch: Stretch) -> bool:
        """Whether a timeline, or the history of an item, has all the events of a stretch. If not, that is noted."""
        names = [timeline] * self.is_partial(timeline) if isinstance(timeline, str) else self._partial_names(timeline)
        return self._has(names, _Wanted(stretch, self._most + _FIRST_COUNT if self._most else EVERYTHING))

    def fetch_more(self) -> bool:
        """Fetch what the last walk lacked. False if it lacked nothing."""
        if not (self._wanted or self._wanted_events or self._wanted_whole):
            return False
        self._names.clear()
        for item in self._wanted:
            self._fetches[item] += 1
        for row in self._take_rows(self._wanted_events):
            if row.role != READ:
                self._wanted.setdefault(row.item, set()).add(_Wanted(Stretch(row, row), _FIRST_COUNT))
        for item, wanted in self._wanted.items():
            is_much = len(wanted) * _FIRST_COUNT > sum(lane.events for lane in self._lanes[item])
            if is_much or self._fetches[item] > _MOST_FETCHES:
                self._wanted_whole.add(item)
        for item in self._wanted_whole:
            del self._lanes[item]
            self._wanted.pop(item, None)
        self._fetch(self._wanted)
        self._wanted = {}
        self._wanted_events = set()
        self._wanted_whole = set()
        return True

    def _partial_names(self, timeline: Timeline) -> list[str]:
        """The items of whose histories the timeline has only a part: its own, and those of its other names."""
        if not self._lanes:
            return []
        if timeline not in self._names:
            names = {row.stored_item for row in (*timeline.item_events, *timeline.reads)}
            self._names[timeline] = sorted(names & self._lanes.keys())
            # A column begins anew at its first write after its table was dropped, which may be anywhere.
            if any(map(is_drop, timeline.item_events)) or timeline.flags & RENAME_OR_SUBSET:
                self._wanted_whole.update(self._names[timeline])
        return self._names[timeline]

    def _has(self, names: list[str], wanted: _Wanted) -> bool:
        lacking = [
            name
            for name in names
            if not all(
                lane.covers(keys, _MARGIN) for lane in self._lanes[name] if (keys := lane.keys_of(wanted.stretch))
            )
        ]
        for name in lacking:
            self._wanted.setdefault(name, set()).add(wanted)
        return not lacking

    def _begin(self, histories: list[LongHistory]) -> None:
        """Fetch both ends of each lane, and what an outcome needs."""
        whole = []
        ends = []
        for history in histories:
            lanes = [LaneReader(history.item, *each) for each in zip(history.lanes, history.series(), strict=True)]
            self._lanes[history.item] = lanes = [lane for lane in lanes if lane.events]
            self._rows[history.item] = {}
            restarts = any(lane.action and lane.action.flags & REPLACES and lane.role != READ for lane in lanes)
            for lane in lanes:
                action = lane.action
                # Such a read may have seen any write, and a version's number may be used again after any overwrite.
                is_anywhere = (
                    action and lane.role == READ and (action.flags == SEES_ALL or (action.is_timeless and restarts))
                )
                if action is None or (is_anywhere and not self._backward):
                    whole.append((lane, lane.keys))
                else:
                    ends.append(lane)
        self._names.clear()
        self._windows.scan(whole)
        cuts = [(lane, cut) for lane in ends for cut in {lane.keys.low, lane.cut(self._as_of), lane.keys.high}]
        self._windows.scan([(lane, KeyRange(lane.keys.low, cut)) for lane, cut in cuts], _FIRST_COUNT, from_end=True)
        self._windows.scan([(lane, KeyRange(cut, lane.keys.high)) for lane, cut in cuts], _MARGIN)
        self._take_scanned([history.item for history in histories])

    def _fetch(self, wanted: dict[str, set[_Wanted]]) -> None:
        scans: dict[tuple[int, bool], set[tuple[LaneReader, KeyRange]]] = {}
        for item, stretches in wanted.items():
            growth = 2 ** max(self._fetches[item] - 1, 0)
            for lane, (stretch, count) in ((lane, each) for lane in self._lanes[item] for each in stretches):
                if (keys := lane.keys_of(stretch)) and not lane.covers(keys, _MARGIN):
                    before = KeyRange(lane.keys.low, keys.low)
                    after = KeyRange(keys.high, lane.keys.high)
                    # A walk that keeps coming back to an item is reading it step by step, so it gets ever more.
                    onward = _FIRST_COUNT * growth
                    scans.setdefault((min(count * growth, EVERYTHING), self._backward), set()).add((lane, keys))
                    scans.setdefault((onward if self._backward else _MARGIN, True), set()).add((lane, before))
                    scans.setdefault((_MARGIN if self._backward else onward, False), set()).add((lane, after))
        for (count, from_end), ranges in scans.items():
            self._windows.scan(list(ranges), count, from_end)
        self._take_scanned(list(wanted))

    def _take_scanned(self, items: list[str]) -> None:
        scanned = ((item, at) for item in items for lane in self._lanes[item] for at in lane.positions.values())
        self._take_rows({(item, position) for item, position in scanned if position not in self._rows[item]})
        for item in items:
            is_numbered = any(lane.action and lane.action.is_numbered for lane in self._lanes[item])
            if is_numbered and not PartialTimeline(self._fetched(item, False), [], lambda _: 0).has_one_numbering():
                del self._lanes[item]

    def _take_rows(self, pairs: set[tuple[str, int]]) -> list[ItemEventRow]:
        for item, position in pairs:
            self._rows[item][position] = []
        rows = self._windows.rows(list(pairs))
        for row in rows:
            self._rows[row.item][row.position].append(row)
        return rows

    def _fetched(self, item: str, reads: bool) -> list[ItemEventRow]:
        return [row for rows in self._rows[item].values() for row in rows if reads or row.role != READ]


def _suits_windows(history: LongHistory, reads: bool) -> bool:
    """Drops, renames and overwritten partitions bear on events that are far from them."""
    actions = [lane.action for lane in history.lanes if lane.action]
    events = sum(lane.events for lane in history.lanes if reads or not lane.action or lane.action.role != READ)
    return events >= _WORTH_WALKING_AGAIN and not any(
        each.role != READ and (each.flags & RENAME_OR_SUBSET or (each.role == END and each.type in OPENLINEAGE_TYPES))
        for each in actions
    )
