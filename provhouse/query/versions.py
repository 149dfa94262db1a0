"""Picks single states out of an item's history: that of a time or an event, a dataset's last run, an origin's first."""

import re
from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from provhouse._util import times
from provhouse.errors import NotFoundError
from provhouse.graph.address_rows import DATASET_KINDS
from provhouse.graph.batch import NAMES
from provhouse.graph.rows import EARLIEST, LATEST, WRITE, ItemEventRow
from provhouse.query.context import QueryContext, plain
from provhouse.query.timeline import Timeline, Window

if TYPE_CHECKING:
    from provhouse.results import Change

_MILLISECOND = 1000
_MOST_NAMED = 5


def writes_at(context: QueryContext, item: str, timeline: Timeline, time: int) -> list[int]:
    """The indexes of the item's writes at a time. A time in whole seconds stands for the only write in that second.

    Raises `NotFoundError`, which names the nearest writes, if there is none or the second has several.
    """
    timed = [index for index in timeline.writes if EARLIEST < timeline.times[index] < LATEST]
    # NiFi's events take effect in the order of their session, so answers may show either of two times.
    stamps = {index: {timeline.times[index], timeline.item_events[index].time or 0} for index in timed}
    for unit in (1, _MILLISECOND, times.SECOND):
        if time % unit:
            break
        found = [index for index in timed if any(time <= stamp < time + unit for stamp in stamps[index])]
        moments = sorted({timeline.times[index] for index in found})
        if len(moments) > 1 and unit > 1:
            listed = ", ".join(str(context.iso(moment)) for moment in moments[:_MOST_NAMED])
            raise NotFoundError(f"{item} was written at {len(moments)} moments then; give one, such as {listed}")
        if found:
            return found
    moments = sorted({timeline.times[index] for index in timed})
    after = bisect_left(moments, time)
    nearest = " and ".join(str(context.iso(moment)) for moment in moments[max(after - 1, 0) : after + 1])
    advice = f"the nearest it was written is {nearest}" if nearest else "no write of it with a time is known"
    raise NotFoundError("; ".join([f"{item} was not written at {context.iso(time)}", advice, *context.warnings]))


def write_by(item: str, timeline: Timeline, event: str) -> int:
    """The index of the state of an item that an event wrote. Raises `NotFoundError` if it wrote none."""
    keys = _keys(event)
    for index in timeline.writes:
        write = timeline.item_events[index]
        if write.key in keys or str(write.ordinal) == event.strip():
            return index
    raise NotFoundError(f"{item} was not written by the event {event!r}; `provhouse show --json` lists its events")


def outputs_of(context: QueryContext, event: str) -> tuple[int, list[str]]:
    """An event's ledger position, and the items that it wrote. An assertion's id or NiFi's number will do."""
    for key in chain(_keys(event), _numbered(context, event)):
        if entries := context.ledger.with_keys([key]):
            position = min(entry.position for entry in entries)
            links = context.graph.links([position], WRITE)[position]
            return position, [link.item for link in links if link.role == WRITE]
    raise NotFoundError(f"no event has the id {event!r}; `provhouse events --json` and `show --json` give the ids")


def _keys(event: str) -> tuple[str, ...]:
    return plain(event), event.strip(), f"id:{event.strip()}"


def _numbered(context: QueryContext, event: str) -> Iterator[str]:
    """The key of the NiFi event with this number. Each node counts for itself, so several may have it."""
    if not re.fullmatch("[0-9]{1,19}", event.strip()):
        return
    entries = context.ledger.with_prefix(f"nifi:{int(event):012x}:")
    described = {entry.key: f"{entry.event().operation} at {context.iso(entry.event().time)}" for entry in entries}
    if len(described) > 1:
        listed = ", ".join(f"{key} ({described[key]})" for key in sorted(described)[:_MOST_NAMED])
        raise NotFoundError(f"{len(described):,} of NiFi's events have the number {int(event)}; give an id: {listed}")
    yield from described


def last_runs(timeline: Timeline, window: Window, model_of: Callable[[ItemEventRow], Hashable]) -> list[int]:
    """The index of the last run that built a dataset within the window; none if the item is no dataset.

    A failed run and a mere description of the dataset built nothing, so they count only if there is nothing else.
    An exposure is written by each model that it shows, so it has a last run for each, which `model_of` tells apart.
    """
    fallback: list[int] = []
    by_model: dict[Hashable, int] = {}
    for index in reversed(range(*window)):
        write = timeline.item_events[index]
        if write.role != WRITE:
            continue
        if write.kind not in DATASET_KINDS:
            break
        if write.kind == "exposure":
            by_model.setdefault(model_of(write), index)
        elif not write.failed and write.type != "dataset":
            return [index]
        fallback = fallback or [index]
    return sorted(by_model.values()) or fallback


def before_rename(
    item: str, timeline: Timeline, indexes: Sequence[int], changes: Mapping[int, Mapping[str, "Change"]]
) -> int | None:
    """The index of the last write under the name that the item came with, or `None` if it kept that name.

    `changes` holds what each event changed, by position. A name that merely repeats the id does not count as one.
    """
    start, _ = timeline.version_window(indexes[-1])
    for index in indexes:
        changed = changes.get(timeline.item_events[index].position) if index > max(start, indexes[0]) else None
        if changed and any(changed[key].before not in (None, item) for key in NAMES if key in changed):
            return timeline.last_write(index)
    return None
