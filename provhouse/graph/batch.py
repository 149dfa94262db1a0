"""Turns ledger entries into what a graph must write, in a form that suits any store."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

from provhouse import subject_ids
from provhouse._util.times import HOUR
from provhouse.addresses import canonical_name
from provhouse.addresses.transfer import PROV_LOCATION
from provhouse.graph import dataset_flags, part_summaries, rows
from provhouse.graph.address_rows import DATASET_KINDS, AddressRow, name_rows, short_name_rows, transfer_rows
from provhouse.graph.item_lifetime import UNSEQUENCED, ItemLifetime, rounded
from provhouse.graph.part_summaries import Summarised
from provhouse.graph.partial_decoder import partial_decoder
from provhouse.graph.rows import END, READ, WRITE, Cursor
from provhouse.graph.side_index import IndexChanges
from provhouse.ledger import merge
from provhouse.ledger.entries import Entry, encode
from provhouse.model import Component, Content, Event, Rule

NAMES = ("filename", "name", "prov:label", "cwlprov:basename")
"""Attributes that name an item. They are always indexed."""
URI = ""
"""The key under which transit URIs are indexed."""
LONGEST_INDEXED = 1000

_SEES = {"past": rows.SEES_PAST, "all": rows.SEES_ALL, "replay": rows.SEES_REPLAY}

# These rows are plain tuples because there are several for each event, and they go to the drivers as they are.
BatchEvent = tuple[int, str, Event]
"""Ledger position, key and event."""
BatchLink = tuple[int, int, str, int, str | None]
"""Event position, role, item, flags, and how the link was inferred."""
VolumeCell = tuple[int, str, str, str]
"""Hour, component, event type and pipeline."""


def as_text(value: Any) -> str:
    """An attribute's value as it is searched for."""
    return value if isinstance(value, str) else encode(value).decode()


def is_indexable(text: str) -> bool:
    """Whether both stores can index this text. Other values are found by a scan of the ledger."""
    return len(text) <= LONGEST_INDEXED and "\0" not in text


