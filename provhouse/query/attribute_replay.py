"""Replays an item's attributes from the ledger: what each event changed, and what the item had after it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import filterfalse, repeat
from typing import Any, NamedTuple

from msgspec import Struct

from provhouse._util.values import same
from provhouse.graph import rows
from provhouse.graph.part_summaries import Summary, kept_entries
from provhouse.graph.rows import END
from provhouse.ledger import corrections, merge
from provhouse.ledger.base import Ledger
from provhouse.ledger.entries import Entry
from provhouse.model import Content, Event
from provhouse.query import nifi_session_order
from provhouse.query.timeline import Timeline
from provhouse.results import Change

FIRST_RESOLVED = 2**60
"""Positions from here on are not the ledger's. They are of events that are worked out for one question."""


class Stored:
    """One event merged from its ledger entries, with its contents by item. `erased` says that some are gone."""

    __slots__ = ("contents", "details", "erased", "event", "uri")

    def __init__(self, entries: Sequence[Entry]) -> None:
        if len(entries) == 1:
            self.event = entries[0].event()
        else:
            self.event = merge.merged(entries)
            entries = [entry for entry, _ in merge.records(entries)]
        self.contents: dict[str | None, list[Content]] = {}
        self.uri: str | None = None
        self.details: str | None = None
        self.erased = False
        for entry in entries:
            for content in entry.open_contents():
                if content is None:
                    self.erased = True
                else:
                    self.contents.setdefault(content.item, []).append(content)
                    self.uri = content.uri or self.uri
                    self.details = content.details or self.details

    @classmethod
    def resolved(cls, event: Event, contents: Sequence[Content], details: str) -> "Stored":
        """An event that has no entries of its own, such as the writing of one row of a frame."""
        made = cls.__new__(cls)
        made.event = event
        made.contents = {content.item: [content] for content in contents}
        made.uri = None
        made.details = details
        made.erased = False
        return made


class Replayed(Struct):
    """An item's attributes and location at the end of a replay, and what changed on the way."""

    attributes: dict[str, Any] = {}
    location: tuple[float, float] | None = None
    changes: dict[int, dict[str, Change]] = {}
    """What each event changed, by its ledger position."""
    locations: dict[int, tuple[float, float]] = {}
    """Where each item event left the item, by its index."""


class ReplayRange(NamedTuple):
    """The part of a timeline to replay, with both indexes included."""

    timeline: Timeline
    first: int
    last: int


