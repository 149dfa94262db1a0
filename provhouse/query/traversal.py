"""What backtrack and impact share: both are breadth-first walks that respect time.

An item may be written many times, so a path in the graph does not prove influence: a write affects a read only if it
lies in the window of the item's timeline that the read saw (`Timeline.seen_by`). The walks therefore visit windows, not
items.

Invariant: within one version of an item, a backtrack has covered a prefix and an impact a suffix. One index for each
version records how far, and only moves one way. So each write and each read is handled once, and cycles end.

A timeline may hold only a part of a long history. The walks go on only from where `WindowedGraph` says it is whole.
"""

from collections import defaultdict

from provhouse.graph.base import Graph
from provhouse.graph.rows import EventRow
from provhouse.query.dataset_history import DatasetHistory
from provhouse.query.lane_reader import Anchor, Stretch
from provhouse.query.subgraph_cache import SubgraphCache
from provhouse.query.timeline import Timeline, Window
from provhouse.query.windowed_graph import WindowedGraph

_MORE_EVENTS = 200


def most_events(limit: int) -> int:
    """How many writes of one item a walk with this limit takes, and how many reads; 0 for all."""
    return limit and limit + _MORE_EVENTS


class Walk:
    """What a walk has reached. `depth` and `limit` (items; 0 for no limit) cut it short, and set `truncated`.

    Without `datasets` it takes every output of an event to come from every input, and knows nothing of partitions.
    `windows` must be given if `graph` reads through it.
    """

    def __init__(
        self,
        graph: Graph,
        backward: bool,
        depth: int | None,
        as_of: int | None,
        limit: int,
        datasets: DatasetHistory | None,
        windows: WindowedGraph | None,
    ) -> None:
        self.windows = windows
        self.fetched = SubgraphCache(graph, backward, datasets)
        self._datasets = datasets
        self.depth = depth
        self.as_of = as_of
        self.limit = limit
        self.items: dict[str, int] = {}
        """Each item reached, with its distance from the start."""
        self.events: dict[int, EventRow] = {}
        self.touched: defaultdict[str, set[int]] = defaultdict(set)
        """The indexes of each item's timeline that belong to the answer."""
        self.reads: dict[tuple[int, str], str | None] = {}
        """The reads followed, by event position and item, each with how it was inferred if it was."""
        self.inferred_writes: dict[tuple[int, str], str] = {}
        """By event position and item, the sends that are taken to have filled an input such as a folder, and how."""
        self.causes: defaultdict[int, list[int]] = defaultdict(list)
        """For each event position, those of the events that must be listed before it."""
        self.gaps: set[str] = set()
        """Items whose earlier history is missing."""
        self.inner: set[str] = set()
        """Items from which the lineage goes on to another."""
        self.truncated = False
        self.shortened: set[tuple[str, int]] = set()
        """Items, each with `WRITE` or `READ`, that had more such events than the limit allows."""
        self._taken: defaultdict[tuple[str, int], int] = defaultdict(int)

    def admit(self, item: str, depth: int) -> bool:
        """Add an item to the answer, unless the depth or the limit forbids it."""
        too_deep = self.depth is not None and depth > self.depth
        if too_deep or (item not in self.items and 0 < self.limit <= len(self.items)):
            self.truncated = True
            return False
        self.items.setdefault(item, depth)
        return True

    def _allowed(self, item: str, role: int, count: int) -> int:
        """How many of so many more writes, or reads, of an item the limit allows."""
        if not self.limit:
            return count
        allowed = min(count, most_events(self.limit) - self._taken[item, role])
        self._taken[item, role] += allowed
        if allowed < count:
            self.truncated = True
            self.shortened.add((item, role))
        return allowed

    def _lacks(self, timeline: Timeline, first: Anchor, last: Anchor, of_reads: bool = False) -> bool:
        """Whether the timeline may lack events of a stretch."""
        if not (self.windows and self.windows.is_in_use):
            return False
        return not self.windows.has_stretch(timeline, Stretch(first, last, of_reads, self.as_of if of_reads else None))

    def _lacks_write(self, timeline: Timeline, position: int) -> bool:
        """Whether the timeline may lack the write of the event at a position, or the events next to it."""
        if not (self.windows and self.windows.is_in_use):
            return False
        if (index := timeline.index_of.get(position)) is None:
            return not self.windows.has_event(timeline, position)
        return not self.windows.has_moment(timeline, timeline.item_events[index], timeline.item_events[index])

    def _note_cause(self, timeline: Timeline, window: Window, reader: EventRow) -> None:
        last = timeline.last_write(window[1])
        if last is not None and last < timeline.index_of.get(reader.position, len(timeline.item_events)):
            self.causes[reader.position].append(timeline.item_events[last].position)
