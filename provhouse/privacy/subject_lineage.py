"""Fetches all that the subject's data reached, and all that went into that, through hand-overs and frames too."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import cast

from provhouse.graph.base import Graph, chunks
from provhouse.graph.rows import DERIVES, END, READS_ITSELF, REPLACES, WRITE, EventRow, ItemEventRow, LinkRow
from provhouse.privacy.identifiers import Identifiers
from provhouse.privacy.short_histories import ShortHistories
from provhouse.query.attribute_replay import FIRST_RESOLVED
from provhouse.query.dataset_history import DatasetHistory
from provhouse.query.forward_walk import Forward
from provhouse.query.frames.resolver import row_graph
from provhouse.query.full_history import with_all_history
from provhouse.query.inferred_links import InferredGraph, walk_with_inference
from provhouse.query.subgraph_cache import SubgraphCache
from provhouse.stores import Stores

ItemState = tuple[str, int]
"""An item after the event at that index of its timeline; -1 if nothing wrote it."""
Node = ItemState | int
"""A state, or the position of an event."""

_EVERYTHING = 2**53
_ASSIGNED_ROW = re.compile(r"((.+):[^:]+:)\d+")


class SubjectLineage:
    """The part of the graph that decides what is the subject's.

    `reached` holds the nodes downstream of the subject's items, and `causes` maps every node to its direct inputs.
    """

    def __init__(self, stores: Stores, subjects: Sequence[str], is_erasure: bool) -> None:
        stores.catch_up()
        self.context = context = with_all_history(stores.context())
        self.ids = Identifiers(stores, context, subjects, is_erasure)
        self.own = self.items_about(self.ids.forms)
        self.graph = ShortHistories(context)
        self.graph.whole |= self.own
        context.graph = cast(Graph, self.graph)
        self._also_events: set[int] = set()
        self._also_items: set[str] = set()
        self.fetch()

    def fetch(self) -> None:
        """Fetch the lineage afresh, as is needed once `graph` has been asked to give more."""
        self.graph.settle()
        self._fetch()
        while not self.graph.settle():
            self._fetch()

    def _fetch(self) -> None:
        context = self.context
        self.events: dict[int, EventRow] = {}
        self.causes: dict[Node, list[Node]] = {}
        self.about: dict[str, set[str]] = {}
        """The ids that each item names at any time."""
        self.unsure: set[int] = set()
        """Events that wrote a row, of which capture could not tell what other rows it was made from."""
        self.wide: set[int] = set()
        """Events whose inputs are not listed among their causes. Anybody's data in this lineage may be among them."""
        self.assigned: set[int] = set()
        """The events of `Rows.assign`, which are both."""
        self.carried: dict[int, set[str]] = {}
        """By the event of an output row, the input rows that it is a later form of."""
        forward = self._walk_forward()
        graph = cast(Graph, InferredGraph(context, backward=True))
        self._datasets = DatasetHistory(graph, context.contents)
        self._fetched = SubgraphCache(graph, True, self._datasets)
        self.timelines = self._fetched.timelines
        self.reached = self._reached_by(forward)
        self.add([*self.reached, *self._written_with(forward.events)])
        self.include(self._also_events, self._also_items)

    def items_about(self, ids: Collection[str]) -> set[str]:
        """The items that name any of these ids."""
        graph = self.context.graph
        found = {item for some in chunks(list(ids)) for item in graph.column("items_about", subjects=some)}
        if ids and (rows := row_graph(self.context)):
            found.update(item for step, numbers in rows.subjects.rows_about(ids) for item in step.ids(numbers))
        return found

    def states_of(self, items: Iterable[str]) -> list[ItemState]:
        """Every state of these items."""
        items = list(items)
        self._fetched.fetch_items(items)
        lengths = {item: len(self.timelines[item].item_events) for item in items}
        return [
            (item, index) for item in items for index in range(0 if self.timelines[item].writes else -1, lengths[item])
        ]

    def event_of(self, state: ItemState) -> ItemEventRow | None:
        """The event that left an item in this state."""
        return self.timelines[state[0]].item_events[state[1]] if state[1] >= 0 else None

    def inputs(self, position: int) -> list[ItemState]:
        """The states that an event read."""
        return cast(list[ItemState], self.causes.get(position, []))

    def upstream(self, nodes: Iterable[Node]) -> set[Node]:
        """Those nodes, and all that went into them."""
        found = set(nodes)
        stack = list(found)
        while stack:
            new = [cause for cause in self.causes[stack.pop()] if cause not in found]
            found.update(new)
            stack += new
        return found

    def include(self, events: Collection[int], items: Collection[str]) -> None:
        """Take in these events with their outputs, and these items, though the subject's data has not reached them."""
        self._also_events.update(events)
        self._also_items.update(items)
        new = list(set(events) - self.events.keys())
        for some in chunks(new):
            self.events.update((it.position, it) for it in self.context.graph.event_rows("events_at", events=some))
        new = [position for position in new if position in self.events]
        self.add([*new, *self._written_with(new), *self.states_of(items)])

    def add(self, nodes: Iterable[Node]) -> None:
        """Take in these nodes and everything upstream, with the contents of their events."""
        level = list(nodes)
        items = set()
        while level:
            deriving: list[Node] = []
            while level:
                if (node := level.pop()) not in self.causes:
                    self.causes[node] = []
                    if isinstance(node, int):
                        deriving.append(node)
                    else:
                        items.add(node[0])
                        level += self._earlier_state(node)
                        event = self.event_of(node)
                        deriving += [node] if event and event.role == WRITE and event.flags & DERIVES else []
            level = self._link(deriving)
        for some in chunks(list(items - self.about.keys())):
            for item, subject in self.context.graph.rows("subjects", items=some):
                self.about.setdefault(item, set()).add(subject)
        self.ids.persons(id for ids in self.about.values() for id in ids)
        named = (event for item in items & self.about.keys() for event in self.timelines[item].item_events)
        self.context.contents.load([*self.events, *(event.position for event in named)])

    def _walk_forward(self) -> Forward:
        starts = set(self.own)

        def run(graph: Graph) -> Forward:
            walk = Forward(graph, None, None, 0, DatasetHistory(graph, self.context.contents))
            walk.run(sorted(starts))
            return walk

        while True:
            forward = walk_with_inference(self.context, run, at_once="impact")
            if not (rows := self._assigned_with(forward) - starts):
                return forward
            starts |= rows

    def _assigned_with(self, forward: Forward) -> set[str]:
        """`Rows.assign` links each row to its old row alone, though a formula may have looked at all the others."""
        prefixes = set()
        for item, indexes in forward.touched.items():
            for event in (forward.fetched.timelines[item].item_events[index] for index in indexes):
                if event.type == "assign" and (match := _ASSIGNED_ROW.fullmatch(item)) and match[2] == event.component:
                    prefixes.add(match[1])
                    self.assigned.add(event.position)
                    self.unsure.add(event.position)
                    self.wide.add(event.position)
        graph = self.context.graph
        return {item for each in prefixes for item in graph.column("find_id", prefix=each, limit=_EVERYTHING, offset=0)}

    def _reached_by(self, forward: Forward) -> set[Node]:
        self.events.update(forward.events)
        reached: set[Node] = {*forward.events, *self.states_of(self.own)}
        for item, index in self.states_of(forward.touched):
            events = forward.fetched.timelines[item].item_events
            if index in forward.touched[item] and index < len(events):
                reached.add((item, index))
        return reached

    def _written_with(self, positions: Iterable[int]) -> list[ItemState]:
        """The other outputs of these events, which say whose each value of a common input is."""
        links = [link for some in self.context.graph.links(list(positions), WRITE).values() for link in some]
        self._fetched.fetch_items(link.item for link in links)
        indexes = ((link.item, self.timelines[link.item].index_of.get(link.position)) for link in links)
        return [(item, index) for item, index in indexes if index is not None]

    def _earlier_state(self, state: ItemState) -> list[Node]:
        if event := self.event_of(state):
            self.events.setdefault(event.position, event)
            if state[1] > 0 and (not event.flags & REPLACES or event.flags & READS_ITSELF):
                self.causes[state].append((state[0], state[1] - 1))
        return self.causes[state]

    def _note_rows(self, events: set[int]) -> list[Node]:
        """Spare the links of rows that each depend on very many. Returns the states that stand in for them."""
        if not (rows := row_graph(self.context)):
            return []
        # Imported here, so that a warehouse without frames does not wait for Arrow.
        from provhouse.privacy.row_inputs import row_inputs

        found = row_inputs(rows, events, self.own)
        self.carried.update(found.carried)
        self.wide.update(found.wide)
        self._fetched.links.update(found.wide)
        return [*self.states_of(found.others)]

    def _link(self, nodes: list[Node]) -> list[Node]:
        """Note what these events, and those that wrote these states, read. Returns the nodes to go on with."""
        events = [self.events[node] if isinstance(node, int) else self.event_of(node) for node in nodes]
        found = self._note_rows({it.position for it in events if it and it.position not in self._fetched.links})
        self._fetched.fetch_links(event.position for event in events if event)
        reads: list[tuple[Node, EventRow, LinkRow]] = []
        for node, event in zip(nodes, cast(list[ItemEventRow], events), strict=True):
            links: list[LinkRow] | None = self._fetched.links[event.position]
            if not isinstance(node, int) and (links := self._datasets.inputs(event, links or ())) is None:
                self.causes[node].append(event.position)
                found.append(event.position)
            reads += [(node, event, link) for link in links or ()]
        self._fetched.fetch_items(link.item for _, _, link in reads)
        for node, reader, link in reads:
            state = (link.item, self.timelines[link.item].seen_by(reader, link.flags, None)[1] - 1)
            self.causes[node].append(state)
            found.append(state)
            if link.inferred and reader.position >= FIRST_RESOLVED:
                self.unsure.add(reader.position)
        return found


def begins_anew(events: Sequence[ItemEventRow], index: int) -> bool:
    """Whether the item has none of its earlier attributes after this event, as when its key is used again."""
    event = events[index]
    return event.role == WRITE and (not index or bool(event.flags & REPLACES) or events[index - 1].role == END)
