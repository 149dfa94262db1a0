"""Answers `state`, `diff` and `events`: what the pipeline held at a time, and what happened in a period."""

import heapq
from collections.abc import Iterator

from msgspec.structs import astuple

from provhouse._util import times
from provhouse.graph.base import chunks
from provhouse.graph.rows import END, LATEST, EventFilter
from provhouse.ledger import coverage
from provhouse.query.context import QueryContext, page
from provhouse.query.history_windows import PartialTimeline
from provhouse.query.resting_state import Holding, RestingState
from provhouse.query.timeline import Timeline
from provhouse.results import Activity, Changed, Departure, Diff, Events, Gone, Held, ItemView, State

_ATTEMPTS = 3


def state(context: QueryContext, at: int, chosen: EventFilter, limit: int, offset: int) -> State:
    """The items in the pipeline at a time.

    Those at rest are counted already. Of the others, lifetimes give the candidates, and each one's timeline decides.
    """
    candidates, holdings, first_resting = _candidates(context, at, chosen, limit and offset + limit)
    held: list[str] = []
    for item, timeline in _timelines(context, candidates, [at]):
        if (index := _held(timeline, at, chosen)) is not None:
            held.append(item)
            holdings.append(Holding(timeline.item_events[index].component, 1, timeline.times[index]))
    components: dict[str, tuple[int, int]] = {}
    for component, items, since in holdings:
        count, oldest = components.get(component, (0, LATEST))
        components[component] = (count + items, min(oldest, since))
    total = sum(count for count, _ in components.values())
    shown = context.windows.timelines(page(list(heapq.merge(held, first_resting)), limit, offset), [at])
    totals = [
        Held(id, context.component_name(id), count, times.iso(oldest, context.zone))
        for id, (count, oldest) in sorted(components.items(), key=lambda each: (-each[1][0], each[0]))
    ]
    _warn_of_holes(context, at)
    return State(
        context.item_views([(item, timeline, timeline.held_at(at)) for item, timeline in shown.items()]),
        total,
        offset + len(shown) < total,
        times.iso(at, context.zone),
        totals,
        warnings=context.warnings,
    )


def diff(context: QueryContext, chosen: EventFilter, limit: int, offset: int) -> Diff:
    """The items added, removed, changed, or both added and removed, after the period's start and up to its end."""
    start = chosen.start
    end = chosen.end
    context.retention_boundary.check_period(start + 1, end)
    found: dict[str, list[str]] = {"added": [], "removed": [], "changed": [], "transient": []}
    candidates = context.graph.column("diff", **EventFilter(start + 1, end)._asdict(), reads=False)
    for item, timeline in _timelines(context, candidates, [start, end]):
        before = _held(timeline, start, chosen)
        after = _held(timeline, end, chosen)
        if before is None and after is None:
            between = range(timeline.until(start), timeline.until(end))
            if any(timeline.keeps_alive(at) and chosen.has_labels_of(timeline.item_events[at]) for at in between):
                found["transient"].append(item)
        elif before != after:
            found["added" if before is None else "removed" if after is None else "changed"].append(item)

    shown = {name: page(items, limit, offset) for name, items in found.items()}
    timelines = context.windows.timelines([item for items in shown.values() for item in items], [start, end])

    def views(name: str, time: int) -> list[ItemView]:
        wanted = [(item, timelines[item]) for item in shown[name]]
        return context.item_views(
            [(item, timeline, timeline.last_write(timeline.until(time))) for item, timeline in wanted]
        )

    def gone(name: str, time: int) -> list[Gone]:
        return [
            Gone(*astuple(view), _departure(context, timelines[view.id], chosen))  # type: ignore[call-arg]
            for view in views(name, time)
        ]

    changed = [
        Changed(*astuple(after), before.attributes, after.attributes)  # type: ignore[call-arg]
        for before, after in zip(views("changed", start), views("changed", end), strict=True)
    ]
    _warn_of_holes(context, end)
    return Diff(
        times.iso(start, context.zone),
        times.iso(end, context.zone),
        views("added", end),
        gone("removed", start),
        changed,
        gone("transient", end),
        {name: len(items) for name, items in found.items()},
        _activity(context, chosen._replace(start=start + 1)),
        any(offset + len(shown[name]) < len(items) for name, items in found.items()),
        warnings=context.warnings,
    )


