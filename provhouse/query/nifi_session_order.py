"""NiFi's session and ordering rules. They hold for every event that has an `ordinal`, which is NiFi's event id.

NiFi's times alone give the wrong order, so the timeline and the attribute replay ask this module about such events:

- Ordinals order an item's events, but start again when a repository is replaced. A birth is always first.
- A session numbers a fork before the changes that it made to the parent, though the children saw those changes.
- A replay sees the item as it was when it reached the component.
- An end is final.
- Each event holds all of the item's attributes, and the events of one session repeat the same changes.
- A fork says nothing of its children's attributes.

A *visit* is a run of an item's events that one session of one component made.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

from provhouse.graph.rows import BIRTH, DERIVES, END, REPLACES, SEES_REPLAY, EventRow, ItemEventRow
from provhouse.ledger.ordinals import SKEW
from provhouse.model import Content


def applies_to(event: EventRow) -> bool:
    """Whether the event follows these rules."""
    return event.ordinal is not None


def in_order(item_events: list[ItemEventRow]) -> list[ItemEventRow]:
    """One item's writes and ends: the birth first, then by ordinal within each numbering of the source."""
    is_sorted = all(map(_precedes, item_events, item_events[1:]))
    ordered = item_events if is_sorted else _by_numbering(item_events)
    if ordered[0].flags & BIRTH:
        return ordered
    birth = next((index for index, item_event in enumerate(ordered) if item_event.flags & BIRTH), 0)
    return [ordered[birth], *ordered[:birth], *ordered[birth + 1 :]]


def follows_final_end(item_event: ItemEventRow, index: int, first_end: int) -> bool:
    """Whether a write comes too late to bring the item back. `first_end` is the index of NiFi's first end of it.

    Such a write is of a copy that took the same UUID, or of work redone after a crash.
    """
    return item_event.ordinal is not None and index >= first_end


def lacks_birth(first_write: ItemEventRow) -> bool:
    """Whether history is missing before an item's first known write. NiFi reports the birth of every FlowFile."""
    return first_write.ordinal is not None and not first_write.flags & (BIRTH | REPLACES)


def place_among_ends(read: ItemEventRow, item_events: Sequence[ItemEventRow], last_write: int, seen: int) -> int:
    """How many of the `seen` item events to list before a read: not the ends that its session numbered after it."""
    if read.ordinal is None or (item_events[last_write].ordinal or 0) >= read.ordinal:
        return seen
    ends = item_events[last_write + 1 : seen]
    return last_write + 1 + sum((end.ordinal or 0) < read.ordinal for end in ends)


class Visits:
    """The visits in one item's timeline, which decide how much of it a NiFi event saw."""

    def __init__(self, item_events: list[ItemEventRow], times: list[int]) -> None:
        self._item_events = item_events
        self._times = times
        self._ends: list[int] = []

    def count_seen(self, reader: EventRow, time: int, sees: int, own_write: int | None) -> int:
        """How many item events the reader saw. `own_write` is the index of its own write of the item, if any."""
        end = self._count_before(time, reader.ordinal or 0) if own_write is None else own_write
        return self._arrival(reader, end) if sees == SEES_REPLAY else self._session_end(reader, time, end)

    def _count_before(self, time: int, ordinal: int) -> int:
        """Times decide what is more than `SKEW` away, and ordinals the rest."""

        def follows(index: int) -> bool:
            other = self._item_events[index].ordinal
            return self._times[index] > time if other is None else other > ordinal and index > 0

        low = bisect_right(self._times, time - SKEW)
        high = bisect_right(self._times, time + SKEW)
        return bisect_left(range(high), True, low, key=follows)

    def _arrival(self, reader: EventRow, end: int) -> int:
        """The index at which the item's last visit to the reader's component began."""
        index = next((at for at in reversed(range(end)) if self._item_events[at].component == reader.component), None)
        if index is None:
            return end
        while index and self._visit_end(index - 1) > index:
            index -= 1
        return index

    def _session_end(self, reader: EventRow, time: int, end: int) -> int:
        """Extend `end` over the changes that the reader's own session made to the item."""
        if end == len(self._item_events):
            return end
        following = self._item_events[end]
        if following.position != reader.position and not _continues_visit(reader, following):
            return end
        return max(end, min(self._visit_end(end), bisect_right(self._times, time + SKEW)))

    def _visit_end(self, index: int) -> int:
        if not self._ends:
            ends = list(range(1, len(self._item_events) + 1))
            for at in reversed(range(len(ends) - 1)):
                if _continues_visit(self._item_events[at], self._item_events[at + 1]):
                    ends[at] = ends[at + 1]
            self._ends = ends
        return self._ends[index]


def replay_start(item_events: Sequence[ItemEventRow], index: int) -> int:
    """Where to start replaying attributes for this index: one event earlier, if it may repeat that one's changes."""
    item_event = item_events[index]
    if index and item_event.ordinal is not None and item_events[index - 1].component == item_event.component:
        return index - 1
    return index


def omits_attributes(item_event: ItemEventRow) -> bool:
    """Of an event with no content for the item: whether it is a NiFi write, as that of a fork for its child."""
    return item_event.ordinal is not None and item_event.role != END


def repeats_changes(
    item_event: ItemEventRow, content: Content, last_component: str | None, last: Content | None
) -> bool:
    """Whether a content only repeats the changes of `last`, the one before it. The first in a session reports them."""
    return (
        item_event.ordinal is not None
        and last is not None
        and item_event.component == last_component
        and content.previous == last.previous
    )


def child_attributes(child: str, next_event: Iterable[Content], copied: Iterable[Content]) -> dict[str, Any]:
    """A fork's child at birth: as its next event found it, or else as the `copied` parent, with its own UUID."""
    for content in next_event:
        if content.previous:
            return dict(content.previous)
    inherited: dict[str, Any] = {}
    for content in copied:
        inherited.update(content.previous or {})
        inherited.update(content.attributes or {})
    if None in inherited.values():
        inherited = {name: value for name, value in inherited.items() if value is not None}
    if "uuid" in inherited:
        inherited["uuid"] = child
    return inherited


def _continues_visit(event: EventRow, following: ItemEventRow) -> bool:
    return (
        following.component == event.component
        and following.ordinal is not None
        and not following.flags & (DERIVES | REPLACES)
        and (following.session == event.session or None in (following.session, event.session))
    )


def _precedes(one: ItemEventRow, other: ItemEventRow) -> bool:
    return (one.ordinal or 0) < (other.ordinal or 0) and (one.time or 0) <= (other.time or 0)


def _by_numbering(item_events: list[ItemEventRow]) -> list[ItemEventRow]:
    """An ordinal that falls after a pause of `SKEW` or more starts a new numbering."""
    numberings: list[list[ItemEventRow]] = [[]]
    highest = -1
    previous_time = 0
    for item_event in sorted(item_events, key=lambda row: (row.time or 0, row.ordinal or 0, row.key, row.role)):
        time = item_event.time or 0
        ordinal = item_event.ordinal or 0
        if ordinal < highest and time - previous_time >= SKEW:
            numberings.append([])
            highest = ordinal
        highest = max(highest, ordinal)
        previous_time = time
        numberings[-1].append(item_event)
    return [row for rows in numberings for row in sorted(rows, key=lambda row: (row.ordinal or 0, row.key, row.role))]
