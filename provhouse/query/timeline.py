"""One item's writes and ends in order, and which of them a read saw.

The graph stores links in no order. Here they are sorted by what the events themselves say, never by ledger position, so
every order of arrival gives the same timeline. NiFi's events are sorted by the rules of `nifi_session_order`.

Invariant: `times` never falls. So the item at any moment is a prefix of `item_events`, which bisection finds. A write
that replaces the item starts a new version, and a state is such a prefix cut back to the start of its version.
"""

import heapq
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import accumulate
from operator import attrgetter

from provhouse.graph import rows
from provhouse.graph.rows import EARLIEST, LATEST, READ, WRITE, EventRow, ItemEventRow
from provhouse.query import nifi_session_order

Window = tuple[int, int]
"""A range of indexes into a timeline: the first, and the one after the last."""
SEES_RESULT = 3
"""The flag of a read that no graph holds: one output of an event is made from another, as the event left it."""
OPENLINEAGE_TYPES = ("run", "job", "dataset")
_time = attrgetter("time")


def is_drop(item_event: ItemEventRow) -> bool:
    """Whether a dataset was dropped here, or lost its name. Whatever has that name later is a new dataset."""
    return item_event.role == rows.END and item_event.type in OPENLINEAGE_TYPES and item_event.time is not None


class Timeline:
    """An item's history, from its rows in any order: `item_events` has its writes and ends, and `reads` the rest."""

    __slots__ = (
        "_first_nifi_end",
        "_has_ordinals",
        "_replacements",
        "_visits",
        "flags",
        "index_of",
        "item_events",
        "reads",
        "times",
        "writes",
    )

    def __init__(self, history: Iterable[ItemEventRow]) -> None:
        self.reads: list[ItemEventRow] = []
        numbered = []
        timed = []
        for item_event in history:
            if item_event.role == READ:
                self.reads.append(item_event)
            elif item_event.ordinal is None or item_event.time is None:
                timed.append(item_event)
            else:
                numbered.append(item_event)
        self._has_ordinals = bool(numbered)
        self.item_events = nifi_session_order.in_order(numbered) if numbered else sorted(timed, key=_by_time)
        self.times = list(accumulate(map(_time if numbered else _sort_time, self.item_events), max))
        """When each item event took effect, which is never before the one that precedes it."""
        if numbered and timed:
            others = [(_sort_time(item_event), item_event) for item_event in sorted(timed, key=_by_time)]
            both = heapq.merge(
                zip(self.times, self.item_events, strict=True), others, key=lambda it: (it[0], it[1].role)
            )
            self.times, self.item_events = map(list, zip(*both, strict=True))
        self.writes: list[int] = []
        """The indexes of the writes."""
        self.index_of: dict[int, int] = {}
        """The index of each write, by its event's ledger position."""
        self.flags = 0
        """The flags that any of the writes has."""
        self._replacements: list[int] = []
        self._first_nifi_end = len(self.item_events)
        self._visits: nifi_session_order.Visits | None = None
        is_dropped = False
        for index, item_event in enumerate(self.item_events):
            if item_event.role == WRITE:
                self.writes.append(index)
                self.flags |= item_event.flags
                self.index_of[item_event.position] = index
                if item_event.flags & rows.REPLACES or is_dropped:
                    self._replacements.append(index)
                    is_dropped = False
            elif is_drop(item_event):
                is_dropped = True
            elif item_event.ordinal is not None and index < self._first_nifi_end:
                self._first_nifi_end = index

    def until(self, time: int | None) -> int:
        """How many item events had taken effect by a time. `None` counts them all."""
        return len(self.times) if time is None else bisect_right(self.times, time)

    def last_write(self, before: int) -> int | None:
        """The index of the last write before an index, or `None` if there is none."""
        count = bisect_left(self.writes, before)
        return self.writes[count - 1] if count else None

    def held_at(self, time: int) -> int | None:
        """The index of the write in force at a time, or `None` if the item was not in the pipeline then."""
        index = self.until(time) - 1
        return index if index >= 0 and self.keeps_alive(index) and self.times[index] != EARLIEST else None

    def keeps_alive(self, index: int) -> bool:
        """Whether the item is in the pipeline after the item event at this index."""
        item_event = self.item_events[index]
        is_too_late = nifi_session_order.follows_final_end(item_event, index, self._first_nifi_end)
        return item_event.role == WRITE and not is_too_late

    def version_window(self, index: int) -> Window:
        """The version that holds an index: from the replacement at or before it, up to the next."""
        count = bisect_right(self._replacements, index)
        end = self._replacements[count] if count < len(self._replacements) else len(self.item_events)
        return self._replacements[count - 1] if count else 0, end

    def state(self, end: int) -> Window:
        """The item events that make up the item's state once the first `end` of them have happened."""
        return self.version_window(end - 1)[0] if self._replacements else 0, end

    def left_by(self, position: int) -> Window:
        """The state that the event at a ledger position wrote. It is empty if retention has taken that event."""
        return self.state(self.index_of[position] + 1) if position in self.index_of else (0, 0)

    def seen_by(self, event: EventRow, sees: int, as_of: int | None) -> Window:
        """The item events that made the state which `event` read.

        `sees` is the read's `SEES_` flag, or from `sees_write`. An event with no time is taken to have read at `as_of`.
        """
        if sees < 0:
            return self.left_by(-sees)
        own_write = self.index_of.get(event.position)
        if sees == SEES_RESULT and own_write is not None:
            return self.state(own_write + 1)
        if sees == rows.SEES_ALL:
            end = len(self.item_events)
        elif event.time is None:
            end = self.until(as_of if event.start is None else event.start)
        elif self._has_ordinals and nifi_session_order.applies_to(event):
            self._visits = self._visits or nifi_session_order.Visits(self.item_events, self.times)
            end = self._visits.count_seen(event, event.time, sees, own_write)
        else:
            end = self.until(event.time if event.start is None else min(event.start, event.time))
        # An item that was read existed, so the reader saw its first write even if the clocks disagree.
        if self.writes and self.writes[0] != own_write:
            end = max(end, self.writes[0] + 1)
        # An event does not see its own write, unless its NiFi session went on to change the item.
        if own_write is not None and own_write < end:
            session_went_on = nifi_session_order.applies_to(event) and own_write + 1 < end
            if not session_went_on:
                end = own_write
        return self.state(end)

    def lacks_history(self, window: Window) -> bool:
        """Whether nothing in the window says where the item began."""
        start, end = window
        first = self.writes[0] if self.writes else len(self.item_events)
        return first >= end or (start <= first and nifi_session_order.lacks_birth(self.item_events[first]))


def sees_write(position: int) -> int:
    """In place of a `SEES_` flag: the read saw the item as the event at this ledger position left it."""
    return -position


def _sort_time(item_event: ItemEventRow) -> int:
    """With no time given, a change to the item goes last and any other write first."""
    if item_event.time is not None:
        return item_event.time
    return LATEST if item_event.flags & rows.READS_ITSELF else EARLIEST


def _by_time(item_event: ItemEventRow) -> tuple[int, int, int, int, int, str, str, str]:
    """At one time: a birth, a replacement, then additions, then changes to what those wrote, then an end."""
    reads_itself = item_event.flags & rows.READS_ITSELF
    replaces = item_event.flags & rows.REPLACES
    return (
        _sort_time(item_event),
        item_event.role,
        -(item_event.flags & rows.BIRTH),
        reads_itself,
        -replaces,
        item_event.component,
        item_event.type,
        item_event.key,
    )