class AttributeReplay:
    """Reads and caches the ledger's events for one question.

    Entries that add to an event after the position `until` are left out, so that the answer agrees with the graph.
    """

    def __init__(self, ledger: Ledger, until: int, owners: corrections.NameOwners | None = None) -> None:
        self._ledger = ledger
        self._owners = owners
        self._positions: dict[str, int | None] = {}
        self._until = until
        self.events: dict[int, Stored] = {}
        self.resolver: Callable[[Collection[int]], dict[int, Stored]] | None = None
        """Gives the events from `FIRST_RESOLVED` on."""
        self.summaries: Callable[[Collection[int]], dict[int, Summary]] = lambda _: {}
        """Gives the summaries of those events of which only the kept parts are to be read."""

    def load(self, positions: Iterable[int]) -> None:
        """Read the events at these ledger positions into `events`, unless they are there."""
        missing = set(filterfalse(self.events.__contains__, positions))
        if not missing:
            return
        if self.resolver and (resolved := {position for position in missing if position >= FIRST_RESOLVED}):
            self.events.update(self.resolver(resolved))
            missing -= resolved
        for position, summary in self.summaries(missing).items():
            if not summary.is_wide and max(summary.kept) <= self._until:
                kept = kept_entries(self._ledger, position, summary)
                self.events[position] = Stored(corrections.corrected(self._ledger, kept))
                missing.remove(position)
        if missing:
            entries = [
                each for each in self._ledger.entries_for_events(missing) if not each.of or each.position <= self._until
            ]
            groups = merge.by_event(corrections.corrected(self._ledger, entries, self._owners))
            # The position of a supplement brings only a part of its event.
            self.events.update({position: Stored(group) for position, group in groups.items() if position in missing})

    def with_key(self, key: str) -> Stored | None:
        """The event with this key, if there is one."""
        if key not in self._positions:
            self._positions[key] = min((entry.position for entry in self._ledger.with_keys([key])), default=None)
        if (position := self._positions[key]) is None or position > self._until:
            return None
        self.load([position])
        return self.events.get(position)

    def starts_of_parts(self, position: int) -> list[tuple[int, int]]:
        """The start and the position of each entry of an event, in order of time."""
        entries = (each for each in self._ledger.entries_for_events([position]) if each.position <= self._until)
        return sorted((start, each.position) for each in entries if (start := each.event().start) is not None)

    def replay_all(self, wanted: Sequence[ReplayRange], also: Iterable[int] = ()) -> list[Replayed]:
        """Replay each range. The ledger is read once for all, and for the positions in `also`."""
        starts = [_replay_start(timeline, first) if first else 0 for timeline, first, _ in wanted]
        positions = list(also)
        for start, (timeline, _, last) in zip(starts, wanted, strict=True):
            # A child's attributes are told by the event after its birth.
            end = last + (2 if timeline.item_events[last].flags & rows.BIRTH else 1)
            positions += [item_event.position for item_event in timeline.item_events[start:end]]
        self.load(positions)
        return [self._replay(timeline, start, last) for start, (timeline, _, last) in zip(starts, wanted, strict=True)]

    def as_read(self, item: str, readers: Iterable[int]) -> Replayed:
        """The attributes of an item that has no write, as its readers found them. Load those first."""
        found = Replayed()
        for stored in filter(None, map(self.events.get, readers)):
            for content in stored.contents.get(item, ()):
                found.attributes.update(content.previous or {})
        return found

    def _replay(self, timeline: Timeline, first: int, last: int) -> Replayed:
        found = Replayed()
        item_events = timeline.item_events
        attributes: dict[str, Any] = {}
        last_component: str | None = None
        last_content: Content | None = None
        follows_end = first > 0 and item_events[first - 1].role == END
        for index in range(first, last + 1):
            item_event = item_events[index]
            stored = self.events.get(item_event.position)
            contents = stored.contents.get(item_event.item, ()) if stored else ()
            replaces = item_event.flags & rows.REPLACES
            before = {} if follows_end else attributes
            if (not index or replaces or follows_end) and item_event.role != END:
                attributes = {}
                found.location = None
            follows_end = item_event.role == END
            if not contents and nifi_session_order.omits_attributes(item_event):
                if item_event.flags & rows.BIRTH:
                    attributes = self._birth_attributes(timeline, index)
                else:
                    attributes = {} if stored and stored.erased else before
            changes: dict[str, Change] = {}
            if len(contents) > 1 and item_event.ordinal is None:
                # What an event in parts changed is told against what the item had before them all.
                before = dict(before)
            for content in contents:
                if content.previous is not None:
                    attributes = dict(content.previous)
                    if not nifi_session_order.repeats_changes(item_event, content, last_component, last_content):
                        before = attributes
                last_component = item_event.component
                last_content = content
                if content.attributes:
                    _apply(content.attributes, before, attributes, changes, item_event.ordinal is None)
                if content.location:
                    found.location = content.location
            if replaces and not (stored and stored.erased):
                changes |= {name: Change(old, None) for name, old in before.items() if name not in attributes}
            if found.location:
                found.locations[index] = found.location
            if changes:
                found.changes[item_event.position] = changes
        found.attributes = attributes
        return found

    def _birth_attributes(self, timeline: Timeline, index: int) -> dict[str, Any]:
        birth = timeline.item_events[index]
        next_contents: Sequence[Content] = ()
        if index + 1 < len(timeline.item_events):
            following = self.events.get(timeline.item_events[index + 1].position)
            next_contents = following.contents.get(birth.item, ()) if following else ()
        copied: Sequence[Content] = ()
        stored = self.events.get(birth.position)
        if stored and birth.flags & rows.COPIES and stored.event.reads:
            copied = stored.contents.get(stored.event.reads[0].item, ())
        return nifi_session_order.child_attributes(birth.item, next_contents, copied)


def _begins_anew(timeline: Timeline, index: int) -> bool:
    item_event = timeline.item_events[index]
    return not index or bool(item_event.flags & rows.REPLACES) or timeline.item_events[index - 1].role == END


def _replay_start(timeline: Timeline, index: int) -> int:
    """Where a replay must start to know the attributes at an index. A NiFi event holds them all."""
    item_events = timeline.item_events
    if index and item_events[index].flags & rows.REPLACES:
        index -= 1
    while not _begins_anew(timeline, index) and not nifi_session_order.applies_to(item_events[index]):
        index -= 1
    return nifi_session_order.replay_start(item_events, index)


def _apply(
    updates: dict[str, Any], before: dict[str, Any], attributes: dict[str, Any], changes: dict[str, Change], undo: bool
) -> None:
    """Put the updates into `attributes`, and those that differ from `before` into `changes`.

    With `undo`, an update that differs from nothing takes back an earlier change.
    """
    if not before and None not in updates.values():
        changes.update(zip(updates, map(Change, repeat(None), updates.values()), strict=True))
        attributes.update(updates)
        return
    for name, value in updates.items():
        old = before.get(name)
        if old != value or (type(old) is not str and not same(old, value)):
            changes[name] = Change(old, value)
        elif undo:
            changes.pop(name, None)
        if value is None:
            attributes.pop(name, None)
        else:
            attributes[name] = value
