"""Puts items that were left unended to rest. See `graph/resting_items.py`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import UTC
from itertools import chain

from provhouse.graph import resting_items
from provhouse.graph.base import Graph
from provhouse.graph.batch import GraphBatch
from provhouse.graph.part_summaries import wide_among
from provhouse.graph.resting_items import RESTLESS, Holder, Member
from provhouse.graph.retention_periods import Retained
from provhouse.graph.rows import Cursor, EventRow
from provhouse.graph.side_index import LONGEST_TEXT, IndexChanges, IndexEdit, SideIndex
from provhouse.query.history_windows import HistoryWindows
from provhouse.query.retention_boundary import RetentionBoundary
from provhouse.query.timeline import Timeline

FEW = 100
"""So many unended items are quicker to read than to keep at rest. Most are only on their way through a flow."""
_AT_ONCE = 5000


def settle(graph: Graph) -> None:
    """Put the unended items to rest, unless they are few. It gives up if the graph takes more entries meanwhile."""
    if len(graph.rows("unsettled", limit=FEW + 1)) <= FEW:
        return
    cursor = graph.cursor()
    retained = graph.retained()
    if (edge := retained.edge) is None:
        return
    windows = HistoryWindows(graph, RetentionBoundary(graph, UTC, [], lambda: retained))
    while members := [Member(*row) for row in graph.rows("unsettled", limit=_AT_ONCE)]:
        if not _write(graph, cursor, retained, members, _holders_at_edge(graph, windows, members, edge)):
            return


def holders_of(
    graph: Graph, windows: HistoryWindows, members: Sequence[Member], were_wide: Collection[int] = ()
) -> dict[str, Holder]:
    """The holder of each of these items that can rest. The events at the positions `were_wide` count as wide."""
    since = {member.id: member.since for member in members if len(member.id) <= LONGEST_TEXT}
    # Most have one write and no more, which needs no timeline.
    brief = graph.histories([member.id for member in members if member.born == since.get(member.id)])
    writes = {item: rows[0] for item, rows in brief.items() if len(rows) == 1}
    timelines = windows.timelines([item for item in since if item not in writes])
    rows = chain(writes.values(), *(timeline.item_events for timeline in timelines.values()))
    wide = wide_among(SideIndex(graph), {row.position for row in rows if row.ordinal is None}).union(were_wide)
    holders = {item: _writer(write, wide) for item, write in writes.items()}
    holders.update((item, _holder(timeline, since[item], wide)) for item, timeline in timelines.items())
    return {item: holder for item, holder in holders.items() if holder}


def _holders_at_edge(graph: Graph, windows: HistoryWindows, members: list[Member], edge: int) -> dict[str, Holder]:
    """As `holders_of`, when retention has taken the events up to `edge`. Loading an event again wakes its items."""
    holders = holders_of(graph, windows, [member for member in members if member.since > edge])
    cut = [member for member in members if member.born <= edge and len(member.id) <= LONGEST_TEXT]
    # `state` takes those that rested before the edge to be gone, which they are not if an event came late.
    histories = graph.histories([member.id for member in cut if member.since <= edge])
    holders.update((item, Holder()) for item, rows in histories.items() if not rows)
    # It reads the timelines of the others and warns, but never opens the groups of a wide event.
    for member in cut:
        if holders.get(member.id, Holder()).event:
            del holders[member.id]
    return holders


def _holder(timeline: Timeline, since: int, wide: set[int]) -> Holder | None:
    rows = timeline.item_events
    index = timeline.held_at(since)
    # One more part moves a wide event in time, and wakes only the items that the part names.
    if wide and not wide.isdisjoint(row.position for row in rows):
        return _writer(rows[0], wide) if len(rows) == 1 and index == 0 else None
    if index is None:
        return Holder()
    return _writer(rows[index], wide) if timeline.times[index] == since else None


def _writer(write: EventRow, wide: set[int]) -> Holder | None:
    if write.position in wide:
        return Holder(event=write.position)
    fits_a_key = len(write.component) + len(write.pipeline or "") <= LONGEST_TEXT
    return Holder(write.component, write.pipeline) if fits_a_key else None


def _write(graph: Graph, cursor: Cursor, retained: Retained, members: list[Member], holders: dict[str, Holder]) -> bool:
    """False if the graph took nothing."""
    edit = IndexEdit(SideIndex(graph))

    def changes(_: Collection[str]) -> IndexChanges:
        nonlocal edit
        # A store may ask twice.
        edit = IndexEdit(edit.index)
        # Under the lock now: another process may have settled some, or taken history away.
        if graph.retained() == retained and graph.begun() <= cursor.position:
            unsettled = set(graph.column("unsettled", limit=_AT_ONCE))
            resting = defaultdict(list)
            for member in (member for member in members if member.id in unsettled):
                if member.id in holders:
                    resting[holders[member.id]].append(member)
                else:
                    edit.spans[member.id] = RESTLESS
            resting_items.put_to_rest(edit, graph, resting)
        return edit.changes()

    batch = GraphBatch(cursor, cursor)
    batch.index_changes = changes
    return graph.apply(batch) and bool(edit.spans)
