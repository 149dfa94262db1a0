"""Answers `backtrack` and `impact`: runs the walk, and turns what it reached into items, events and edges."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from provhouse._util.times import SECOND
from provhouse.errors import NotFoundError, UsageError
from provhouse.formats import prov_names
from provhouse.graph.base import Graph
from provhouse.graph.rows import EARLIEST, END, REPLACES
from provhouse.query import prov_iris, table_columns, versions
from provhouse.query.attribute_replay import Replayed, ReplayRange
from provhouse.query.backward_walk import Backward
from provhouse.query.context import QueryContext, plain
from provhouse.query.dataset_history import DatasetHistory
from provhouse.query.forward_walk import Forward
from provhouse.query.inferred_links import walk_with_inference
from provhouse.query.lane_reader import Stretch
from provhouse.query.outcomes import outcomes
from provhouse.query.timeline import Timeline
from provhouse.query.traversal import Walk, most_events
from provhouse.query.windowed_graph import WindowedGraph
from provhouse.results import Edge, EventView, ItemView, Lineage

_MANY_STARTS = 10


def lineage(
    context: QueryContext,
    direction: str,
    items: Sequence[str],
    depth: int | None = None,
    as_of: int | None = None,
    limit: int = 0,
    attributes: bool = True,
    *,
    latest: bool = False,
    written_at: int | None = None,
    event: str | None = None,
    inferred: bool = True,
) -> Lineage:
    """Walk from the items in a direction, `backtrack` or `impact`, and describe what was reached.

    `latest` is for a backtrack, and `written_at` for an impact. `Warehouse` says what they mean.
    """
    if depth is not None and depth < 0:
        raise UsageError(f"the depth must be 0 or more, not {depth}")
    if event is not None and written_at is not None:
        raise UsageError("an event names the state to start from, so give no time of writing")
    from_states = event is not None or written_at is not None
    with context.graph.snapshot():
        starts = _resolved(context, items)
        shown: dict[str, int] = {}
        windows = None
        if from_states or context.has_long_histories:
            short = context.ancestry.items if context.ancestry else ()
            windows = WindowedGraph(
                context.graph, context.windows, direction == "backtrack", as_of, most_events(limit), short
            )

        def run(graph: Graph) -> Walk:
            datasets = DatasetHistory(graph, context.contents, windows)
            walk = (
                Backward(graph, depth, as_of, limit, latest, datasets, windows)
                if direction == "backtrack"
                else Forward(graph, depth, as_of, limit, datasets, windows)
            )
            if windows and from_states:
                shown.clear()
                shown.update(_walk_from_states(context, walk, windows, starts, written_at, event))
            else:
                walk.run(starts)
            return walk

        # Under another of its names an item may have a state that its own history lacks.
        at_once = direction if from_states and starts else None
        walk = walk_with_inference(context, run, inferred, at_once, windows)
        return _describe(context, direction, walk, list(shown) or starts, shown, attributes)


def _walk_from_states(
    context: QueryContext,
    walk: Backward | Forward,
    windows: WindowedGraph,
    items: list[str],
    written_at: int | None,
    event: str | None,
) -> dict[str, int]:
    """Walk from what one event wrote, or from the items as written at a time. Returns each one's index.

    Where a long history lacks that state, `windows` notes it for each such item, and there is no walk yet.
    """
    timelines = walk.fetched.timelines
    if written_at is not None:
        walk.fetched.fetch_items(items)
        context.retention_boundary.check_items(items, reads=True)
        that_second = Stretch(written_at, written_at + SECOND)
        if [item for item in items if not windows.has_stretch(timelines[item], that_second)]:
            return {}
        states = {item: versions.writes_at(context, item, timelines[item], written_at) for item in items}
    elif items:
        walk.fetched.fetch_items(items)
        context.retention_boundary.check_items(items)
        if [item for item in items if not _has_event(context, windows, timelines[item], str(event))]:
            return {}
        states = {item: [versions.write_by(item, timelines[item], str(event))] for item in items}
    else:
        position, items = versions.outputs_of(context, str(event))
        walk.fetched.fetch_items(items)
        if [item for item in items if not windows.has_event(timelines[item], position)]:
            return {}
        states = {item: [timelines[item].index_of[position]] for item in items}
        if not items:
            context.retention_boundary.check_period()
            context.warnings.append(f"the graph holds nothing that the event {event} wrote")
    for item, indexes in states.items():
        if indexes[-1] >= timelines[item].until(walk.as_of):
            raise UsageError(f"that state of {item} was written after {context.iso(walk.as_of)}, the time asked about")
    positions = {item: [timelines[item].item_events[index].position for index in states[item]] for item in states}
    if isinstance(walk, Backward):
        walk.run_from_writes([(item, each[-1]) for item, each in positions.items()], depth=0)
    else:
        walk.run_from_writes(positions)
    return {item: indexes[-1] for item, indexes in states.items()}


def _has_event(context: QueryContext, windows: WindowedGraph, timeline: Timeline, event: str) -> bool:
    """Whether a timeline has the event with this id or number, if that is one of its own."""
    if not windows.is_in_use:
        return True
    try:
        return windows.has_event(timeline, versions.outputs_of(context, event)[0])
    except NotFoundError:
        # Several nodes have an event of that number, and only the whole history shows which is meant.
        return windows.has_stretch(timeline, Stretch(EARLIEST, None))


def _describe(
    context: QueryContext, direction: str, walk: Walk, starts: list[str], shown: dict[str, int], attributes: bool
) -> Lineage:
    """The answer for a finished walk. `shown` has the index of the write at which to show an item, if not its last."""
    as_of = walk.as_of
    for item in starts[:10]:
        is_known = item in walk.gaps or item in walk.inner or walk.touched.get(item)
        if item in walk.items and not is_known and as_of is not None:
            context.warnings.append(f"{item} had not been written by {context.iso(as_of)}")
    if of_prov := [item for item in starts if item in walk.items and _is_of_prov(walk.fetched.timelines[item])]:
        context.warnings += prov_iris.namesake_warnings(context.graph, of_prov)
    reached = {item: sorted(indexes) for item, indexes in walk.touched.items() if indexes}
    _check_retention(context, walk, reached)
    if direction == "impact" and not walk.truncated:
        table_columns.warn_of_readers(context, walk.items.keys() - walk.inner, as_of)
    item_views, event_views = _views(context, walk, reached, shown, attributes)
    if attributes:
        _add_outcomes(context, walk, item_views)
    shortened = _shortened(context, walk)
    ends = walk.items.keys() - walk.inner - walk.gaps - shortened.keys()
    return Lineage(
        starts[0] if starts else "",
        direction,
        item_views,
        list(event_views.values()),
        _edges(walk, reached, event_views),
        sorted(ends if direction == "impact" else ends & reached.keys()),
        sorted(walk.gaps),
        walk.truncated,
        shortened,
        warnings=context.warnings,
    )


def _is_of_prov(timeline: Timeline) -> bool:
    return any(row.key.startswith(prov_names.KEYS) for row in (*timeline.item_events[:1], *timeline.reads[:1]))


def _shortened(context: QueryContext, walk: Walk) -> dict[str, int]:
    """The items of whose events the limit left some out, each with how many it has. Warns of the longest."""
    totals = {}
    for item, _ in sorted(walk.shortened):
        timeline = walk.fetched.timelines[item]
        known = {row.position for row in (*timeline.item_events, *timeline.reads)}
        totals[item] = len(known) + (walk.windows.left_out(timeline) if walk.windows else 0)
    if totals:
        longest = max(totals, key=totals.__getitem__)
        what, which = ("writes and ends", "latest") if isinstance(walk, Backward) else ("events", "earliest")
        others = f", as of {len(totals) - 1:,} more items" if len(totals) > 1 else ""
        context.warnings.append(
            f"{longest} has {totals[longest]:,} {what}; the limit lets in only the {which} that matter here{others}"
        )
    return totals


def _add_outcomes(context: QueryContext, walk: Walk, views: list[ItemView]) -> None:
    timelines = {item: walk.fetched.timelines[item] for item in walk.items}
    if walk.windows and walk.windows.is_in_use:
        # The walk read these where it passed them. One with other names keeps that timeline, which joins them all.
        partial = [
            item
            for item, timeline in timelines.items()
            if walk.windows.is_partial(item)
            and all(row.stored_item == item for row in (*timeline.item_events, *timeline.reads))
        ]
        timelines |= context.windows.timelines(partial, [walk.as_of], reads=isinstance(walk, Forward), warn=False)
    derivations = None
    if isinstance(walk, Backward):
        derivations = {
            item: walk.events[position]
            for (position, item), inferred in walk.reads.items()
            if inferred is None
            and (walk.events[position].ordinal is not None or position not in walk.fetched.timelines[item].index_of)
        }
    found = outcomes(context, timelines, walk.as_of, derivations)
    for view in views:
        view.outcome = found.get(view.id)


def _check_retention(context: QueryContext, walk: Walk, reached: dict[str, list[int]]) -> None:
    """An item that lost writes to retention is a gap, unless the answer starts at a later replacement of it."""
    if not context.retention_boundary.exists:
        return
    if isinstance(walk, Forward):
        context.retention_boundary.check_items(walk.items, reads=True)
        return
    since = {}
    for item, (first, *_) in reached.items():
        timeline = walk.fetched.timelines[item]
        # The answer also shows the attributes that the replacement changed, so the version before it must be whole.
        earlier = timeline.version_window(first - 1)[0]
        if earlier < first and timeline.item_events[first].flags & timeline.item_events[earlier].flags & REPLACES:
            since[item] = timeline.times[earlier]
    walk.gaps |= context.retention_boundary.check_items(walk.items, since=since)


def few_ids(items: Sequence[str]) -> Sequence[str]:
    """The items that a user gave, if they are few and could all be ids, and otherwise none."""
    return items if len(items) < _MANY_STARTS and all(map(_may_be_id, items)) else []


def _may_be_id(item: object) -> bool:
    return isinstance(item, str) and bool(plain(item))


def _resolved(context: QueryContext, items: Sequence[str]) -> list[str]:
    if not all(map(_may_be_id, items)):
        return list(dict.fromkeys(map(context.resolve, items)))
    if len(items) < _MANY_STARTS:
        stored = context.ancestry.start(items) if context.ancestry else ()
        return list(dict.fromkeys([item if item in stored else context.resolve(item) for item in items]))
    histories = context.graph.histories(items)
    return list(dict.fromkeys(item if history else context.resolve(item) for item, history in histories.items()))


def _views(
    context: QueryContext, walk: Walk, reached: dict[str, list[int]], shown: dict[str, int], attributes: bool
) -> tuple[list[ItemView], dict[int, EventView]]:
    timelines = walk.fetched.timelines
    wanted = [ReplayRange(timelines[item], indexes[0], indexes[-1]) for item, indexes in reached.items()]
    # An outcome mostly follows from an item's last event, so those are read in the same round trip.
    last_events = [row.position for item in walk.items for row in timelines[item].item_events[-1:]]
    replayed_all = context.contents.replay_all(wanted, [*walk.events, *last_events]) if attributes else []
    replays = dict(zip(reached, replayed_all, strict=False))
    readers: dict[str, list[int]] = {}
    for position, item in walk.reads if attributes else ():
        if not timelines[item].writes:
            readers.setdefault(item, []).append(position)
    for item, positions in readers.items():
        replays[item] = context.contents.as_read(item, positions)
    events = {position: context.event_view(walk.events[position]) for position in _in_causal_order(walk, reached)}
    shown = _renamed_origins(walk, reached, replays) | {item: shown[item] for item in shown if item in reached}
    states = replays
    if shown and attributes:
        earlier = {item: ReplayRange(timelines[item], index, index) for item, index in shown.items()}
        states = replays | dict(zip(earlier, context.contents.replay_all(list(earlier.values())), strict=True))
    items = []
    for depth, item in sorted(zip(walk.items.values(), walk.items, strict=True)):
        timeline = timelines[item]
        replayed = replays.get(item)
        last = timeline.last_write(reached[item][-1] + 1) if item in reached else None
        items.append(view := context.item_view(item, timeline, shown.get(item, last), states.get(item)))
        view.depth = depth
        for index in reached.get(item, ()):
            position = timeline.item_events[index].position
            if replayed and position in replayed.changes:
                events[position].changes[item] = replayed.changes[position]
    return items, events


def _renamed_origins(walk: Walk, reached: dict[str, list[int]], replays: dict[str, Replayed]) -> dict[str, int]:
    """For each origin of a backtrack that got another name on the way, its last write under the one it came with."""
    found = {}
    for item, indexes in reached.items() if isinstance(walk, Backward) else ():
        if item in replays and item not in walk.inner and walk.items[item]:
            index = versions.before_rename(item, walk.fetched.timelines[item], indexes, replays[item].changes)
            if index is not None:
                found[item] = index
    return found


def _edges(walk: Walk, reached: dict[str, list[int]], events: dict[int, EventView]) -> list[Edge]:
    """The answer's edges. Also fills in the inputs, outputs and ends of each event's view."""
    for position, item in sorted(walk.reads, key=itemgetter(1)):
        events[position].inputs.append(item)
    inferred: dict[tuple[int, str], str | None] = {}
    for item in sorted(reached):
        for index in reached[item]:
            item_event = walk.fetched.timelines[item].item_events[index]
            if item_event.inferred:
                inferred[item_event.position, item] = item_event.inferred
            view = events[item_event.position]
            if item_event.role == END:
                view.ends.append(item)
            else:
                view.outputs.append(item)
                if item_event.flags & REPLACES:
                    view.replaces.append(item)
    for (position, item), how in sorted(walk.inferred_writes.items()):
        if item not in events[position].outputs:
            events[position].outputs.append(item)
            inferred[position, item] = how
    edges = []
    for position, view in events.items():
        for item in view.inputs:
            edges.append(Edge(item, view.id, "read", walk.reads[position, item]))
        for item in view.ends:
            if (position, item) not in walk.reads:
                edges.append(Edge(item, view.id, "read", inferred.get((position, item))))
        for item in view.outputs:
            edges.append(Edge(view.id, item, "write", inferred.get((position, item))))
    return edges


def _in_causal_order(walk: Walk, reached: dict[str, list[int]]) -> list[int]:
    """The events' positions by time, except that none comes before an event that caused it."""
    ranked = [
        (EARLIEST if event.time is None else event.time, event.ordinal or 0, event.component, event.key, position)
        for position, event in walk.events.items()
    ]
    rank = {each[-1]: index for index, each in enumerate(sorted(ranked))}
    pairs = [(cause, position) for position, causes in walk.causes.items() for cause in causes]
    for item, indexes in reached.items():
        item_events = walk.fetched.timelines[item].item_events
        pairs += pairwise([item_events[index].position for index in indexes])
    if not [effect for cause, effect in pairs if effect in rank and rank.get(cause, -1) >= rank[effect]]:
        return list(rank)
    causes_of = defaultdict(list)
    for cause, effect in pairs:
        causes_of[effect].append(cause)
    ordered = []
    seen: set[int] = set()
    stack = [(position, False) for position in reversed(rank)]
    while stack:
        position, ready = stack.pop()
        if ready:
            ordered.append(position)
        elif position not in seen:
            seen.add(position)
            stack.append((position, True))
            causes = [cause for cause in causes_of[position] if cause in rank and cause not in seen]
            stack += [(cause, False) for cause in sorted(causes, key=rank.__getitem__, reverse=True)]
    return ordered
