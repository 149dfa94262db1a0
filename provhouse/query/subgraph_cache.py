"""The part of the graph that one walk has fetched."""

from collections.abc import Collection, Iterable
from itertools import filterfalse

from provhouse.graph.base import Graph
from provhouse.graph.rows import DERIVES, READ, READS_ITSELF, WRITE, LinkRow
from provhouse.query.attribute_replay import FIRST_RESOLVED
from provhouse.query.dataset_history import DatasetHistory
from provhouse.query.timeline import Timeline

_NARROW = 50
"""A level with fewer items costs more in its round trips than in its rows."""


class SubgraphCache:
    """The timelines and links that a walk in one direction needs, each fetched once."""

    def __init__(self, graph: Graph, backward: bool, datasets: DatasetHistory | None = None) -> None:
        self._datasets = datasets
        self._graph = graph
        self._backward = backward
        self.timelines: dict[str, Timeline] = {}
        self.links: dict[int, list[LinkRow]] = {}
        """By event position: its inputs on the way back, its outputs on the way forward."""
        self._levels = 0
        self._look_ahead = 200

    def fetch_items(self, items: Iterable[str]) -> None:
        """Load these items' timelines. In a deep, narrow walk also load those ahead, to save round trips."""
        missing = list(filterfalse(self.timelines.__contains__, dict.fromkeys(items)))
        if not missing:
            return
        self._levels += 1
        if self._levels <= self._graph.cheap_levels or len(missing) >= _NARROW:
            self._load(missing)
            return
        # Doubling keeps what is fetched in vain in proportion to what the walk has used.
        self._look_ahead = min(self._look_ahead * 2, max(400, 4 * len(self.timelines)))
        nearby = self._graph.column("backtrack" if self._backward else "impact", items=missing, limit=self._look_ahead)
        missing = [item for item in dict.fromkeys([*missing, *nearby]) if item not in self.timelines]
        self._load(missing)
        self.fetch_links([position for item in missing for position in self._linked(self.timelines[item])])

    def fetch_links(self, positions: Iterable[int]) -> None:
        """Load the links of the events at these ledger positions."""
        if missing := set(positions).difference(self.links):
            self.links.update(self._graph.links(missing, READ if self._backward else WRITE))

    def _load(self, items: Collection[str]) -> None:
        histories = (self._datasets or self._graph).histories(items, reads=not self._backward)
        for item, history in histories.items():
            self.timelines[item] = Timeline(history)

    def _linked(self, timeline: Timeline) -> list[int]:
        """The events whose links to fetch ahead. None for a long history, of which a walk may need little."""
        if self._backward:
            positions = [
                item_event.position
                for item_event in timeline.item_events
                if item_event.flags & (DERIVES | READS_ITSELF)
            ]
        else:
            positions = [item_event.position for item_event in timeline.reads]
        # The links of a frame's row are worked out from the arrays of its run, which is too dear to do in vain.
        return [each for each in positions if each < FIRST_RESOLVED] if len(positions) < _NARROW else []