class GraphBatch:
    """What a graph must write to move its cursor from `after` to `until`, indexed under `rules`."""

    def __init__(self, after: Cursor, until: Cursor, rules: Sequence[Rule] = ()) -> None:
        self.after = after
        self.until = until
        self.made_under: str | None = None
        """If set, the batch is refused unless `Graph.rules` still gives this."""
        self.replaced: list[int] = []
        """Events to delete first, since `events` holds them anew."""
        self.former: list[BatchEvent] = []
        """Those events as they were."""
        self.extended: set[int] = set()
        """Wide events that keep their links. `events` holds them anew, and `links` only what they gain."""
        self.wide: set[int] = set()
        self.summaries: dict[str, int | str | None] = {}
        """What to store in the side index about events with many parts."""
        self.index_changes: Callable[[Collection[str]], IndexChanges] | None = None
        """Gives the changes to the side index. A store calls it under its lock, before it changes any event, with
        at least those of the batch's items that it holds already."""
        self.waking: Callable[[Collection[str]], IndexChanges] | None = None
        """Gives only the changes that wake some of those items. A store that commits items' lifetimes ahead of the
        events commits these with them."""
        self.parts: dict[int, Sequence[Entry]] = {}
        """The entries of each event."""
        self.forgotten: list[str] = []
        """Items whose attributes, subjects and places to delete first."""
        self.readdressed: list[int] = []
        """Events whose transfers to delete first."""
        self.transfers: list[AddressRow] = []
        self.other_names: set[AddressRow] = set()
        self.events: list[BatchEvent] = []
        self.links: list[BatchLink] = []
        """An event's link to an item may repeat, and then the first counts."""
        self.items: defaultdict[str, ItemLifetime] = defaultdict(ItemLifetime)
        self.names: dict[str, Component] = {}
        self.attributes: set[tuple[str, str, str]] = set()
        """Value, key and item."""
        self.about: set[tuple[str, str]] = set()
        """Subject and item."""
        self.places: set[tuple[float, float, str]] = set()
        """Latitude, longitude and item."""
        self.volumes: defaultdict[VolumeCell, int] = defaultdict(int)
        self._indexed = dict.fromkeys([*NAMES, *(rule.attribute for rule in rules if rule.kind == "index")])
        self._subjects = [rule for rule in rules if rule.kind == "subject"]

    def add(
        self,
        entries: Sequence[Entry],
        earlier: Iterable[Entry] = (),
        summarised: Mapping[int, Summarised] | None = None,
    ) -> None:
        """Add ledger entries to the batch.

        Where an entry adds to an event that is in the graph already, `earlier` must hold that event's older entries.
        The event is then replaced by the merger of them all. For a `summarised` event, those of its summary will do.
        """
        self.add_entries(entries, earlier, summarised)
        self.add_item_names()

    def add_entries(
        self,
        entries: Sequence[Entry],
        earlier: Iterable[Entry] = (),
        summarised: Mapping[int, Summarised] | None = None,
    ) -> None:
        """The first half of `add`, for a caller that adds a few entries at a time."""
        summarised = summarised or {}
        before = merge.by_event(entry for entry in earlier if entry.is_event)
        groups = {position: list(group) for position, group in before.items()}
        naming = [name for rule in self._subjects for name in rule.attributes]
        decode_indexed = partial_decoder((*self._indexed, *naming, PROV_LOCATION))
        in_parts = {entry.of for entry in entries}.union(before)
        for entry in entries:
            if entry.is_event:
                contents = decode_indexed(entry)
                if entry.of or entry.position in in_parts:
                    groups.setdefault(entry.of or entry.position, []).append(entry)
                else:
                    self._add_whole(entry.position, entry, contents)
                self.index(contents)
            elif component := entry.open_structure().component:
                self.names[component.id] = max(component, self.names.get(component.id, component), key=merge.name_rank)
        for position, group in before.items():
            if position in summarised and summarised[position].is_wide:
                self.extended.add(position)
            else:
                self.replaced.append(position)
                self.former.append((position, group[0].key, merge.merged(group)))
            self.readdressed.append(position)
            for record in merge.records(group):
                self._count(*record, -1)
        self.parts.update(groups)
        for position, group in groups.items():
            if len(group) == 1:
                self._add_whole(position, group[0], group[0].open_contents())
            else:
                self._add_merged(position, group, summarised.get(position))

    def add_item_names(self) -> None:
        """Add the other names that the ids of the batch's items give them."""
        for item in [item for item in self.items if "/" in item or ":" in item]:
            if "/" in item:
                self.other_names.update(short_name_rows(item, item))
            if (name := canonical_name(item)) != item:
                self.other_names.update(name_rows(item, name, is_declared=False))

    def add_transfers(self, position: int, group: Sequence[Entry]) -> None:
        """Add what the event with these entries sent and received."""
        contents = [content for entry, _ in merge.records(group) for content in entry.open_contents()]
        self.transfers += transfer_rows(position, merge.merged(group), contents)

    def addresses(self) -> list[AddressRow]:
        """The batch's rows of the address index."""
        return [*self.transfers, *self.other_names]

    def restore(self, position: int, group: Sequence[Entry]) -> None:
        """Put back an event that retention took away. Its items' lifetimes and its volume never left."""
        event = merge.merged(group)
        self.replaced.append(position)
        self.former.append((position, group[0].key, event))
        self.parts[position] = group
        self._summarise(position, group, None)
        self._link(position, group[0].key, event, None, None)
        self.items.update((item, ItemLifetime()) for item in (*(write.item for write in event.writes), *event.ends))

    def index(self, contents: Iterable[Content | None]) -> None:
        """Add the indexed attributes, URIs, subjects and locations of these contents."""
        for content in contents:
            if content is None or (item := content.item) is None:
                continue
            if item not in self.items:
                self.items[item] = ItemLifetime()
            for attributes in (content.previous, content.attributes):
                if attributes:
                    for key, value in attributes.items():
                        if key in self._indexed and value is not None:
                            text = value if type(value) is str else as_text(value)
                            if is_indexable(text):
                                self.attributes.add((text, key, item))
            if content.uri and is_indexable(content.uri):
                self.attributes.add((content.uri, URI, item))
            if content.subjects or self._subjects:
                self._name_subjects(item, content)
            if content.location:
                self.places.add((*content.location, item))

    def components(self) -> list[str]:
        """The sorted ids of the components that the batch names or has events of."""
        return sorted({event.component for _, _, event in self.events} | self.names.keys())

    def _add_whole(self, position: int, entry: Entry, contents: Sequence[Content | None]) -> None:
        """Add an event that has one entry. `contents` need hold only what is indexed."""
        event = entry.event()
        self.parts[position] = (entry,)
        self._link(position, entry.key, event, event.time, event.time)
        self._count(entry, event, 1)
        for content in contents:
            if content and (content.uri or PROV_LOCATION in (content.attributes or content.previous or ())):
                self.transfers += transfer_rows(position, event, entry.open_contents())
                return
        if event.ordinal is None:
            # Its items' ids may be addresses. Those of NiFi's numbered events never are.
            self.transfers += transfer_rows(position, event, ())

    def _add_merged(self, position: int, group: list[Entry], summarised: Summarised | None) -> None:
        self._summarise(position, group, summarised)
        times = [time for entry in group if (time := entry.event().time) is not None]
        earliest = min(times, default=None)
        latest = max(times, default=None)
        event = merge.merged(group)
        # Lifetimes must include every part, as they would if each came in a batch of its own.
        parts = GraphBatch(self.after, self.until)
        parts.items = self.items
        parts.other_names = self.other_names
        for entry in group:
            parts._link(position, group[0].key, entry.event(), earliest, latest)
        links = len(self.links)
        self._link(position, group[0].key, event, earliest, latest)
        if summarised and summarised.is_wide:
            self.links[links:] = [link for link in self.links[links:] if link[2] not in summarised.linked]
        if position in self.wide:
            # Otherwise each later part would lengthen the life of every output.
            born, written = rounded(earliest, latest)
            for write in event.writes:
                self.items[write.item].merge(ItemLifetime(None, born, written))
        for record in merge.records(group):
            self._count(*record, 1)
        self.add_transfers(position, group)

    def _summarise(self, position: int, group: Sequence[Entry], summarised: Summarised | None) -> None:
        if summarised or len(group) >= part_summaries.MANY:
            key = part_summaries.key_of(position)
            self.summaries[key] = None
            if part_summaries.can_summarise(group):
                summary = part_summaries.summarise(group, bool(summarised and summarised.is_wide))
                self.summaries[key] = summary.encoded()
                if summary.is_wide:
                    self.wide.add(position)

    def _name_subjects(self, item: str, content: Content) -> None:
        named = subject_ids.named_in(content, self._subjects)
        self.about.update((subject, item) for subject in named.subjects)
        for link in named.links:
            self.attributes.update((value, subject_ids.LINK_KEY, item) for value in link.indexed())

    def _count(self, entry: Entry, event: Event, sign: int) -> None:
        if entry.type == "event":
            hour = rows.NO_HOUR if event.time is None else event.time - event.time % HOUR
            self.volumes[hour, event.component, event.operation, event.pipeline or ""] += sign

    def _link(self, position: int, key: str, event: Event, earliest: int | None, latest: int | None) -> None:
        self.events.append((position, key, event))
        links = self.links
        items = self.items
        # See `ItemLifetime.last_ordinal` for the doubling.
        last_ordinal = None if event.ordinal is None else event.ordinal * 2
        write_ordinal = UNSEQUENCED if last_ordinal is None else last_ordinal
        inputs = set()
        for read in event.reads:
            inputs.add(read.item)
            if read.item not in items:
                items[read.item] = ItemLifetime()
            links.append((position, READ, read.item, _SEES[read.sees], read.inferred))
        for write in event.writes:
            item = write.item
            flags = rows.BIRTH if write.birth else 0
            if write.replaces:
                flags |= rows.REPLACES
            if write.copies:
                flags |= rows.COPIES
            if item in inputs:
                flags |= rows.READS_ITSELF | (rows.DERIVES if len(inputs) > 1 else 0)
            elif inputs:
                flags |= rows.DERIVES
            if write.kind == "dataset" or write.sources is not None:
                flags |= dataset_flags.of(event, write)
            if write.kind in DATASET_KINDS and "/" not in item:
                self.other_names.update(short_name_rows(item, item))
            links.append((position, WRITE, item, flags, None))
            lifetime = ItemLifetime(write.kind, earliest, latest, None, write_ordinal)
            if (known := items.setdefault(item, lifetime)) is not lifetime:
                known.merge(lifetime)
        for item, name in event.aliases:
            self.other_names.update(name_rows(item, canonical_name(name), is_declared=True))
            # An item that is only read at a version has no row of its own spelling otherwise.
            self.other_names.update(name_rows(item, canonical_name(item), is_declared=False))
        for item in event.ends:
            links.append((position, END, item, 0, None))
            items[item].merge(
                ItemLifetime(None, None, None, latest, None if last_ordinal is None else last_ordinal + 1)
            )