def events(context: QueryContext, chosen: EventFilter, limit: int, offset: int) -> Events:
    """A page of the events that match the filter, oldest first."""
    context.retention_boundary.check_period(chosen.start, chosen.end)
    event_rows = context.graph.event_rows("events", **chosen._asdict(), limit=limit or 2**53, offset=offset)
    total = offset + len(event_rows)
    if len(event_rows) == limit or (offset and not event_rows):
        total = sum(each.events for each in _activity(context, chosen))
    return Events(
        context.whole_event_views(event_rows), total, offset + len(event_rows) < total, warnings=context.warnings
    )


def _candidates(
    context: QueryContext, at: int, chosen: EventFilter, count: int
) -> tuple[list[str], list[Holding], list[str]]:
    """The items whose timelines must be read; and of the resting ones their counts, and the first `count` ids."""
    edge = context.retention_boundary.edge
    for _ in range(_ATTEMPTS):
        if edge is None:
            # A period was loaded again, and the counts cannot tell what is missing around it.
            break
        with context.graph.snapshot():
            resting = RestingState(context.graph, edge, at, chosen)
            others = context.graph.column("state", at=at, resting=False) + resting.undecided
            first_ids = resting.first_ids(count)
            if not resting.has_changed():
                if resting.reaches_edge:
                    context.retention_boundary.check_period(end=at)
                return others, resting.holdings, first_ids
    return context.graph.column("state", at=at, resting=True), [], []


def _timelines(context: QueryContext, items: list[str], moments: list[int]) -> Iterator[tuple[str, Timeline]]:
    for some in chunks(sorted(items), 5000):
        yield from context.windows.timelines(some, moments).items()


def _held(timeline: Timeline, time: int, chosen: EventFilter) -> int | None:
    index = timeline.held_at(time)
    return index if index is not None and chosen.has_labels_of(timeline.item_events[index]) else None


def _departure(context: QueryContext, timeline: Timeline, chosen: EventFilter) -> Departure:
    """The event that followed the item's last stay in the period. The item must be gone by the period's end."""
    until = timeline.until(chosen.end)
    rows = timeline.item_events
    last_held = next(at for at in reversed(range(until)) if timeline.keeps_alive(at) and chosen.has_labels_of(rows[at]))
    if isinstance(timeline, PartialTimeline) and not timeline.is_whole_at(rows[last_held]):
        return _departure(context, context.timelines([rows[0].item])[rows[0].item], chosen)
    row = rows[last_held + 1]
    # One event can both write an item and end it.
    ended = any(later.role == END and later.position == row.position for later in rows[last_held + 1 : until])
    time = None if row.time is None else context.iso(timeline.times[last_held + 1])
    return Departure(row.key, time, row.type, row.component, context.component_name(row.component), ended)


def _activity(context: QueryContext, chosen: EventFilter) -> list[Activity]:
    counted = context.graph.rows("activity", **chosen._asdict())
    found = [Activity(id, context.component_name(id), type, count) for id, type, count in counted]
    return sorted(found, key=lambda each: (each.component_name, each.component, each.type))


def _warn_of_holes(context: QueryContext, time: int) -> None:
    for source, count in sorted(coverage.missing_before(context.ledger.state, time).items()):
        context.warnings.append(
            f"{source} has holes in its event ids before this time ({count:,} missing), which may hide a DROP: "
            "some items shown as held may be gone. `provhouse status` lists the holes"
        )
