"""The stores and caches of one question, with the helpers that check its arguments and build its answer."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from datetime import tzinfo
from functools import partial
from typing import Any, Self, TypeVar

from provhouse._util import times
from provhouse._util.times import Moment
from provhouse.errors import NotFoundError, UsageError
from provhouse.graph import part_summaries
from provhouse.graph.base import Graph
from provhouse.graph.batch import NAMES, as_text
from provhouse.graph.long_histories import HEADS
from provhouse.graph.rows import EARLIEST, LATEST, EventFilter, EventRow
from provhouse.graph.side_index import SideIndex
from provhouse.ledger.base import Ledger
from provhouse.model import Component
from provhouse.nifi_options import NifiOptions
from provhouse.outcome import OutcomeRule
from provhouse.query import prov_iris, short_names
from provhouse.query.ancestry_cache import AncestryCache
from provhouse.query.attribute_replay import AttributeReplay, Replayed, ReplayRange
from provhouse.query.component_names import ComponentNames
from provhouse.query.flow_history import FlowHistory
from provhouse.query.history_windows import HistoryWindows
from provhouse.query.joined_names import JoinedNames
from provhouse.query.link_rules import LinkRules
from provhouse.query.nifi_links import NifiLinks
from provhouse.query.retention_boundary import RetentionBoundary
from provhouse.query.shared_facts import SharedFacts
from provhouse.query.timeline import Timeline
from provhouse.results import EventView, ItemView

Row = TypeVar("Row")
_MILLISECONDS = [f".{count:03}" for count in range(1000)]
_NO_RULES = LinkRules()
_HEX = re.compile(r".*[0-9a-f-]{32}")


class QueryContext:
    """What one question works with. `position` is how far the graph has followed the ledger.

    Whatever could make the answer incomplete is appended to `warnings`, which the answer carries.
    """

    def __init__(
        self,
        ledger: Ledger,
        graph: Graph,
        zone: tzinfo,
        position: int,
        warnings: list[str],
        labels: Sequence[str] = (),
        facts: SharedFacts | None = None,
        outcome_rules: Sequence[OutcomeRule] = (),
    ) -> None:
        self.labels = labels
        self.outcome_rules = outcome_rules
        self._facts = facts or SharedFacts(ledger, graph, NifiOptions())
        self.ledger = ledger
        self.graph = graph
        self.zone = zone
        self.position = position
        self.warnings = warnings
        self.contents = AttributeReplay(ledger, position, partial(prov_iris.owners, graph))
        self.retention_boundary = RetentionBoundary(graph, zone, warnings, self._facts.retained)
        self.ancestry: AncestryCache | None = None
        """In a backtrack, the cache through which `graph` reads."""
        self.link_rules = _NO_RULES
        self._times: dict[int, str] = {}
        self._seconds: dict[int, tuple[str, str, str]] = {}

    @property
    def components(self) -> dict[str, Component]:
        """Every component, by id."""
        return self._facts.components

    @property
    def has_long_histories(self) -> bool:
        """If not, `windows` gives only whole timelines."""
        return self._facts.has_long_histories

    @property
    def windows(self) -> HistoryWindows:
        """Reads the parts of long histories that a question needs."""
        # The side index knows nothing of what a frame adds to the history of its rows.
        rows = getattr(self.graph, "row_graph", None)
        of_frames = ("frame:", *(f"{name}:" for name in rows.names)) if rows else ()
        may_be_indexed = self._facts.may_be_indexed
        return HistoryWindows(
            self.graph,
            self.retention_boundary,
            lambda item: may_be_indexed(HEADS + item) and not item.startswith(of_frames),
        )

    @property
    def flow(self) -> FlowHistory:
        """The saved versions of the flows."""
        return self._facts.flow

    @property
    def names(self) -> ComponentNames:
        """The components' group paths, former names, and the labels that tell those of one name apart."""
        return self._facts.names

    @property
    def nifi(self) -> NifiLinks:
        """Where NiFi is, and the links into its pages."""
        return self._facts.nifi

    def summarising(self) -> Self:
        """Read an event with many parts by its summary from now on. That gives its links and what it changed, but
        not all that each part said.
        """

        def summaries(positions: Collection[int]) -> dict[int, part_summaries.Summary]:
            if not facts.has_summaries:
                return {}
            listed = [each for each in positions if facts.may_be_indexed(part_summaries.key_of(each))]
            return part_summaries.read(SideIndex(graph), listed)

        graph = self.graph
        facts = self._facts
        self.contents.summaries = summaries
        return self

    def item_name(self, attributes: Mapping[str, Any]) -> str | None:
        """What to call an item: its values of `[rules] labels` or, if it has none, its file name or name."""
        if labels := [as_text(attributes[key]) for key in self.labels if attributes.get(key) not in (None, "")]:
            return ", ".join(labels)
        for key in NAMES:
            if key in attributes:
                return as_text(attributes[key])
        return None

    def component_name(self, id: str) -> str:
        """The name to show for a component: its name, else its type, else its id."""
        return self._facts.name(id)

    def time(self, moment: Moment | None) -> int | None:
        """A user's time in microseconds since the epoch. One with no zone is read in the warehouse's."""
        return None if moment is None else times.parse_argument(moment, self.zone)

    def iso(self, time: int | None) -> str | None:
        """A time as ISO 8601 text in the warehouse's zone. Each second is formatted once, for speed."""
        if time is None:
            return None
        if time not in self._times:
            self._times[time] = self._formatted(time)
        return self._times[time]

    def _formatted(self, time: int) -> str:
        fraction = time % times.SECOND
        if (second := time - fraction) not in self._seconds:
            self._seconds[second] = times.iso(second, self.zone).partition(".000")
        whole, _, zone = self._seconds[second]
        return f"{whole}.{fraction:06}{zone}" if fraction % 1000 else whole + _MILLISECONDS[fraction // 1000] + zone

    def selection(
        self, start: int | None, end: int | None, pipeline: str | None, component: str | None, type: str | None = None
    ) -> EventFilter:
        """A filter from a user's arguments. `component` may be an id, a name, a type, a path or a group.

        An unknown pipeline or component adds a warning. Raises `UsageError` if the period ends before it starts.
        """
        if start is not None and end is not None and start > end:
            raise UsageError(f"the period starts at {self.iso(start)}, after its end at {self.iso(end)}")
        if pipeline and pipeline not in (known := self.graph.column("pipelines")):
            self._warn_unknown("pipeline", pipeline, known)
        return EventFilter(
            EARLIEST if start is None else start,
            LATEST if end is None else end,
            plain(pipeline) if pipeline else None,
            self._components_called(plain(component)) if component else None,
            [plain(type), type.upper()] if type else None,
        )

    def resolve(self, item: str) -> str:
        """The id itself, the only id that starts with it, or the only item with that short name or other name.

        Raises `NotFoundError` for none or several.
        """
        if not isinstance(item, str) or not item.strip():
            raise UsageError("give an item's id, as text")
        for spelling in dict.fromkeys((plain(item), item.strip(), item.strip().lower())):
            found: list[str] = self.graph.column("find_id", prefix=spelling, limit=4, offset=0)
            if len(found) == 1 or spelling in found:
                if _is_another_number(spelling, found[0]):
                    self.warnings.append(f"no item has the id {item!r}; this is about {found[0]!r}, which starts so")
                return found[0]
            if found:
                break
        if named := short_names.resolve(self, item):
            return named
        if other := self._under_other_name(item.strip()):
            return other
        if found:
            raise NotFoundError(f"no item has the id {item!r}, and several start so: {', '.join(found[:3])}, ...")
        cause = "; ".join(self.warnings) or "`provhouse find` searches by file name and attribute"
        raise NotFoundError(f"no item has the id {item!r}; {cause}")

    def timelines(self, items: Sequence[str], reads: bool = False) -> dict[str, Timeline]:
        """Each item's whole timeline, with its reads if asked. Warns if retention has cut any of them."""
        self.retention_boundary.check_items(items, reads)
        return {item: Timeline(history) for item, history in self.graph.histories(items, reads).items()}

    def item_views(self, wanted: Sequence[tuple[str, Timeline, int | None]]) -> list[ItemView]:
        """A view of each item as the write at the given index of its timeline left it."""
        written = {item: ReplayRange(timeline, index, index) for item, timeline, index in wanted if index is not None}
        unwritten = [item for item, timeline, _ in wanted if not timeline.writes]
        readers = {
            item: [min(history, key=lambda it: (it.time or it.start or 0, it.ordinal or 0, it.key)).position]
            for item, timeline in self.windows.timelines(unwritten, [], reads=True, warn=False).items()
            if (history := [*timeline.item_events, *timeline.reads])
        }
        replayed = self.contents.replay_all(list(written.values()), (first for (first,) in readers.values()))
        replays = dict(zip(written, replayed, strict=True))
        replays.update((item, self.contents.as_read(item, positions)) for item, positions in readers.items())
        return [self.item_view(*each, replays.get(each[0])) for each in wanted]

    def item_view(self, item: str, timeline: Timeline, index: int | None, replayed: Replayed | None) -> ItemView:
        """One such view, from attributes that were replayed already."""
        view = ItemView(item)
        if index is not None:
            write = timeline.item_events[index]
            view.kind = write.kind
            view.time = None if write.time is None else self.iso(timeline.times[index])
            view.component = write.component
            view.component_name = self.component_name(write.component)
        if replayed:
            view.attributes = replayed.attributes
            view.location = replayed.location
            view.name = self.item_name(view.attributes)
        return view

    def event_view(self, event: EventRow) -> EventView:
        """A view of an event without its links. It has a URI and details only if `contents` loaded it."""
        component = self._facts.shown(event.component)
        view = EventView(
            event.key,
            self.iso(event.time),
            event.type,
            event.component,
            component.name,
            component.type,
            event.pipeline,
            bool(event.failed),
            event.ordinal,
        )
        if stored := self.contents.events.get(event.position):
            view.uri = stored.uri
            view.details = stored.details
            view.erased = stored.erased
        view.component_label = component.label
        if event.key.startswith("nifi:"):
            view.component_url = self._facts.nifi.component_url(event.component, stored)
        return view

    def whole_event_views(self, event_rows: Sequence[EventRow], only: str | None = None) -> list[EventView]:
        """Views with all their links, and with their changes to every item or `only` to one."""
        self.contents.load(event.position for event in event_rows)
        views = {event.position: self.event_view(event) for event in event_rows}
        changed: dict[str, list[int]] = {}
        for position, view in views.items():
            if stored := self.contents.events.get(position):
                view.inputs = list(dict.fromkeys(read.item for read in stored.event.reads))
                view.outputs = list(dict.fromkeys(write.item for write in stored.event.writes))
                view.replaces = list(dict.fromkeys(write.item for write in stored.event.writes if write.replaces))
                view.ends = list(dict.fromkeys(stored.event.ends))
                for item in stored.contents:
                    if item is not None and only in (None, item):
                        changed.setdefault(item, []).append(position)
        wanted = {}
        for item, timeline in self.windows.around(changed).items():
            positions = set(changed[item])
            if indexes := [
                index for index, item_event in enumerate(timeline.item_events) if item_event.position in positions
            ]:
                wanted[item] = ReplayRange(timeline, indexes[0], indexes[-1])
        for item, replayed in zip(wanted, self.contents.replay_all(list(wanted.values())), strict=True):
            for position in replayed.changes.keys() & changed[item]:
                views[position].changes[item] = replayed.changes[position]
        return list(views.values())

    def _under_other_name(self, name: str) -> str | None:
        """The item of which this is an IRI, a symlink or another spelling."""
        names = JoinedNames(self.graph, self.link_rules)
        names.fetch([name])
        timelines = self.windows.timelines(names.others(name), [], reads=True, warn=False)
        return min((item for item, each in timelines.items() if each.item_events or each.reads), default=None)

    def _components_called(self, wanted: str) -> list[str]:
        ids = self.names.matching(wanted)
        if not ids:
            self._warn_unknown("component", wanted, self.names.suggestions())
        return ids

    def _warn_unknown(self, what: str, wanted: str, known: list[str]) -> None:
        close = difflib.get_close_matches(wanted, known, 1)
        self.warnings.append(f"no {what} is called {wanted!r}" + (f"; did you mean {close[0]!r}?" if close else ""))


def _is_another_number(asked: str, found: str) -> bool:
    """Whoever asks for `order:1` and gets `order:10` may not have meant a prefix, unlike one who cuts a UUID short."""
    return asked[-1].isdigit() and found[len(asked) : len(asked) + 1].isdigit() and not _HEX.fullmatch(found)


def plain(text: str) -> str:
    """Return the text, or raise `UsageError` if no stored id or name could hold it."""
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise UsageError(f"{text[:60]!r} holds a NUL or a byte that is not text")
    return text


def check_page(limit: int, offset: int = 0) -> None:
    """Raise `UsageError` unless the limit and the offset are whole numbers, 0 or more."""
    for name, value in (("limit", limit), ("offset", offset)):
        if not (isinstance(value, int) and 0 <= value < 2**53):
            raise UsageError(f"the {name} must be 0 or a positive whole number, not {value!r}")


def page(rows: Sequence[Row], limit: int, offset: int) -> Sequence[Row]:
    """One page of the rows. A limit of 0 means no limit."""
    return rows[offset : offset + limit] if limit else rows[offset:]
