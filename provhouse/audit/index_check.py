"""Compares the graph's side index with what the graph's events and the ledger say it should hold."""

from collections import Counter
from collections.abc import Iterator
from datetime import UTC
from itertools import islice

from provhouse.graph import index_upkeep, long_histories, part_summaries, resting_items
from provhouse.graph.base import Graph
from provhouse.graph.long_histories import HEADS
from provhouse.graph.part_summaries import SUMMARIES
from provhouse.graph.projector import Projector
from provhouse.graph.resting_items import GROUPS, Group
from provhouse.graph.side_index import IndexEdit, SideIndex, under
from provhouse.ledger.base import Ledger
from provhouse.ledger.corrections import corrected
from provhouse.query import settling
from provhouse.query.history_windows import HistoryWindows
from provhouse.query.retention_boundary import RetentionBoundary

_GROUPS_AT_ONCE = 40


class IndexCheck:
    """One comparison. The graph's own events are taken as they are, since `GraphCheck` compares those."""

    def __init__(self, ledger: Ledger, graph: Graph) -> None:
        self._ledger = ledger
        self._graph = graph
        self._index = SideIndex(graph)
        self._head = graph.head()
        self._position = graph.cursor().position
        self._keys = self._count_keys()
        self._explained = 0
        retained = graph.retained()
        self._boundary = RetentionBoundary(graph, UTC, [], lambda: retained)

    def differences(self, groups: set[int]) -> list[str] | None:
        """What differs, in words; `None` if something does, but the graph has changed meanwhile.

        `groups` are the numbers that the spans of resting items give.
        """
        missing = groups - resting_items.read_groups(self._index, groups).keys()
        found = [f"items are marked as at rest in the group {number}, which it lacks" for number in sorted(missing)]
        found += [*self._of_histories(), *self._of_rests(), *self._of_summaries()]
        if not found and self._explained != self._keys:
            found.append("its side index holds keys of its own")
        has_changed = (self._head, self._keys) != (self._graph.head(), self._count_keys())
        return None if found and (has_changed or self._graph.begun()) else found

    def _of_histories(self) -> Iterator[str]:
        entries_of = Projector(self._ledger, self._graph).entries_reader(self._position, self._position)
        for key, value in self._index.scan(under(HEADS)):
            history = long_histories.decoded(key[1:], value)
            stored = index_upkeep.stored_keys(self._index, history)
            self._explained += 1 + len(stored)
            # No question reads the lanes of an item that retention has cut.
            if not self._boundary.check_items([history.item], reads=True):
                wanted = index_upkeep.listed_afresh(self._graph, entries_of, history)
                if wanted != stored or history.encoded() != value:
                    yield f"the list of the events of the item {history.item!r}"

    def _of_rests(self) -> Iterator[str]:
        windows = HistoryWindows(self._graph, self._boundary)
        counts: Counter[str] = Counter()
        keys = self._index.scan(under(GROUPS))
        while page := list(islice(keys, _GROUPS_AT_ONCE)):
            stored = {resting_items.number_of(key): resting_items.decoded(value) for key, value in page}
            members = resting_items.read_members(self._graph, stored)
            # An erasure deletes the summary that says that an event is wide.
            were_wide = [group.holder.event for group in stored.values() if group.holder.event]
            holders = settling.holders_of(self._graph, windows, members, were_wide)
            cut = self._boundary.check_items([member.id for member in members])
            for member in members:
                if member.id not in cut and holders.get(member.id) != stored[member.span].holder:
                    yield f"the rest of the item {member.id!r}"
            edit = IndexEdit(self._index)
            for number, some in resting_items.by_group(members).items():
                resting_items.enlist(edit, number, Group.of(stored[number].holder, some))
            counts.update(edit.added)
            self._explained += len(edit.values)
            if self._index.get(edit.values) != edit.values:
                yield "the groups of the items at rest"
        self._explained += len(counts)
        if self._index.get(counts) != counts:
            yield "the counts of the items at rest"

    def _of_summaries(self) -> Iterator[str]:
        for key, value in self._index.scan(under(SUMMARIES)):
            self._explained += 1
            stored = self._ledger.entries_for_events([int(key[1:])])
            parts = corrected(self._ledger, [entry for entry in stored if entry.position <= self._position])
            if not parts or part_summaries.summarise(parts).encoded() != value:
                yield f"the summary of the event at position {key[1:]}"

    def _count_keys(self) -> int:
        return int(self._graph.rows("index_count", ranges=[["", "\U0010ffff", False]])[0][1])
